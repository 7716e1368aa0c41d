"""Every use of Scrapy's private parts. `check` runs before a worker takes any task.

Scrapy has no public way to do these things:

- to learn that a request's callback or errback, and all its items, are finished;
- to wake an idle engine when a lease arrives;
- to act as soon as the spider begins to close, and to make `scrapy crawl` exit with 1;
- to flush the feeds;
- to tell `scrapy crawl` from `scrapy shell`, `fetch`, `view`, `parse` and `check`;
- to ask whether a signal has receivers.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import scrapy
from pydispatch.dispatcher import getAllReceivers
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter, FileFeedStorage, StdoutFeedStorage
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler_project.errors import CrawlError

Scrape = Callable[[Response | Failure, Request], Awaitable[None]]

# The engine's methods that are called or wrapped here, each with its parameters.
_METHODS = {
    "scraper._scrape": ["result", "request"],
    "_slot.nextcall.schedule": None,
    "close_spider_async": ["reason"],
}


def check(crawler: Crawler) -> None:
    """Raise CrawlError if this version of Scrapy has changed a part that is used here."""
    for path, parameters in _METHODS.items():
        method: Any = crawler.engine
        for name in path.split("."):
            method = getattr(method, name, None)
        if not callable(method) or (
            parameters and list(inspect.signature(method).parameters) != parameters
        ):
            raise unsupported(f"engine.{path}")
    if (feeds := crawler.get_extension(FeedExporter)) and not hasattr(feeds, "slots"):
        raise unsupported("FeedExporter.slots")


def unsupported(part: str) -> CrawlError:
    return CrawlError(
        f"Scrapy {scrapy.__version__} has changed {part}, which crawler-project relies on. "
        "Install a Scrapy that it supports: pip install 'scrapy>=2.18,<2.20'."
    )


def wrap_scraping(
    crawler: Crawler, wrapper: Callable[[Scrape, Response | Failure, Request], Awaitable[None]]
) -> None:
    """Have `wrapper` make each call that runs a callback or errback and then its items."""
    scraper: Any = crawler.engine.scraper
    scrape = scraper._scrape
    scraper._scrape = lambda result, request: wrapper(scrape, result, request)


def wake(crawler: Crawler) -> None:
    """Make the engine ask the scheduler now. By itself it does so every 5 seconds."""
    if slot := crawler.engine._slot:
        slot.nextcall.schedule()


def on_closing(crawler: Crawler, closing: Callable[[], None], failed: Callable[[], bool]) -> None:
    """Call `closing` as soon as the spider begins to close. Exit with 1 if it `failed`."""
    engine: Any = crawler.engine
    close = engine.close_spider_async

    async def close_spider_async(*, reason: str = "cancelled") -> None:
        closing()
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


def has_receivers(crawler: Crawler, signal: object) -> bool:
    return any(True for _ in getAllReceivers(crawler, signal))
