"""The spider `site`: crawls whatever is pushed to `site:start_urls`."""

import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.log import SpiderLoggerAdapter
from scrapy.utils.spider import iterate_spider_output
from scrapy_redis.spiders import RedisSpider
from twisted.python.failure import Failure

from crawler_project.addon import enable_for_site_spider
from crawler_project.rules import tasks
from crawler_project.worker import config
from crawler_project.worker.context import RequestContext, current_page
from crawler_project.worker.linkextractor import LinkExtractor
from crawler_project.worker.queue import LINK_META
from crawler_project.worker.requests import request_for_url


class SiteSpider(RedisSpider):  # type: ignore[misc]
    """Yields the record of every URL, and follows links within the seeds' domains.

    To scrape data of your own, override `parse_page`.
    """

    name = "site"
    link_extractor = LinkExtractor()

    def parse_page(self, response: HtmlResponse) -> Iterable[Any] | AsyncIterator[Any] | None:
        """Yield items or requests for an HTML page that was fetched without error."""
        return None

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:
        context = current_page()
        if context is None or context.record is None:  # under `scrapy parse` or `scrapy check`
            async for output in self._parse_without_a_crawl(response):
                yield output
            return

        if self._unobserved:
            context.follow(context.found_links)  # the same tasks, without making requests
        else:
            context.extract_links(self.link_extractor, response)
        yield context.record.as_dict()
        error = None
        try:
            is_wanted = context.is_inside or tasks.is_spiders_own(context.task)
            if context.page and is_wanted and isinstance(response, HtmlResponse):
                async for output in await self._output_of_parse_page(response):
                    yield output
        except Exception as raised:
            error = raised
        # The links come last, so that a request of `parse_page` for the same URL keeps its meta.
        for request in self._follow_links(context):
            yield request
        if error:
            raise error

    @property
    def logger(self) -> SpiderLoggerAdapter:
        """Python keeps a logger for ever, so a pool must not make one for each crawl's name."""
        return SpiderLoggerAdapter(logging.getLogger(type(self).name), {"spider": self})

    @cached_property
    def _unobserved(self) -> bool:
        return bool(self.settings.getbool(config.UNOBSERVED))

    @cached_property
    def _link_meta(self) -> dict[str, str]:
        return {} if config.is_set(self.settings, "REFERRER_POLICY") else LINK_META

    async def _output_of_parse_page(self, response: HtmlResponse) -> AsyncIterator[Any]:
        output = await ensure_awaitable(iterate_spider_output(self.parse_page(response)))
        return as_async_generator(output)

    def _follow_links(self, context: RequestContext) -> Iterator[Request]:
        for url in context.links_to_follow(context.unfollowed or ()):
            context.links.add(url)
            yield request_for_url(url, meta=self._link_meta)
        context.unfollowed = []

    async def _parse_without_a_crawl(self, response: Response) -> AsyncIterator[Any]:
        if isinstance(response, HtmlResponse):
            async for output in await self._output_of_parse_page(response):
                yield output
        if isinstance(response, HtmlResponse) or getattr(self.link_extractor, "reads_files", False):
            for link in self.link_extractor.extract_links(response):
                yield request_for_url(link.url)

    def _record_failure(self, failure: Failure) -> Iterator[Any]:
        """The errback of requests that have none. It yields the record of a failed URL."""
        context = current_page()
        if context and context.record:
            yield context.record.as_dict()
            if context.response and not failure.check(IgnoreRequest):  # type: ignore[no-untyped-call]
                failure.raiseException()  # it came from a spider middleware

    def setup_redis(self, crawler: Crawler | None = None) -> None:
        # Not in `update_settings`: `scrapy crawl` lays the project's settings over that again.
        if not self.settings.frozen:
            enable_for_site_spider(self.settings)
        self.name = self.settings.get("CRAWL_NAME") or self.name
        super().setup_redis(crawler)
