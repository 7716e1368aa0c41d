"""The lease keeper of a crawl that shares its process with others."""

import sys
import time
from collections.abc import Iterator
from typing import Any

from crawler_project.errors import CrawlError
from crawler_project.frontier.fair_share import FairShares
from crawler_project.frontier.frontier import SLOW_AFTER
from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release
from crawler_project.pool.quarantine import Quarantine, is_suspect
from crawler_project.store.server import Gone

_SEED_POLL = 0.25


class OtherSpider(CrawlError):
    """A worker has announced a spider that this turn does not run."""


class PoolKeeper(LeaseKeeper):
    """Leases within the crawl's share of the slots, and never creates a crawl."""

    def __init__(
        self, shares: FairShares, quarantine: Quarantine, spider: str, *arguments: Any
    ) -> None:
        super().__init__(*arguments)
        self._spider = spider
        self._shares = shares
        self._quarantine = quarantine
        self._waits_for_quarantine = False
        self._crawl_id = self.crawl.id
        # When, by time.monotonic(), it last held a lease or waited for a slot.
        self.busy_at = time.monotonic()
        self.has_leased = False

    def _open_crawl(self) -> None:
        if not self.crawl.find() or self.crawl.id != self._crawl_id:
            raise Gone("The crawl was reset.")
        self._check_spider()

    def _check_spider(self) -> None:
        if self.crawl.fields("spider")[0] not in ("", self._spider):
            raise OtherSpider

    def _beat(self) -> float:
        self._check_spider()
        return super()._beat()

    def _seeds(self) -> float:
        if not self.crawl.seeds.count():
            return _SEED_POLL
        self._check_spider()
        return super()._seeds()

    def open(self) -> None:
        self._shares.join(self.name, self.flush)
        try:
            super().open()
        except BaseException:
            self._shares.leave(self.name)
            if hasattr(self, "frontier"):
                self.frontier.close()
            raise

    def _round_trips(self, leasing: bool) -> Iterator[list[Lease]]:
        frontier, now, got = self.frontier, time.monotonic(), 0
        frontier.share = sys.maxsize
        is_held_back = self._is_held_back()
        wanted = frontier.demand() if leasing and not is_held_back else 0
        began = list(frontier.active.copy().values())
        slow = sum([at < now - SLOW_AFTER for at in began])
        granted = self._shares.reserve(self.name, len(began) - slow, slow, wanted)
        frontier.share = len(began) + granted
        is_waiting = is_held_back or (wanted and not granted)
        try:
            for leases in frontier.exchange(bool(granted)):
                got, self.has_leased = got + len(leases), True
                yield [lease for lease in leases if self._may_run(lease)]
        finally:
            self._shares.settle(self.name, len(began) - slow, got)
            frontier.share = 0 if is_waiting else sys.maxsize  # for `due_at`
            if is_waiting or began or got:
                self.busy_at = time.monotonic()

    def _is_held_back(self) -> bool:
        if self._waits_for_quarantine:
            self._waits_for_quarantine = not self._quarantine.enter(self.name)
        elif not any(map(is_suspect, self.frontier.held.copy().values())):
            self._quarantine.leave(self.name)
        return self._waits_for_quarantine

    def _may_run(self, lease: Lease) -> bool:
        if is_suspect(lease) and not self._quarantine.enter(self.name):
            self._waits_for_quarantine = True
            self.end(lease, Outcome(Release()))
            return False
        return True

    def _leave(self) -> None:
        self._quarantine.leave(self.name)
        self._shares.leave(self.name)
        super()._leave()
