"""Random steps of three workers on a real Redis, checked against a model.

The steps include lost replies, repeated calls and deaths. The random numbers are seeded
and the test moves the clock, so a run is the same on every machine.
"""

import contextlib
import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

import pytest

from crawler_project.frontier import codec
from crawler_project.frontier.crawl import Crawl, pairs
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.items import read_items
from crawler_project.frontier.records import read_records
from crawler_project.frontier.waiters import Waiter
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import (
    Defer,
    Done,
    HostChecked,
    HostHealth,
    Outcome,
    Release,
    Replaced,
    Retry,
)
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.rules import robots, urls
from crawler_project.store.server import Server, Unavailable
from tests.frontier.clock import Clock

PER_HOST = 2
ORIGINS = ["http://h0.test", "https://h0.test", "http://h1.test", "http://h4.test"]
CRAWL_DELAYS_MS = {"h0.test": 0, "h1.test": 0, "h4.test": 500}
RUNS, STEPS = 6, 400

# What the runs must meet between them, so that no check passes for want of a case.
SITUATIONS = {
    *(f"{purpose} granted" for purpose in ("page", "robots", "probe", "download")),
    *(f"{purpose} reclaimed" for purpose in ("page", "robots", "download")),
    *(step.__name__ for step in (Done, Retry, Release, Defer, Replaced, HostChecked)),
    *("late Done", "Done lost", "Done twice", "acquire lost", "acquire twice"),
    *("paced", "robots refreshed", "host full", "granted early", "vacated", "vacated reclaimed"),
}


class Unreliable(Server):
    """Can do a call and lose its reply, or send it twice."""

    # What happens to each of the next round trips: None, "lost" or "twice".
    mishaps = ()
    after_send = None

    def send(self, key, commands):
        mishap, *self.mishaps = self.mishaps or [None]
        replies = super().send(key, commands)
        if mishap == "twice":
            replies = super().send(key, commands)
        if self.after_send:
            self.after_send(mishap)
        if mishap == "lost":
            raise Unavailable("the reply was lost")
        return replies


@dataclass(eq=False)
class Grant:
    """A lease that Redis has given."""

    token: str
    url: str
    purpose: str
    pace_ms: int
    # The earliest time at which its request may go out.
    ready_ms: int
    worker: Frontier
    # What the worker has, once a reply has reached it.
    lease: Lease | None = None
    sent_ms: int | None = None
    has_slot: bool = True


@dataclass
class Host:
    slots: int = 0
    gate: Grant | None = None
    ready_ms: int = 0
    crawl_delay_ms: int = 0
    has_worked: bool = False
    probing: bool = False
    robots_ms: dict = field(default_factory=dict)


class Simulation:
    def __init__(self, redis_server, clock, shards, seed, met):
        self.random, self.clock, self.met = random.Random(seed), clock, met
        self.client = redis_server.client
        self.server = Unreliable(redis_server.url)
        self.server.shards = shards
        self.crawl = Crawl(self.server, f"model-{seed}")
        self.crawl.open()
        self.delay_ms = 200 if seed % 3 == 2 else 0
        self.crawl.configure({"per_host": PER_HOST, "delay": self.delay_ms / 1000})
        self.workers = [Frontier(self.crawl, f"w{n}", 3) for n in range(3)]
        self.workers[0].has_spider = False
        self.hosts = defaultdict(Host)
        # The URLs that wait, each with the time from which it may be leased.
        self.waiting = {}
        self.seen, self.done, self.deferred, self.items = set(), set(), set(), []
        # What Redis counts as leased, and what workers still have that it has taken back.
        self.leased, self.stale = {}, {}
        self.downloads_waiting = 0

    def run(self):
        weights = {
            self.add: 2,
            self.lease: 8,
            self.start: 3,
            self.end: 12,
            self.acquire: 2,
            self.vacate: 2,
            self.wait: 4,
            self.fall_silent: 1,
        }
        for step in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            step()
            self.check_counts()
            self.check_slots()
        self.finish()

    def some_urls(self, most):
        # Long enough for a host's queue to be several chunks.
        return [
            f"{self.random.choice(ORIGINS)}/{self.random.randrange(40)}{'x' * 200}"
            for _ in range(self.random.randint(1, most))
        ]

    def host_of(self, url):
        return self.hosts[urls.host_of(url)]

    def discover(self, links):
        new = set(links) - self.seen
        self.seen |= new
        self.waiting |= dict.fromkeys(new, 0)
        return len(new)

    def pick(self, condition=lambda grant: True):
        grants = [g for g in (self.leased | self.stale).values() if g.lease and condition(g)]
        return self.random.choice(grants) if grants else None

    # What Redis does

    def exchange(self, worker, leasing):
        """Let the worker talk to Redis until it succeeds. Return what went wrong meanwhile."""
        mishaps = set()

        def after_send(mishap):
            mishaps.add(mishap)
            self.notice_grants(worker, mishap)

        if leasing:
            worker.hurry()
            if worker.has_spider:
                self.deferred.clear()  # it may move them to the queue, where anybody gets them
        self.server.mishaps = self.random.choices([None, None, "lost", "twice"], k=4)
        self.server.after_send = after_send
        while True:
            with contextlib.suppress(Unavailable):
                for batch in worker.exchange(leasing):
                    for lease in batch:
                        self.deliver(lease)
                break
        self.server.mishaps, self.server.after_send = (), None
        return mishaps

    def notice_grants(self, worker, mishap):
        """Read new leases from Redis itself, since their reply may never reach the worker."""
        for shard in self.crawl.shards:
            stored = self.client.hgetall(shard.key("leases"))
            for token in sorted({token.decode() for token in stored} - self.known_tokens()):
                self.granted(codec.unpack_lease(token, stored[token.encode()])[0], worker)
                self.met[f"acquire {mishap}"] += ":" not in token

    def known_tokens(self):
        return {*self.leased, *(token for worker in self.workers for token in worker.held)}

    def granted(self, lease, worker):
        url, now = lease.task.url, self.clock.ms
        host, from_queue = self.host_of(url), ":" in lease.token
        assert host.gate is None, "leased while another request had yet to start"
        assert host.slots < PER_HOST
        assert host.ready_ms <= now or not from_queue, "leased during a delay or a hold"
        fetched_ms = host.robots_ms.get(urls.origin_of(url), -math.inf)
        if now - fetched_ms >= robots.FRESH_FOR * 1000:
            assert lease.purpose == "robots"
            self.met["robots refreshed"] += fetched_ms > 0
        elif host.probing:
            assert lease.purpose == "probe"
        else:
            assert lease.purpose == ("page" if from_queue else "download")
        if lease.purpose == "page":
            assert self.waiting.pop(url) <= now, "retried too early"
            assert url not in self.deferred
        pace_ms = max(self.delay_ms, host.crawl_delay_ms)
        assert lease.pace == pace_ms / 1000

        grant = Grant(lease.token, url, lease.purpose, pace_ms, host.ready_ms, worker)
        self.leased[lease.token] = grant
        host.slots += 1
        if pace_ms or lease.is_host_check:
            host.gate = grant
        self.met[f"{lease.purpose} granted"] += 1
        self.met["paced"] += pace_ms > 0
        self.met["host full"] += host.slots == PER_HOST
        self.met["granted early"] += host.ready_ms > now

    def deliver(self, lease):
        grant = self.leased[lease.token]
        assert grant.lease is None, "delivered twice"
        assert round(max(lease.not_before * 1000, self.clock.ms)) >= grant.ready_ms
        assert lease.is_host_check or not lease.robots.allows(urls.origin_of(grant.url) + "/no")
        grant.lease = lease

    def open_gate(self, grant):
        host = self.host_of(grant.url)
        if host.gate is grant:
            host.gate = None
            if grant.sent_ms is not None:
                pace_ms = max(grant.pace_ms, host.crawl_delay_ms)
                host.ready_ms = max(host.ready_ms, grant.sent_ms + pace_ms)

    def free_slot(self, grant):
        self.open_gate(grant)
        self.host_of(grant.url).slots -= grant.has_slot
        grant.has_slot = False

    # What workers do

    def add(self):
        links, priority = self.some_urls(12), self.random.randint(-1, 1)
        new = self.discover(links)
        assert self.crawl.add(Task(url, priority=priority) for url in links) == new

    def lease(self):
        self.exchange(self.random.choice(self.workers), True)

    def wait(self):
        seconds = self.random.choices([0.05, 0.3, 1, robots.FRESH_FOR], [10, 10, 10, 1])[0]
        self.clock.advance(seconds)

    def send_request(self, grant):
        if grant.sent_ms is None:
            self.clock.advance(max(0, grant.ready_ms - self.clock.ms) / 1000)
            grant.sent_ms = self.clock.ms

    def start(self):
        if grant := self.pick(lambda g: g.sent_ms is None and not g.lease.is_host_check):
            self.send_request(grant)
            self.open_gate(grant)
            grant.worker.start(grant.lease)
            self.exchange(grant.worker, self.random.random() < 0.5)

    def acquire(self):
        def deliver(lease):
            self.downloads_waiting -= 1
            self.deliver(lease)

        worker = self.random.choice(self.workers)
        self.downloads_waiting += 1
        worker.acquire(Waiter(self.random.choice(ORIGINS) + "/image.png", None, deliver))
        self.exchange(worker, False)

    def vacate(self):
        if grant := self.pick(lambda g: g.purpose == "page"):
            self.send_request(grant)
            self.free_slot(grant)
            self.met["vacated"] += 1
            grant.worker.vacate(grant.lease, grant.sent_ms / 1000)
            self.exchange(grant.worker, self.random.random() < 0.5)

    def end(self):
        if not (grant := self.pick()):
            return
        in_time = grant.token in self.leased
        outcome = self.some_outcome(grant, in_time)
        if isinstance(outcome.step, Done | Retry | HostChecked) or grant.purpose == "download":
            self.send_request(grant)
            outcome.health = self.some_health(grant)
        outcome.sent_at = grant.sent_ms and grant.sent_ms / 1000
        del (self.leased if in_time else self.stale)[grant.token]
        if in_time:
            self.note_health(self.host_of(grant.url), outcome.health)
            self.note_step(grant, outcome)
            self.free_slot(grant)
        grant.worker.end(grant.lease, outcome)
        name = ("" if in_time else "late ") + type(outcome.step).__name__
        mishaps = self.exchange(grant.worker, self.random.random() < 0.5)
        self.met.update([name, *(f"{name} {mishap}" for mishap in mishaps)])

    def some_outcome(self, grant, in_time):
        url, task = grant.url, grant.lease.task
        if grant.purpose == "download":
            return Outcome(Release())
        if grant.purpose != "page":
            answered = self.answer(url)
            return Outcome(self.random.choice([*[answered] * 4, HostChecked("silent"), Release()]))
        # Links for another shard are added ahead of the commit, late or not.
        links = self.some_urls(6) if in_time or len(self.crawl.shards) == 1 else []
        done = self.done_with_items(url)
        done.failed_task = task if self.random.random() < 0.2 else None
        return self.random.choice(
            [
                *[Outcome(done, tasks=[Task(link, 1, url) for link in links])] * 4,
                Outcome(Retry(task, self.random.choice([0, 1]))),
                Outcome(Release()),
                Outcome(Defer()),
                Outcome(Replaced(), tasks=[Task(url + "/rewritten")]),
            ]
        )

    def answer(self, url):
        crawl_delay = CRAWL_DELAYS_MS[urls.host_of(url)] / 1000
        return HostChecked("answered", "User-agent: *\nDisallow: /no", crawl_delay)

    def done_with_items(self, url):
        items = [f"{url} {n}".encode() for n in range(self.random.randint(0, 2))]
        return Done(Record(url), Counter(fetched=1), items=items)

    def some_health(self, grant):
        if grant.lease.is_host_check:
            return HostHealth()
        failing = HostHealth("failing", new_page=True, hold=self.random.choice([0, 1]), why="503")
        return failing if self.random.random() < 0.25 else HostHealth("working", grant.url)

    def note_health(self, host, health):
        if health.state == "working":
            host.has_worked, host.probing = True, False
        elif health.state == "failing":
            host.probing = host.has_worked
            host.ready_ms = max(host.ready_ms, self.clock.ms + health.hold * 1000)

    def note_step(self, grant, outcome):
        url, host = grant.url, self.host_of(grant.url)
        self.discover(task.url for task in outcome.tasks)
        match outcome.step:
            case Done(items=items):
                self.done.add(url)
                self.items += items
            case Retry(delay=delay):
                self.waiting[url] = self.clock.ms + delay * 1000
            case Defer():
                self.waiting[url] = 0
                self.deferred.add(url)
            case Release() if grant.purpose == "page":
                self.waiting[url] = 0
            case HostChecked("answered") if grant.purpose == "probe":
                host.probing = False
            case HostChecked("answered", crawl_delay=crawl_delay):
                host.robots_ms[urls.origin_of(url)] = self.clock.ms
                host.crawl_delay_ms = round(crawl_delay * 1000)

    def fall_silent(self):
        """The others renew their leases while the clock runs past everybody's deadline."""
        silent = self.random.choice(self.workers)
        alive = [t for t, g in self.leased.items() if g.lease and g.worker is not silent]
        for shard in self.crawl.shards:
            shard.command("HINCRBY", "meta", "clock", 20_000)
            shard.run("heartbeat", 10_000, 0, "other", "", *alive)
        for token in [token for token in self.leased if token not in alive]:
            self.reclaimed(self.leased.pop(token))

    def reclaimed(self, grant):
        self.met[f"{grant.purpose} reclaimed"] += 1
        self.met["vacated reclaimed"] += not grant.has_slot
        if self.host_of(grant.url).gate is grant:
            grant.sent_ms = self.clock.ms  # its request may have gone out just now
        self.free_slot(grant)
        if grant.purpose == "page":
            self.waiting[grant.url] = 0
        if grant.lease:
            self.stale[grant.token] = grant

    # What must always hold

    def check_counts(self):
        snapshots = self.crawl.snapshot()
        pages = sum(grant.purpose == "page" for grant in self.leased.values())
        assert sum(each.queued + each.delayed for each in snapshots) == len(self.waiting)
        assert sum(each.deferred for each in snapshots) >= len(self.deferred)
        assert sum(each.leased for each in snapshots) == len(self.leased)
        discovered = len(self.waiting) + pages + len(self.done)
        assert sum(each.discovered for each in snapshots) == discovered
        assert bool(self.crawl.finished(0)) == bool(self.done and not (self.waiting or self.leased))

    def check_slots(self):
        for shard in self.crawl.shards:
            for name, entry in pairs(shard.command("HGETALL", "hosts")):
                assert int(entry.split()[0]) == self.hosts[name.decode()].slots <= PER_HOST

    def finish(self):
        """Whatever happened, the crawl can end, with every record and item there once."""
        self.crawl.reclaim_all()
        while self.leased:
            self.reclaimed(self.leased.popitem()[1])
        while self.stale:
            self.end()
        self.workers.append(Frontier(self.crawl, "last", 50))
        for _ in range(1000):
            if not (self.waiting or self.leased or self.downloads_waiting):
                break
            self.clock.advance(2)
            for worker in self.workers:
                self.exchange(worker, worker is self.workers[-1])
            while grant := self.pick():
                self.end_well(grant)
        assert self.crawl.finished(0) and not self.downloads_waiting
        self.check_counts()
        self.check_slots()
        assert {host.slots for host in self.hosts.values()} == {0}
        assert sorted(record.url for record in read_records(self.crawl)) == sorted(self.done)
        assert sorted(read_items(self.crawl)) == sorted(self.items)

    def end_well(self, grant):
        step = Release() if grant.purpose == "download" else self.answer(grant.url)
        outcome = Outcome(self.done_with_items(grant.url) if grant.purpose == "page" else step)
        self.note_step(self.leased.pop(grant.token), outcome)
        self.free_slot(grant)
        grant.worker.end(grant.lease, outcome)
        self.exchange(grant.worker, False)


@pytest.mark.parametrize("shards", [1, 3])
def test_frontier_agrees_with_its_model(redis_server, monkeypatch, shards):
    numbers, met = count(), Counter()
    # Redis sorts leases with equal deadlines by their tokens, so these must not be random.
    monkeypatch.setattr(Frontier, "_new_token", lambda _: f"{next(numbers):08}")
    with contextlib.closing(Clock(monkeypatch, redis_server.client)) as clock:
        for seed in range(RUNS):
            simulation = Simulation(redis_server, clock, shards, seed, met)
            with contextlib.closing(simulation.server):
                simulation.run()
    assert SITUATIONS - set(+met) == set()
