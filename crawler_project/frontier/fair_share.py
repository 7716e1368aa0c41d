"""The slots of a process that works on several crawls, and each crawl's fair share of them."""

import heapq
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class _Member:
    wake: Callable[[], None]
    # Its leases that count, with the slots that it has reserved; and those that are slow.
    used: int = 0
    slow: int = 0
    # How many leases it got when it last asked for some, and the number of that grant.
    got: int = 0
    served: int = 0
    # How many slots it waits for.
    waits_for: int = 0


class FairShares:
    """A slot that comes free goes to the crawl that uses fewest, or else has waited longest.

    A crawl that has nothing to lease holds no slot, so the others can use all. Up to `most_slow`
    slow leases use none either. A crawl's thread calls `reserve` before each round trip, and
    `settle` after it. Safe to share between threads.
    """

    def __init__(self, slots: int, most_slow: int = 0) -> None:
        self._slots = slots
        self._most_slow = most_slow
        self._members: dict[str, _Member] = {}
        self._grants = 0
        self._lock = threading.Lock()

    def join(self, name: str, wake: Callable[[], None]) -> None:
        """`wake` is called, from any thread, when a slot that this member waits for is free."""
        with self._lock:
            self._members[name] = _Member(wake)

    def leave(self, name: str) -> None:
        with self._lock:
            self._members.pop(name, None)
            self._wake(self._divide())

    def reserve(self, name: str, used: int, slow: int, wanted: int) -> int:
        """Return how many of the `wanted` leases the member may ask Redis for."""
        with self._lock:
            member = self._members[name]
            if len(self._members) > 1:  # or each poll of an idle crawl would hold all slots
                wanted = min(wanted, 2 * member.got + 1)
            member.used, member.slow, member.waits_for = used, slow, wanted
            shares = self._divide()
            if granted := shares.pop(name, 0):
                self._grants += 1
                member.used, member.served, member.waits_for = used + granted, self._grants, 0
            self._wake(shares)
            return granted

    def settle(self, name: str, used: int, got: int) -> None:
        """Give back the reserved slots that got no lease."""
        with self._lock:
            member = self._members[name]
            has_freed, member.used, member.got = used + got < member.used, used + got, got
            if has_freed:
                self._wake(self._divide())

    def _divide(self) -> Counter[str]:
        """Return how many of the free slots are due to each member that waits."""
        members = self._members
        free = self._slots - sum([each.used for each in members.values()])
        free -= max(0, sum([each.slow for each in members.values()]) - self._most_slow)
        waiting = [(m.used, m.served, name) for name, m in members.items() if m.waits_for]
        shares = Counter[str]()
        heapq.heapify(waiting)
        while free > 0 and waiting:
            used, served, name = heapq.heappop(waiting)
            count = 1 if waiting else min(free, members[name].waits_for - shares[name])
            shares[name] += count
            free -= count
            if shares[name] < members[name].waits_for:
                heapq.heappush(waiting, (used + count, served, name))
        return shares

    def _wake(self, shares: Counter[str]) -> None:
        for name in shares:
            self._members[name].wake()
