"""The `master` strategy, the producer's side: it makes tasks, and decides what is new."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from crawler_project.errors import printable
from crawler_project.frontier import codec
from crawler_project.frontier.cache import CrawlCache
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.credentials import HeaderGuard
from crawler_project.frontier.workers import worker_name
from crawler_project.model.task import Task
from crawler_project.rules import urls
from crawler_project.seeds.sources import Source
from crawler_project.seeds.syntax import BadSeed
from crawler_project.store.outage import Outage
from crawler_project.store.server import Unavailable
from crawler_project.strategies.filters import open_filter
from crawler_project.strategies.master import unpack_found

logger = logging.getLogger(__name__)

QUEUE_SIZE = 2000
# A standby takes over after this long if the producer does not renew its lock.
LOCK_MS = 5000

_PAGES_AT_ONCE = 50
_ITEMS_AT_ONCE = 500
_PARTS_PER_PLAN = 100_000
_BUSY_POLL, _IDLE_POLL = 0.01, 0.1
_EXHAUSTED = "done"


class Producer:
    """Works in plans: a plan is a batch that is first stored in Redis, then applied.

    Every step of a plan is safe to repeat, so after a kill the next producer applies
    the same plan again, and no task is lost or doubled whatever the filter is.
    """

    def __init__(
        self,
        crawl: Crawl,
        source: Source | None = None,
        dedupe: str | None = None,
        queue_size: int = QUEUE_SIZE,
        headers: HeaderGuard | None = None,
    ) -> None:
        self._headers = headers or HeaderGuard(crawl)
        self._crawl = crawl
        self._source = source
        self._queue_size = queue_size
        self._name = worker_name()
        self._cache = CrawlCache(crawl)
        self._filter = open_filter(crawl, self._cache.rules.options, dedupe)
        self._leading: bool | None = None
        self._renew_at = 0.0
        self._plans = 0
        self._cursor = 0
        self._items: Iterator[str] | None = None

    def run(self, stop: threading.Event, keep_alive: bool = False) -> None:
        """Return once the crawl has come to its end, or `stop` is set."""
        outage, wait = Outage(), _BUSY_POLL
        ended_before = not self._source and self._is_finished()
        while not stop.is_set():
            try:
                if self._step():
                    outage.over("produce")
                    wait, ended_before = _BUSY_POLL, False
                    continue
                if wait == _IDLE_POLL and not keep_alive:
                    finished = self._is_finished()
                    if finished and not ended_before:
                        break
                    ended_before &= finished
                outage.over("produce")
                wait = min(wait * 1.3, _IDLE_POLL)
            except Unavailable as error:
                self._leading, wait = None, outage.note("produce", error)
            stop.wait(wait)
        if self._leading:
            self._crawl.home.run("lock", "producer", self._name, 0)

    def _is_finished(self) -> bool:
        if self._source and self._stored_cursor() != _EXHAUSTED and not self._leading:
            return False
        self._cache.refresh()
        return self._crawl.finished(self._cache.rules.options.max_pages) is not None

    def _step(self) -> bool:
        """Do one batch, and return whether there was one."""
        if not self._leading or time.monotonic() > self._renew_at:
            self._take_lock()
        return bool(self._leading) and self._queue_found_links() | self._generate()

    def _take_lock(self) -> None:
        self._renew_at = time.monotonic() + LOCK_MS / 5000
        if self._crawl.home.run("lock", "producer", self._name, LOCK_MS) < 0:
            if self._leading is not False:
                logger.info("Another producer is at work. Standing by.")
            self._leading = False
        elif not self._leading:
            self._take_over()

    def _stored_cursor(self) -> str:
        label = self._source.label if self._source else ""
        return str(
            (self._crawl.home.command("HGET", "producer", "cursor:" + label) or b"0").decode()
        )

    def _take_over(self) -> None:
        logger.info("Producing for the crawl %r.", self._crawl.name)
        plans, plan = self._crawl.home.command("HMGET", "producer", "plans", "plan")
        self._plans, self._leading, self._items = int(plans or 0), True, None
        if self._source:
            cursor = self._stored_cursor()
            if cursor != _EXHAUSTED:
                self._cursor, self._items = int(cursor), self._source.items(int(cursor))
            self._crawl.feed("source " + self._source.label, None if self._items else 0)
            self._crawl.notify()
        if plan:
            self._apply(codec.unpack(plan))
        self._skip_lost_plans()

    def _skip_lost_plans(self) -> None:
        """Redis may have lost a plan and kept its parts. Do not use that plan's number again."""
        parts = (int(shard.command("HGET", "meta", "part") or 0) for shard in self._crawl.shards)
        if (latest := max(parts) // _PARTS_PER_PLAN) > self._plans:
            self._crawl.home.command("HSET", "producer", "plans", latest)
            self._plans = latest

    def _queue_found_links(self) -> bool:
        pages = {
            shard.index: entries
            for shard in self._crawl.shards
            if (entries := shard.command("XRANGE", "found", "-", "+", "COUNT", _PAGES_AT_ONCE))
        }
        if not pages:
            return False
        self._cache.refresh()  # after reading: the scope is at least as new as the links
        rules, tasks, cut = self._cache.rules, [], Counter[str]()
        for _, (_, data) in (entry for entries in pages.values() for entry in entries):
            for task, unchecked in unpack_found(data):
                if unchecked and (limit := rules.cut_at(task.url, task.depth)):
                    cut["cut:" + limit] += 1
                else:
                    tasks.append(task)
        read = [(index, [position for position, _ in entries]) for index, entries in pages.items()]
        self._queue(tasks, cut, read)
        return True

    def _generate(self) -> bool:
        if not (self._source and self._items):
            return False
        room = self._queue_size - sum(snapshot.queued for snapshot in self._crawl.snapshot())
        if room < self._queue_size / 4:
            return False
        wanted = min(room, _ITEMS_AT_ONCE)
        items = list(islice(self._items, wanted))
        entries, tasks, cut = [], [], Counter[str]()
        for item in items:
            try:
                seed, task = self._source.task_for(item)
            except BadSeed as error:
                logger.warning("Left out %s: %s.", printable(item), error)
                cut["cut:bad-id"] += 1
                continue
            # A template's URLs are pages. An entry for each would grow with the source.
            root_url = urls.folder_of(seed.url) if task.template else seed.url
            entries.append(self._cache.rules.scope.entry("seed", root_url, seed.userinfo))
            tasks.append(task)
        self._headers.before_seeding(task.url for task in tasks)
        self._crawl.widen_scope(entries)
        self._cursor += len(items)
        exhausted = len(items) < wanted
        self._queue(tasks, cut, [], _EXHAUSTED if exhausted else str(self._cursor))
        if exhausted and self._leading:
            self._items = None
            self._crawl.feed("source " + self._source.label, 0)
        return True

    def _queue(
        self, tasks: list[Task], cut: Counter[str], read: list[Any], cursor: str = ""
    ) -> None:
        pages: dict[str, Task] = {}
        for task in tasks:
            pages.setdefault(urls.identity(task.url), task)
        if self._filter:
            seen = self._filter.seen(list(pages))
            pages = {
                url: task
                for (url, task), known in zip(pages.items(), seen, strict=True)
                if not known
            }
        adds = [(0, codec.pack_counters(cut), codec.group_arguments([]))] if cut else []
        for shard, groups in self._crawl.by_shard(codec.grouped(pages.values())).items():
            adds += [(shard.index, "", codec.group_arguments(b)) for b in codec.batches(groups)]
        plan = [adds, list(pages) if self._filter else [], read]

        self._plans += 1
        label = self._source.label if self._source and cursor else ""
        if self._crawl.home.run("plan", self._name, self._plans, codec.pack(plan), label, cursor):
            self._apply(plan)
        else:
            self._leading = None  # another producer has taken over

    def _apply(self, plan: list[Any]) -> None:
        adds, new_urls, read = plan
        shards, remember = self._crawl.shards, int(self._filter is None)
        for part, (index, counters, groups) in enumerate(adds, self._plans * _PARTS_PER_PLAN):
            shards[index].run("add", 0, remember, part, counters, *groups, durable=True)
        if self._filter and new_urls:
            self._filter.add(new_urls)
        for index, positions in read:
            shards[index].command("XDEL", "found", *positions)
        self._crawl.home.run("plan", self._name, self._plans, b"", "", "")
