from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.spiders import CrawlSpider


class CrawlSpiderMiddleware:
    """A spider middleware that follows a `CrawlSpider`'s rules even if a callback raises.

    Scrapy follows them only after the callback, so one bad page would hide all behind it.
    """

    def __init__(self, spider: CrawlSpider) -> None:
        self._spider = spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not isinstance(crawler.spider, CrawlSpider):
            raise NotConfigured
        return cls(crawler.spider)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        try:
            async for output in result:
                yield output
        except Exception:
            async for request in self._spider.parse_with_rules(
                response, None, {}, self._follows(response)
            ):
                yield request
            raise

    def _follows(self, response: Response) -> bool:
        callback = response.request and response.request.callback
        if callback is None:  # a start request
            return True
        is_from_a_rule = getattr(callback, "__module__", "") == CrawlSpider.__module__
        return is_from_a_rule and self._spider.rules[response.meta["rule"]].follow
