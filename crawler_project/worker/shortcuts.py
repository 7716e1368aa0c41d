"""The plain `site` spider's way past Scrapy's dispatch, where no code of a user's could tell.

A request meets the same middlewares and the same handler, in the same order. Left out are the
queues, tasks and signals in between, which are over a tenth of the cost of a small page.
"""

import asyncio
from inspect import isawaitable
from typing import Any

from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.internet.defer import Deferred

from crawler_project.worker import compat, config
from crawler_project.worker.context import RequestContext
from crawler_project.worker.middlewares.page import PageMiddleware

_DOWNLOAD_SIGNALS = (
    signals.request_reached_downloader,
    signals.response_downloaded,
    signals.request_left_downloader,
)
_ITEM_COUNTER = "scrapy.extensions.corestats"


class DirectDownloads:
    """Takes the place of `Downloader.fetch`. The frontier paces hosts, so it needs no slots."""

    def __init__(self, downloader: Downloader) -> None:
        self._active = downloader.active
        self._download = downloader.handlers.download_request_async
        self._on_request, self._on_response, self._on_exception = compat.middleware_methods(
            downloader
        )

    @staticmethod
    def is_allowed(crawler: Crawler) -> bool:
        settings = crawler.settings
        return (
            settings.getbool(config.UNOBSERVED)
            and not settings.getdict("DOWNLOAD_SLOTS")
            and not settings.getbool("HTTPCACHE_ENABLED")
            and not any(compat.has_receivers(crawler, each) for each in _DOWNLOAD_SIGNALS)
        )

    def fetch(self, request: Request) -> Deferred[Response | Request]:
        self._active.add(request)
        task = asyncio.create_task(self._through_middlewares(request))
        task.add_done_callback(lambda _: self._active.remove(request))
        return Deferred.fromFuture(task)

    async def _through_middlewares(self, request: Request) -> Response | Request:
        result: Any = None
        try:
            for method in self._on_request:
                if (result := method(request)) and isawaitable(result):
                    result = await result
                if result:
                    break
            result = result or await self._download(request)
        except Exception as error:
            result = await self._recover(request, error)
        for method in self._on_response:
            if isinstance(result, Request):
                break
            if not isinstance(result := method(request, result), Response | Request):
                result = await result
        return result  # type: ignore[no-any-return]

    async def _recover(self, request: Request, error: Exception) -> Response | Request:
        await asyncio.sleep(0)  # requests that fail at once must not keep the loop to themselves
        for method in self._on_exception:
            if (result := method(request, error)) and isawaitable(result):
                result = await result
            if result:
                return result  # type: ignore[no-any-return]
        raise error


class DirectScraping:
    """Does what `SiteSpider.parse` does, but yields no record, since nothing would take it."""

    def __init__(self, crawler: Crawler) -> None:
        self._stats = crawler.stats
        self._pages = PageMiddleware(crawler)

    @staticmethod
    def is_allowed(crawler: Crawler) -> bool:
        return (
            crawler.settings.getbool(config.UNOBSERVED)
            and not config.is_debug_logged(crawler.settings)
            and compat.receiving_modules(crawler, signals.item_scraped) == {_ITEM_COUNTER}
        )

    def scrape(self, context: RequestContext, response: Response) -> None:
        self._pages.process_spider_input(response)
        context.follow(context.found_links)
        self._stats.inc_value("item_scraped_count")
