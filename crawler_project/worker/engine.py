"""Every use of Scrapy's private parts. tests/worker/test_engine.py fails if they change.

Scrapy has no public way to learn that a request's callback and items are all
finished, to cancel them, to wake an idle engine, to leave the pacing of some
requests to somebody else, or to make `scrapy crawl` exit with an error.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, cast

from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import cookies
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import maybe_deferred_to_future
from scrapy.utils.log import logformatter_adapter
from twisted.python.failure import Failure

from crawler_project.rules.domains import suffix_list

logger = logging.getLogger("scrapy.core.engine")

Result = Response | Request | Failure
Download = Callable[[Request], Awaitable[Response]]


class Driver(Protocol):
    async def see_through(self, request: Request) -> None:
        """Do all that is to be done with a request that the scheduler has given."""

    async def transfer(self, request: Request, in_slot: Download, at_once: Download) -> Response:
        """Get the response, past all middlewares, with or without Scrapy's own pacing."""


class Engine:
    """Runs each scheduled request as one asyncio task, in place of Scrapy's chain of Deferreds.

    The same middlewares, pipelines, signals and limits apply, in the same order.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._engine: Any = crawler.engine
        self._feeds = crawler.get_extension(FeedExporter)
        self._running: set[asyncio.Task[None]] = set()
        # Scrapy's own would download the public suffix list on its first cookie.
        cookies._split_domain = suffix_list()

    def drive_by(self, driver: Driver) -> None:
        engine, downloader = self._engine, self._engine.downloader
        in_slot, loop = downloader._enqueue_request, asyncio.get_running_loop()

        def start_next() -> bool:
            request = engine._slot.scheduler.next_request()
            if request is None:
                self._crawler.signals.send_catch_log(signals.scheduler_empty)
                return False
            engine._slot.add_request(request)
            downloader.active.add(request)
            self._running.add(loop.create_task(self._run(driver, request)))
            return True

        engine._start_scheduled_request = start_next
        downloader._enqueue_request = lambda r: driver.transfer(r, in_slot, self._transfer_at_once)
        if engine.scraper.concurrent_items == 1:
            engine.scraper.handle_spider_output_async = self._output_in_turn

    async def _run(self, driver: Driver, request: Request) -> None:
        slot = self._engine._slot
        try:
            await driver.see_through(request)
        except Exception:
            logger.exception("Error while handling %s", request)
        finally:
            self._running.discard(asyncio.current_task())
            slot.remove_request(request)
            slot.nextcall.schedule()

    async def download(self, request: Request) -> Result:
        downloader = self._engine.downloader
        try:
            if type(downloader).fetch is Downloader.fetch:
                transfer = downloader._enqueue_request
                result = await downloader.middleware.download_async(transfer, request)
            else:
                result = await maybe_deferred_to_future(downloader.fetch(request))
        except Exception:
            return Failure()  # type: ignore[no-untyped-call]
        finally:
            downloader.active.discard(request)
        if isinstance(result, Response):
            self._announce(result, request)
        return cast(Result, result)

    def _announce(self, response: Response, request: Request) -> None:
        request = response.request = response.request or request
        spider = self._engine.spider
        if entry := self._engine.logformatter.crawled(request, response, spider):
            logger.log(*logformatter_adapter(entry), extra={"spider": spider})
        self._crawler.signals.send_catch_log(
            signals.response_received, response=response, request=request, spider=spider
        )

    async def _transfer_at_once(self, request: Request) -> Response:
        send, spider = self._crawler.signals.send_catch_log, self._crawler.spider
        send(signals.request_reached_downloader, request=request, spider=spider)
        try:
            handlers = self._engine.downloader.handlers
            response: Response = await handlers.download_request_async(request)
            send(signals.response_downloaded, response=response, request=request, spider=spider)
            return response
        finally:
            send(signals.request_left_downloader, request=request, spider=spider)

    async def scrape(self, result: Result, request: Request) -> None:
        """Return once the callback has run and its items have left the pipelines."""
        if isinstance(result, Request):
            self._engine.crawl(result)
            return
        scraper = self._engine.scraper
        scraper.slot.add_response_request(result, request)
        scraper.slot.next_response_request_deferred()
        try:
            await scraper._scrape(result, request)
        finally:
            scraper.slot.finish_response(result, request)
            scraper._check_if_closing()
        # Out of this process's buffers, before the page is committed.
        for feed in self._feeds.slots if self._feeds else ():
            if feed.file:
                feed.file.flush()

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

    def cancel_all(self) -> None:
        """Let the spider close, though downloads, callbacks or pipelines have not returned."""
        if self._running:
            # Scrapy runs pipelines in tasks of their own, which cancelling does not reach.
            self._engine.scraper.slot.is_idle = lambda: True
        for task in self._running:
            task.cancel()
