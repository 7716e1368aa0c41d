"""Takes one request through the proxy pool, until it is answered or the failure is the host's.

A timeout, a reset or a gateway error may come from the proxy or from the host. It is the
proxy's if another proxy gets an answer. It is the host's if it happens twice, and the proxy
still answers other requests. If no proxy shows either, `uplink.py` decides.

A session's request is never sent through a second proxy to find that out. A *check* is sent in
its place: a GET without credentials, for the host's robots.txt or else for the same URL.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import HostHealth
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.proxy_pool import Member, ProxyPool
from crawler_project.processing.uplink import CHECK_TIMEOUT
from crawler_project.rules import faults, proxy_health, retry, urls
from crawler_project.rules.proxies import Session
from crawler_project.rules.proxy_health import Sign

# For a host that is down, the search ends after this many proxies that have answered before,
# after this many in all, or after this many that should be resting.
_MOST_PROVEN, _MOST_PROXIES, _MOST_RESTING = 4, 12, 3


@dataclass(frozen=True)
class Send:
    """Download the request through this proxy; or, with `check`, that URL in its place."""

    member: Member
    check: str = ""
    # This applies if the request's own is longer.
    timeout: float = math.inf


@dataclass
class Pin:
    """Call `run`, which may wait for Redis, and may raise Unavailable."""

    pool: ProxyPool
    session: str
    member: Member
    instead_of: Member | None = None

    def run(self) -> None:
        self.member = self.pool.pin(self.session, self.member, self.instead_of)


class _Failure(NamedTuple):
    sent_at: float
    at: float
    why: str
    is_timeout: bool


Steps = Generator[Send | Pin, None, Member | None]


class Failover:
    """Do each of its `steps`, and `note` the reply to each `Send`. Then `close` it."""

    def __init__(self, pool: ProxyPool, url: str, method: str, session: Session) -> None:
        # The proxy of the reply that stands, and an error that takes that reply's place.
        self.proxy = ""
        self.error: FetchError | None = None
        self._pool, self._url, self._method = pool, url, method
        self._robots_url = urls.origin_of(url) + "/robots.txt"
        self._session = session
        self._is_pinned = session.is_open or pool.knows(session.key)
        self._began = self._sent_at = time.monotonic()
        self._in_use: Member | None = None
        self._sign, self._status, self._sets_cookie = Sign.NOTHING, 0, False
        self._refusal = ""
        self._tried: set[Member] = set()
        self._unclear: dict[Member, _Failure] = {}
        # The last proxy through which the request itself had an unclear failure, and their count.
        self._suspect: Member | None = None
        self._doubts = self._resting_tried = 0

    def steps(self) -> Iterator[Send | Pin]:
        member = yield from self._first()
        while member:
            yield from self._send(member)
            if self._sign is Sign.ANSWERED:
                self._blame_others(member)
                if self._sets_cookie and self._session.key and not self._is_pinned:
                    yield Pin(self._pool, self._session.key, member)
            if self._sign in (Sign.ANSWERED, Sign.NOTHING):
                return
            member = yield from self._next(member)

    def note(self, step: Send, reply: Reply) -> bool:
        """Return whether the reply is the request's result, unless a later one is."""
        member, url = step.member, step.check or self._url
        self._sign = sign = proxy_health.sign_of(url, reply, member.has_served)
        self._status, self._sets_cookie = reply.status or 0, bool(reply.values("set-cookie"))
        is_page = url != self._robots_url
        if sign is Sign.ANSWERED:
            self._pool.answered(member, self._sent_at, is_page)
        elif sign is not Sign.NOTHING:
            self._note_failure(member, reply)
            if is_page:
                self._pool.suspect(member, url)
        # A page that fails through a proxy that works must not pass for a dead proxy's failure.
        if step.check or (sign is Sign.BROKEN and self._suspect):
            return False
        was_cut_short = reply.error and time.monotonic() - self._sent_at >= step.timeout - 0.1
        if sign is Sign.UNCLEAR and not was_cut_short:
            self._suspect, self._doubts = member, self._doubts + 1
        self.proxy = member.proxy.url
        is_refusal = not reply.error and proxy_health.is_refusal(url, reply)
        self._refusal = proxy_health.describe(reply) if is_refusal else ""
        return True

    def close(self) -> None:
        if self._in_use:
            self._pool.end(self._in_use)
            self._in_use = None

    def _send(self, member: Member, check: str = "") -> Iterator[Send]:
        timeout = CHECK_TIMEOUT if check else math.inf
        if not (self._tried or self._is_pinned) and self._method == "GET":
            timeout = self._pool.trial_timeout(member)
        self._tried.add(member)
        self._in_use, self._sent_at = member, time.monotonic()
        self._pool.begin(member)
        yield Send(member, check, timeout)
        self.close()

    def _note_failure(self, member: Member, reply: Reply) -> None:
        why = proxy_health.describe(reply)
        if self._sign is Sign.BROKEN:
            self._pool.blame(member, self._sent_at, why, is_sure=True)
        else:
            is_timeout = bool(reply.error and reply.error.code == "timeout")
            self._unclear[member] = _Failure(self._sent_at, time.monotonic(), why, is_timeout)

    def _first(self) -> Steps:
        if not self._is_pinned:
            return self._pool.any()
        pool = self._pool
        member = pool.pinned(self._session.key) or (
            yield from self._pin(pool.likeliest(()) or pool.any())
        )
        if member.is_resting and member.is_own_finding and member.health.rests > 1:
            self._tried.add(member)  # it may hang, so the session does not wait for it
            return (yield from self._replacement(member)) or member
        return member

    def _next(self, failed: Member) -> Steps:
        """Return the proxy for another try; or None if the failure stands."""
        if self._is_pinned:
            moved_to = self._pool.pinned(self._session.key)
            if moved_to and moved_to not in self._tried:  # by another request
                self._blame_others(moved_to)
                return moved_to
        elif self._doubts < 2 and (other := self._pool.likeliest(self._tried)):
            return other
        if self._suspect and (yield from self._still_works(self._suspect)):
            return self._once_more()
        return (yield from self._replacement(failed))

    def _once_more(self) -> Member | None:
        return self._suspect if self._doubts < 2 else None

    def _replacement(self, failed: Member) -> Steps:
        suspect = self._suspect
        while other := self._spare():
            if not (self._is_pinned or (suspect and suspect.is_trusted)):
                return other
            yield from self._send(other, self._check_url())
            # Where the last proxy is surely broken, any response shows a way out.
            reached = self._sign is Sign.UNCLEAR and self._status and not suspect
            if self._sign is Sign.ANSWERED or reached:
                # The host may have come back just now, and a session must not move for that.
                if self._is_pinned and suspect and (yield from self._still_works(suspect)):
                    return self._once_more()
                self._blame_others(other, is_sure=True)
                return (yield from self._pin(other, failed)) if self._is_pinned else other
            if suspect and self._has_answered_since(suspect):
                return self._once_more()
        self._give_up()
        return None

    def _spare(self) -> Member | None:
        proven = sum(each.has_answered for each in self._unclear)
        if proven >= _MOST_PROVEN or len(self._unclear) >= _MOST_PROXIES:
            return None
        if member := self._pool.likeliest(self._tried):
            return member
        self._resting_tried += 1
        return self._pool.last_resort(self._tried) if self._resting_tried <= _MOST_RESTING else None

    def _check_url(self) -> str:
        suspect = self._suspect
        is_doubted = suspect and not suspect.is_trusted and self._method == "GET"
        return self._url if is_doubted else self._robots_url

    def _has_answered_since(self, member: Member) -> bool:
        good_at = member.good_at if self._url == self._robots_url else member.good_page_at
        return member in self._unclear and good_at >= self._unclear[member].at

    def _still_works(self, member: Member) -> Generator[Send, None, bool]:
        if self._has_answered_since(member):
            return True
        if not (self._is_pinned or member.is_trusted):
            return False  # the request itself goes through the other proxies
        yield from self._send(member, self._check_url())
        return self._sign is Sign.ANSWERED

    def _pin(
        self, member: Member, instead_of: Member | None = None
    ) -> Generator[Pin, None, Member]:
        yield (pin := Pin(self._pool, self._session.key, member, instead_of))
        return pin.member

    def _blame_others(self, working: Member, is_sure: bool = False) -> None:
        for member, failure in self._unclear.items():
            if member is not working and not self._has_answered_since(member):
                self._pool.blame(
                    member, failure.sent_at, failure.why, is_sure or failure.is_timeout
                )
        self._unclear.clear()
        self._suspect, self._doubts = None, 0

    def _give_up(self) -> None:
        if self._refusal:
            self.error = faults.proxy_error(self.proxy, self._refusal)
        if all(each.good_page_at < self._began for each in self._pool):
            for member, failure in self._unclear.items():
                self._pool.doubt(member, failure.why)


class RepeatContext(LeaseContext):
    """A further download for `first`, which has another of the host's slots if `lease` is new.

    The host is judged by the reply that stands, and that is left to `first`.
    """

    def __init__(
        self, first: LeaseContext, lease: Lease, on_start: Callable[[Lease], None], step: Send
    ) -> None:
        super().__init__(first.rules, lease, on_start)
        self._first = first
        self._is_check = bool(step.check)

    def fetch(self, url: str) -> Fetch:
        self._first.is_for_session |= self.is_for_session
        fetch = self._first.fetch(url)
        if self._is_check:
            fetch.is_archived = False
        return fetch

    def sent(self) -> None:
        super().sent()
        if self.lease is self._first.lease:
            self._first.sent()

    def check_headers(self) -> dict[str, str]:
        return {"User-Agent": self.rules.options.user_agent, "Cache-Control": "no-cache"}

    def downloaded(self, url: str, reply: Reply) -> None:
        if reply.status:
            self._note_connection(url, reply)
        if hold := retry.retry_after(reply, self.rules.options.max_hold):
            self.outcome.health = HostHealth(hold=hold, why=f"HTTP {reply.status} with Retry-After")
