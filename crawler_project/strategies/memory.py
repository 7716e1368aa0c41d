"""The frontier of threads that have no Redis: the same states and transitions, in memory.

tests/frontier/test_hosts.py runs one suite against this and against the Lua scripts.
"""

import heapq
import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from crawler_project.model.lease import Lease
from crawler_project.model.outcome import (
    Cut,
    Done,
    HostChecked,
    HostHealth,
    Outcome,
    Release,
    Replaced,
    Retry,
)
from crawler_project.model.task import Task
from crawler_project.model.traps import Hold
from crawler_project.processing.proxy_pool import ProxyPool
from crawler_project.processing.uplink import Uplink
from crawler_project.rules import retry, robots, urls
from crawler_project.rules.cookies import Jars
from crawler_project.rules.crawl import Rules
from crawler_project.rules.domains import domain_of_host
from crawler_project.rules.robots import Robots
from crawler_project.strategies.memory_hosts import Domain, Health, Host
from crawler_project.strategies.memory_levels import MemoryLevels
from crawler_project.strategies.memory_traps import MemoryTraps

_SLOT_POLL = 0.02


class MemoryFrontier:
    """A queue for each host. `get` returns a lease for any task that may start now.

    `claim` marks the key of a task that a page has found as seen, and returns whether it is new.
    """

    name = "threads"
    raw_links = False

    def __init__(self, rules: Rules, claim: Callable[[str], bool] = lambda key: True) -> None:
        self.rules = rules
        self._levels = MemoryLevels(rules, claim)
        self.traps = MemoryTraps(rules.trap_cache)
        lock = threading.RLock()
        self._changed, self._slot_poll = threading.Condition(lock), threading.Condition(lock)
        self._hosts: dict[str, Host] = {}
        self._domains: defaultdict[str, Domain] = defaultdict(Domain)
        self._order = itertools.count()
        # A heap for each band, in the order of frontier/lua/includes/hosts.lua.
        self._ready: list[list[tuple[float, int, Host]]] = [[], [], []]
        self._vacated: set[Lease] = set()
        self.uplink = Uplink()
        self.proxies = ProxyPool()
        self._delayed: list[tuple[float, int, Task]] = []
        self.jars = Jars()
        # How many tasks are queued, how many of those were leased before, and how many leases.
        self._queued = self._requeued = self._leased = 0
        self._budget = rules.options.max_pages or float("inf")
        self._stopped = False

    def qsize(self) -> int:
        with self._changed:
            return len(self._delayed) + self._queued + len(self._levels)

    def empty(self) -> bool:
        return not self.qsize()

    @property
    def finished(self) -> bool:
        """Whether no lease is out, and no task is left that max-pages allows."""
        with self._changed:
            under_way = self._leased or self._delayed or self._requeued
            return not (under_way or (self._queued and self._budget > 0))

    def put(self, task: Task) -> None:
        with self._changed:
            host = self._host_of(task)
            heapq.heappush(host.fresh, (-task.priority, next(self._order), task))
            self._queued += 1
            self._list(host)

    def _requeue(self, task: Task) -> None:
        host = self._host_of(task)
        host.requeued.append(task)
        self._queued, self._requeued = self._queued + 1, self._requeued + 1
        self._list(host)

    def get(self) -> Lease | None:
        """Wait for a task. Return None once none is left and no thread is busy."""
        with self._changed:
            while not self._stopped:
                if lease := self.get_nowait():
                    return lease
                if self.finished:
                    self.stop()
                else:
                    now = time.monotonic()
                    times = [heap[0][0] - now for heap in self._ready if heap]
                    times += [when - now for when, _, _ in self._delayed[:1]]
                    self._changed.wait(min(times, default=None))
        return None

    def get_nowait(self) -> Lease | None:
        """Return a lease if a request may start now."""
        with self._changed:
            while self._delayed and self._delayed[0][0] <= time.monotonic():
                self._requeue(heapq.heappop(self._delayed)[2])
            for band, heap in enumerate(self._ready):
                while heap and heap[0][0] <= (now := time.monotonic()):
                    _, order, host = heapq.heappop(heap)
                    if host.listed == (band, order) and (lease := self._serve(host, now)):
                        return lease
        return None

    def acquire(self, url: str, check: Lease, patience: float) -> Lease | None:
        """Wait for a slot on behalf of the lease `check`. Return None after `patience` seconds."""
        began = time.monotonic()
        deadline = began + patience
        with self._changed:
            lease = Lease("", Task(url), "download")
            host, own_domain = self._host_of(lease.task), self._host_of(check.task).domain
            while not self._stopped and (now := time.monotonic()) < deadline:
                since = host.health.since
                is_free = not host.gate and host.busy < self.rules.options.host_slots
                # The check may hold the very slot of the domain that it waits for.
                may_pass = host.domain is own_domain or now - began > retry.CHECK_WAIT
                if not (may_pass and check.is_host_check):
                    is_free = is_free and not self._is_full(host.domain)
                is_stuck = host.gate and since and now - since > retry.CHECK_WAIT
                if (is_free or is_stuck) and host.next < deadline:
                    lease.not_before = host.next
                    if is_free and (pace := self._pace_of(host)):
                        lease.pace, host.gate = pace, lease
                    host.count_slot(1)
                    self._leased += 1
                    return lease
                self._slot_poll.wait(_SLOT_POLL)
        return None

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def close(self) -> None:
        self.stop()

    def _host_of(self, task: Task) -> Host:
        name = urls.host_of(task.url)
        if name not in self._hosts:
            self._hosts[name] = Host(self._domains[domain_of_host(name)])
        return self._hosts[name]

    def _can_serve(self, host: Host) -> bool:
        if host.gate or host.waits_for_domain or host.busy >= self.rules.options.host_slots:
            return False
        return bool(host.requeued or (host.fresh and self._budget > 0))

    def _takes_fresh(self, host: Host) -> bool:
        """Whether the host's next page is one that was never leased."""
        if not host.learnt:
            return not host.requeued
        host.learnt.has_fresh = bool(host.fresh and self._budget > 0)
        return not host.requeued or (host.learnt.has_fresh and host.learnt.is_in_doubt)

    def _pace_of(self, host: Host) -> float:
        return max(self.rules.options.delay, host.delay, host.learnt_gap)

    def _is_full(self, domain: Domain) -> bool:
        return domain.busy >= self.rules.options.domain_slots

    def _wake(self, domain: Domain) -> None:
        """If the domain has a free slot, list its waiting hosts until one can use it."""
        while domain.waiting and not self._is_full(domain):
            host = domain.waiting.popleft()
            host.waits_for_domain = False
            self._list(host)
            if host.listed and host.next <= time.monotonic():
                return

    def _list(self, host: Host) -> None:
        """Put the host in the ready index, if it has a task and a free slot."""
        now = time.monotonic()
        band = 0 if host.checked else 2 if host.busy and host.next <= now else 1
        if (not host.listed or host.listed[0] > band) and self._can_serve(host):
            host.listed = band, next(self._order)
            heapq.heappush(self._ready[band], (max(host.next, now), host.listed[1], host))
            self._changed.notify()

    def _serve(self, host: Host, now: float) -> Lease | None:
        is_ready = host.next <= now and self._can_serve(host)
        host.listed, lease = None, None
        if is_ready and self._is_full(host.domain):
            host.waits_for_domain, waiting = True, host.domain.waiting
            (waiting.appendleft if host.checked else waiting.append)(host)
            return None
        host.checked = False
        if is_ready:
            if host.health.given_up and now - host.health.given_up_at >= retry.GIVEN_UP_FOR:
                host.health = Health()
            lease = self._host_check(host, now) or self._page(host)
            lease.reached = host.reached
            if not lease.given_up:
                lease.pace = self._pace_of(host)
            if lease.pace or lease.purpose != "page":
                host.gate = lease
            host.count_slot(1)
            self._leased += 1
            self._changed.notify()  # another thread must take over the wait for the next task
        self._wake(host.domain)
        self._list(host)
        return lease

    def _host_check(self, host: Host, now: float) -> Lease | None:
        """Return the robots fetch or the probe that the host's next task must wait for."""
        is_fresh = self._takes_fresh(host)
        task = host.fresh[0][2] if is_fresh else host.requeued[0]
        options, origin = self.rules.options, urls.origin_of(task.url)
        known, health = host.robots.get(origin), host.health
        if origin in health.given_up:
            return None
        fetches_robots, has_many = (
            options.robots or options.sitemaps,
            health.fails >= retry.MANY_PAGES,
        )
        if fetches_robots and not (known and now - known[0] < robots.FRESH_FOR):
            lease = Lease("", Task(origin + "/robots.txt"), "robots")
            lease.answered = lease.has_copy = bool(known)
        elif health.probing and (has_many or not (is_fresh and host.is_refusing)):
            is_limited = host.is_refusing and (health.fails or not fetches_robots)
            url = host.good if has_many or is_limited else origin + "/robots.txt"
            lease = Lease("", Task(url), "probe", answered=True)
        else:
            return None
        health.since = health.since or now
        lease.tries, lease.waited = health.tries, now - health.since
        return lease

    def _page(self, host: Host) -> Lease:
        self._queued -= 1
        if self._takes_fresh(host):
            task, self._budget = heapq.heappop(host.fresh)[2], self._budget - 1
        else:
            task, self._requeued = host.requeued.popleft(), self._requeued - 1
        lease, origin = Lease("", task), urls.origin_of(task.url)
        if origin in host.health.given_up:
            lease.given_up = host.health.error
        elif self.rules.options.robots and origin in host.robots:
            lease.robots = host.robots[origin][1]
        return lease

    def start(self, lease: Lease) -> None:
        with self._changed:
            host = self._host_of(lease.task)
            if not host.is_refusing:  # or else the next request waits for this one's answer
                self._open_gate(host, lease, time.monotonic())
            self._list(host)

    def vacate(self, lease: Lease, sent_at: float | None) -> None:
        """Give a lease's slot back to its host, and keep the lease."""
        with self._changed:
            if lease not in self._vacated:
                self._vacated.add(lease)
                host = self._host_of(lease.task)
                self._open_gate(host, lease, sent_at)
                host.count_slot(-1)
                self._wake(host.domain)
                self._list(host)

    def _open_gate(self, host: Host, lease: Lease, sent_at: float | None) -> None:
        if host.gate is lease:
            host.gate = None
            if sent_at and (pace := max(lease.pace, host.delay, host.learnt_gap)):
                host.next = max(host.next, sent_at + pace * retry.PACE_FACTOR + retry.PACE_EXTRA)

    def end(self, lease: Lease, outcome: Outcome) -> None:
        with self._changed:
            host = self._host_of(lease.task)
            if outcome.scope_entries:
                self.rules.widen(outcome.scope_entries)
            self._note_health(host, host.learn_pace(lease, outcome, time.monotonic()))
            host.reached |= outcome.reached
            match outcome.step:
                case Retry(task, delay):
                    heapq.heappush(
                        self._delayed, (time.monotonic() + delay, next(self._order), task)
                    )
                case HostChecked() as check:
                    self._host_checked(host, lease, check)
                case Done(record) if not record.attempts:
                    self._refund()
                case Replaced() | Cut():
                    self._refund()
                case Hold() as hold:
                    self._hold(hold, lease.task)
                case Release() if lease.purpose == "page":
                    self._requeue(lease.task)
                case Release() if lease.is_host_check and not host.health.tries:
                    host.health.since = None
            released = self.traps.note(lease.task, outcome)
            for task in (*self._levels.admit(lease.task, outcome), *released):
                self.put(task)
            self.vacate(lease, outcome.sent_at)
            self._vacated.remove(lease)
            self._leased -= 1
            if not (self._leased or self._delayed or self._queued):
                for task in self._levels.open_next():
                    self.put(task)
            self._list(host)
            self._changed.notify()

    def _hold(self, hold: Hold, task: Task) -> None:
        if again := self.traps.hold(hold, task):
            self._requeue(again)
        else:
            self._refund()

    def _refund(self) -> None:
        self._budget += 1
        if self._budget == 1:
            for host in self._hosts.values():
                self._list(host)

    def _note_health(self, host: Host, seen: HostHealth) -> None:
        health = host.health
        if seen.state == "working":
            if health.probing:
                health.tries, health.since = 0, None
            host.good, health.fails, health.probing = seen.good_url or host.good, 0, False
        elif seen.state != "unknown" and host.good:
            health.fails += seen.new_page
            health.probing |= health.fails >= seen.probe_at
        if seen.hold:
            host.next = max(host.next, time.monotonic() + seen.hold)

    def _host_checked(self, host: Host, lease: Lease, check: HostChecked) -> None:
        health, url, now = host.health, lease.task.url, time.monotonic()
        if check.result == "silent":
            health.tries += 1
            return
        health.tries, health.since, host.checked = 0, None, True
        origin, name = urls.origin_of(url), urls.host_of(url)
        if lease.purpose == "probe":
            health.probing = False
            health.fails = 0 if url == host.good else health.fails
        if check.result == "given-up":
            both = {f"http://{name}", f"https://{name}"}
            health.given_up |= both if lease.purpose == "probe" else {origin}
            health.given_up_at, health.error = now, check.text
        elif check.result == "kept":
            host.robots[origin] = now - robots.FRESH_FOR + robots.KEPT_FOR, host.robots[origin][1]
        elif lease.purpose == "robots":
            host.robots[origin] = now, Robots(check.text, self.rules.robots_user_agent)
            # The two origins of a host share its pace, so the longer Crawl-delay counts.
            host.delay = max(check.crawl_delay, host.delay if len(host.robots) > 1 else 0)
