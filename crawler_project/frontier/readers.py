"""Exports under way. With `--revisit`, Redis keeps the records that they have yet to read."""

import contextlib
import secrets
import time
from collections.abc import Callable, Iterator

from crawler_project.errors import CrawlError
from crawler_project.frontier import streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard

# How long that holds after a reader's last sign of life, in seconds.
FOLLOWER_LASTS = 7 * 86400
_EXPORT_LASTS = 3600
_RENEW_EVERY = 60


class Reader:
    def __init__(self, name: str, lasts: int) -> None:
        self._name = name
        self._lasts = lasts
        self._noted: dict[Shard, tuple[str, float]] = {}

    def note(self, shard: Shard, position: str) -> bool:
        """Say that all up to `position` is read. Return False if Redis did not know this reader."""
        earlier, at = self._noted.get(shard, ("", 0.0))
        if earlier == position and time.monotonic() - at < _RENEW_EVERY:
            return True
        is_known = shard.run("reader", self._name, streams.order(position)[0], self._lasts * 1000)
        self._noted[shard] = position, time.monotonic()
        return bool(is_known)

    def close(self) -> None:
        for shard in self._noted:
            shard.run("reader", self._name, 0, 0)


@contextlib.contextmanager
def keeping_records(crawl: Crawl) -> Iterator[Callable[[], None]]:
    """Keep the records that are there now. Yield a function that must be called now and then."""
    reader = Reader(secrets.token_hex(6), _EXPORT_LASTS)
    shards = crawl.shards if crawl.options().revisit else []

    def renew() -> None:
        for shard in shards:
            reader.note(shard, streams.START)

    try:
        renew()
        yield renew
    finally:
        with contextlib.suppress(CrawlError):  # it expires by itself
            reader.close()
