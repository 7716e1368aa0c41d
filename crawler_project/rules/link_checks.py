"""Checking that a link works, without troubling its host more than that takes."""

import time

from crawler_project.model.http import FetchError, Reply
from crawler_project.rules import retry, urls

# With these a host turns a crawler away. They say nothing about the link.
REFUSALS = frozenset({401, 403, 429, 999})
# The error code of a link that was not requested, because its host wants a long pause.
RATE_LIMITED = "rate-limited"
# The errors with which a URL counts as skipped, and not as failed.
SKIPS = ("robots", "ignored", RATE_LIMITED)
# The longest that an outside host's Retry-After is waited for.
LONGEST_WAIT = 10.0

_PAUSE_AFTER_MANY = 60.0
_MOST_HOSTS = 10_000


def refused_robots(given_up: str) -> bool:
    """Whether this reason for giving up an origin is a refusal of its robots.txt."""
    endings = tuple(f"(HTTP {status})" for status in REFUSALS)
    return given_up.startswith("robots:") and given_up.endswith(endings)


class RateLimitedHosts:
    """The outside hosts that want a longer pause than a link check is worth.

    Until the pause is over, this worker records their links as not checked, without a request.
    """

    def __init__(self) -> None:
        # For each host: its 429s in a row, and the end of its pause by time.monotonic().
        self._hosts: dict[str, tuple[int, float]] = {}

    def note(self, url: str, reply: Reply, max_hold: float) -> bool:
        """Take in a reply. Return whether the host is left alone from now on."""
        host, now = urls.host_of(url), time.monotonic()
        count, until = self._hosts.pop(host, (0, 0.0))
        count = count + 1 if reply.status == 429 else 0
        if count:
            asked = retry.retry_after(reply, max_hold) or 0.0
            if asked > LONGEST_WAIT or count >= retry.MANY_PAGES:
                until = max(until, now + (asked if asked > LONGEST_WAIT else _PAUSE_AFTER_MANY))
        if count or until > now:
            if len(self._hosts) >= _MOST_HOSTS:
                self._hosts.clear()
            self._hosts[host] = count, until
        return until > now

    def refusal(self, url: str) -> FetchError | None:
        if self._hosts.get(urls.host_of(url), (0, 0.0))[1] > time.monotonic():
            return FetchError(RATE_LIMITED, "not requested, because its host answers 429")
        return None
