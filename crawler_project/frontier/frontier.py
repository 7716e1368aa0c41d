"""One worker's side of the shared frontier: Strategy One, and the base of the other two."""

import secrets
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crawler_project.frontier import acks, codec
from crawler_project.frontier.acks import Ack
from crawler_project.frontier.cache import CrawlCache
from crawler_project.frontier.codec import Group
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.scripts import MOST_LEASES
from crawler_project.frontier.shard import Argument, Call, Shard
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.task import Task
from crawler_project.rules.crawl import Rules
from crawler_project.rules.retry import SUSPECT_DEATHS


class Answer(NamedTuple):
    """The first line of lease.lua's result."""

    wait_ms: int
    quarantine: int
    paused: int
    version: int
    entries: int
    cookies_version: int
    # Tasks that have never been leased; and those that have, and are not done.
    queued: int
    unsettled: int
    spent: int
    refunded: int


@dataclass
class ShardState:
    """What this worker has going on with one shard."""

    shard: Shard
    acks: list[Ack] = field(default_factory=list)
    # Names the next batch of leases. It changes only once that batch has arrived.
    token: str = field(default_factory=lambda: secrets.token_urlsafe(9))
    ask_at: float = 0.0
    answer: Answer | None = None
    allowance: int = 0


class Frontier:
    """`start` and `end` may be called from any thread; all that talks to Redis, from one.

    After an error from Redis, call `exchange` again: every step of it is safe to repeat.
    """

    # Whether links are handed in as they were found, for somebody else to judge.
    raw_links = False

    def __init__(self, crawl: Crawl, worker: str, concurrency: int) -> None:
        self.crawl = crawl
        self.worker = worker
        self.concurrency = concurrency
        self.cache = CrawlCache(crawl)
        self.pages = 0
        # Every lease that Redis counts as ours, and when each that is still in use was taken.
        self.held: dict[str, Lease] = {}
        self.active: dict[Lease, float] = {}
        self._rotation = deque(ShardState(shard) for shard in crawl.shards)
        self._states = list(self._rotation)
        self._starts: dict[Lease, float] = {}
        self._ended: deque[tuple[Lease, Outcome]] = deque()
        self._had_a_task = False
        self._quarantine_at: ShardState | None = None
        self._budgeted_for: Rules | None = None

    @property
    def rules(self) -> Rules:
        return self.cache.rules

    def describe(self) -> dict[str, str]:
        """Return what `status` should know of this worker's queue."""
        return {}

    def obstacle(self) -> str:
        """Return a warning if this worker, which has nothing to do, waits for somebody absent."""
        return ""

    def close(self) -> None:
        """Let go of whatever is not in Redis."""

    def start(self, lease: Lease) -> None:
        """Note that a paced lease's request has gone out."""
        self._starts[lease] = time.monotonic()

    def end(self, lease: Lease, outcome: Outcome) -> None:
        self._ended.append((lease, outcome))
        self._starts.pop(lease, None)
        self.active.pop(lease, None)

    def abandon(self, lease: Lease) -> None:
        """Stop renewing a lease, so that it is taken back as if this worker had died."""
        self.held.pop(lease.token, None)
        self.active.pop(lease, None)

    def add(self, tasks: list[Task]) -> None:
        """Queue tasks that belong to no lease."""
        self._add(codec.grouped(tasks))

    def hurry(self) -> None:
        """Ask every shard at the next exchange: there may be new tasks."""
        for state in self._states:
            state.ask_at = 0.0

    @property
    def paused(self) -> bool:
        return any(state.answer and state.answer.paused for state in self._states)

    @property
    def may_be_finished(self) -> bool:
        limited = self.rules.options.max_pages > 0
        return not self.held and all(
            answer and not answer.unsettled and (limited or not answer.queued)
            for answer in (state.answer for state in self._states)
        )

    def due_at(self, leasing: bool) -> float:
        """Return when, by time.monotonic(), `exchange` next has something to do."""
        if self._ended:
            return 0.0
        # A start can wait for a ride with another call, as long as its host loses no time.
        times = [at + lease.pace / 2 for lease, at in self._starts.copy().items()]
        if leasing and self._wanted():
            times += [state.ask_at for state in self._states]
        return min(times, default=float("inf"))

    def exchange(self, leasing: bool = True) -> Iterator[list[Lease]]:
        """Hand in what has ended, and yield new leases: one round trip for each shard."""
        self._prepare()
        self._rotation.rotate()
        if self._quarantine_at and not self.active:
            self._rotation.rotate(-self._rotation.index(self._quarantine_at))
            self._quarantine_at = None
        for state in self._rotation:
            due = state.acks or state.ask_at <= time.monotonic()
            if not (leasing and due and self._wanted()):
                self._send(state)
            elif leases := self._lease(state):
                yield leases

    def _wanted(self) -> int:
        active = self.active.copy()
        if active and (self._quarantine_at or next(iter(active)).deaths >= SUSPECT_DEATHS):
            return 0
        return max(0, min(self.concurrency - len(active), MOST_LEASES))

    def _prepare(self) -> None:
        """Store all that must be in Redis before a lease ends, and make its ack ready."""
        while self._ended:
            lease, outcome = self._ended[0]
            if outcome.scope_entries or outcome.cookies:
                self.crawl.share(outcome.scope_entries, outcome.cookies, in_flight=True)
            if isinstance(outcome.step, Done):
                groups, found = self._place(lease, outcome.tasks, outcome.step.raw)
                ack = acks.commit(lease, outcome, groups, found, self.rules.options.records)
            else:
                self._add(codec.grouped(outcome.tasks))
                ack = acks.other(lease, outcome)
            self._states[lease.shard].acks.append(ack)
            self._ended.popleft()

    def _place(self, lease: Lease, tasks: list[Task], raw: list[Task]) -> tuple[list[Group], bytes]:
        """Return what goes into the commit itself. The rest is added now, ahead of it."""
        along, ahead, weight = [], [], 0
        for group in codec.grouped(tasks):
            at_home = self.crawl.shard_of(group.host).index == lease.shard
            if at_home and weight + group.weight <= codec.MAX_WEIGHT:
                along.append(group)
                weight += group.weight
            else:
                ahead.append(group)
        self._add(ahead)
        return along, b""

    def _add(self, groups: list[Group]) -> None:
        if groups:
            self.crawl.add_groups(groups, in_flight=True)
            for group in groups:
                self._states[self.crawl.shard_of(group.host).index].ask_at = 0.0

    def _send(self, state: ShardState, *then: Call) -> list[bytes]:
        """Send the state's starts and acks, then perhaps one more call; return its result."""
        calls = list(acks.calls(state.acks))
        starts = {
            lease: at
            for lease, at in self._starts.copy().items()
            if lease.shard == state.shard.index
        }
        if starts:
            flat: list[Argument] = []
            for lease, at in starts.items():
                flat += lease.token, acks.age_of(at)
            calls.append(("start", flat))
        if not (calls or then):
            return []
        results = state.shard.run_all([*calls, *then])
        late = {token.decode() for _ in calls for token in next(results)}
        for lease in starts:
            self._starts.pop(lease, None)
        for ack in state.acks:
            self._settled(ack, ack.lease.token not in late)
        state.acks, state.ask_at = [], 0.0
        return next(results, [])

    def _settled(self, ack: Ack, in_time: bool) -> None:
        self.held.pop(ack.lease.token, None)
        step = ack.outcome.step
        if in_time and isinstance(step, Done):
            self.pages += 1
            # Only now is it safe to leave these links out of other pages' commits.
            self.rules.known.update([task.url for task in ack.outcome.tasks if not task.key])

    def _lease(self, state: ShardState) -> list[Lease]:
        options, sharded = self.rules.options, len(self._states) > 1
        allowance = -1
        if options.max_pages:
            allowance = self._allowance(state) if sharded else options.max_pages
        ask: list[Argument] = [state.token, self.worker, self._wanted(), int(not self.active)]
        ask += int(not self._had_a_task), self.cache.version, options.per_host
        ask += int(options.delay * 1000), int(options.robots or options.sitemaps)
        ask += int(options.lease_time * 1000), allowance, int(not sharded)
        head, *granted = self._send(state, ("lease", ask))
        answer = state.answer = Answer(*map(int, head.split()))

        if state.shard is self.crawl.home:
            self.cache.update(answer.version, answer.entries, answer.cookies_version)
        elif granted or answer.version > self.cache.version:
            self.cache.refresh()
        leases = self._unpack(state, granted) if granted else []
        state.ask_at = time.monotonic() + answer.wait_ms / 1000
        if answer.quarantine:
            self._quarantine_at = state
        return leases

    def _unpack(self, state: ShardState, granted: list[bytes]) -> list[Lease]:
        leases, stamps = [], []
        for number, entry in enumerate(granted, 1):
            host, purpose, context, line, facts = entry.decode().split("\n")
            pace, stamp, tries, waited, given_up = facts.split(" ", 4)
            lease = Lease(f"{state.token}:{number}", codec.unpack_task(host, context, line))
            lease.shard, lease.pace, lease.given_up = state.shard.index, int(pace) / 1000, given_up
            if purpose == "page":
                lease.deaths = 0 if context[0] == "<" else int(context[0])
            else:
                lease.purpose = "robots" if purpose == "robots" else "probe"
                lease.tries, lease.waited, lease.answered = (
                    int(tries),
                    int(waited) / 1000,
                    stamp == "1",
                )
            leases.append(lease)
            stamps.append(stamp)
        self.cache.equip(state.shard, leases, stamps)
        state.token, self._had_a_task = secrets.token_urlsafe(9), True
        now = time.monotonic()
        for lease in leases:
            self.held[lease.token], self.active[lease] = lease, now
        return leases

    def _allowance(self, state: ShardState) -> int:
        """Return how much of max-pages one of several shards may have spent."""
        limit, home = self.rules.options.max_pages, self.crawl.home
        if self._budgeted_for is not self.rules:
            for each, snapshot in zip(self._states, self.crawl.snapshot(), strict=True):
                each.allowance = home.run("allow", limit, each.shard.index, snapshot.spent, 0, 0)
                each.answer = None
            self._budgeted_for = self.rules
        if (
            (last := state.answer)
            and last.spent >= state.allowance
            and (last.queued or last.refunded)
        ):
            figures = last.spent, last.refunded, last.queued
            state.allowance = home.run("allow", limit, state.shard.index, *figures)
        return state.allowance
