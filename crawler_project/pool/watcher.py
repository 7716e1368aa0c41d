"""The thread that finds out which crawls have work.

It looks at a crawl when a notice names it, when a time that it has noted comes, and when the
sweep comes to it. The sweep's cost does not grow with the number of crawls.
"""

import contextlib
import itertools
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from crawler_project.errors import CrawlError
from crawler_project.frontier import notices, registry
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.outlook import Outlook, outlook
from crawler_project.frontier.seedkey import SeedKey
from crawler_project.pool import log
from crawler_project.pool.keeper import OtherSpider
from crawler_project.pool.spiders import NotOurs, Spiders
from crawler_project.spiders.site import SiteSpider
from crawler_project.store.outage import Outage
from crawler_project.store.server import Gone, Server, Unavailable

logger = logging.getLogger(__name__)

RETRY_AFTER = 60.0
_POLL = 0.1
_SWEEP_EVERY = 1.0
# Each sweep checks this many seed keys, and looks at this many crawls in full.
_SEED_KEYS, _CRAWLS, _CRAWLS_WITHOUT_NOTICES = 1000, 2, 50
_LOOKS_BETWEEN_READS = 10


@dataclass(frozen=True)
class Work:
    crawl: Crawl
    spider: type[SiteSpider]


class Watcher:
    """`on_look` gets a crawl's name, and the seconds until it has work. Any thread may call the
    public methods.
    """

    def __init__(
        self, server: Server, spiders: Spiders, on_look: Callable[[str, float], None]
    ) -> None:
        self._server = server
        self._spiders = spiders
        self._on_look = on_look
        self._notices = notices.Reader(server)
        self._has_notices = False
        self._outage = Outage()
        self._lock = threading.Lock()
        # When, by time.monotonic(), to look at each crawl that has work to come.
        self._due: dict[str, float] = {}
        # What was last said of each crawl that has a problem.
        self._said: dict[str, str] = {}
        self._refusals: set[str] = set()
        # The seed keys that are not NAME:start_urls.
        self._seed_keys: dict[str, str] = {}
        self._own_crawls = spiders.seed_keys()
        # The crawls that wait for the sweep's full look, and where it is in the registry.
        self._unswept: deque[str] = deque()
        self._cursor = self._seeds_cursor = b"0"
        # After the start or an outage, every crawl is looked at without delay.
        self._has_missed_notices = True
        self._backlog: deque[str] = deque()
        self._sweep_at = 0.0

    def look_in(self, name: str, seconds: float) -> None:
        with self._lock:
            self._due[name] = time.monotonic() + seconds

    def look(self, name: str) -> tuple[Work | None, Outlook]:
        """Raise CrawlError if the pool cannot work on the crawl."""
        crawl = Crawl(self._server, name)
        if not crawl.find():
            self._seed_keys.pop(name, None)
            if not (key := self._own_crawls.get(name)) or not SeedKey(self._server, key).count():
                self.forget_problem(name)
                return None, Outlook()
            self._spiders.for_crawl(crawl)
            crawl.open()
        spider = self._spiders.for_crawl(crawl)
        if name in self._own_crawls and not crawl.fields("seed_key")[0]:
            crawl.seeds = SeedKey(self._server, self._own_crawls[name])
        if crawl.seeds.key != f"{name}:start_urls":
            self._seed_keys[name] = crawl.seeds.key
        found = outlook(crawl)
        # A spider's own `start` may be all that its crawl begins with.
        if spider is not SiteSpider and not crawl.fields("spider")[0]:
            found = found if crawl.fields("paused")[0] == "1" else Outlook(0, 0)
        return Work(crawl, spider), found

    def report(self, name: str, error: Exception) -> bool:
        """Say once what keeps the pool from a crawl, and try later. Return False if it may pass."""
        if isinstance(error, Unavailable | Gone | OtherSpider):
            self.look_in(name, _SWEEP_EVERY)
            return False
        self.look_in(name, RETRY_AFTER)
        if self._said.get(name) == (text := str(error)):
            return True
        self._said[name] = text
        token = log.crawl_name.set(name)
        if isinstance(error, CrawlError):
            logger.log(logging.INFO if isinstance(error, NotOurs) else logging.ERROR, "%s", text)
        else:
            logger.error("The pool failed on this crawl", exc_info=error)
        log.crawl_name.reset(token)
        return True

    def forget_problem(self, name: str) -> None:
        self._said.pop(name, None)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if time.monotonic() >= self._sweep_at:
                self._sweep_at = time.monotonic() + _SWEEP_EVERY
                self._sweep()
            names = dict.fromkeys([*self._read_notices(stop), *self._take_due()])
            while self._backlog and len(names) < _LOOKS_BETWEEN_READS:
                names[self._backlog.popleft()] = None
            for name in itertools.takewhile(lambda _: not stop.is_set(), names):
                self._look_and_tell(name)

    def _look_and_tell(self, name: str) -> None:
        with self._lock:
            self._due.pop(name, None)
        try:
            found = self.look(name)[1]
        except Exception as error:
            self.report(name, error)
            if not isinstance(error, Unavailable):
                self._on_look(name, math.inf)
            return
        if found.work_in and math.isfinite(found.ask_in):
            self.look_in(name, found.ask_in)
        self._on_look(name, found.work_in)

    def _take_due(self) -> list[str]:
        with self._lock:
            now = time.monotonic()
            due = sorted((at, name) for name, at in self._due.items() if at <= now)
        return [name for _, name in due[:_LOOKS_BETWEEN_READS]]

    def _read_notices(self, stop: threading.Event) -> list[str]:
        with self._lock:
            wait = min(_POLL, min(self._due.values(), default=math.inf) - time.monotonic())
        wait = 0 if self._backlog else max(0, wait)
        if self._has_notices:
            self._has_notices = False  # unless the read works; the next sweep then tries again
            with self._attempt("notices", _NO_NOTICES):
                names, self._has_notices = self._notices.read(wait), True
                return names
        stop.wait(wait)
        return []

    @contextlib.contextmanager
    def _attempt(self, step: str, if_refused: str) -> Iterator[None]:
        """One step's failure must not stop the others: on a Cluster, other nodes still answer."""
        try:
            yield
        except Unavailable as error:
            self._outage.note(step, error)
            self._has_missed_notices |= step == "notices"
        except CrawlError as error:
            self._outage.over(step)
            if step not in self._refusals:
                self._refusals.add(step)
                logger.warning("%s %s", error, if_refused)
        else:
            self._outage.over(step)

    def _sweep(self) -> None:
        with self._attempt("notices", _NO_NOTICES):
            self._has_missed_notices |= self._notices.open()
            self._has_notices = True
        names: list[str] = []
        with self._attempt("registry", _NO_REGISTRY):
            self._seeds_cursor, names = registry.scan(self._server, self._seeds_cursor, _SEED_KEYS)
            if self._has_missed_notices and self._has_notices:
                self._backlog = deque([*self._own_crawls, *registry.names(self._server)])
                self._has_missed_notices = False
            if not self._unswept:
                self._cursor, some = registry.scan(self._server, self._cursor, _SEED_KEYS)
                self._unswept.extend(some)
        most = _CRAWLS if self._has_notices else _CRAWLS_WITHOUT_NOTICES
        found = [self._unswept.popleft() for _ in range(min(most, len(self._unswept)))]
        if "registry" in self._refusals:
            found += self._own_crawls
        with self._attempt("seeds", "Seeds that are pushed with redis-cli may wait longer."):
            found += self._with_seeds([*names, *self._own_crawls])
        with self._lock:
            for name in found:
                # A crawl with a problem waits for its time, or a notice.
                if name not in self._said or name not in self._due:
                    self._due[name] = min(self._due.get(name, math.inf), time.monotonic())

    def _with_seeds(self, names: list[str]) -> list[str]:
        server, unusual = self._server, self._own_crawls | self._seed_keys
        keys = [unusual.get(name) or f"{name}:start_urls" for name in names]
        # Mostly no key exists, and one command shows that.
        if not server.is_cluster and server.send("", [("EXISTS", *keys)]) == [0]:
            return []
        found = []
        for some in server.by_node(keys):
            replies = server.send(keys[some[0]], [("EXISTS", keys[at]) for at in some])
            found += [names[at] for at, reply in zip(some, replies, strict=True) if reply == 1]
        return found


_NO_NOTICES = (
    f"Without the key {notices.KEY}, the pool finds new work only by its sweep, which takes "
    "longer. Allow this Redis user the keys crawler-project:*."
)
_NO_REGISTRY = (
    f"Without the key {registry.KEY}, the pool cannot list the crawls, and sweeps only `site` "
    "and those of its --spider classes. Allow this Redis user the keys crawler-project:*."
)
