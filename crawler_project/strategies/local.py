"""The `local` strategy: Redis says what is new, and each worker keeps its own queue.

A task passes through Redis only once its host has room for it. From there on it is
leased, paced, retried and committed like any other.
"""

import contextlib
import heapq
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crawler_project.errors import CrawlError
from crawler_project.frontier import codec
from crawler_project.frontier.codec import Group
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier, Route, ShardState
from crawler_project.frontier.shard import Argument, Step
from crawler_project.model.lease import Lease
from crawler_project.model.task import Task
from crawler_project.strategies.disk import Disk, Row

# The most tasks that are handed to an idle worker at once.
_MOST_GIVEN = 500

_ASK_EVERY = 0.1
_ADOPT_EVERY = 1.0
# With max-pages, tasks may stay in Redis's queue. No more are offered beyond this many.
_MOST_IN_REDIS = 256

# A script, its arguments, and what its answer is about.
Journalled = tuple[str, list[Argument], Any]


class LocalFrontier(Frontier):
    def __init__(self, crawl: Crawl, worker: str, concurrency: int, state: Path) -> None:
        super().__init__(crawl, worker, concurrency)
        self._folder = state / "queues" / crawl.id
        # When to offer each host's tasks next; and for each shard, the same as a heap.
        self._due: dict[str, float] = {}
        self._heaps: list[list[tuple[float, str]]] = [[] for _ in crawl.shards]
        self._asked_at = [0.0] * len(crawl.shards)
        self._adopted_at = time.monotonic()
        self._is_asked_to_give = False
        self._use(Disk.adopt(self._folder) or Disk.create(self._folder))

    def _use(self, disk: Disk) -> None:
        self._disk = disk
        for host in disk.hosts():
            self._offer_at(host, 0.0)

    def describe(self) -> dict[str, str]:
        return {"disk": self._disk.name}

    def close(self) -> None:
        self._disk.close()
        with contextlib.suppress(OSError):  # other queues are still there
            self._folder.rmdir()

    def exchange(self, leasing: bool = True) -> Iterator[list[Lease]]:
        try:
            self._repeat_journal()
            yield from super().exchange(leasing)
        except sqlite3.Error as error:
            raise CrawlError(f"Cannot use the queue {self._disk.path}: {error}.") from None

    def _route(self, lease: Lease, tasks: list[Task], raw: list[Task]) -> Route:
        route = Route()
        for group in codec.grouped(tasks):
            same_shard = self.crawl.shard_of(group.host).index == lease.shard
            (route.to_claim if same_shard else route.before_commit).append(group)
        return route

    def _add(self, groups: list[Group]) -> None:
        for shard, some in self.crawl.by_shard(groups).items():
            self._call(shard.index, _claims(some))

    def _own_steps(self, state: ShardState, leasing: bool) -> tuple[list[Step], list[Step]]:
        """Claim the links of the pages that are committed, and offer tasks for the lease call."""
        index, last = state.shard.index, state.reply
        calls = _claims([group for ack in state.acks for group in ack.to_claim])
        claims = len(calls)
        for ack in state.acks:
            host = codec.host_of(ack.lease.task)
            if self._due.get(host) and not ack.lease.pace:
                self._offer_at(host, 0.0)  # a slot comes free
        if leasing and not (self.rules.options.max_pages and last and last.queued > _MOST_IN_REDIS):
            calls += self._offer(index)
        if not calls:
            return [], []
        self._disk.begin(index, calls)
        for ack in state.acks:
            ack.to_claim = []  # the journal has them now
        steps = self._journal_steps()
        return steps[:claims], steps[claims:]

    def _lease(self, state: ShardState) -> list[Lease]:
        index = state.shard.index
        if not (self._due or any(ack.to_claim for ack in state.acks)):
            self._find_work(index)
        if self._is_asked_to_give:
            self._give(index)
        leases = super()._lease(state)
        heap = self._heaps[index]
        if heap and not (self.rules.options.max_pages and state.reply and state.reply.queued):
            state.ask_at = min(state.ask_at, heap[0][0])
        return leases

    def _offer_at(self, host: str, when: float) -> None:
        index = self.crawl.shard_of(host).index
        self._due[host] = when = when or time.monotonic()
        heapq.heappush(self._heaps[index], (when, host))
        self._states[index].ask_at = min(self._states[index].ask_at, when)

    def _offer(self, index: int) -> list[Journalled]:
        heap, per_host, now = self._heaps[index], self.rules.options.host_slots, time.monotonic()
        arguments: list[Argument] = [per_host]
        offered, wanted = [], self._wanted()
        while heap and heap[0][0] <= now and wanted > 0:
            when, host = heapq.heappop(heap)
            if self._due.get(host) != when or (heap and heap[0] == (when, host)):
                continue
            if rows := self._disk.first(host, min(wanted, per_host + 1)):
                arguments += codec.with_domain(host), len(rows)
                arguments += (part for row in rows for part in row[1:])
                offered.append((host, [row[0] for row in rows]))
                wanted -= len(rows)
            else:
                del self._due[host]
        return [("offer", arguments, offered)] if offered else []

    def _give(self, index: int) -> None:
        self._is_asked_to_give = False
        rows = self._disk.newest(index, 2 * _MOST_GIVEN)
        if half := rows[: len(rows) // 2]:
            packed = codec.pack([row[1:] for row in reversed(half)])
            self._call(index, [("give", [len(half), packed], [row[0] for row in half])])

    def _find_work(self, index: int) -> None:
        now = time.monotonic()
        if now - self._adopted_at > _ADOPT_EVERY:
            self._adopted_at = now
            if disk := Disk.adopt(self._folder, but=self._disk.path):
                self._disk.close()
                self._use(disk)
                self._repeat_journal()
                return
        if now - self._asked_at[index] > _ASK_EVERY:
            self._asked_at[index] = now
            self._call(index, [("take", [], None)])

    def _call(self, index: int, calls: list[Journalled]) -> None:
        self._disk.begin(index, calls)
        self._repeat_journal()

    def _repeat_journal(self) -> None:
        """Make the calls in the journal, if any, in a round trip of their own."""
        if pending := self._disk.pending:
            steps = self._journal_steps()
            results = self.crawl.shards[pending[0]].run_all([call for call, _ in steps])
            for (_, take), result in zip(steps, results, strict=True):
                take(result)

    def _journal_steps(self) -> list[Step]:
        disk = self._disk
        assert disk.pending
        index, calls = disk.pending
        answers: list[bytes] = []

        def take(answer: bytes) -> None:
            answers.append(answer)
            if len(answers) == len(calls):
                self._store(index, calls, answers)

        return [
            ((script, [disk.name, f"{disk.number}.{n}" if n else disk.number, *arguments]), take)
            for n, (script, arguments, _) in enumerate(calls)
        ]

    def _store(self, index: int, calls: list[Journalled], answers: list[bytes]) -> None:
        added: list[Row] = []
        removed: list[int] = []
        for (script, _, subject), answer in zip(calls, answers, strict=True):
            if script == "claim":
                added += [row for row, won in zip(subject, answer, strict=True) if won == ord("1")]
            elif script == "take" and answer:
                added += codec.unpack(answer)
            elif script == "give":
                removed += subject
            elif script == "offer":
                asked, *results = map(int, answer.split())
                self._is_asked_to_give = bool(asked)
                for (host, ids), taken, ms in zip(
                    subject, results[::2], results[1::2], strict=True
                ):
                    removed += ids[:taken]
                    self._offer_at(host, time.monotonic() + ms / 1000)
        self._disk.finish(index, added, removed)
        for host in {row[0] for row in added} - self._due.keys():
            self._offer_at(host, 0.0)


def _claims(groups: list[Group]) -> list[Journalled]:
    calls: list[Journalled] = []
    for batch in codec.batches(groups):
        rows = [(g.host, g.priority, g.context, line) for g in batch for line in g.lines]
        calls.append(("claim", [b"".join(f for g in batch for f in g.fingerprints)], rows))
    return calls
