"""The spider `site`: crawls whatever is pushed to `site:start_urls`."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy_redis.spiders import RedisSpider
from twisted.python.failure import Failure

from crawler_project.addon import prepare_site_spider
from crawler_project.worker.job import current_visit
from crawler_project.worker.linkextractor import LinkExtractor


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
        visit = current_visit()
        if visit is None:
            return
        if visit.page:
            visit.follow(link.url for link in self.link_extractor.extract_links(response))
        yield visit.record.as_dict()
        if visit.page and isinstance(response, HtmlResponse) and visit.is_inside:
            async for output in as_async_generator(self.parse_page(response) or ()):
                yield output

    def parse_failure(self, failure: Failure) -> Iterator[Any]:
        if visit := current_visit():
            yield visit.record.as_dict()

    def setup_redis(self, crawler: Crawler | None = None) -> None:
        # Not in `update_settings`: `scrapy crawl` lays the project's settings over that again.
        customised = type(self) is not SiteSpider or hasattr(self, "allowed_domains")
        prepare_site_spider(self.settings, customised)
        self.name = self.settings.get("CRAWL_NAME") or self.name
        super().setup_redis(crawler)
