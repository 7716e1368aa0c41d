"""scrapy-redis's scheduler, with the frontier's queue and dupefilter."""

import asyncio
import contextlib
import logging
import time
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter as ScrapyDupeFilter
from scrapy.exceptions import CloseSpider
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import deferred_from_coro, ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.scheduler import Scheduler as RedisScheduler
from twisted.internet.defer import Deferred

from crawler_project.errors import CrawlError, hide_passwords, printable
from crawler_project.frontier import health
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.workers import live_workers
from crawler_project.model.http import FetchError, Reply
from crawler_project.worker import compat, config, differences, seeding, shutdown
from crawler_project.worker.commit import Committer
from crawler_project.worker.context import current_page
from crawler_project.worker.downloader import Downloader
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.queue import Queue
from crawler_project.worker.unsafe_requests import cut_if_unsafe
from crawler_project.worker.values import Unpackable
from crawler_project.worker.worker import worker_of

logger = logging.getLogger(__name__)


class Scheduler(RedisScheduler):  # type: ignore[misc]
    """Joins the crawl when the spider opens, and keeps it open until the crawl is finished."""

    queue: Queue
    df: DupeFilter

    def __init__(self, crawler: Crawler) -> None:
        persist = crawler.settings.getbool("SCHEDULER_PERSIST")
        super().__init__(getattr(crawler.spider, "server", None), persist, queue_cls=Queue)
        self.crawler = crawler
        self._worker = worker_of(crawler)
        self._failed = False
        self._closing = False
        self._end_of_grace: asyncio.TimerHandle | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> Deferred[None] | None:
        self.spider = spider
        compat.check(self.crawler)
        for handler in logging.root.handlers:
            handler.addFilter(hide_passwords)
        try:
            self._join(spider)
        except CrawlError as error:
            self._fail(error)
        return self._opened()

    def _opened(self) -> Deferred[None] | None:
        if not self._worker.joined:
            # Not from here: Scrapy would go on to close parts that it has yet to open.
            self.crawler.signals.connect(self._refuse_to_start, signals.spider_opened)
        compat.on_closing(self.crawler, self._wind_down, lambda: self._failed)
        return self.df.other.open() if self._worker.joined and self.df.other else None

    def _refuse_to_start(self) -> None:
        raise CloseSpider("error")

    def _join(self, spider: Spider) -> None:
        if not is_asyncio_available():
            raise CrawlError("This scheduler needs Scrapy's default, asyncio, TWISTED_REACTOR.")
        if not isinstance(self.crawler.engine.downloader, Downloader):
            raise CrawlError('This scheduler needs ADDONS = {"crawler_project.Addon": 0}.')
        settings, worker = self.crawler.settings, self._worker
        crawl = config.crawl_of(spider)
        config.options_in(settings)  # a bad one is refused before anything is stored
        crawl.open()
        if config.own_spider(spider):
            crawl.expect_spider()
        crawl.seeds.check()
        is_supervised = settings.getbool(config.STARTED_BY_RUN)
        if not is_supervised:
            for risk in health.risks(crawl):
                logger.warning(risk)
        differences.log_at_start(self.crawler, crawl)
        self._prepare(spider, crawl)
        self._enter(crawl)
        shutdown.watch_signals(worker.keeper, lambda: bool(worker.pages), is_supervised)
        logger.info(
            "Worker %s joined the crawl %r at %s", worker.keeper.name, crawl.name, crawl.server.name
        )

    def _prepare(self, spider: Spider, crawl: Crawl) -> None:
        """Make the parts. This does not wait for Redis, and `_enter` does."""
        worker = self._worker
        self._keep_alive = self.crawler.settings.getbool("CRAWL_KEEP_ALIVE")
        self._patience = getattr(spider, "max_idle_time", 0)
        self.df = _dupefilter_for(spider)
        self.queue = self.queue_cls(self.server, spider, self.queue_key)
        self.queue.dupefilter = self.df
        encoding = getattr(spider, "redis_encoding", None) or "utf-8"
        seeding.stop_popping_seeds(spider)
        reader = seeding.reader_for(spider, self.queue, encoding)
        self._committer = Committer(worker, self.queue)
        worker.prepare(crawl, reader, encoding, self._react)

    def _enter(self, crawl: Crawl) -> None:
        self.df.is_migrated = bool(crawl.fields("migrated_from")[0])
        self._worker.join()

    def enqueue_request(self, request: Request) -> bool:
        """Ask the dupefilter, then push to the queue, as scrapy-redis does."""
        if not self._worker.joined:
            return False
        page = current_page() if self._worker.rules.has_credentials else None
        if page and request.url not in page.links and cut_if_unsafe(self.crawler, request, page):
            return False
        try:
            queued = bool(super().enqueue_request(request))
        except Unpackable as error:
            self._cannot_queue(request, str(error))
            return False
        if queued:
            self._count("enqueued")
        return queued

    def _cannot_queue(self, request: Request, why: str) -> None:
        logger.error("Cannot queue %s: %s.", request, why)
        self.crawler.stats.inc_value("scheduler/unserializable")
        text = f"cannot queue {request}: {why}"
        if (context := current_page()) is None:
            self._worker.keeper.warn("callback-error", text)
            return
        context.warn("callback-error", text)
        if context.reissue is request:
            error = FetchError("crashed", f"it cannot be queued again: {printable(why)}")
            context.receive(context.task.url, Reply(error=error))
        else:
            context.count_cut(request.url, "unpackable")

    def next_request(self) -> Request | None:
        request: Request | None = super().next_request()
        if request:
            self._count("dequeued")
        return request

    def _count(self, what: str) -> None:
        # scrapy-redis would count with an argument that Scrapy has deprecated.
        self.crawler.stats.inc_value(f"scheduler/{what}")
        self.crawler.stats.inc_value(f"scheduler/{what}/redis")

    def has_pending_requests(self) -> bool:
        """Whether this worker should stay: the crawl goes on, or has yet to begin."""
        if not self._worker.joined:
            return False
        keeper = self._worker.keeper
        if keeper.finished and not self._keep_alive:
            return False
        waited = time.monotonic() - keeper.idle_since if keeper.idle_since else 0
        return not 0 < self._patience < waited

    def __bool__(self) -> bool:
        return True

    def _react(self) -> None:
        """The lease keeper has leases, or has seen the end of the crawl, or has failed."""
        if self._closing or not self._worker.joined:
            return
        if error := self._worker.keeper.error:
            self._fail(error)
            self._closing = True
            self._worker.hand_back()
            closing = self.crawler.engine.close_spider_async(reason="error")
            self._closer = asyncio.get_running_loop().create_task(closing)
        else:
            compat.wake(self.crawler)

    def _fail(self, error: Exception) -> None:
        self._failed = True
        logger.error("%s", error)

    def _wind_down(self) -> None:
        self._closing = True
        if self._worker.joined and not self._end_of_grace:
            self._worker.keeper.stop_leasing()
            loop = asyncio.get_running_loop()
            self._end_of_grace = loop.call_later(shutdown.GRACE, self._worker.hand_back)

    def close(self, reason: str) -> Deferred[None] | None:
        if not self._worker.joined:
            return None
        return deferred_from_coro(self._close(reason))

    async def _close(self, reason: str) -> None:
        self._worker.leave()
        if self._end_of_grace:
            self._end_of_grace.cancel()
        await asyncio.to_thread(self._leave)
        logger.info("The stats are this worker's. `crawler status` has those of the whole crawl.")
        if self.df.other:
            await ensure_awaitable(self.df.other.close(reason))

    def _leave(self) -> None:
        worker = self._worker
        worker.keeper.close()
        worker.files.close()
        if worker.keeper.finished and not self.persist:
            with contextlib.suppress(CrawlError):
                self.flush()
        worker.close()

    def flush(self) -> None:
        """Delete the crawl, but only if it is finished and this worker is the last to leave."""
        crawl = self._worker.crawl
        snapshots = crawl.finished(max_pages=0)
        if not snapshots or live_workers(crawl, snapshots[0].now):
            return
        if any(each.counters.get("failed:callback") for each in snapshots):
            logger.warning("Keeping the crawl, so that `crawler retry-failed` can mend its errors.")
        else:
            logger.info("Deleting the finished crawl, because SCHEDULER_PERSIST is not True.")
            self.queue.clear()


def _dupefilter_for(spider: Spider) -> DupeFilter:
    """Return our dupefilter, extended by the one that DUPEFILTER_CLASS names."""
    named = load_object(spider.settings["DUPEFILTER_CLASS"])
    is_stock = named in (RFPDupeFilter, ScrapyDupeFilter)
    extends = issubclass(named, RFPDupeFilter) and not is_stock
    kind = config.extended(named, DupeFilter) if extends else DupeFilter
    dupefilter: DupeFilter = kind.from_spider(spider)
    dupefilter.spider, dupefilter.in_worker = spider, True
    if not (extends or is_stock):
        dupefilter.other = build_from_crawler(named, spider.crawler)
    return dupefilter
