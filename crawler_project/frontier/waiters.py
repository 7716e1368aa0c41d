"""Downloads that are not in the queue, such as a pipeline's, while they wait for a slot."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from crawler_project.model.lease import Lease
from crawler_project.rules import retry, urls
from crawler_project.rules.domains import domain_of_host


@dataclass(eq=False)
class Waiter:
    """A download that waits for one of its host's slots."""

    url: str
    # The lease of the page that needs it, if one does.
    parent: Lease | None
    # Called with the lease, from the thread that talks to Redis.
    deliver: Callable[[Lease], None]
    # Whether it is part of another host's check. Then it needs no check of its own host first.
    for_host_check: bool = False
    # "own" or "other" for the browser, by whether the URL is of its page's site.
    browser: str = ""
    # The token that its lease will have. A repeated call therefore gets the same lease.
    token: str = ""
    # When to ask Redis next, by time.monotonic().
    ask_at: float = 0.0
    since: float = field(default_factory=lambda: time.monotonic())

    @property
    def may_pass_domain_limit(self) -> bool:
        """Whether it is part of a host check that may hold the very slot that it waits for."""
        if not (self.for_host_check and self.parent and self.parent.is_host_check):
            return False
        own, other = (domain_of_host(urls.host_of(u)) for u in (self.url, self.parent.task.url))
        return own == other or time.monotonic() - self.since > retry.CHECK_WAIT


class Waiters:
    """The waiting downloads of one shard, first in, first out for each host.

    Only `parents` may be called from a thread other than the one that talks to Redis.
    """

    def __init__(self) -> None:
        self._by_host: dict[str, deque[Waiter]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_host)

    def add(self, waiter: Waiter) -> None:
        self._by_host.setdefault(urls.host_of(waiter.url), deque()).append(waiter)

    def due_at(self) -> float:
        """Return when, by time.monotonic(), `serve` next has something to do."""
        return min((queue[0].ask_at for queue in self._by_host.values()), default=float("inf"))

    def ask_now(self) -> None:
        """Make the first waiter of every host due, because a slot may have come free."""
        for queue in self._by_host.values():
            queue[0].ask_at = 0.0

    def serve(self, acquire: Callable[[Waiter], bool]) -> None:
        """Call `acquire` for each host's due waiters, until it returns False for one."""
        for host, queue in list(self._by_host.items()):
            while queue and queue[0].ask_at <= time.monotonic() and acquire(queue[0]):
                queue.popleft()
            if not queue:
                del self._by_host[host]

    def parents(self) -> set[Lease | None]:
        """Return the leases of the pages that wait for a download."""
        return {each.parent for queue in self._by_host.copy().values() for each in queue.copy()}
