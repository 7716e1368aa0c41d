"""A worker's membership of a crawl: the threads that talk to Redis, so that no other has to."""

import json
import logging
import os
import secrets
import socket
import threading
import time
from collections import deque
from collections.abc import Callable

from crawler_project.errors import CrawlError, printable
from crawler_project.frontier.crawl import Crawl, Snapshot
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.seeding import EntryReader, SeedReader
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release
from crawler_project.model.task import Task
from crawler_project.store.outage import Outage
from crawler_project.store.server import Gone, Unavailable

logger = logging.getLogger(__name__)

# A lease that has not been taken up by then is handed back. This is what makes `pause` prompt.
MUST_START_WITHIN = 0.5

_POLL = 0.1
_RATE_WINDOW = 5
_MOST_TOKENS = 1000


def worker_name() -> str:
    return printable(f"{socket.gethostname()[:24]}-{os.getpid()}-{secrets.token_hex(2)}")


class LeaseKeeper:
    """Brings leases, takes outcomes away, keeps leases alive and reads the seed key.

    No method but `open` and `close` waits for Redis. `on_change` is called, from
    another thread, when leases have arrived or `finished` or `error` has been set.
    """

    def __init__(
        self,
        crawl: Crawl,
        join: Callable[[Crawl, str], Frontier],
        on_change: Callable[[], None],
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
        self.frontier: Frontier
        self._join = join
        self._on_change = on_change
        self._seed_reader = SeedReader(crawl, self.name, reader, encoding)
        self._outage = Outage()
        self._ready: deque[tuple[Lease, float]] = deque()
        self._loose: deque[Task] = deque()
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._closed = threading.Event()
        self._leasing = True
        self._asked = False
        self._said = ""
        self._looked_at = 0.0
        self._pace: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW)
        self._threads = [
            threading.Thread(target=self._repeat, args=job, name=f"crawl-{job[0]}", daemon=True)
            for job in (
                ("exchange", self._exchange),
                ("heartbeat", self._beat),
                ("seeds", self._seeds),
            )
        ]

    def open(self) -> None:
        self._enter()
        self._beat()
        for thread in self._threads:
            thread.start()

    def _enter(self) -> None:
        self.crawl.open()
        self.frontier = self._join(self.crawl, self.name)
        self._strategy = self.frontier.rules.options.strategy
        ended = self.crawl.finished(self.frontier.rules.options.max_pages)
        self._ended_as = ended and _moves(ended)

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
        self.frontier.end(lease, outcome)
        if flush:
            self._wake.set()

    def flush(self) -> None:
        self._wake.set()

    def add(self, task: Task) -> None:
        """Queue a task that no page led to."""
        with self._lock:
            self._loose.append(task)
            self.finished = False
        self._wake.set()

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

    def _repeat(self, job: str, step: Callable[[], float]) -> None:
        """Run `step` again and again, each time after the seconds that it returns."""
        alarm = self._wake if job == "exchange" else self._closed
        while not (self._closed.is_set() or self.error):
            try:
                wait = step()
            except Unavailable as error:
                self._closed.wait(self._outage.note(job, error))
            except Gone as error:
                if job == "exchange":
                    self.fail(error)
                self._closed.wait(_POLL)  # it is for the exchange to decide what that means
            except Exception as error:
                self.fail(error)
            else:
                self._outage.over(job)
                if wait > 0:
                    alarm.wait(wait)
        if job == "exchange":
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
            self._add_loose()
            for leases in self.frontier.exchange(self._leasing and self._asked):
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
        due_at = self.frontier.due_at(self._leasing and self._asked)
        return min(due_at - time.monotonic(), _POLL)

    def _hand_back_stale(self) -> None:
        try:
            while not self._leasing or time.monotonic() - self._ready[0][1] > MUST_START_WITHIN:
                self.frontier.end(self._ready.popleft()[0], Outcome(Release()))
                self._asked = False  # lease no more until the worker shows that it can take one
        except IndexError:
            return

    def _add_loose(self) -> None:
        if tasks := list(self._loose.copy()):
            self.frontier.add(tasks)
            for _ in tasks:
                self._loose.popleft()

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
        elif time.monotonic() - self._looked_at >= _POLL / 2:
            self._looked_at = time.monotonic()
            self._look_for_the_end()

    def _look_for_the_end(self) -> None:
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
                self.finished = not self._loose
            self._ended_as = _moves(snapshots)
            self._say("The crawl is finished.")
            self._on_change()
        elif not self.finished:
            self._say(f"The crawl is already finished (`crawler reset` starts over). {seeding}")

    def _say(self, news: str, level: int = logging.INFO) -> None:
        if news != self._said:
            self._said = news
            logger.log(level, news)

    def _leave(self) -> None:
        frontier = self.frontier
        try:
            if not isinstance(self.error, Gone):
                for lease in list(frontier.active):
                    frontier.end(lease, Outcome(Release(), sent_at=time.monotonic()))
                self._add_loose()
                for _ in frontier.exchange(leasing=False):
                    pass
                self._threads[1].join(_POLL)  # or its last beat would list this worker again
                self.crawl.home.command("HDEL", "workers", self.name)
        except CrawlError as error:
            if frontier.held:
                logger.warning("%s Other workers will take back this one's tasks.", error)
        finally:
            frontier.close()

    def _beat(self) -> float:
        frontier = self.frontier
        options, now = frontier.rules.options, time.monotonic()
        for lease, since in frontier.active.copy().items():
            if now - since > options.timeout + options.hung_after:
                logger.error("Gave up waiting for %s (--hung-after).", printable(lease.task.url))
                frontier.abandon(lease)
        self._pace.append((now, frontier.pages))
        then, pages_then = self._pace[0]
        rate = max(0.0, (frontier.pages - pages_then) / (now - then)) if now > then else 0.0
        about = {"leased": len(frontier.held), "pages": frontier.pages, "rate": round(rate, 1)}

        held, failure = list(frontier.held.copy().values()), None
        for shard in self.crawl.shards:
            tokens = [lease.token for lease in held if lease.shard == shard.index]
            description = "" if shard.index else json.dumps(about | frontier.describe())
            head = int(options.lease_time * 1000), 0, self.name, description
            try:
                for at in range(0, len(tokens) or 1, _MOST_TOKENS):
                    if count := shard.run("heartbeat", *head, *tokens[at : at + _MOST_TOKENS]):
                        logger.warning("Took back %d tasks from a worker that fell silent.", count)
            except Unavailable as error:
                failure = error  # the other shards' leases still need renewing
        if failure:
            raise failure
        return min(1.0, options.lease_time / 5)

    def _seeds(self) -> float:
        if not (self._leasing and self._seed_reader.step()):
            return _POLL
        self.frontier.hurry()
        self._wake.set()
        return 0.0


def _moves(snapshots: list[Snapshot]) -> int:
    return sum(each.moves for each in snapshots)
