"""The scheduler: Scrapy's door to the frontier."""

import asyncio
import contextlib
import logging
import time
from abc import abstractmethod
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import load_object
from scrapy_redis.scheduler import Scheduler as RedisScheduler
from scrapy_redis.spiders import RedisMixin
from twisted.internet.defer import Deferred

from crawler_project.errors import CrawlError
from crawler_project.frontier import health
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.reports.status import live_workers
from crawler_project.worker import config, seeding, shutdown
from crawler_project.worker.conduct import ByTheRules, Conduct, OwnWay
from crawler_project.worker.dispatcher import Dispatcher, Files
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.engine import Engine
from crawler_project.worker.job import current_visit
from crawler_project.worker.values import Unpackable

logger = logging.getLogger(__name__)


class FrontierScheduler(RedisScheduler):  # type: ignore[misc]
    """Hands Scrapy leased tasks as requests, and never waits for Redis on the event loop.

    A request that a page's callback yields is queued when that page is committed.
    The spider stays open until the whole crawl is finished.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(server=None, persist=crawler.settings.getbool("SCHEDULER_PERSIST"))
        self.crawler = crawler
        self.stats = crawler.stats
        self.dispatcher: Dispatcher
        self._keeper: LeaseKeeper | None = None
        self._failed = False
        self._closing = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @abstractmethod
    def join(self, crawl: Crawl, worker: str) -> Frontier:
        """Return the frontier of the crawl's strategy."""

    @abstractmethod
    def open_files(self, worker: str) -> Files:
        """Return what writes this worker's files."""

    def open(self, spider: Spider) -> None:
        self.spider = spider
        self._engine = Engine(self.crawler)
        self._engine.on_closing(self._wind_down, lambda: self._failed)
        try:
            self._open(spider)
        except CrawlError as error:
            self._fail(error)
            # Not from here: Scrapy would go on to close parts that it has yet to open.
            self.crawler.signals.connect(self._refuse_to_start, signals.spider_opened)

    def _refuse_to_start(self) -> None:
        raise CloseSpider("error")

    def _open(self, spider: Spider) -> None:
        if not is_asyncio_available():
            raise CrawlError("This scheduler needs Scrapy's default, asyncio, TWISTED_REACTOR.")
        settings, self._loop = self.crawler.settings, asyncio.get_running_loop()
        self._keep_alive = settings.getbool("CRAWL_KEEP_ALIVE")
        self._patience = getattr(spider, "max_idle_time", 0)
        self.server = getattr(spider, "server", None)
        crawl = self.crawl = config.crawl_of(spider)
        conduct = self._conduct(spider)
        wanted = config.options_in(settings, conduct.by_the_rules)

        crawl.open()
        crawl.seeds.check()
        if not settings.getbool(config.REDIS_IS_CHECKED):
            for risk in health.risks(crawl):
                logger.warning(risk)
        config.warn_of_leftovers(settings, spider, crawl)
        config.apply_options(crawl, wanted)

        encoding = getattr(spider, "redis_encoding", None) or "utf-8"
        own_seeds = isinstance(spider, RedisMixin) and (
            seeding.reads_its_own_way(spider) or not conduct.by_the_rules
        )
        crawl.announce_seed_key(read_by_spider=own_seeds)
        seeding.take_over_seeds(spider)
        reader = seeding.SpiderReader(conduct, encoding) if own_seeds else None
        keeper = LeaseKeeper(crawl, self.join, self._notify, reader, encoding)
        self._files = self.open_files(keeper.name)
        self.dispatcher = Dispatcher(self.crawler, self._engine, keeper, conduct, self._files)
        self._engine.drive_by(self.dispatcher)
        keeper.open()
        self._keeper = keeper
        shutdown.watch_signals(keeper, lambda: bool(self.dispatcher.jobs))
        logger.info(
            "Worker %s joined the crawl %r at %s", keeper.name, crawl.name, crawl.server.name
        )

    def _conduct(self, spider: Spider) -> Conduct:
        named = load_object(self.crawler.settings["DUPEFILTER_CLASS"])
        # Anything else is a user's subclass of scrapy-redis's, with a fingerprint of its own.
        self.df = named(self.crawl) if issubclass(named, DupeFilter) else named.from_spider(spider)
        by_the_rules = self.crawler.settings.getbool(config.BY_THE_RULES)
        return (ByTheRules if by_the_rules else OwnWay)(spider, self.df)

    def _notify(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._react)

    def _react(self) -> None:
        keeper = self._keeper
        if keeper is None or self._closing:
            return
        if keeper.error:
            self._fail(keeper.error)
            self._close_now("error")
        elif self.dispatcher.jobs and not self.has_pending_requests():
            self._close_now("finished")  # what is left here was given up as hung
        else:
            self._engine.wake()

    def _fail(self, error: Exception) -> None:
        self._failed = True
        logger.error("%s", error)

    def _close_now(self, reason: str) -> None:
        self._closing = True
        self._closer = self._loop.create_task(self.crawler.engine.close_spider_async(reason=reason))
        self._loop.call_later(0.1, self._stop_waiting)

    def enqueue_request(self, request: Request) -> bool:
        if self._keeper is None:
            return False
        visit = current_visit()
        try:
            task = self.dispatcher.conduct.task_for(request, visit.task if visit else None)
        except Unpackable as error:
            logger.error("Cannot queue %s: %s.", request, error)
            self.stats.inc_value("scheduler/unserializable")
            if visit:
                visit.count_cut(request.url, "unpackable")
            return False
        if visit:
            visit.outcome.tasks.append(task)
        else:
            self._keeper.add(task)
        self.stats.inc_value("scheduler/enqueued/redis")
        return True

    def next_request(self) -> Request | None:
        request = self.dispatcher.next_request()
        if request:
            self.stats.inc_value("scheduler/dequeued/redis")
        return request

    def has_pending_requests(self) -> bool:
        """Whether this worker should stay: the crawl goes on, or has yet to begin."""
        keeper = self._keeper
        if keeper is None or (keeper.finished and not self._keep_alive):
            return False
        waited = time.monotonic() - keeper.idle_since if keeper.idle_since else 0
        return not 0 < self._patience < waited

    def __len__(self) -> int:
        return sum(snapshot.queued + snapshot.delayed for snapshot in self.crawl.snapshot())

    def __bool__(self) -> bool:
        return True

    def _wind_down(self) -> None:
        self._closing = True
        if self._keeper:
            self._keeper.stop_leasing()
            self._loop.call_later(shutdown.GRACE, self._stop_waiting)

    def _stop_waiting(self) -> None:
        self.dispatcher.hand_back()
        self._engine.cancel_all()

    def close(self, reason: str) -> Deferred[None] | None:
        if self._keeper is None:
            return None
        return deferred_from_coro(asyncio.to_thread(self._close, self._keeper))

    def _close(self, keeper: LeaseKeeper) -> None:
        keeper.close()
        self._files.close()
        if keeper.finished and not self.persist:
            with contextlib.suppress(CrawlError):
                self.flush()
        self.crawl.server.close()

    def flush(self) -> None:
        """Delete the crawl, but only if it is finished and this worker is the last to leave."""
        snapshots = self.crawl.finished(max_pages=0)
        if snapshots and not live_workers(self.crawl, snapshots[0].now):
            logger.info("Deleting the finished crawl, because SCHEDULER_PERSIST is not True.")
            self.crawl.reset()


def dispatcher_of(crawler: Crawler) -> Dispatcher:
    scheduler = crawler.engine.scheduler
    assert isinstance(scheduler, FrontierScheduler)
    return scheduler.dispatcher
