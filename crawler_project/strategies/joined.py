"""The frontier of threads that share a crawl through Redis."""

import logging
import threading
from pathlib import Path
from typing import Any

from crawler_project import strategies
from crawler_project.frontier import seeding
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome
from crawler_project.rules.crawl import Rules
from crawler_project.seeds.syntax import Seed

logger = logging.getLogger(__name__)


class JoinedFrontier:
    """What `MemoryFrontier` is to the threads, made of a worker's keeper."""

    def __init__(
        self, crawl: Crawl, options: dict[str, Any], seed: Seed, threads: int, state: Path
    ) -> None:
        crawl.open()
        crawl.seeds.check()
        crawl.configure(options)
        self._changed = threading.Condition()
        self._keeper = LeaseKeeper(
            crawl, lambda c, name: strategies.join(c, name, threads, state), self._notify
        )
        self.name = self._keeper.name
        self._stopped = False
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

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def get(self) -> Lease | None:
        keeper = self._keeper
        with self._changed:
            while not (self._stopped or keeper.finished or keeper.error):
                if lease := keeper.take():
                    return lease
                self._changed.wait(0.5)
        return None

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
