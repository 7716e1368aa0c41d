"""A pool's log: each line names its crawl, and what all crawls meet at once is said once."""

import logging
import time
from contextvars import ContextVar

from crawler_project.errors import hide_passwords, printable

crawl_name: ContextVar[str] = ContextVar("crawl_name", default="")

_SAME_OUTAGE_WITHIN = 5.0


def _name_the_crawl(record: logging.LogRecord) -> bool:
    name = "" if record.name == "crawler_project.store.outage" else crawl_name.get()
    record.crawl = f"{printable(name)}: " if name else ""
    return True


class _OncePerOutage(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._latest: tuple[object, float] = None, 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        (message, at), now = self._latest, time.monotonic()
        self._latest = record.msg, now
        return record.msg != message or now - at > _SAME_OUTAGE_WITHIN


_once_per_outage = _OncePerOutage()


def configure(is_quiet: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(crawl)s%(message)s"))
    handler.addFilter(_name_the_crawl)
    handler.addFilter(hide_passwords)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("scrapy", "crawler_project"):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("crawler_project.pool").setLevel("WARNING" if is_quiet else "INFO")
    logging.getLogger("crawler_project.store.outage").addFilter(_once_per_outage)
