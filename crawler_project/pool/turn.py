"""A turn: the time from when a pool joins a crawl until it leaves. It has one Scrapy crawler."""

import asyncio
import contextlib
import logging
import threading
import time

from scrapy.crawler import Crawler

from crawler_project.errors import CrawlError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.workers import live_workers
from crawler_project.pool import log, producing
from crawler_project.pool.member import PoolWorker, Shared
from crawler_project.pool.spiders import Spiders
from crawler_project.pool.watcher import Watcher, Work
from crawler_project.store.server import Gone

logger = logging.getLogger(__name__)

_POLL = 0.1
_TURN_OVER = "turn_over"
# Pools join a crawl this far apart, so that only one starts a crawler for a crawl of one page.
_JOIN_GAP = 1.0
# While it has no lease, it asks this often when the next one can come.
_LOOK_EVERY = 0.5
# It leaves rather than wait longer than this for a task that has a time; or for any.
_WAIT_FOR_KNOWN, _WAIT_FOR_ANY = 2.0, 5.0


class Turn:
    def __init__(self, name: str, shared: Shared, spiders: Spiders, watcher: Watcher) -> None:
        self.name = name
        self.began = time.monotonic()
        # Whether it takes no more leases. It ends once those that it has are committed.
        self.is_ending = False
        self.worker: PoolWorker | None = None
        self._shared = shared
        self._spiders = spiders
        self._watcher = watcher
        self._must_stop = False
        # Whether it got no lease, as when the tasks are on another machine's disk.
        self._was_in_vain = False
        self._looked_at = self._expected_at = 0.0
        self._over = threading.Event()
        self._producer: asyncio.Task[None] | None = None

    @property
    def idle_for(self) -> float:
        """Return for how long it has had no use for a slot."""
        worker = self.worker
        if not (worker and worker.joined) or worker.keeper.frontier.held:
            return 0.0
        return 0.0 if worker.keeper.starting else time.monotonic() - worker.keeper.busy_at

    def end(self, at_once: bool = False) -> None:
        """`at_once` gives what is in flight only the grace that a worker has after SIGTERM."""
        self.is_ending = True
        self._must_stop |= at_once

    def note_look(self, work_in: float) -> None:
        if 0 < work_in <= _WAIT_FOR_KNOWN:  # such as a host's turn, which other crawls wait for too
            self._expected_at = time.monotonic()
        elif work_in and self.idle_for > _LOOK_EVERY:
            self.end()

    async def run(self) -> None:
        """Whatever goes wrong, the watcher looks at the crawl again afterwards."""
        log.crawl_name.set(self.name)
        work = None
        try:
            if (work := await asyncio.to_thread(self._claim)) and not self._must_stop:
                await self._work(work)
        except Exception as error:
            if isinstance(error, Gone):
                logger.info("%s", error)
            if self._watcher.report(self.name, error) and work:
                await asyncio.to_thread(_show_in_status, work.crawl, error)
            return
        keeper = self.worker.keeper if self.worker and self.worker.joined else None
        if keeper and keeper.frontier.pages:
            self._watcher.forget_problem(self.name)
        if keeper and keeper.finished:
            logger.info("The crawl is finished.")
        rest = _WAIT_FOR_ANY if self._was_in_vain else 0 if work else _JOIN_GAP
        self._watcher.look_in(self.name, rest)

    def _claim(self) -> Work | None:
        """The crawl may have waited for its turn, and another worker may have done the work."""
        work, outlook = self._watcher.look(self.name)
        if not work or outlook.work_in:
            return None
        lock = "pool", self._shared.name, int(_JOIN_GAP * 1000)
        return work if work.crawl.home.run("lock", *lock) >= 0 else None

    async def _work(self, work: Work) -> None:
        crawler = Crawler(work.spider, self._spiders.settings_for(work.spider))
        crawler.settings.set("CRAWL_NAME", self.name, "cmdline")
        worker = self.worker = PoolWorker(crawler, work.crawl, self._shared)
        crawling = asyncio.create_task(crawler.crawl_async())
        try:
            await self._watch(worker, crawling)
            if not crawling.done() and crawler.engine.spider:
                await crawler.engine.close_spider_async(reason=_TURN_OVER)
            await crawling
        finally:
            self._over.set()
            if worker.has_browser_since is not None:
                self._shared.browsers.release()
                worker.has_browser_since = None
            if worker.joined and not worker.has_left:  # Scrapy failed before it could close
                worker.leave()
                await asyncio.to_thread(worker.keeper.close)
            if self._producer:
                await self._producer
        if error := worker.error or (worker.joined and worker.keeper.error):
            raise error
        if (reason := crawler.stats.get_value("finish_reason")) not in ("finished", _TURN_OVER):
            raise CrawlError(f"The spider was closed ({reason}).")

    async def _watch(self, worker: PoolWorker, crawling: asyncio.Task[None]) -> None:
        """Return when the crawler has closed, or is to be closed."""
        while not (await asyncio.wait([crawling], timeout=_POLL))[0]:
            if not (worker.joined and worker.crawler.engine.running) or worker.has_left:
                continue
            keeper = worker.keeper
            if self._producer and self._producer.done():
                return
            if keeper.error:
                worker.hand_back()
                return
            if min(self.idle_for, time.monotonic() - self._expected_at) > _WAIT_FOR_ANY:
                self._was_in_vain = not keeper.has_leased
                self.end()
            elif self.idle_for > _LOOK_EVERY and time.monotonic() - self._looked_at > _LOOK_EVERY:
                self._looked_at = time.monotonic()
                self._watcher.look_in(self.name, 0)
            # A spider's `start` would begin again in the next turn.
            if self._must_stop or (self.is_ending and not keeper.starting):
                keeper.stop_leasing()
                if self._must_stop or not keeper.frontier.held:
                    return
            self._produce_if_needed(worker)

    def _produce_if_needed(self, worker: PoolWorker) -> None:
        options = worker.rules.options
        is_needed = options.strategy == "master" and options.dedupe in ("exact", "bloom")
        if is_needed and not self._producer:
            producing_thread = asyncio.to_thread(producing.stand_in, worker.crawl, self._over)
            self._producer = asyncio.create_task(producing_thread)


def _show_in_status(crawl: Crawl, error: Exception) -> None:
    """While other workers go on, it is no problem of the crawl's."""
    with contextlib.suppress(CrawlError):
        if not live_workers(crawl, crawl.snapshot()[0].now):
            crawl.warn("pool-error", str(error) if isinstance(error, CrawlError) else repr(error))
