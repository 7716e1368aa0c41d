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
from crawler_project.frontier.acks import Ack
from crawler_project.frontier.codec import Group
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier, ShardState
from crawler_project.frontier.shard import Argument
from crawler_project.model.lease import Lease
from crawler_project.model.task import Task
from crawler_project.strategies.disk import Disk, Row

# The most tasks that are handed to an idle worker at once.
_MOST_GIVEN = 500

_ASK_EVERY = 0.1
_ADOPT_EVERY = 1.0
# With max-pages, tasks may stay in Redis's queue. No more are offered beyond this many.
_MOST_IN_REDIS = 256


class LocalFrontier(Frontier):
    def __init__(self, crawl: Crawl, worker: str, concurrency: int, state: Path) -> None:
        super().__init__(crawl, worker, concurrency)
        self._folder = state / "queues" / crawl.id
        # When to offer each host's tasks next; and for each shard, the same as a heap.
        self._due: dict[str, float] = {}
        self._heaps: list[list[tuple[float, str]]] = [[] for _ in crawl.shards]
        self._asked_at = [0.0] * len(crawl.shards)
        self._adopted_at = time.monotonic()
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
            self._finish_call()
            yield from super().exchange(leasing)
        except sqlite3.Error as error:
            raise CrawlError(f"Cannot use the queue {self._disk.path}: {error}.") from None

    def _route(self, lease: Lease, tasks: list[Task], raw: list[Task]) -> tuple[list[Group], bytes]:
        self._add(codec.grouped(tasks))
        return [], b""

    def _add(self, groups: list[Group]) -> None:
        for shard, some in self.crawl.by_shard(groups).items():
            for batch in codec.batches(some):
                rows = [(g.host, g.priority, g.context, line) for g in batch for line in g.lines]
                fingerprints = b"".join(each for group in batch for each in group.fingerprints)
                self._call(shard.index, "claim", [fingerprints], rows)

    def _acked(self, ack: Ack, in_time: bool) -> None:
        super()._acked(ack, in_time)
        host = codec.host_of(ack.lease.task)
        if self._due.get(host) and not ack.lease.pace:
            self._offer_at(host, 0.0)  # a slot has come free

    def _lease(self, state: ShardState) -> list[Lease]:
        self._send(state)
        index, last = state.shard.index, state.reply
        if not self._due:
            self._find_work(index)
        if not (self.rules.options.max_pages and last and last.queued > _MOST_IN_REDIS):
            self._offer(index)
        leases = super()._lease(state)
        if (heap := self._heaps[index]) and not self.rules.options.max_pages:
            state.ask_at = min(state.ask_at, heap[0][0])
        return leases

    def _offer_at(self, host: str, when: float) -> None:
        index = self.crawl.shard_of(host).index
        self._due[host] = when = when or time.monotonic()
        heapq.heappush(self._heaps[index], (when, host))
        self._states[index].ask_at = min(self._states[index].ask_at, when)

    def _offer(self, index: int) -> None:
        heap, per_host, now = self._heaps[index], self.rules.options.per_host, time.monotonic()
        arguments: list[Argument] = [per_host]
        offered, wanted = [], self._wanted()
        while heap and heap[0][0] <= now and wanted > 0:
            when, host = heapq.heappop(heap)
            if self._due.get(host) != when:
                continue
            if rows := self._disk.first(host, min(wanted, per_host + 1)):
                arguments += host, len(rows), *(part for row in rows for part in row[1:])
                offered.append((host, [row[0] for row in rows]))
                wanted -= len(rows)
            else:
                del self._due[host]
        if offered and self._call(index, "offer", arguments, offered).startswith(b"1"):
            rows_to_give = self._disk.newest(index, 2 * _MOST_GIVEN)
            if half := rows_to_give[: len(rows_to_give) // 2]:
                packed = codec.pack([row[1:] for row in reversed(half)])
                self._call(index, "give", [len(half), packed], [row[0] for row in half])

    def _find_work(self, index: int) -> None:
        now = time.monotonic()
        if now - self._adopted_at > _ADOPT_EVERY:
            self._adopted_at = now
            if disk := Disk.adopt(self._folder, but=self._disk.path):
                self._disk.close()
                self._use(disk)
                self._finish_call()
                return
        if now - self._asked_at[index] > _ASK_EVERY:
            self._asked_at[index] = now
            self._call(index, "take", [], None)

    def _call(self, index: int, script: str, arguments: list[Argument], subject: Any) -> bytes:
        self._disk.begin([index, script, arguments, subject])
        return self._finish_call()

    def _finish_call(self) -> bytes:
        """Make the call in the journal, which may be a repeat, and store its answer."""
        disk = self._disk
        if disk.pending is None:
            return b""
        index, script, arguments, subject = disk.pending
        answer: bytes = self.crawl.shards[index].run(script, disk.name, disk.number, *arguments)
        added: list[Row] = []
        removed: list[int] = subject if script == "give" else []
        if script == "claim":
            added = [
                row for row, verdict in zip(subject, answer, strict=True) if verdict == ord("1")
            ]
        elif script == "take" and answer:
            added = codec.unpack(answer)
        elif script == "offer":
            results = [int(number) for number in answer.split()[1:]]
            for (host, ids), taken, wait in zip(subject, results[::2], results[1::2], strict=True):
                removed += ids[:taken]
                self._offer_at(host, time.monotonic() + wait / 1000)
        disk.finish(index, added, removed)
        for host in {row[0] for row in added} - self._due.keys():
            self._offer_at(host, 0.0)
        return answer
