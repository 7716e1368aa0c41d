"""Random adds, leases, acks, repeated calls and deaths on a real Redis, against a model."""

from collections import Counter
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.records import read_records
from crawler_project.model.outcome import Done, Outcome, Release, Retry
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.rules import urls
from crawler_project.store.server import Server, Unavailable

PER_HOST = 2
# Long enough for a host's queue to be several chunks.
URLS = st.builds(
    "http://h{}.test/{}{}".format, st.integers(0, 2), st.integers(0, 15), st.just("x" * 200)
)
WORKERS = st.integers(0, 2)


class Unreliable(Server):
    """Can do a call and lose its reply, or send it twice."""

    mishap = None

    def send(self, key, commands):
        mishap, self.mishap = self.mishap, None
        replies = super().send(key, commands)
        if mishap == "lost":
            raise Unavailable("the reply was lost")
        return super().send(key, commands) if mishap == "twice" else replies


class FrontierMachine(RuleBasedStateMachine):
    def __init__(self, url, name, shards):
        super().__init__()
        self.server = Unreliable(url)
        self.server.shards = shards
        self.crawl = Crawl(self.server, name)
        self.crawl.open()
        self.crawl.configure({"robots": False, "per_host": PER_HOST})
        self.workers = [Frontier(self.crawl, f"w{n}", 3) for n in range(3)]
        self.waiting, self.done = set(), set()
        # What Redis counts as leased, and what workers still have that it has taken back.
        self.leased, self.stale = {}, {}

    def exchange(self, worker, leasing, mishap):
        self.server.mishap, leases = mishap, []
        while True:
            try:
                for batch in worker.exchange(leasing):
                    leases += batch
                self.server.mishap = None
                return leases
            except Unavailable:
                continue

    def discover(self, links):
        self.waiting |= set(links) - self.done - {lease.task.url for lease in self.leased}

    @rule(links=st.lists(URLS, max_size=12), priority=st.integers(-1, 1))
    def add(self, links, priority):
        before = len(self.waiting)
        self.discover(links)
        assert (
            self.crawl.add(Task(url, priority=priority) for url in links)
            == len(self.waiting) - before
        )

    @rule(index=WORKERS, mishap=st.sampled_from([None, "lost", "twice"]))
    def lease(self, index, mishap):
        worker = self.workers[index]
        worker.hurry()
        for (
            shard
        ) in self.crawl.shards:  # turns go by the time, and a replay must take the same course
            shard.command("HDEL", "meta", "turn")
        for lease in self.exchange(worker, True, mishap):
            self.waiting.remove(lease.task.url)
            self.leased[lease] = worker

    @precondition(lambda self: self.leased or self.stale)
    @rule(
        data=st.data(),
        how=st.sampled_from(["commit", "commit", "retry", "release"]),
        links=st.lists(URLS, max_size=6),
        mishap=st.sampled_from([None, "lost", "twice"]),
    )
    def end(self, data, how, links, mishap):
        holders = self.leased | self.stale
        lease = list(holders)[data.draw(st.integers(0, len(holders) - 1))]
        url, in_time = lease.task.url, lease in self.leased
        if not in_time and len(self.crawl.shards) > 1:
            links = []  # links for another shard are added ahead of the commit, late or not
        outcome = {
            "commit": Outcome(
                Done(Record(url), Counter(fetched=1)), tasks=[Task(u, 1, url) for u in links]
            ),
            "retry": Outcome(Retry(lease.task, 0)),
            "release": Outcome(Release()),
        }[how]
        holders[lease].end(lease, outcome)
        self.exchange(holders[lease], False, mishap)
        del (self.leased if in_time else self.stale)[lease]
        if in_time:
            (self.done if how == "commit" else self.waiting).add(url)
            self.discover(links if how == "commit" else [])

    @rule(index=WORKERS)
    def fall_silent(self, index):
        """The others renew their leases while the clock runs past everybody's deadline."""
        silent = self.workers[index]
        for shard in self.crawl.shards:
            shard.command("HINCRBY", "meta", "clock", 20_000)
            alive = [
                e.token
                for e, w in self.leased.items()
                if w is not silent and e.shard == shard.index
            ]
            shard.run("heartbeat", 10_000, 0, "other", "", *alive)
        for lease in [lease for lease, worker in self.leased.items() if worker is silent]:
            self.stale[lease] = self.leased.pop(lease)
            self.waiting.add(lease.task.url)

    @invariant()
    def counts_agree(self):
        snapshots = self.crawl.snapshot()
        assert sum(snapshot.queued + snapshot.delayed for snapshot in snapshots) == len(
            self.waiting
        )
        assert sum(snapshot.leased for snapshot in snapshots) == len(self.leased)
        assert sum(snapshot.discovered for snapshot in snapshots) == len(self.waiting) + len(
            self.leased
        ) + len(self.done)
        assert bool(self.crawl.finished(0)) == bool(self.done and not (self.waiting or self.leased))

    @invariant()
    def hosts_keep_their_limit(self):
        assert (
            max(Counter(urls.host_of(e.task.url) for e in self.leased).values(), default=0)
            <= PER_HOST
        )

    def teardown(self):
        """Whatever happened, a new worker can finish, and every URL has one record."""
        self.crawl.reclaim_all()
        worker = Frontier(self.crawl, "last", 50)
        while not self.crawl.finished(0) and (self.waiting or self.leased):
            worker.hurry()
            for lease in self.exchange(worker, True, None):
                worker.end(lease, Outcome(Done(Record(lease.task.url), Counter(fetched=1))))
        everything = self.done | self.waiting | {lease.task.url for lease in self.leased}
        assert sorted(record.url for record in read_records(self.crawl)) == sorted(everything)
        self.server.close()


@pytest.mark.parametrize("shards", [1, 3])
def test_frontier_agrees_with_its_model(redis_server, shards):
    names = (f"model-{n}" for n in count())
    run_state_machine_as_test(
        lambda: FrontierMachine(redis_server.url, next(names), shards),
        settings=settings(max_examples=40, stateful_step_count=40),
    )
