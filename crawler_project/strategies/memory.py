"""The frontier of threads that have no Redis: the same states and transitions, in memory."""

import heapq
import itertools
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done, HostChecked, HostHealth, Outcome, Retry
from crawler_project.model.task import Task
from crawler_project.rules import retry, robots, urls
from crawler_project.rules.cookies import Jars
from crawler_project.rules.crawl import Rules
from crawler_project.rules.robots import Robots


@dataclass(eq=False)
class _Host:
    """frontier/lua/includes/hosts.lua explains these."""

    tasks: deque[Task] = field(default_factory=deque)
    busy: int = 0
    next: float = 0.0
    listed: bool = False
    gate: Lease | None = None
    delay: float = 0.0
    good: str = ""
    fails: int = 0
    probing: bool = False
    tries: int = 0
    since: float | None = None


class MemoryFrontier:
    """A queue for each host. `get` hands out whichever task may start now."""

    name = "threads"
    raw_links = False

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._changed = threading.Condition()
        self._hosts: dict[str, _Host] = {}
        self._order = itertools.count()
        self._ready: list[tuple[float, int, _Host]] = []
        self._delayed: list[tuple[float, int, Task]] = []
        self._robots: dict[str, tuple[float, Robots]] = {}
        self._given_up: dict[str, tuple[float, str]] = {}
        self.jars = Jars()
        self._leased = 0
        self._budget = rules.options.max_pages or float("inf")
        self._stopped = False

    def qsize(self) -> int:
        with self._changed:
            return len(self._delayed) + sum(len(host.tasks) for host in self._hosts.values())

    def empty(self) -> bool:
        return not self.qsize()

    def put(self, task: Task) -> None:
        with self._changed:
            host = self._host_of(task)
            (host.tasks.appendleft if task.attempts or task.priority else host.tasks.append)(task)
            self._list(host)

    def get(self) -> Lease | None:
        """Wait for a task. Return None once none is left and no thread is busy."""
        with self._changed:
            while not self._stopped:
                now = time.monotonic()
                while self._delayed and self._delayed[0][0] <= now:
                    self.put(heapq.heappop(self._delayed)[2])
                if self._ready and self._ready[0][0] <= now:
                    if lease := self._serve(heapq.heappop(self._ready)[2], now):
                        return lease
                elif self._ready or self._delayed or self._leased:
                    times = [queue[0][0] - now for queue in (self._ready, self._delayed) if queue]
                    self._changed.wait(min(times, default=None))
                else:
                    self.stop()
        return None

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def close(self) -> None:
        self.stop()

    def _host_of(self, task: Task) -> _Host:
        name = urls.host_of(task.url)
        return self._hosts.get(name) or self._hosts.setdefault(name, _Host())

    def _can_serve(self, host: _Host) -> bool:
        if not host.tasks or host.gate or host.busy >= self.rules.options.per_host:
            return False
        return self._budget > 0 or host.tasks[0].attempts > 0

    def _list(self, host: _Host) -> None:
        if not host.listed and self._can_serve(host):
            host.listed = True
            heapq.heappush(self._ready, (max(host.next, time.monotonic()), next(self._order), host))
            self._changed.notify()

    def _serve(self, host: _Host, now: float) -> Lease | None:
        host.listed, lease = False, None
        if host.next <= now and self._can_serve(host):
            lease = self._host_check(host, now) or self._page(host)
            if not lease.given_up:
                lease.pace = max(self.rules.options.delay, host.delay)
            if lease.pace or lease.purpose != "page":
                host.gate = lease
            host.busy, self._leased = host.busy + 1, self._leased + 1
            self._changed.notify()  # somebody else must now watch the clock
        self._list(host)
        return lease

    def _host_check(self, host: _Host, now: float) -> Lease | None:
        options, origin = self.rules.options, urls.origin_of(host.tasks[0].url)
        known = self._robots.get(origin)
        if origin in self._given_up:
            if now - self._given_up[origin][0] < retry.GIVEN_UP_FOR:
                return None
            del self._given_up[origin]
            host.fails = 0
        if (options.robots or options.sitemaps) and not (
            known and now - known[0] < robots.FRESH_FOR
        ):
            lease = Lease("", Task(origin + "/robots.txt"), "robots", answered=bool(known))
        elif host.probing:
            url = host.good if host.fails >= retry.MANY_PAGES else origin + "/robots.txt"
            lease = Lease("", Task(url), "probe", answered=True)
        else:
            return None
        host.since = host.since or now
        lease.tries, lease.waited = host.tries, now - host.since
        return lease

    def _page(self, host: _Host) -> Lease:
        task = host.tasks.popleft()
        self._budget -= not task.attempts
        origin = urls.origin_of(task.url)
        lease = Lease("", task, given_up=self._given_up.get(origin, (0, ""))[1])
        if self.rules.options.robots and origin in self._robots:
            lease.robots = self._robots[origin][1]
        return lease

    def start(self, lease: Lease) -> None:
        with self._changed:
            host = self._host_of(lease.task)
            self._open_gate(host, lease, time.monotonic())
            self._list(host)

    def _open_gate(self, host: _Host, lease: Lease, sent_at: float | None) -> None:
        if host.gate is lease:
            host.gate = None
            if sent_at and (pace := max(lease.pace, host.delay)):
                host.next = max(host.next, sent_at + pace * retry.PACE_FACTOR + retry.PACE_EXTRA)

    def end(self, lease: Lease, outcome: Outcome) -> None:
        """The outcome's tasks must all be new."""
        with self._changed:
            host = self._host_of(lease.task)
            if outcome.scope_entries:
                self.rules.widen(outcome.scope_entries)
            self._note_health(host, outcome.health)
            match outcome.step:
                case Retry(task, delay):
                    heapq.heappush(
                        self._delayed, (time.monotonic() + delay, next(self._order), task)
                    )
                case HostChecked() as check:
                    self._host_checked(host, lease, check)
                case Done(record) if not record.attempts:
                    self._refund()
            for task in outcome.tasks:
                self.put(task)
            self._open_gate(host, lease, outcome.sent_at)
            host.busy, self._leased = host.busy - 1, self._leased - 1
            self._list(host)
            self._changed.notify()

    def _refund(self) -> None:
        self._budget += 1
        if self._budget == 1:
            for host in self._hosts.values():
                self._list(host)

    def _note_health(self, host: _Host, health: HostHealth) -> None:
        if health.state == "working":
            host.good, host.fails, host.probing = health.good_url or host.good, 0, False
        elif health.state == "failing" and host.good:
            host.fails += health.new_page
            host.probing |= host.fails >= health.probe_at
        host.next = max(host.next, time.monotonic() + health.hold if health.hold else 0)

    def _host_checked(self, host: _Host, lease: Lease, check: HostChecked) -> None:
        if check.result == "silent":
            host.tries += 1
            return
        host.tries, host.since = 0, None
        origin, name = urls.origin_of(lease.task.url), urls.host_of(lease.task.url)
        if lease.purpose == "probe":
            host.probing = False
            host.fails = 0 if lease.task.url == host.good else host.fails
        if check.result == "given-up":
            lost = [origin] if lease.purpose == "robots" else [f"http://{name}", f"https://{name}"]
            self._given_up |= dict.fromkeys(lost, (time.monotonic(), check.text))
        elif lease.purpose == "robots":
            self._robots[origin] = (
                time.monotonic(),
                Robots(check.text, self.rules.robots_user_agent),
            )
            host.delay = max(host.delay, check.crawl_delay)
