"""The frontier of threads that share a crawl through Redis."""

import logging
import threading
from pathlib import Path
from typing import Any

from crawler_project import strategies
from crawler_project.frontier import intake
from crawler_project.frontier.courier import Courier
from crawler_project.frontier.crawl import Crawl
from crawler_project.web.rules import Rules
from crawler_project.web.seeds import Seed
from crawler_project.web.task import Lease, Outcome

logger = logging.getLogger(__name__)


class JoinedFrontier:
    """What `MemoryFrontier` is to the threads, made of a worker's courier."""

    def __init__(
        self, crawl: Crawl, options: dict[str, Any], seed: Seed, threads: int, state: Path
    ) -> None:
        crawl.open()
        crawl.seeds.check()
        crawl.configure(options)
        self._changed = threading.Condition()
        self._courier = Courier(
            crawl, lambda c, name: strategies.join(c, name, threads, state), self._notify
        )
        self.name = self._courier.name
        self._stopped = False
        new = intake.sow(crawl, crawl.options(), [seed])
        self._courier.open()
        if crawl.finished(self.rules.options.max_pages):
            self._stopped = True
            if not new:
                logger.warning(intake.all_known(f" --name {crawl.name}"))

    @property
    def rules(self) -> Rules:
        return self._courier.frontier.rules

    @property
    def raw_links(self) -> bool:
        return self._courier.frontier.raw_links

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def get(self) -> Lease | None:
        courier = self._courier
        with self._changed:
            while not (self._stopped or courier.finished or courier.error):
                if lease := courier.take():
                    return lease
                self._changed.wait(0.5)
        return None

    def start(self, lease: Lease) -> None:
        self._courier.start(lease)

    def end(self, lease: Lease, outcome: Outcome) -> None:
        self._courier.end(lease, outcome)

    def stop(self) -> None:
        self._stopped = True
        self._courier.stop_leasing()
        self._notify()

    def close(self) -> None:
        self._courier.close(timeout=30)
        self._courier.crawl.server.close()
        if self._courier.error:
            raise self._courier.error
