"""Polls the crawls and keeps the history of their rates, for all dashboard clients."""

import json
import logging
import shlex
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from crawler_project.errors import CrawlError
from crawler_project.model.status import Status
from crawler_project.reports.activity import Activity
from crawler_project.reports.crawl_list import CrawlList, History
from crawler_project.reports.crawls import Crawls
from crawler_project.reports.listing import Listed
from crawler_project.reports.text import with_flags
from crawler_project.store.server import Unavailable

logger = logging.getLogger(__name__)

INTERVAL = 1.0
HISTORY_SECONDS = 1800
# Of the crawls in each state but `running`, a poll reads this many, in turn.
QUIET_AT_ONCE = 25
# The interval grows if polls would take more than this share of a core.
_CPU_SHARE = 0.1
# A crawl is read in detail for this long after a client has asked for it.
_WATCHED_SECONDS = 10.0


@dataclass(frozen=True)
class Snapshot:
    """One crawl in detail. While there is a `problem`, the rest is the last that could be read."""

    status: Status | None = None
    history: History = ()
    problem: str | None = None
    activity: Activity = field(default_factory=Activity)

    @cached_property
    def as_json(self) -> str:
        status, activity = self.status and asdict(self.status), asdict(self.activity)
        advice = _advice(self.status) if self.status else []
        return json.dumps(vars(self) | {"status": status, "activity": activity, "advice": advice})


def _advice(status: Status) -> list[str]:
    """Return the messages of the warnings, with commands that name this crawl."""
    flags = f" --name {shlex.quote(status.name)}"
    return [with_flags(warning.message, flags) for warning in status.warnings]


class Monitor:
    """Keeps `crawl_list` and `snapshots` up to date. Reading them never blocks; the methods do.

    `default` is the crawl of a request that names none. With `only`, no other is read.
    """

    def __init__(self, crawls: Crawls, default: str | None = None, only: bool = False) -> None:
        self.default, self.only = default, only
        self.crawl_list = CrawlList(problem="Waiting for Redis.")
        self.snapshots: dict[str, Snapshot] = {}
        self.has_polled = threading.Event()
        self._crawls = crawls
        # The one that was read longest ago is first.
        self._listed: dict[str, Listed] = {}
        self._asked_at: dict[str, float] = {}
        # The key None has the sum of all crawls.
        self._rates: dict[str | None, deque[tuple[float, float]]] = defaultdict(deque)
        self._lock = threading.Lock()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            began = time.thread_time()
            self.poll()
            stop.wait(max(INTERVAL, (time.thread_time() - began) / _CPU_SHARE))

    def poll(self) -> None:
        with self._lock:
            try:
                note = self._read_due()
            except Exception as error:
                self._fail(error)
            else:
                self._note_rate(None, sum(each.status.rate for each in self._listed.values()))
                self._publish(note)
        self.has_polled.set()

    def watch(self, name: str) -> Snapshot | None:
        """Have the next polls read the crawl in detail. Return None if the last one did not."""
        snapshot = self.snapshots.get(name)
        if snapshot:
            self._asked_at[name] = time.monotonic()
        return snapshot

    def look_up(self, name: str) -> Snapshot | None:
        """Like `watch`, but read the crawl now if need be. Return None if there is none."""
        with self._lock:
            if name not in self.snapshots and name in self._listed:
                self._refresh(name)
            return self.watch(name)

    def act(self, name: str, action: str) -> Snapshot | None:
        """Press a button, and return the crawl as it is then; or None if there is no such crawl."""
        if name != self.default and name not in self._listed:
            return None
        self._crawls.act(name, action, create=name == self.default)
        with self._lock:
            self._refresh(name)
            return self.watch(name)

    def _refresh(self, name: str) -> None:
        try:
            self._read_in_detail(name)
        except Exception as error:
            self.snapshots.setdefault(name, Snapshot())
            self._fail(error)
        else:
            if not self.crawl_list.problem:
                self._publish(self.crawl_list.note)

    def _read_due(self) -> str | None:
        """Return why the other crawls are missing, if they are."""
        names, note = {self.default} if self.default else set(), None
        try:
            names.update(() if self.only else self._crawls.names())
        except CrawlError as error:
            if isinstance(error, Unavailable) or not self.default:
                raise
            note = str(error)
        for name in self._listed.keys() - names:
            del self._listed[name]
            self._rates.pop(name, None)

        since = time.monotonic() - _WATCHED_SECONDS
        self._asked_at = {name: at for name, at in self._asked_at.copy().items() if at > since}
        watched = names & {self.default, *self._asked_at}
        self.snapshots = {name: each for name, each in self.snapshots.items() if name in watched}
        due = {*self._due(), *(names - self._listed.keys())} - watched
        for listed in self._crawls.read(sorted(due)):
            self._store(listed)
        for name in watched:
            self._read_in_detail(name)
        return note

    def _due(self) -> Iterator[str]:
        counts: Counter[str] = Counter()
        for name, listed in self._listed.items():
            state = listed.status.state
            counts[state] += 1
            if state == "running" or listed.status.rate or counts[state] <= QUIET_AT_ONCE:
                yield name

    def _read_in_detail(self, name: str) -> None:
        last = self.snapshots.get(name, Snapshot())
        listed, activity = self._crawls.read_in_detail(name, last.activity)
        self._store(listed)
        if listed.problem:
            self.snapshots[name] = Snapshot(listed.status, problem=listed.problem)
        elif listed.exists or name == self.default:
            self.snapshots[name] = Snapshot(listed.status, tuple(self._rates[name]), None, activity)
        else:  # it was reset since the names were read
            self.snapshots.pop(name, None)

    def _store(self, listed: Listed) -> None:
        name = listed.status.name
        self._listed.pop(name, None)
        self._listed[name] = listed
        self._note_rate(name, listed.status.rate)

    def _note_rate(self, name: str | None, rate: float) -> None:
        rates, now = self._rates[name], time.time()
        rates.append((round(now, 1), round(rate, 2)))
        while rates[0][0] < now - HISTORY_SECONDS:
            rates.popleft()

    def _publish(self, note: str | None) -> None:
        self.crawl_list = CrawlList(
            tuple(self._listed.values()), tuple(self._rates[None]), None, note
        )

    def _fail(self, error: Exception) -> None:
        """Mark all as stale. Otherwise the page would show old numbers as current."""
        problem = str(error)
        if not isinstance(error, CrawlError):
            logger.error("Cannot read the status of the crawls", exc_info=error)
            problem = "Cannot read the status: see the log."
        self.crawl_list = replace(self.crawl_list, problem=problem)
        snapshots = ({self.default: Snapshot()} if self.default else {}) | self.snapshots
        self.snapshots = {name: replace(each, problem=problem) for name, each in snapshots.items()}
