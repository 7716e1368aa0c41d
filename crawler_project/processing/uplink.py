"""Whose fault a failure is: the host's, or that of this worker's uplink.

The uplink is the worker's way to the hosts: file descriptors, resolver, network and proxy.
A failure counts against its page or host only once a request that was sent after it has been
answered. If no other request shows that, the worker asks a *known host*, one that has answered
lately, for its robots.txt.
"""

import contextlib
import logging
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import Enum, auto

from crawler_project.model.http import FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.processing.context import LeaseContext
from crawler_project.rules import faults, retry, urls
from crawler_project.rules.domains import domain_of

logger = logging.getLogger(__name__)

KNOWN_HOSTS = 8
# How often a caller asks for the verdict.
POLL = 0.02
# The timeout of a request to a known host, and how long it waits for a slot at a time.
CHECK_TIMEOUT, SLOT_WAIT = 10.0, 1.0
# Requests that were in flight may be answered this long after the network is cut.
LATE_ANSWERS = 0.5

# How long a failure waits for other requests to be answered before a known host is asked.
_WAIT_FOR_ANSWERS = 0.5
# How long it waits to hear that other workers still reach the crawl's only host, beyond twice
# the time between that host's answers; and the longest such time that counts.
_WAIT_FOR_WORKERS, _LONGEST_GAP = 2.5, 20.0
# The next known host is asked if the last has not answered in this time.
_ASK_NEXT_AFTER = 1.0
# Known hosts may have no slot for long, as under a Retry-After. Then the host is blamed.
_LONGEST_WAIT = 60.0
_LONGEST_REST = 4.0


class Verdict(Enum):
    THEIRS = auto()
    OURS = auto()
    NOT_YET = auto()


class _Resolves(Enum):
    NOTHING = auto()
    ONLY_KNOWN_NAMES = auto()
    THE_FAILED_NAME_TOO = auto()


@dataclass(eq=False)
class Failure:
    """Times are by time.monotonic()."""

    url: str
    error: FetchError | None
    why: str
    began: float
    at: float
    # It came from this machine, or from the proxy that all its requests use.
    is_surely_ours: bool
    # Whether a name that has no address may be a resolver's fault even before any answer.
    has_other_seeds: bool
    lease: Lease
    lookup: "Future[_Resolves] | None" = None
    waits_for_workers: bool = False

    @property
    def is_overdue(self) -> bool:
        """From now on its caller must not hold a slot, which a known host's check may need."""
        return time.monotonic() - self.at > _WAIT_FOR_ANSWERS


@dataclass
class _Check:
    """The known hosts that are yet to be asked, and those that are being asked."""

    waiting: list[str]
    asking: set[str] = field(default_factory=set)
    asked_at: float = 0.0


class Uplink:
    """Safe to share between threads. No method blocks."""

    # False where the downloads use another resolver than the system's.
    checks_resolver = True

    def __init__(self) -> None:
        self._lock = threading.RLock()
        # An origin for each of the hosts that answered last, the latest at the end.
        self._known: dict[str, str] = {}
        self._others_gap = 0.0
        # When the latest answer came, and when the latest request that was answered was sent.
        self.answered_at = self._good_request_at = float("-inf")
        self.others_answered_at = float("-inf")
        self.down_since: float | None = None
        self.why = ""
        self._check_failed_at = self._recovered_at = self._rest_until = float("-inf")
        self._rests = 0
        self._check: _Check | None = None
        self._failures: set[Failure] = set()

    @property
    def known_origins(self) -> list[str]:
        with self._lock:
            return list(self._known.values())

    def learn(self, origins: Iterable[str], answered_at: float) -> None:
        """Take in what another worker has reported."""
        with self._lock:
            gap = answered_at - self.others_answered_at
            self._others_gap = gap if gap < _LONGEST_GAP else 0.0
            self.others_answered_at = answered_at
            for origin in origins:
                self._know(origin)

    def _know(self, origin: str) -> None:
        known, host = self._known, origin.partition("//")[2]
        known.pop(host, None)
        known[host] = origin
        if len(known) > KNOWN_HOSTS:  # hosts of one domain often fail together, so keep others
            domains = {k: domain_of(urls.hostname_of(each + "/")) for k, each in known.items()}
            counts = Counter(domains.values())
            del known[max(known, key=lambda each: counts[domains[each]])]

    def offline_for(self) -> float:
        """Return for how long the worker has reached none of the hosts that had answered."""
        since = self.down_since
        return time.monotonic() - since if since is not None and self._known else 0.0

    def rest_left(self) -> float:
        return max(0.0, self._rest_until - time.monotonic())

    def room(self, in_flight: int) -> int:
        """Return how many more leases the worker may take. While in doubt, it takes one."""
        if self.rest_left():
            return 0
        if self.down_since is None and not self._failures:
            return sys.maxsize
        with self._lock:
            overdue = sum(failure.is_overdue for failure in self._failures)
            waits_for_workers = any(failure.waits_for_workers for failure in self._failures)
        if overdue and waits_for_workers:
            return 0
        return 1 + overdue - in_flight if overdue or self.offline_for() else sys.maxsize

    def note(
        self, context: LeaseContext, url: str, reply: Reply, proxy: str | None, is_own_proxy: bool
    ) -> Failure | None:
        """Take in a download's result. If it needs a verdict, pass what is returned to `judge`.

        `is_own_proxy` is true for the environment's, and false for one chosen for this request.
        """
        if context.pool_proxy:
            proxy, is_own_proxy, context.pool_proxy = context.pool_proxy, True, None
        is_relayed = bool(proxy) and url.startswith("http:")
        if proxy and is_relayed and is_own_proxy and reply.status == 407:
            reply.error = faults.proxy_error(proxy, "HTTP 407")
        if not faults.may_be_ours(reply, is_relayed):
            if reply.status:
                self._answered(url, context.outcome.sent_at or context.began)
            return None
        error, why = reply.error, retry.describe(reply)
        if error and error.code == "dns" and context.lease.reached:
            error.transient = True  # macOS has one code for "no such name" and "no resolver"
        source = error.source if error else ""
        if proxy and not source and "the proxy" not in why:
            why += f", through the proxy {faults.proxy_name(proxy)}"
        is_ours = source == "machine" or (source == "proxy" and is_own_proxy)
        others = context.rules.scope.has_several_sites
        return Failure(
            url, error, why, context.began, time.monotonic(), is_ours, others, context.lease
        )

    def _answered(self, url: str, sent_at: float) -> None:
        with self._lock:
            self.answered_at = now = time.monotonic()
            self._good_request_at = max(self._good_request_at, sent_at)
            self._know(urls.origin_of(url))
            if self.down_since is not None and sent_at > self.down_since:
                logger.warning(
                    "This worker reaches hosts again after %.0f s.", now - self.down_since
                )
                self.down_since, self._recovered_at, self._rest_until = None, now, now

    def judge(self, failure: Failure) -> Verdict | str:
        """Return the verdict so far; or an origin, which the caller must ask and then `note`.

        Call `asked` when that request has ended, and `forget` when done with the failure.
        """
        with self._lock:
            self._failures.add(failure)
            if not self._known:
                return self._before_any_answer(failure)
            if failure.is_surely_ours:
                return self._go_down(failure)
            if failure.began < self._recovered_at:
                return Verdict.OURS
            error = failure.error
            if error and error.code == "dns" and (verdict := self._by_resolver(failure, error)):
                return verdict
            if self._good_request_at >= failure.at:
                return Verdict.THEIRS
            if self._check_failed_at >= failure.at:
                return self._go_down(failure)
            return self._by_known_hosts(failure)

    def _before_any_answer(self, failure: Failure) -> Verdict:
        """The host is blamed, so that the crawl ends. Another worker may get the next try."""
        if failure.error and failure.error.code == "dns" and failure.has_other_seeds:
            failure.error.transient = True
        since = failure.at if self.down_since is None else self.down_since
        if failure.is_surely_ours and failure.at - since < retry.FIRST_CONTACT_PATIENCE:
            self._rests = max(self._rests, 2)  # rest until after the host's next try is due
            self._go_down(failure)
        return Verdict.THEIRS

    def _by_resolver(self, failure: Failure, error: FetchError) -> Verdict | None:
        """Open connections go on working without a resolver, so it is asked by itself."""
        if failure.lookup is None:
            name = urls.hostname_of(failure.url)
            names = [urls.hostname_of(origin + "/") for origin in reversed(self._known.values())]
            names = [each for each in names if each != name and _is_domain_name(each)]
            if not (names and self.checks_resolver):
                return None
            failure.lookup = Future()
            arguments = failure.lookup, names, name
            threading.Thread(target=_look_up, args=arguments, daemon=True).start()
        if not failure.lookup.done():
            return Verdict.NOT_YET
        if failure.lookup.result() is _Resolves.NOTHING:
            failure.why = "the resolver finds no address for names that had one"
            return self._go_down(failure)
        error.transient |= failure.lookup.result() is _Resolves.THE_FAILED_NAME_TOO
        return None

    def _by_known_hosts(self, failure: Failure) -> Verdict | str:
        now, own = time.monotonic(), urls.origin_of(failure.url)
        origins = [each for host, each in self._known.items() if host != urls.host_of(failure.url)]
        # With one host, only another worker can show that it is there.
        failure.waits_for_workers = (
            not origins and self.others_answered_at < failure.at + LATE_ANSWERS
        )
        if failure.waits_for_workers:
            patience = _WAIT_FOR_WORKERS + 2 * max(failure.lease.pace, self._others_gap)
            if self.others_answered_at < failure.began - patience:
                self.down_since = None
                return Verdict.THEIRS
            if now - failure.at < min(patience, _LONGEST_WAIT):
                return Verdict.NOT_YET
            # They may have had no other page to fetch. Leave the next try to them.
            self._rest_until = now + min(patience, _LONGEST_WAIT)
            return Verdict.OURS
        if not origins or (failure.lease.reached and not failure.lease.is_host_check):
            origins.insert(0, own)  # it is asked last: only one of its pages may be broken
        if now - failure.at > _LONGEST_WAIT:
            return Verdict.THEIRS
        if not failure.is_overdue:
            return Verdict.NOT_YET
        check = self._check = self._check or _Check(origins)
        if check.waiting and (not check.asking or now - check.asked_at > _ASK_NEXT_AFTER):
            check.asking.add(origin := check.waiting.pop())
            check.asked_at = now
            return origin
        return Verdict.NOT_YET

    def asked(self, origin: str, has_answered: bool) -> None:
        with self._lock:
            if not (check := self._check) or origin not in check.asking:
                return
            check.asking.remove(origin)
            if has_answered:
                self._check = None
            elif not (check.waiting or check.asking):
                self._check, self._check_failed_at = None, time.monotonic()

    def ask_later(self, origin: str) -> None:
        """Call this in place of `asked` if the host has no free slot yet."""
        with self._lock:
            if (check := self._check) and origin in check.asking:
                check.asking.remove(origin)
                check.waiting.insert(0, origin)

    def forget(self, failure: Failure) -> None:
        with self._lock:
            self._failures.discard(failure)
            if not self._failures:
                self._check = None

    def _go_down(self, failure: Failure) -> Verdict:
        now = time.monotonic()
        if self.down_since is None:
            self.down_since, self.why = failure.at, failure.why
            self._rests = 0 if self._known else self._rests
            logger.warning("This worker cannot reach any host: %s. It waits.", failure.why)
        if now >= self._rest_until:
            self._rests += 1
            self._rest_until = now + retry.backoff(self._rests, _LONGEST_REST)
        return Verdict.OURS


def _is_domain_name(hostname: str) -> bool:
    return "." in hostname and ":" not in hostname and not hostname[-1].isdigit()


def _look_up(result: "Future[_Resolves]", known_names: list[str], name: str) -> None:
    def has_address(name: str) -> bool:
        with contextlib.suppress(OSError, UnicodeError):
            return bool(socket.getaddrinfo(name, None, type=socket.SOCK_STREAM))
        return False

    if not any(map(has_address, known_names)):
        result.set_result(_Resolves.NOTHING)
    elif has_address(name):
        result.set_result(_Resolves.THE_FAILED_NAME_TOO)
    else:
        result.set_result(_Resolves.ONLY_KNOWN_NAMES)
