"""The proxies of `--proxy` as one worker knows them: their health, load and sessions."""

import logging
import math
import random
import threading
import time
from collections import OrderedDict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from crawler_project.rules.proxies import Proxy, pool_of
from crawler_project.rules.proxy_health import Health

logger = logging.getLogger(__name__)

# A proxy that has failed this many pages in a row is not trusted because it serves robots.txt.
_MANY_URLS = 3
# When no other is left, a proxy that rests is tried early, but not more often than this.
_EARLY_TRY_EVERY = 2.0
# In a large pool, a request chooses among this many of those that were used longest ago.
_CANDIDATES = 16
_SHORTEST_TRIAL = 10.0
_LOG_EVERY = 60.0


@dataclass(eq=False)
class Member:
    """Times are by time.monotonic()."""

    id: str
    name: str
    proxy: Proxy
    health: Health = field(default_factory=Health)
    # Whether this worker found out that health itself.
    is_own_finding: bool = False
    # The counts, and whether the health has changed, since the last report to other workers.
    answers: int = 0
    failures: int = 0
    has_news: bool = False
    in_flight: int = 0
    used_at: float = -math.inf
    # When the latest request that it answered was sent; and the latest that was for a page.
    good_at: float = -math.inf
    good_page_at: float = -math.inf
    # What has failed through it since its last page, whoever's fault that was.
    failed_urls: set[str] = field(default_factory=set)
    # How many failures since its last answer were its own.
    misses: int = 0
    logged_at: float = -math.inf
    is_logged_as_down: bool = False

    @property
    def has_answered(self) -> bool:
        return self.good_at > -math.inf

    @property
    def has_served(self) -> bool:
        return self.good_page_at > -math.inf

    @property
    def is_trusted(self) -> bool:
        return self.has_served and len(self.failed_urls) < _MANY_URLS

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self.health.rests_until

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.health.why or self.failed_urls)


class ProxyPool:
    """Safe to share between threads. Only `pin` may block."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._urls: tuple[str, ...] = ()
        self._members: dict[str, Member] = {}
        self._by_last_use: OrderedDict[Member, None] = OrderedDict()
        # The id of each session's proxy.
        self._pins: dict[str, str] = {}
        # The seconds that the slowest of the recent answers took.
        self._slowest = 0.0

    def use(self, urls: tuple[str, ...]) -> None:
        """Follow the crawl's option. A proxy that stays in the pool keeps its health."""
        if urls is not self._urls:
            with self._lock:
                old, new = self._members, list(pool_of(urls))
                random.shuffle(new)  # or all workers would begin with the same one
                self._members = {each[0]: old.get(each[0]) or Member(*each) for each in new}
                self._by_last_use, self._urls = OrderedDict.fromkeys(self), urls

    def __iter__(self) -> Iterator[Member]:
        return iter(self._members.values())

    def choose(self) -> Member | None:
        """Return the proxy for a new request, unless all rest.

        One that is not known to work gets one request at a time, because it may hang.
        """

        def load(each: Member) -> tuple[bool, int, float]:
            is_on_trial = each.is_in_doubt or not each.has_answered
            return is_on_trial and each.in_flight > 0, each.in_flight, each.used_at

        with self._lock:
            now = time.monotonic()
            awake = (each for each in self._by_last_use if each.health.rests_until <= now)
            return min(islice(awake, _CANDIDATES), key=load, default=None)

    def likeliest(self, without: Container[Member]) -> Member | None:
        """Return the proxy that is most likely to work, unless all rest."""
        return min(
            self._awake(without),
            key=lambda each: (each.is_in_doubt, -each.good_page_at, -each.good_at, each.used_at),
            default=None,
        )

    def last_resort(self, without: Container[Member]) -> Member | None:
        """Return a proxy that rests, and has not just been tried."""
        due = time.monotonic() - _EARLY_TRY_EVERY
        others = (each for each in self if each not in without and each.used_at < due)
        return min(others, key=lambda each: each.used_at, default=None)

    def any(self) -> Member:
        return self.choose() or min(self, key=lambda each: each.used_at)

    def trial_timeout(self, member: Member) -> float:
        """Return how long to wait for a proxy that may hang, while another is known to work."""
        if member.has_answered and not member.health.rests:
            return math.inf
        has_spare = any(e.has_answered and not e.is_in_doubt for e in self._awake((member,)))
        return max(_SHORTEST_TRIAL, 4 * self._slowest) if has_spare else math.inf

    def _awake(self, without: Container[Member]) -> Iterator[Member]:
        now = time.monotonic()
        return (each for each in self if each.health.rests_until <= now and each not in without)

    def begin(self, member: Member) -> None:
        with self._lock:
            member.in_flight += 1
            member.used_at = time.monotonic()
            if member in self._by_last_use:  # or else it has just left the pool
                self._by_last_use.move_to_end(member)

    def end(self, member: Member) -> None:
        with self._lock:
            member.in_flight -= 1

    def answered(self, member: Member, sent_at: float, is_page: bool) -> None:
        with self._lock:
            member.answers += 1
            self._slowest = max(0.99 * self._slowest, time.monotonic() - sent_at)
            member.good_at = max(member.good_at, sent_at)
            if is_page:
                member.good_page_at, member.misses = max(member.good_page_at, sent_at), 0
                member.failed_urls.clear()
            # A proxy that fails pages may still have robots.txt in its cache.
            if member.health.why and (is_page or not member.failed_urls):
                self._change(member, Health())
                if member.is_logged_as_down:
                    member.is_logged_as_down = False
                    logger.warning("The proxy %s works again.", member.name)

    def suspect(self, member: Member, url: str) -> None:
        """Note that a page failed through the proxy, which may be the host's fault."""
        with self._lock:
            if len(member.failed_urls) < _MANY_URLS:
                member.failed_urls.add(url)

    def blame(self, member: Member, sent_at: float, why: str, is_sure: bool) -> None:
        """Count a failure as the proxy's. One that may have been the host's is forgiven once."""
        with self._lock:
            now = time.monotonic()
            member.failures += 1
            member.misses += 1
            if not (is_sure or member.misses > 1 or member.health.rests):
                return
            self._change(member, member.health.after_failure(sent_at, now, why))
            if not member.is_logged_as_down and now - member.logged_at > _LOG_EVERY:
                member.is_logged_as_down, member.logged_at = True, now
                logger.warning("The proxy %s failed (%s). It rests.", member.name, why)

    def doubt(self, member: Member, why: str) -> None:
        """Show a failure in the status, although nothing tells whose it was."""
        with self._lock:
            self._change(member, replace(member.health, why=why))

    def _change(self, member: Member, health: Health) -> None:
        if health != member.health:
            member.health, member.has_news, member.is_own_finding = health, True, True

    def knows(self, session: str) -> bool:
        return session in self._pins

    def pinned(self, session: str) -> Member | None:
        return self._members.get(self._pins.get(session, ""))

    def pin(self, session: str, member: Member, instead_of: Member | None) -> Member:
        """Give a session a proxy, unless it has one other than `instead_of`. Return its proxy."""
        with self._lock:
            if (current := self.pinned(session)) and current is not instead_of:
                return current
            self._pins[session] = member.id
            return member
