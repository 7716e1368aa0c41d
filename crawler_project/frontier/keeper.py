"""A worker's membership of a crawl: the threads that talk to Redis, so that no other has to."""

import contextvars
import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from crawler_project.errors import CrawlError, printable
from crawler_project.frontier import items, revisits, scripts
from crawler_project.frontier.crawl import Crawl, Snapshot
from crawler_project.frontier.credentials import HeaderGuard
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.proxies import SharedPool
from crawler_project.frontier.scripts import MOST_RECLAIMED, MUST_START_WITHIN
from crawler_project.frontier.seeding import EntryReader, SeedReader
from crawler_project.frontier.shard import Argument, Shard
from crawler_project.frontier.uplink_report import UplinkReporter
from crawler_project.frontier.waiters import Waiter
from crawler_project.frontier.workers import worker_name
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release
from crawler_project.model.task import Task
from crawler_project.processing.uplink import Uplink
from crawler_project.store.outage import Outage
from crawler_project.store.server import Gone, Unavailable

logger = logging.getLogger(__name__)

T = TypeVar("T")

_POLL = 0.1
_BUSY_SEED_POLL = 0.3
# A crawl with `--revisit` is idle for most of its months.
_REVISIT_POLL = 1.0
_RATE_WINDOW = 5
_MOST_TOKENS = 500


class LeaseKeeper:
    """Gets leases, renews them, sends their outcomes, and reads the seed key.

    No method but `open` and `close` waits for Redis. The callbacks come from other threads.
    `join` is called at the start, and again if the crawl is reset or gets its strategy.
    `on_change` is called when leases have arrived, or `finished` or `error` has been set.
    `on_hung` is called with a lease that was in use for too long, and is no longer renewed.
    """

    def __init__(
        self,
        crawl: Crawl,
        join: Callable[[Crawl, str], Frontier],
        on_change: Callable[[], None],
        on_hung: Callable[[Lease], None] = lambda lease: None,
        reader: EntryReader | None = None,
        encoding: str = "utf-8",
    ) -> None:
        self.crawl = crawl
        self.name = worker_name()
        # Whether the crawl has come to its end while this worker was there.
        self.finished = False
        self.error: Exception | None = None
        # Since when, by time.monotonic(), there has been nothing at all to do.
        self.idle_since: float | None = None
        # Set while this worker may yet add tasks of its own, so that the crawl is not finished.
        self.starting = False
        # Whether this worker's own settings give the crawl's `--header`, and its `--cookies`.
        self.gives_headers = False
        self.gives_cookies = False
        self.uplink = Uplink()
        self.frontier: Frontier
        self.proxies: SharedPool
        self._reporter = UplinkReporter(crawl, self.name, self.uplink)
        self._join = join
        self._on_change = on_change
        self._on_hung = on_hung
        self._seed_reader = SeedReader(crawl, self.name, reader, encoding)
        self._outage = Outage()
        self._ready: deque[tuple[Lease, float]] = deque()
        # What came from no page: tasks, each with its scope entry if any, and other writes.
        self._unsent_tasks: deque[tuple[Task, str]] = deque()
        self._unsent_writes: deque[Callable[[], None]] = deque()
        self._held_open_at = 0.0
        self._entered = threading.Event()
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._closed = threading.Event()
        self._leasing = True
        self._asked = False
        self._flush_is_coming = False
        self._said = ""
        self._checked_at = 0.0
        self._progress: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW)
        self._threads = [
            threading.Thread(
                target=contextvars.copy_context().run,  # a pool's log names the crawl by it
                args=[self._repeat, name, step],
                name=f"crawl-{name}",
                daemon=True,
            )
            for name, step in (
                ("exchange", self._exchange),
                ("heartbeat", self._beat),
                ("seeds", self._seeds),
                ("revisits", self._revisits),
            )
        ]

    def open(self) -> None:
        scripts.load_all()
        self._enter()
        self._beat()
        for thread in self._threads:
            thread.start()

    def _enter(self) -> None:
        self._entered.clear()  # no seed is read before the worker's options are stored
        self._open_crawl()
        self.proxies = SharedPool(self.crawl, self.name)
        self.frontier = self._join(self.crawl, self.name)
        self.frontier.uplink = self.uplink
        self._strategy = self.frontier.rules.options.strategy
        ended = self.crawl.finished(self.frontier.rules.options.max_pages)
        self._ended_as = ended and _moves(ended)
        self._headers = HeaderGuard(self.crawl, gives_cookies=self.gives_cookies)
        self._entered.set()

    def _open_crawl(self) -> None:
        self.crawl.open()

    def take(self) -> Lease | None:
        """Return a lease whose request will be made at once."""
        if not self._asked:
            self._asked = True
            self._wake.set()
        while True:
            try:
                lease, since = self._ready.popleft()
            except IndexError:
                return None
            if self._leasing and time.monotonic() - since < MUST_START_WITHIN:
                return lease
            self.end(lease, Outcome(Release()))

    def start(self, lease: Lease) -> None:
        self.frontier.start(lease)
        if lease.pace < 2 * _POLL:
            self._wake.set()

    def end(self, lease: Lease, outcome: Outcome, flush: bool = True) -> None:
        """Without `flush`, the outcome waits for others, and the caller must flush soon."""
        if not flush:
            self._flush_is_coming = True
        self.frontier.end(lease, outcome)
        if flush:
            self._wake.set()

    def vacate(self, lease: Lease, sent_at: float | None) -> None:
        self.frontier.vacate(lease, sent_at)
        self._wake.set()

    def flush(self) -> None:
        self._flush_is_coming = False
        self._wake.set()

    def acquire(self, waiter: Waiter) -> None:
        self.frontier.acquire(waiter)
        self._wake.set()

    def add(self, task: Task, scope_entry: str = "") -> None:
        """Queue a task that no page led to."""
        with self._lock:
            self._unsent_tasks.append((task, scope_entry))
            self.finished = False
        self._wake.set()

    def add_item(self, key: str, item: bytes) -> None:
        """Store an item that no page led to."""
        self._unsent_writes.append(lambda: items.add(self.crawl, key, item))

    def warn(self, code: str, example: str) -> None:
        self._unsent_writes.append(lambda: self.crawl.warn(code, example))

    def submit(self, call: Callable[[], T]) -> Future[T]:
        """Make a call to Redis between two round trips. It is repeated after an outage."""
        result: Future[T] = Future()
        self._unsent_writes.append(lambda: result.set_result(call()))
        self._wake.set()
        return result

    def stop_leasing(self) -> None:
        self._leasing = False
        self._wake.set()

    def close(self, timeout: float = 1.5) -> None:
        """Hand back what is still held. What cannot be, the other workers take back later."""
        self._leasing = False
        self._closed.set()
        self._wake.set()
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            if thread.is_alive():
                thread.join(max(0.0, deadline - time.monotonic()))

    def _repeat(self, thread: str, step: Callable[[], float]) -> None:
        """Run `step` again and again, each time after the seconds that it returns."""
        alarm = self._wake if thread == "exchange" else self._closed
        while not (self._closed.is_set() or self.error):
            try:
                wait = step()
            except Unavailable as error:
                self._closed.wait(self._outage.note(thread, error))
            except Gone as error:
                if thread == "exchange":
                    self.fail(error)
                self._closed.wait(_POLL)  # the exchange thread decides what that means
            except Exception as error:
                self.fail(error)
            else:
                self._outage.over(thread)
                if wait > 0:
                    alarm.wait(wait)
        if thread == "exchange":
            self._leave()

    def fail(self, error: Exception) -> None:
        """End this worker's membership because of `error`."""
        if not isinstance(error, CrawlError):
            logger.error("The frontier failed", exc_info=error)
        self.error = self.error or error
        self._wake.set()
        self._on_change()

    def _exchange(self) -> float:
        self._wake.clear()
        try:
            self._hand_back_stale()
            self._send_unsent()
            for leases in self._round_trips(self._leasing and self._asked):
                now = time.monotonic()
                self._ready.extend([(lease, now) for lease in leases])
                self.finished, self.idle_since, self._said = False, None, ""
                self._on_change()
            self._review()
        except Gone:
            if self.idle_since is None:
                raise
            self.frontier.close()
            self._enter()  # nothing was under way, so wait for the next crawl of this name
        if self._flush_is_coming:
            return _POLL
        due_at = self.frontier.due_at(self._leasing and self._asked)
        return min(due_at - time.monotonic(), _POLL)

    def _round_trips(self, leasing: bool) -> Iterator[list[Lease]]:
        return self.frontier.exchange(leasing)

    def _hand_back_stale(self) -> None:
        try:
            while not self._leasing or time.monotonic() - self._ready[0][1] > MUST_START_WITHIN:
                self.frontier.end(self._ready.popleft()[0], Outcome(Release()))
                self._asked = False  # lease no more until the worker shows that it can take one
        except IndexError:
            return

    def _send_unsent(self) -> None:
        starting = self.starting and not self._closed.is_set()
        # A finished crawl stays finished, unless this worker has a task for it.
        hold = starting and (self._ended_as is None or self._unsent_tasks or self._held_open_at)
        if hold and time.monotonic() - self._held_open_at > 1:
            self.crawl.feed(f"start {self.name}", self.frontier.rules.options.lease_time + 1)
            self._held_open_at = time.monotonic()
        if unsent := list(self._unsent_tasks.copy()):
            if self.frontier.cache.jars.has_unsent:
                self.frontier.cache.jars.sync()
            if not self.gives_headers:
                self._headers.before_seeding(task.url for task, entry in unsent if entry)
            self.crawl.widen_scope(entry for _, entry in unsent if entry)
            self.frontier.add([task for task, _ in unsent])
            for _ in unsent:
                self._unsent_tasks.popleft()
        while self._unsent_writes:
            self._unsent_writes[0]()
            self._unsent_writes.popleft()
        if self._held_open_at and not starting:
            self.crawl.feed(f"start {self.name}", 0)
            self._held_open_at = 0.0

    def _review(self) -> None:
        """Notice that the crawl is paused, finished or unseeded, or has got its strategy."""
        frontier = self.frontier
        if frontier.rules.options.strategy != self._strategy and not frontier.held:
            frontier.close()
            self._enter()
        elif frontier.paused:
            self._say("The crawl is paused. Waiting for `crawler resume`.")
        elif not frontier.may_be_finished:
            self.idle_since = None
        elif time.monotonic() - self._checked_at >= self._check_every:
            self._checked_at = time.monotonic()
            self._check_for_the_end()

    @property
    def _check_every(self) -> float:
        return _REVISIT_POLL if self.frontier.rules.options.revisit else _POLL / 2

    def _check_for_the_end(self) -> None:
        snapshots = self.crawl.finished(self.frontier.rules.options.max_pages)
        seeding = f"Waiting for seeds: redis-cli lpush {self.crawl.seeds.key} URL"
        if snapshots is None:
            if not (
                self.crawl.seeds.count()
                or any(snapshot.discovered for snapshot in self.crawl.snapshot())
            ):
                self.idle_since = self.idle_since or time.monotonic()
                self._say(seeding)
            else:
                self.idle_since, self._ended_as = None, None
                if obstacle := self.frontier.obstacle():
                    self._say(obstacle, logging.WARNING)
            return
        self.idle_since = self.idle_since or time.monotonic()
        if _moves(snapshots) != self._ended_as:
            with self._lock:
                self.finished = not self._unsent_tasks
            self.crawl.has_been_finished(self.frontier.rules.options.max_pages)
            self._ended_as = _moves(snapshots)
            self._say("The crawl is finished.")
            self._on_change()
        elif not self.finished:
            self._say(f"The crawl is already finished (`crawler reset` starts over). {seeding}")

    def _say(self, message: str, level: int = logging.INFO) -> None:
        if message != self._said:
            self._said = message
            logger.log(level, message)

    def _leave(self) -> None:
        frontier = self.frontier
        try:
            if not isinstance(self.error, Gone):
                frontier.drop_waiters()
                for lease in frontier.in_use():
                    frontier.end(lease, Outcome(Release(), sent_at=time.monotonic()))
                self._send_unsent()
                for _ in frontier.exchange(leasing=False):
                    pass
                self._threads[1].join(_POLL)  # or its last beat would list this worker again
                self._reporter.step()
                self.proxies.sync(frontier.rules.options.proxy)
                self.crawl.home.command("HDEL", "workers", self.name)
        except CrawlError as error:
            if frontier.held:
                logger.warning("%s Other workers will take back this one's tasks.", error)
        finally:
            frontier.close()

    def _beat(self) -> float:
        frontier = self.frontier
        options, now = frontier.rules.options, time.monotonic()
        for lease in frontier.hung():
            logger.error("Gave up waiting for %s (--hung-after).", printable(lease.task.url))
            frontier.abandon(lease)
            self._on_hung(lease)
        self._progress.append((now, frontier.pages))
        then, pages_then = self._progress[0]
        rate = max(0.0, (frontier.pages - pages_then) / (now - then)) if now > then else 0.0
        about = {"leased": len(frontier.held), "pages": frontier.pages, "rate": round(rate, 1)}
        if offline_for := self.uplink.offline_for():
            about["offline"] = offline_for

        held, failure = list(frontier.held.copy().values()), None
        for shard in self.crawl.shards:
            tokens = [lease.token for lease in held if lease.shard == shard.index]
            description = "" if shard.index else json.dumps(about | frontier.describe())
            head = int(options.lease_time * 1000), 0, self.name, description
            try:
                if count := _renew_and_reclaim(shard, head, tokens):
                    logger.warning("Took back %d tasks from a worker that fell silent.", count)
            except Unavailable as error:
                failure = error  # the other shards' leases still need renewing
        if failure:
            raise failure
        frontier.cache.jars.set_clock(self._reporter.step() / 1000)
        self.proxies.sync(options.proxy)
        return min(1.0, options.lease_time / 5)

    def _seeds(self) -> float:
        if not (self._leasing and self._entered.is_set() and self._seed_reader.step()):
            return _BUSY_SEED_POLL if self.frontier.held else _POLL
        self.frontier.hurry()
        self._wake.set()
        return 0.0

    def _revisits(self) -> float:
        options = self.frontier.rules.options
        if not (options.revisit and self._leasing and self._entered.is_set()):
            return _REVISIT_POLL
        if self.frontier.may_be_finished:  # for the credentials, the first pass is the crawl
            self.crawl.has_been_finished(options.max_pages)
        has_more = [revisits.adopt_some(shard, options.revisit) for shard in self.crawl.shards]
        return 0.0 if any(has_more) else _REVISIT_POLL


def _renew_and_reclaim(shard: Shard, head: tuple[Argument, ...], tokens: list[str]) -> int:
    """Send heartbeats, each short. Return how many leases were taken back."""
    counts = [
        shard.run("heartbeat", *head, *tokens[at : at + _MOST_TOKENS])
        for at in range(0, len(tokens) or 1, _MOST_TOKENS)
    ]
    while counts[-1] == MOST_RECLAIMED and sum(counts) < _MOST_TOKENS:
        counts.append(shard.run("heartbeat", *head))
    return sum(counts)


def _moves(snapshots: list[Snapshot]) -> int:
    return sum(each.moves for each in snapshots)
