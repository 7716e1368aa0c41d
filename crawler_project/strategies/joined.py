"""The frontier of threads that share a crawl through Redis."""

import contextlib
import logging
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from crawler_project import strategies
from crawler_project.errors import printable
from crawler_project.frontier import seeding
from crawler_project.frontier.crawl import Crawl, is_quiet
from crawler_project.frontier.credentials import HeaderGuard
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.frontier.waiters import Waiter
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Defer, Outcome, Release
from crawler_project.processing.proxy_pool import ProxyPool
from crawler_project.processing.uplink import Uplink
from crawler_project.rules import tasks
from crawler_project.rules.cookies import Jars
from crawler_project.rules.crawl import Rules
from crawler_project.seeds.syntax import Seed
from crawler_project.store.server import Unavailable
from crawler_project.strategies.thread_options import refuse_for_threads

logger = logging.getLogger(__name__)

# How long threads wait for a Scrapy worker when only its requests are left.
_WAIT_FOR_SPIDER = 5.0


class JoinedFrontier:
    """Gives the threads the interface of `MemoryFrontier`, on top of a `LeaseKeeper`."""

    def __init__(
        self, crawl: Crawl, options: dict[str, Any], seed: Seed, threads: int, state: Path
    ) -> None:
        crawl.open()
        crawl.seeds.check()
        refuse_for_threads(crawl.options())
        headers = HeaderGuard(crawl, options.get("header"), [seed.url])
        crawl.configure(options)
        headers.before_seeding([seed.url])

        def join(crawl: Crawl, worker: str) -> Frontier:
            frontier = strategies.join(crawl, worker, threads, state)
            frontier.has_spider = False
            return frontier

        self._changed = threading.Condition()
        self._keeper = LeaseKeeper(crawl, join, self._notify)
        self.name = self._keeper.name
        self._stopped = False
        self._only_deferred_since: float | None = None
        if spider := crawl.fields("spider")[0]:
            logger.warning(
                "The crawl %r has the spider %s. Its callbacks do not see the pages that these "
                "threads fetch.",
                crawl.name,
                printable(spider),
            )
        new = seeding.add_seeds(crawl, crawl.options(), [seed])
        self._keeper.open()
        if crawl.finished(self.rules.options.max_pages):
            self._stopped = True
            if not new:
                logger.warning(seeding.all_known(f" --name {crawl.name}"))

    @property
    def rules(self) -> Rules:
        return self._keeper.frontier.rules

    @property
    def raw_links(self) -> bool:
        return self._keeper.frontier.raw_links

    @property
    def jars(self) -> Jars:
        return self._keeper.frontier.cache.jars

    @property
    def uplink(self) -> Uplink:
        return self._keeper.uplink

    @property
    def proxies(self) -> ProxyPool:
        return self._keeper.proxies

    def vacate(self, lease: Lease, sent_at: float | None) -> None:
        self._keeper.vacate(lease, sent_at)

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def get(self) -> Lease | None:
        keeper = self._keeper
        with self._changed:
            while not (self._stopped or keeper.finished or keeper.error):
                while lease := keeper.take():
                    if not tasks.needs_spider(lease.task):
                        return lease
                    keeper.end(lease, Outcome(Defer()))
                if not self._changed.wait(0.5):
                    with contextlib.suppress(Unavailable):
                        self._stop_if_only_deferred()
        return None

    def _stop_if_only_deferred(self) -> None:
        """Stop when all that is left needs a spider, and no Scrapy worker takes it."""
        snapshots = self._keeper.crawl.snapshot()
        deferred = sum(each.deferred for each in snapshots)
        others = [
            replace(each, delayed=each.delayed - each.deferred, deeper=0) for each in snapshots
        ]
        if not (deferred and is_quiet(others, self.rules.options.max_pages)) or self._stopped:
            self._only_deferred_since = None
        elif self._only_deferred_since is None:
            self._only_deferred_since = time.monotonic()
        elif time.monotonic() - self._only_deferred_since > _WAIT_FOR_SPIDER:
            logger.warning(
                "%d requests have callbacks, and are left for a Scrapy worker.", deferred
            )
            self.stop()

    def acquire(self, url: str, check: Lease, patience: float) -> Lease | None:
        granted: Future[Lease] = Future()

        def deliver(lease: Lease) -> None:
            if granted.set_running_or_notify_cancel():
                granted.set_result(lease)
            else:
                self._keeper.end(lease, Outcome(Release()))

        self._keeper.acquire(Waiter(url, check, deliver, for_host_check=True))
        deadline = time.monotonic() + patience
        while not (self._stopped or self._keeper.error) and time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                return granted.result(0.1)
        return None if granted.cancel() else granted.result()

    def start(self, lease: Lease) -> None:
        self._keeper.start(lease)

    def end(self, lease: Lease, outcome: Outcome) -> None:
        self._keeper.end(lease, outcome)

    def stop(self) -> None:
        self._stopped = True
        self._keeper.stop_leasing()
        self._notify()

    def close(self) -> None:
        self._keeper.close(timeout=30)
        self._keeper.crawl.server.close()
        if self._keeper.error:
            raise self._keeper.error
