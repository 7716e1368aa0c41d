"""How a worker differs when it is one of a pool's: it shares the process, and does not wait."""

import asyncio
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro, ensure_awaitable
from twisted.internet.defer import Deferred

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.fair_share import FairShares
from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.frontier.workers import worker_name
from crawler_project.model.text import Document, Extracted
from crawler_project.options import Options
from crawler_project.pool.keeper import PoolKeeper
from crawler_project.pool.plan import Plan
from crawler_project.pool.quarantine import Quarantine
from crawler_project.rules import credentials
from crawler_project.worker import compat, config
from crawler_project.worker.resources import Resources
from crawler_project.worker.scheduler import Scheduler
from crawler_project.worker.worker import Worker, worker_of

# Each crawl's documents that may wait for the extractor, which takes them in their order.
_DOCUMENTS_AT_ONCE = 3


@dataclass
class Shared:
    """What the workers of one pool have in common."""

    plan: Plan
    resources: Resources
    shares: FairShares
    browsers: asyncio.Semaphore
    quarantine: Quarantine = field(default_factory=Quarantine)
    name: str = field(default_factory=worker_name)
    has_checked_scrapy: bool = False


class PoolWorker(Worker):
    keeper: PoolKeeper

    def __init__(self, crawler: Crawler, crawl: Crawl, shared: Shared) -> None:
        super().__init__(crawler, shared.resources)
        self.crawl, self.shared = crawl, shared
        self.error: Exception | None = None
        # Since when, by time.monotonic(), it may run a browser.
        self.has_browser_since: float | None = None
        self._asking_for_browser = asyncio.Lock()
        self._documents = asyncio.Semaphore(_DOCUMENTS_AT_ONCE)

    @property
    def own_spider(self) -> str:
        assert self.crawler.spider
        return config.own_spider(self.crawler.spider)

    @property
    def waits_for_browser(self) -> bool:
        return self._asking_for_browser.locked()

    def _new_keeper(self, *arguments: Any) -> LeaseKeeper:
        return PoolKeeper(self.shared.shares, self.shared.quarantine, self.own_spider, *arguments)

    def join(self) -> None:
        self.keeper.starting = bool(self.own_spider)
        super().join()

    def _announce_spider(self, crawl: Crawl) -> None:
        if self.own_spider:  # the plain spider reads the seed key that the crawl has
            super()._announce_spider(crawl)

    def login_environment(self, options: Options) -> Mapping[str, str]:
        """Whoever configures a crawl chooses where the value goes, so not all may be read."""
        allowed = self.shared.plan.variables_of(self.crawl.name)
        for variable in credentials.login_variables(options):
            if variable not in allowed:
                raise UsageError(
                    f"The login needs env:{printable(variable)}, which this pool may not read. "
                    f"Start it with --login-env {printable(f'{variable}={self.crawl.name}')}."
                )
        return os.environ

    async def extract(self, document: Document) -> Extracted:
        async with self._documents:
            return await super().extract(document)

    async def before_browser(self) -> None:
        async with self._asking_for_browser:
            if self.has_browser_since is None:
                await self.shared.browsers.acquire()
                self.has_browser_since = time.monotonic()

    def close(self) -> None:
        """The resources and the connections to Redis are the pool's."""


class PoolScheduler(Scheduler):
    """Joins in a thread, because other crawls use the event loop meanwhile."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        worker = worker_of(crawler)
        assert isinstance(worker, PoolWorker)
        self._member = worker

    def open(self, spider: Spider) -> Deferred[None]:
        self.spider = spider
        if not self._member.shared.has_checked_scrapy:
            compat.check(self.crawler)
            self._member.shared.has_checked_scrapy = True
        return deferred_from_coro(self._open(spider, self._member.crawl))

    async def _open(self, spider: Spider, crawl: Crawl) -> None:
        try:
            if self._member.own_spider:
                crawl.seeds = config.seed_key_of(spider, crawl.server)
            self._prepare(spider, crawl)
            await asyncio.to_thread(self._enter, crawl)
        except CrawlError as error:
            self._fail(error)
        await ensure_awaitable(self._opened())

    def _react(self) -> None:
        if self.crawler.engine.running:  # until then, the engine will ask by itself
            super()._react()

    def _fail(self, error: Exception) -> None:
        """The pool says it, and only once however often it tries."""
        self._member.error = error
