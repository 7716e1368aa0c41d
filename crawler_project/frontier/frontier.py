"""One worker's side of the shared frontier: the `shared` strategy, and the base of the others."""

import secrets
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from crawler_project.frontier import acks, codec, migrations, revisits, traps
from crawler_project.frontier.acks import Ack
from crawler_project.frontier.cache import CrawlCache
from crawler_project.frontier.codec import Group
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.levels import Levels
from crawler_project.frontier.scripts import MOST_LEASES
from crawler_project.frontier.seen import remember
from crawler_project.frontier.shard import Argument, Call, Shard, Step
from crawler_project.frontier.waiters import Waiter, Waiters
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Cut, Done, Outcome, Replaced
from crawler_project.model.task import Task
from crawler_project.options import Intervals
from crawler_project.processing.uplink import Uplink
from crawler_project.rules import tasks as task_rules
from crawler_project.rules import urls
from crawler_project.rules.crawl import Rules
from crawler_project.rules.retry import SUSPECT_DEATHS
from crawler_project.rules.revisits import settle

__all__ = ["Frontier", "ShardState", "Waiter"]

# A request is slow if its response has not begun after this many seconds.
SLOW_AFTER = 2.0


class LeaseReply(NamedTuple):
    """What lease.lua returns before the leases."""

    wait_ms: int
    quarantine: int
    paused: int
    version: int
    scope_entries: int
    cookies_version: int
    # Tasks that have never been leased; and those that have, and are not done.
    queued: int
    unsettled: int
    spent: int
    refunded: int
    # The crawl's level (in the home shard), the links that wait, and whether some are due.
    level: int
    deeper: int
    links_due: int


_REPLY_SIZE = len(LeaseReply._fields)


@dataclass
class ShardState:
    """What this worker has yet to send to one shard, and that shard's latest reply."""

    shard: Shard
    # Names the next batch of leases. It changes only once that batch has arrived.
    token: str
    acks: list[Ack] = field(default_factory=list)
    waiters: Waiters = field(default_factory=Waiters)
    ask_at: float = 0.0
    reply: LeaseReply | None = None
    allowance: int = 0


@dataclass
class Route:
    """How a page's new tasks get to the queue."""

    in_commit: list[Group] = field(default_factory=list)
    before_commit: list[Group] = field(default_factory=list)
    # For the producer of the master strategy, and for the disk of the local one.
    found: bytes = b""
    to_claim: list[Group] = field(default_factory=list)


class Frontier:
    """Leases tasks and sends their outcomes, in one round trip for each shard.

    `start`, `vacate`, `acquire` and `end` only note what to send, and may be called from
    any thread. `exchange` sends it, and must be called from one thread.
    After an error from Redis, call it again: every step of it is safe to repeat.
    """

    # Whether links are committed unfiltered, for the producer to check against the scope.
    raw_links = False
    # Whether this worker can run a spider's callbacks.
    has_spider = True
    # How many requests may wait for slow hosts without counting against `concurrency`.
    most_slow = 0
    # In a pool: the most leases that may be in use, by the crawl's share of the slots.
    share = sys.maxsize

    def __init__(self, crawl: Crawl, worker: str, concurrency: int) -> None:
        self.crawl = crawl
        self.worker = worker
        self.concurrency = concurrency
        migrations.add_domains(crawl.shards)
        self.cache = CrawlCache(crawl)
        self._levels = Levels(crawl, self.cache, worker)
        self.uplink = Uplink()
        self.pages = 0
        # Every lease that Redis counts as ours, and when each that is still in use was taken.
        self.held: dict[str, Lease] = {}
        self.active: dict[Lease, float] = {}
        # Random once: each random number is a system call, which lets another thread run.
        self._tokens = map(f"{crawl.id}.{secrets.token_urlsafe(9)}{{:x}}".format, count())
        self._rotation = deque(ShardState(shard, self._new_token()) for shard in crawl.shards)
        self._states = list(self._rotation)
        self._starts: dict[Lease, float] = {}
        self._vacated: dict[Lease, float | None] = {}
        self._new_waiters: deque[Waiter] = deque()
        self._ended: deque[tuple[Lease, Outcome]] = deque()
        self._had_a_task = False
        # The shard with a task that waits until this worker holds no other lease.
        self._quarantine_at: ShardState | None = None
        # The options under which the shards' shares of max-pages were read.
        self._budgeted_for: Rules | None = None

    @property
    def rules(self) -> Rules:
        return self.cache.rules

    def describe(self) -> dict[str, str]:
        """Return what `status` should know of this worker's queue."""
        return {}

    def obstacle(self) -> str:
        """Return a warning if this idle worker waits for a process that is not running."""
        return ""

    def close(self) -> None:
        """Close the worker's own queue, if it has one."""

    def start(self, lease: Lease) -> None:
        """Note that a paced lease's request has gone out."""
        self._starts[lease] = time.monotonic()

    def vacate(self, lease: Lease, sent_at: float | None) -> None:
        """Give a lease's slot back to its host, and keep the lease."""
        self._vacated[lease] = sent_at

    def acquire(self, waiter: Waiter) -> None:
        """Ask for a lease for a download that is not in the queue."""
        waiter.token = self._new_token()
        self._new_waiters.append(waiter)

    def drop_waiters(self) -> None:
        """Ask for no more leases for downloads. Call this from the thread of `exchange`."""
        self._new_waiters.clear()
        for state in self._states:
            state.waiters = Waiters()

    def _new_token(self) -> str:
        return next(self._tokens)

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
        return any(state.reply and state.reply.paused for state in self._states)

    @property
    def may_be_finished(self) -> bool:
        limited = self.rules.options.max_pages > 0
        return not self.held and all(
            reply and not reply.unsettled and (limited or not reply.queued)
            for reply in (state.reply for state in self._states)
        )

    def due_at(self, leasing: bool) -> float:
        """Return when, by time.monotonic(), `exchange` next has something to do."""
        if self._ended or self._vacated or self._new_waiters:
            return 0.0
        # Batch a start with the next round trip, unless that would delay its host.
        times = [at + lease.pace / 2 for lease, at in self._starts.copy().items()]
        times += [state.waiters.due_at() for state in self._states]
        if leasing and self._wanted():
            times += [state.ask_at for state in self._states]
        return min(times, default=float("inf"))

    def exchange(self, leasing: bool = True) -> Iterator[list[Lease]]:
        """Send the outcomes of leases that have ended, and yield new leases."""
        self._prepare()
        self._rotation.rotate()
        if self._quarantine_at and not self.active:
            self._rotation.rotate(-self._rotation.index(self._quarantine_at))
            self._quarantine_at = None
        has_asked = False
        for state in self._rotation:
            if state.waiters:
                # Downloads go before new pages, because pages in flight wait for them.
                self._send(state)
                state.waiters.serve(partial(self._acquire, state))
            due = state.acks or state.ask_at <= time.monotonic()
            if not (leasing and due and self._wanted()):
                self._send(state)
                continue
            has_asked = True
            if leases := self._lease(state):
                yield leases
            if (
                state.reply
                and state.reply.links_due
                and self._levels.queue_some(state.shard, self._queue_level)
            ):
                state.ask_at = 0.0
        if has_asked and self._level_may_be_done() and self._levels.open_next():
            self.hurry()

    def _level_may_be_done(self) -> bool:
        replies = [state.reply for state in self._states]
        return any(reply and reply.deeper for reply in replies) and all(
            reply and not (reply.unsettled or reply.queued or reply.links_due) for reply in replies
        )

    def _queue_level(self, groups: list[Group]) -> bytes:
        """Queue links whose level has come. Return those that are for the producer."""
        self._add(groups)
        return b""

    def _wanted(self) -> int:
        """Return how many leases to ask for. A task in quarantine must run alone."""
        active = self.active.copy()
        if active and (self._quarantine_at or next(iter(active)).deaths >= SUSPECT_DEATHS):
            return 0
        room = self.concurrency - len(active)
        if self.most_slow and room < MOST_LEASES:
            long_ago = time.monotonic() - SLOW_AFTER
            slow = sum([at < long_ago and not lease.has_response for lease, at in active.items()])
            room += min(self.most_slow, slow)
        room = min(room, self.share - len(active))
        return max(0, min(room, self.uplink.room(len(active)), MOST_LEASES))

    def demand(self) -> int:
        """Return how many leases `exchange` would ask for now."""
        return self._wanted() if self.due_at(leasing=True) <= time.monotonic() else 0

    def _prepare(self) -> None:
        """Store what must be in Redis before a lease ends, and prepare the call that ends it."""
        ended = list(self._ended.copy())
        routed = [self._ack(lease, outcome) for lease, outcome in ended]
        before_commit = [group for _, groups in routed for group in groups]
        # With one shard, the cookies can go in the commit's own round trip.
        if self.cache.jars.has_unsent and (before_commit or len(self._states) > 1):
            self.cache.jars.sync()
        if entries := [entry for _, outcome in ended for entry in outcome.scope_entries]:
            self.crawl.widen_scope(entries, in_flight=True)
        for _, outcome in ended:
            if outcome.lastmods:
                revisits.note_lastmods(self.crawl, outcome.lastmods)
        seen = codec.grouped(task for _, outcome in ended for task in outcome.seen)
        for groups in self.crawl.by_shard(seen).values():
            remember(self.crawl, groups[0].host, [f for g in groups for f in g.fingerprints])
        self._add([group for group in before_commit if not group.waits])
        self.crawl.add_groups([group for group in before_commit if group.waits], in_flight=True)
        for ack, _ in routed:
            self._states[ack.lease.shard].acks.append(ack)
            self._ended.popleft()
        while self._new_waiters:
            waiter = self._new_waiters.popleft()
            self._states[self.crawl.shard_of(urls.host_of(waiter.url)).index].waiters.add(waiter)

    def _ack(self, lease: Lease, outcome: Outcome) -> tuple[Ack, list[Group]]:
        """Return the ack, and the tasks that must be added before it is sent."""
        if (revisit := self.rules.options.revisit) or lease.task.history:
            outcome = settle(lease.task, outcome, revisit, time.time())
        outcome, deeper = self._levels.split(lease.task, outcome)
        step, waiting = outcome.step, self._levels.groups(deeper)
        if not isinstance(step, Done | Replaced | Cut):
            return acks.other(lease, outcome), codec.grouped(outcome.tasks) + waiting
        route = self._route(lease, outcome.tasks, step.raw if isinstance(step, Done) else [])
        if waiting:
            self._extend(route, lease, waiting)
        ack = acks.commit(lease, outcome, route.in_commit, route.found, self.rules.options.records)
        ack.to_claim, ack.deeper = route.to_claim, deeper
        return ack, route.before_commit

    def _route(self, lease: Lease, tasks: list[Task], raw: list[Task]) -> Route:
        return self._extend(Route(), lease, codec.grouped(tasks))

    def _extend(self, route: Route, lease: Lease, groups: list[Group]) -> Route:
        """Put each group in the commit if it can go there, and else before it."""
        weight = sum([group.weight for group in route.in_commit])
        for group in groups:
            same_shard = self.crawl.shard_of(group.host).index == lease.shard
            if same_shard and weight + group.weight <= codec.MAX_WEIGHT:
                route.in_commit.append(group)
                weight += group.weight
            else:
                route.before_commit.append(group)
        return route

    def _add(self, groups: list[Group]) -> None:
        if groups:
            self.crawl.add_groups(groups, in_flight=True)
            for group in groups:
                self._states[self.crawl.shard_of(group.host).index].ask_at = 0.0

    def _send(self, state: ShardState, lease: Call | None = None, wanted: int = 0) -> list[Any]:
        """Send a shard's outcomes, starts and freed slots, then `lease`; return its result."""
        calls = list(acks.calls(state.acks))
        starts = {k: at for k, at in self._starts.copy().items() if k.shard == state.shard.index}
        vacated = {k: at for k, at in self._vacated.copy().items() if k.shard == state.shard.index}
        for script, leases in (("start", starts), ("vacate", vacated)):
            if leases:
                flat: list[Argument] = []
                for each, at in leases.items():
                    flat += each.token, acks.age_of(at)
                calls.append((script, flat))
        if not (calls or lease):
            return []

        late: list[bytes] = []
        granted: list[Any] = []
        before, after = self._own_steps(state, lease is not None)
        observed = traps.observe_calls([(ack.lease, ack.outcome) for ack in state.acks])
        before += [(call, self._note_scores) for call in observed]
        steps = [*before, *((call, late.extend) for call in calls), *after]
        steps += [(lease, granted.extend)] if lease else []
        if self.cache.jars and len(self._states) == 1:
            writes, read = self.cache.jars.round_trip()
            steps = [*((call, bool) for call in writes), read, *steps]
        state.ask_at = 0.0
        # One script saves set-up, which a large batch can spare. It would only hold Redis longer.
        weight = sum([ack.weight for ack in state.acks]) + wanted * acks.LEASE_WEIGHT
        run = state.shard.run_joined if weight <= codec.MAX_WEIGHT else state.shard.run_all
        results = run([call for call, _ in steps])
        for (call, take), result in zip(steps, results, strict=True):
            take(result)
            if calls and call is calls[-1]:  # now, because a full Redis refuses what comes next
                self._sent(state, starts, vacated, late)
        return granted

    def _note_scores(self, result: list[bytes]) -> None:
        for host, scores in traps.read_scores(result):
            self.rules.trap_cache.note_scores(host, scores)

    def _own_steps(self, state: ShardState, leasing: bool) -> tuple[list[Step], list[Step]]:
        """Return what a strategy sends before the acks of a round trip, and after them."""
        return [], []

    def _sent(
        self,
        state: ShardState,
        starts: Iterable[Lease],
        vacated: Iterable[Lease],
        late: list[bytes],
    ) -> None:
        for lease in starts:
            self._starts.pop(lease, None)
        for lease in vacated:
            del self._vacated[lease]
        for ack in state.acks:
            self._acked(ack, ack.lease.token.encode() not in late)
        state.waiters.ask_now()
        state.acks = []

    def _acked(self, ack: Ack, in_time: bool) -> None:
        self.held.pop(ack.lease.token, None)
        self.active.pop(ack.lease, None)  # in case `_touch` raced with `end`
        step = ack.outcome.step
        if in_time and isinstance(step, Done):
            self.pages += 1
            # Only now is it safe to leave these links out of other pages' commits.
            self.rules.known.update(map(task_rules.cache_key, ack.outcome.tasks))
            self._levels.note_stored(ack.deeper)

    def _lease(self, state: ShardState) -> list[Lease]:
        options, sharded = self.rules.options, len(self._states) > 1
        allowance = -1
        if options.max_pages:
            allowance = self._allowance(state) if sharded else options.max_pages
        wanted = self._wanted()
        ask = [*self._limits(), state.token, self.worker, wanted, int(not self.active)]
        ask += int(not self._had_a_task), int(self.has_spider), self.cache.version
        ask += allowance, int(not sharded), self._levels.due, self._longest_wait()
        result = self._send(state, ("lease", ask), wanted)
        reply = state.reply = LeaseReply._make(result[:_REPLY_SIZE])
        granted = result[_REPLY_SIZE:]

        if state.shard is self.crawl.home:
            self.cache.update(reply.version, reply.scope_entries, reply.cookies_version)
        elif granted or reply.version > self.cache.version:
            self.cache.refresh()
        leases = self._unpack(state, granted) if granted else []
        state.ask_at = time.monotonic() + reply.wait_ms / 1000
        if state.shard is self.crawl.home and self._levels.note_level(reply.level):
            self.hurry()
        if reply.quarantine:
            self._quarantine_at = state
        return leases

    def _longest_wait(self) -> int:
        """Return that of `--revisit` in ms; or 0 while a level waits for the queue to empty."""
        options = self.rules.options
        if not options.revisit:
            return 0
        replies = [state.reply for state in self._states if state.reply]
        is_spent = 0 < options.max_pages <= sum(each.spent - each.refunded for each in replies)
        if any(each.deeper for each in replies) and not is_spent:
            return 0
        return int(Intervals.parse(options.revisit).most * 1000)

    def _limits(self) -> list[Argument]:
        """Return the arguments of lua/includes/grants.lua."""
        options = self.rules.options
        fetch_robots = int(options.robots or options.sitemaps)
        return [
            options.host_slots,
            options.domain_slots,
            int(options.delay * 1000),
            fetch_robots,
            int(options.lease_time * 1000),
        ]

    def _unpack(self, state: ShardState, granted: list[bytes]) -> list[Lease]:
        stamped = [codec.unpack_lease(f"{state.token}:{n}", e) for n, e in enumerate(granted, 1)]
        self.cache.prepare(state.shard, stamped)
        state.token, self._had_a_task = self._new_token(), True
        now = time.monotonic()
        for lease, _ in stamped:
            lease.shard = state.shard.index
            self.held[lease.token], self.active[lease] = lease, now
        return [lease for lease, _ in stamped]

    def _acquire(self, state: ShardState, waiter: Waiter) -> bool:
        """Ask Redis for the waiter's lease. Return whether it was delivered."""
        task: list[Argument] = [
            codec.with_domain(urls.host_of(waiter.url)),
            codec.plain_line(waiter.url),
        ]
        task += int(waiter.for_host_check), int(waiter.may_pass_domain_limit), waiter.browser
        wait_ms, *granted = state.shard.run("acquire", *self._limits(), waiter.token, *task)
        ready_at = time.monotonic() + wait_ms / 1000
        if not granted:
            waiter.ask_at = ready_at
            return False
        lease, stamp = codec.unpack_lease(waiter.token, granted[0])
        lease.shard, lease.not_before = state.shard.index, ready_at
        self.cache.prepare(state.shard, [(lease, stamp)])
        self.held[lease.token] = lease
        self._touch(waiter.parent)
        waiter.deliver(lease)
        return True

    def _touch(self, lease: Lease | None) -> None:
        """Restart the time after which a lease counts as hung."""
        if lease and lease in self.active:
            self.active[lease] = time.monotonic()

    def in_use(self) -> list[Lease]:
        """Return the leases that have not ended."""
        ended = {lease for lease, _ in self._ended.copy()}
        ended.update(ack.lease for state in self._states for ack in state.acks)
        return [lease for lease in self.held.values() if lease not in ended]

    def hung(self) -> list[Lease]:
        """Return the leases that are in use for too long. Waiting for a slot does not count."""
        waiting = {parent for state in self._states for parent in state.waiters.parents()}
        options = self.rules.options
        too_old = time.monotonic() - options.timeout - options.hung_after
        return [
            k
            for k, since in self.active.copy().items()
            if since + k.paused < too_old and k not in waiting
        ]

    def _allowance(self, state: ShardState) -> int:
        """Return how much of max-pages one of several shards may have spent."""
        limit, home = self.rules.options.max_pages, self.crawl.home
        if self._budgeted_for is not self.rules:
            for each, snapshot in zip(self._states, self.crawl.snapshot(), strict=True):
                each.allowance = home.run("allow", limit, each.shard.index, snapshot.spent, 0, 0)
                each.reply = None
            self._budgeted_for = self.rules
        if (
            (last := state.reply)
            and last.spent >= state.allowance
            and (last.queued or last.refunded)
        ):
            figures = last.spent, last.refunded, last.queued
            state.allowance = home.run("allow", limit, state.shard.index, *figures)
        return state.allowance
