"""The crawl's seen set, behind scrapy-redis's dupefilter."""

from functools import cached_property
from typing import Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy_redis.dupefilter import RFPDupeFilter

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.seen import remember
from crawler_project.model.task import Task
from crawler_project.rules import tasks, urls
from crawler_project.worker import config
from crawler_project.worker.context import current_page
from crawler_project.worker.requests import method_name
from crawler_project.worker.values import Unpackable
from crawler_project.worker.worker import worker_of


class DupeFilter(RFPDupeFilter):  # type: ignore[misc]
    """Says which requests are the same, and drops those that this worker knows to be seen.

    Redis has the last word: it tests each fingerprint again in the commit that queues the
    request, so a worker that dies in between marks nothing as seen.

    With any other scheduler, `request_seen` tests and sets the fingerprint in Redis at once.
    """

    spider: Spider
    # Set by our scheduler.
    in_worker = False
    # Format 1 used no fingerprint of a user's but a dupefilter subclass's, with the add-on.
    # A crawl that was migrated from it must keep to that, or it would forget what it has seen.
    is_migrated = False
    # A filter of the user's that is not scrapy-redis's. It is asked first.
    other: BaseDupeFilter | None = None
    _crawl: Crawl | None = None
    _latest: tuple[Request, str | None] | None = None

    @classmethod
    def from_spider(cls, spider: Spider) -> Self:
        dupefilter: Self = super().from_spider(spider)
        dupefilter.spider = spider
        return dupefilter

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert crawler.spider
        return cls.from_spider(crawler.spider)

    def request_fingerprint(self, request: Request) -> str:
        settings = self.spider.settings
        if config.is_set(settings, "REQUEST_FINGERPRINTER_CLASS") and not self.is_migrated:
            return self.spider.crawler.request_fingerprinter.fingerprint(request).hex()
        if not config.is_site_spider(settings):
            return str(super().request_fingerprint(request))
        # A link to the same page must not keep a callback of the user's from running.
        stored = {"method": request.method, "body": request.body.decode("latin-1")}
        if request.callback:
            stored["callback"] = method_name(self.spider, request.callback, "callback")
        url = self._task_url(request) or "http://invalid/"
        return tasks.request_key(url, stored) or urls.identity(url)

    def _task_url(self, request: Request) -> str | None:
        return worker_of(self.spider.crawler).task_url(request.url)

    def fingerprint(self, request: Request) -> str:
        """Return `request_fingerprint`, which a user's subclass may have overridden."""
        if self.is_migrated and config.is_site_spider(self.spider.settings):
            return DupeFilter.request_fingerprint(self, request)
        return str(self.request_fingerprint(request))

    def key_for(self, request: Request) -> str | None:
        """Return the `key` of the request's task: None if it is the same as a link's."""
        if not self._latest or self._latest[0] is not request:
            key, url = self.fingerprint(request), self._task_url(request)
            self._latest = request, None if url and key == urls.identity(url) else key
        return self._latest[1]

    def request_seen(self, request: Request) -> bool:
        if not self.in_worker:
            return self._test_and_set(request)
        context = current_page()
        try:
            task = Task(self._task_url(request) or request.url, key=self.key_for(request))
            if context and context.reissue is request and self.is_same(request, context.request):
                return False
        except Unpackable:
            return False  # the queue says why
        if self.other and self.other.request_seen(request):
            return True
        if context is None or not self.is_on:
            return False
        known, staged = context.rules.known, context.staged
        return tasks.cache_key(task) in known or tasks.fingerprint_of(task) in staged

    @cached_property
    def is_customized(self) -> bool:
        """Whether a `SiteSpider`'s fingerprints are made by code of the user's."""
        settings = self.spider.settings
        own = type(self).request_fingerprint is not DupeFilter.request_fingerprint
        own = own or config.is_set(settings, "REQUEST_FINGERPRINTER_CLASS")
        return own and config.is_site_spider(settings) and not self.is_migrated

    def is_same(self, one: Request, other: Request) -> bool:
        return self.fingerprint(one) == self.fingerprint(other)

    @property
    def is_on(self) -> bool:
        """Scrapy's manual turns filtering off by naming `BaseDupeFilter`."""
        return type(self.other) is not BaseDupeFilter

    def _test_and_set(self, request: Request) -> bool:
        url = urls.resolve(request.url)
        fingerprint = urls.fingerprint(self.request_fingerprint(request))
        return not remember(self._open_crawl(), urls.host_of(url) if url else "", [fingerprint])[0]

    def _open_crawl(self) -> Crawl:
        if self._crawl is None:
            self._crawl = config.crawl_of(self.spider)
            self._crawl.open()
        return self._crawl

    def log(self, request: Request, spider: Spider) -> None:
        super().log(request, spider)
        spider.crawler.stats.inc_value("dupefilter/filtered")

    def close(self, reason: str = "") -> None:
        """Keep the seen set: other workers still need it."""

    def clear(self) -> None:
        self._open_crawl().reset()
