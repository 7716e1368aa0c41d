"""The crawl's seen set, behind scrapy-redis's dupefilter."""

from typing import Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy_redis.dupefilter import RFPDupeFilter

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.seen import remember
from crawler_project.rules import urls
from crawler_project.worker.config import crawl_of


class DupeFilter(RFPDupeFilter):  # type: ignore[misc]
    """Says which requests are the same, and keeps them in the crawl's seen set.

    Our scheduler asks it only for `request_fingerprint`, and has Redis test that and
    queue the request in one step. Other schedulers call `request_seen`.
    """

    def __init__(self, crawl: Crawl, debug: bool = False) -> None:
        super().__init__(crawl.server, crawl.home.key("seen"), debug)
        self.crawl = crawl

    @classmethod
    def from_spider(cls, spider: Spider) -> Self:
        return cls(crawl_of(spider), spider.settings.getbool("DUPEFILTER_DEBUG"))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert crawler.spider
        return cls.from_spider(crawler.spider)

    def request_seen(self, request: Request) -> bool:
        if not self.crawl.id:
            self.crawl.open()
        url = urls.resolve(request.url)
        fingerprint = urls.fingerprint(self.request_fingerprint(request))
        return not remember(self.crawl, urls.host_of(url) if url else "", [fingerprint])[0]

    def close(self, reason: str = "") -> None:
        """Keep the seen set: other workers still need it."""

    def clear(self) -> None:
        self.crawl.reset()
