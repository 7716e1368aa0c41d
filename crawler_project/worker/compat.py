"""Every use of Scrapy's private parts. `check` runs before a worker takes any task.

Scrapy has no public way to do these things:

- to learn that a request's callback or errback, and all its items, are finished;
- to wake an idle engine when a lease arrives;
- to act as soon as the spider begins to close, and to make `scrapy crawl` exit with 1;
- to flush the feeds;
- to keep the downloader from pacing a host a second time (`downloader.py` does this);
- to repeat a download through another proxy, unseen by middlewares (`downloader.py` too);
- to tell `scrapy crawl` from `scrapy shell`, `fetch`, `view`, `parse` and `check`;
- to let another download start while a finished one waits for memory;
- to pass by the queues of the downloader and the scraper (`shortcuts.py`);
- to ask which receivers a signal has.
"""

import asyncio
import contextlib
import inspect
import logging
import os
from collections.abc import Awaitable, Callable, Iterator
from importlib import import_module
from itertools import chain
from typing import Any

import scrapy
from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import Request
from scrapy.core.downloader import Downloader
from scrapy.core.scraper import Scraper
from scrapy.crawler import AsyncCrawlerRunner, Crawler
from scrapy.extensions import feedexport
from scrapy.extensions.feedexport import FeedExporter, FileFeedStorage, StdoutFeedStorage
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler_project.errors import CrawlError
from crawler_project.worker.config import STARTED_BY_RUN

logger = logging.getLogger(__name__)

Scrape = Callable[[Response | Failure, Request], Awaitable[None]]

_MISSING = object()
_MIDDLEWARE_METHODS = "process_request", "process_response", "process_exception"
# The engine's parts that are used here. A coroutine function has its parameters listed.
_ENGINE_PARTS = {
    "scraper._scrape": ["result", "request"],
    "scraper.enqueue_scrape": None,
    "close_spider_async": ["reason"],
    "_slot.nextcall.schedule": None,
    "downloader.active": None,
    "downloader.middleware.methods": None,
    "downloader.slots": None,
    "downloader._process_queue": None,
    "downloader.per_slot_settings": None,
}


def check(crawler: Crawler) -> None:
    """Exit with 1 if this version of Scrapy has changed a part that is used here.

    The process exits at once, because closing the spider with a failure needs those parts too.
    """
    if part := next(chain(_changed_in_engine(crawler), _changed_elsewhere(crawler)), None):
        logger.error("%s", unsupported(part))
        logging.shutdown()
        os._exit(1)


def _changed_in_engine(crawler: Crawler) -> Iterator[str]:
    for path, parameters in _ENGINE_PARTS.items():
        part: Any = crawler.engine
        for name in path.split("."):
            part = getattr(part, name, _MISSING)
        if part is _MISSING or (parameters and _parameters_of_coroutine(part) != parameters):
            yield f"engine.{path}"
    if not _uses(Scraper, "_scrape"):
        yield "engine.scraper._scrape"
    if not _uses(Downloader, "get_slot_key"):
        yield "engine.downloader.get_slot_key"
    if not _uses(Downloader, "handlers", "download_request_async"):
        yield "engine.downloader.handlers"


def _changed_elsewhere(crawler: Crawler) -> Iterator[str]:
    if not _uses(AsyncCrawlerRunner, "bootstrap_failed", "spider"):
        yield "CrawlerRunner.bootstrap_failed"
    if not _uses(FeedExporter, "slots"):
        yield "FeedExporter.slots"
    for name in ("file", "storage", "uri_template", "feed_options"):
        if not _uses(getattr(feedexport, "FeedSlot", object), name):
            yield f"FeedSlot.{name}"
    # These are slow to import, and `crawler run` uses none of Scrapy's commands.
    for name in () if crawler.settings.getbool(STARTED_BY_RUN) else ("fetch", "parse", "check"):
        if not _uses(import_module(f"scrapy.commands.{name}").Command, "def start"):
            yield f"how `scrapy {name}` starts a spider"
    probe = object()
    crawler.signals.connect(check, probe)
    if not has_receivers(crawler, probe):
        yield "where signal receivers are kept"
    crawler.signals.disconnect(check, probe)


def _parameters_of_coroutine(function: Any) -> list[str] | None:
    is_coroutine = inspect.iscoroutinefunction(function)
    return list(inspect.signature(function).parameters) if is_coroutine else None


def _uses(kind: type, *names: str) -> bool:
    """Whether one method of the class has all these: attributes, texts, or "def NAME"."""
    for method in filter(inspect.isfunction, vars(kind).values()):
        code = inspect.unwrap(method).__code__
        constants = (f"def {c.co_name}" if inspect.iscode(c) else c for c in code.co_consts)
        if {*code.co_names, *constants}.issuperset(names):
            return True
    return False


def unsupported(part: str) -> CrawlError:
    return CrawlError(
        f"Scrapy {scrapy.__version__} has changed {part}, which crawler-project relies on. "
        "Install a Scrapy that it supports: pip install 'scrapy>=2.18,<2.20'."
    )


def wrap_scraping(
    crawler: Crawler,
    wrapper: Callable[[Scrape, Response | Failure, Request], Awaitable[None]],
    shortcut: Callable[[Response | Failure, Request], bool],
) -> None:
    """Have `wrapper` make each call that runs a callback or errback and then its items.

    `shortcut` is asked first. If it returns True, the scraper never sees the result.
    """
    scraper: Any = crawler.engine.scraper
    scrape, enqueue = scraper._scrape, scraper.enqueue_scrape
    scraper.enqueue_scrape = lambda *both: None if shortcut(*both) else enqueue(*both)
    scraper._scrape = lambda result, request: wrapper(scrape, result, request)


def middleware_methods(downloader: Downloader) -> list[list[Any]]:
    """Return the middlewares' methods for a request, a response and an exception, in order."""
    return [list(downloader.middleware.methods[name]) for name in _MIDDLEWARE_METHODS]


def wake(crawler: Crawler) -> None:
    """Make the engine ask the scheduler now. By itself it does so every 5 seconds."""
    if slot := crawler.engine._slot:
        slot.nextcall.schedule()


@contextlib.contextmanager
def not_transferring(crawler: Crawler, request: Request) -> Iterator[None]:
    """A block in which the request does not count against its slot in Scrapy's downloader."""
    downloader = crawler.engine.downloader
    slot = downloader.slots.get(request.meta.get(Downloader.DOWNLOAD_SLOT, ""))
    if slot:
        slot.concurrency += 1
        downloader._process_queue(slot)
    try:
        yield
    finally:
        if slot:
            slot.concurrency -= 1


def on_closing(crawler: Crawler, closing: Callable[[], None], failed: Callable[[], bool]) -> None:
    """Call `closing` as soon as the spider begins to close. Exit with 1 if it `failed`."""
    engine: Any = crawler.engine
    close, first_call = engine.close_spider_async, asyncio.Lock()

    async def close_spider_async(*, reason: str = "cancelled") -> None:
        closing()
        if not first_call.locked():
            async with first_call:
                await close(reason=reason)
        elif reason == "shutdown":
            # A signal came while it closes. Scrapy would exit before the feeds are closed.
            async with first_call:
                pass
        else:
            await close(reason=reason)
        if failed():
            crawler.spider = None  # `scrapy crawl` takes this for a failure

    engine.close_spider_async = close_spider_async


class Feeds:
    def __init__(self, crawler: Crawler) -> None:
        self._exporter = crawler.get_extension(FeedExporter)

    def __bool__(self) -> bool:
        return self._exporter is not None

    def flush(self) -> None:
        for slot in self._exporter.slots if self._exporter else ():
            if slot.file and "postprocessing" not in slot.feed_options:
                slot.file.flush()

    def unsafe(self) -> Iterator[str]:
        """Yield the URI of each feed whose items a flush does not make safe from a kill."""
        for slot in self._exporter.slots if self._exporter else ():
            is_local = isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage)
            if "postprocessing" in slot.feed_options or not is_local:
                yield slot.uri_template


def is_debugging_command(crawler: Crawler) -> bool:
    """The shell has no spider yet at this point. The others give the spider their own `start`."""
    start = crawler.spidercls.start
    return crawler.spider is None or start.__module__.startswith("scrapy.commands.")


def receiving_modules(crawler: Crawler, signal: object) -> set[str]:
    """Return the name of the module of each of the signal's receivers."""
    receivers = liveReceivers(getAllReceivers(crawler, signal))
    return {getattr(receiver, "__module__", None) or "" for receiver in receivers}


def has_receivers(crawler: Crawler, signal: object) -> bool:
    return any(True for _ in getAllReceivers(crawler, signal))
