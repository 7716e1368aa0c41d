"""A process that the supervisor starts: a Scrapy worker, the producer, or a pool.

Its worker config comes as one line of JSON on standard input, which keeps passwords out of
the process list. That pipe closes when the supervisor ends, however it ends.
"""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.startup import importing
from crawler_project.supervisor import plain
from crawler_project.supervisor.config import NO_SEEDS, WorkerConfig

if TYPE_CHECKING:
    from scrapy.settings import Settings

# The argument after the role, for a worker that will run no code of the user's.
PLAIN = "plain"


def _follow_the_parent(redis_ends_too: bool) -> None:
    while os.read(0, 1):
        pass
    if redis_ends_too:
        os._exit(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _set(settings: "Settings", name: str, value: object) -> None:
    """Scrapy finds a bad value only when it needs it, and says so with a traceback."""
    default = settings[name]
    try:
        settings.set(name, value, "cmdline")
        if name == "LOG_LEVEL":
            logging.NullHandler(settings[name])
        elif isinstance(default, bool):
            settings.getbool(name)
        elif isinstance(default, int | float):
            settings.getfloat(name)
        elif isinstance(default, Mapping):
            settings.getdict(name)
    except (ValueError, TypeError) as error:
        raise UsageError(f"-s {name} cannot be used: {printable(str(error))}") from None


def _import_for_work(is_plain: bool) -> None:
    """This comes before the config is read, so that Redis starts meanwhile."""
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", plain.OWN_SETTINGS)
    with importing():
        if is_plain:
            plain.import_libraries()
        import_module("crawler_project.spiders.site")


def _work(config: WorkerConfig) -> int:
    with importing():
        from scrapy.crawler import AsyncCrawlerProcess
        from scrapy.utils.project import get_project_settings

        from crawler_project.seeds.sources import load
        from crawler_project.spiders.site import SiteSpider
        from crawler_project.supervisor.start_check import StartCheck
        from crawler_project.worker.config import STARTED_BY_RUN

    spider = load(config.spider) if config.spider else SiteSpider
    if not (isinstance(spider, type) and issubclass(spider, SiteSpider)):
        raise UsageError(f"{config.spider} is not a subclass of crawler_project.SiteSpider.")
    settings = get_project_settings()
    own = {
        "LOG_LEVEL": "WARNING",
        "LOG_FORMAT": "%(message)s",
        "LOG_VERSIONS": [],
        STARTED_BY_RUN: True,
    }
    for name, value in (own | config.settings).items():
        _set(settings, name, value)
    check = StartCheck(spider) if config.needs_start else None
    process = AsyncCrawlerProcess(settings)
    process.crawl(spider)
    process.start()
    return NO_SEEDS if check and check.found_no_seeds else int(process.bootstrap_failed)


def _produce(config: WorkerConfig) -> int:
    from crawler_project.strategies.producer import Producer
    from crawler_project.supervisor.signals import stop_signal
    from crawler_project.target import Target

    settings = config.settings
    with Target(settings["REDIS_URL"], settings["CRAWL_NAME"], None).crawl() as crawl:
        Producer(crawl, dedupe=config.dedupe).run(stop_signal(), keep_alive=True)
    return 0


def _pool(config: WorkerConfig) -> int:
    with importing():
        from crawler_project.pool import process
        from crawler_project.pool.plan import Plan

    settings = config.settings
    concurrency = int(settings.get("CONCURRENT_REQUESTS", Plan.concurrency))
    plan = Plan(settings["REDIS_URL"], concurrency, state=settings.get("CRAWL_STATE"))
    return process.run(replace(plan, is_quiet=True))


_ROLES = {"worker": _work, "producer": _produce, "pool": _pool}


def _run(role: str) -> int:
    # Not `sys.stdin`: after a fork, its buffer may hold what the parent has read.
    with os.fdopen(0, "rb", closefd=False) as pipe:
        line = pipe.readline()
    if not line:
        return 1
    config = WorkerConfig(**json.loads(line))
    threading.Thread(target=_follow_the_parent, args=[config.embedded], daemon=True).start()
    try:
        return _ROLES[role](config)
    except CrawlError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


def main(role: str, kind: str = "") -> NoReturn:
    if role == "worker":
        _import_for_work(kind == PLAIN)
    code = _run(role)
    if kind == PLAIN:  # all that it opened is closed, so it need not take its modules apart
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
