"""Every use of Scrapy's private parts. tests/worker/test_engine.py fails if they change.

Scrapy has no public way to learn that a request's callback and items are all
finished, to wake an idle engine, to leave pacing to somebody else for some
requests, to close by a deadline, or to make `scrapy crawl` exit with an error.
"""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import cookies
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from crawler_project.web.domains import suffix_list

Result = Response | Request | Failure
Download = Callable[[Request], Awaitable[Response]]
Scrape = Callable[[Result, Request], Deferred[None]]


class Listener(Protocol):
    async def download(self, request: Request, in_slot: Download, at_once: Download) -> Response:
        """Get the response, past all middlewares, with or without Scrapy's own pacing."""

    def scrape(self, result: Result, request: Request, proceed: Scrape) -> Deferred[None] | None:
        """Take what the downloader gave. What `proceed` returns fires when its items are out."""


class Engine:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._engine: Any = crawler.engine
        self._feeds = crawler.get_extension(FeedExporter)
        # Scrapy's own would download the public suffix list on its first cookie.
        cookies._split_domain = suffix_list()

    def listen(self, listener: Listener) -> None:
        engine, downloader = self._engine, self._engine.downloader
        in_slot, proceed = downloader._enqueue_request, engine._handle_downloader_output
        downloader._enqueue_request = lambda r: listener.download(
            r, in_slot, self._download_at_once
        )
        engine._handle_downloader_output = lambda result, r: listener.scrape(result, r, proceed)
        if engine.scraper.concurrent_items == 1:
            engine.scraper.handle_spider_output_async = self._output_in_turn

    async def _download_at_once(self, request: Request) -> Response:
        send, spider = self._crawler.signals.send_catch_log, self._crawler.spider
        send(signals.request_reached_downloader, request=request, spider=spider)
        try:
            response: Response = await self._engine.downloader.handlers.download_request_async(
                request
            )
            send(signals.response_downloaded, response=response, request=request, spider=spider)
            return response
        finally:
            send(signals.request_left_downloader, request=request, spider=spider)

    async def _output_in_turn(self, result: Any, request: Request, response: Any) -> None:
        """Do what Scrapy does with CONCURRENT_ITEMS = 1, without its queue and two tasks."""
        scraper = self._engine.scraper
        try:
            async for output in as_async_generator(result):
                await scraper._process_spidermw_output_async(output, response)
        except Exception:
            scraper.handle_spider_error(Failure(), request, response)  # type: ignore[no-untyped-call]

    def on_closing(self, closing: Callable[[], None], failed: Callable[[], bool]) -> None:
        """Call `closing` as soon as the spider begins to close; exit with 1 if it `failed`."""
        close = self._engine.close_spider_async

        async def close_spider_async(*, reason: str = "cancelled") -> None:
            closing()
            await close(reason=reason)
            if failed():
                self._crawler.spider = None  # what `scrapy crawl` takes for a failure

        self._engine.close_spider_async = close_spider_async

    def wake(self) -> None:
        if self._engine._slot:
            self._engine._slot.nextcall.schedule()

    def flush_feeds(self) -> None:
        """Get items out of this process's buffers before their page is committed."""
        for slot in self._feeds.slots if self._feeds else ():
            if slot.file:
                slot.file.flush()

    def stop_waiting(self) -> None:
        """Let the spider close, though callbacks or pipelines have not returned."""
        slot, scraper = self._engine._slot, self._engine.scraper
        if slot and slot.inprogress:
            scraper.slot.is_idle = lambda: True
            self._engine._remove_request = lambda *_, **__: None
            slot.remove_request = lambda _: None
            slot.inprogress.clear()
            slot._maybe_fire_closing()
