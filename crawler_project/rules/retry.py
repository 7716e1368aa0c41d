"""When to try again, and what a failure says about its host."""

import random
import re
import time

from crawler_project.model.http import Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import HostHealth
from crawler_project.options import Options
from crawler_project.rules.cookies import http_date

# Different pages that must fail in a row before their host is suspected.
MANY_PAGES = 8
# The same for HTTP 429. The host is held between them, so they outlast a window of a minute.
MANY_REFUSALS, MANY_REFUSALS_TAKE = 12, 100.0
# A task that was in flight in this many deaths runs alone; after this many it has crashed.
SUSPECT_DEATHS = 2
FATAL_DEATHS = 4
# How long robots.txt is asked for on an origin that has never answered, and each try's timeout.
FIRST_CONTACT_PATIENCE = 30.0
ROBOTS_TIMEOUT = 20.0
# How far a Retry-After may stretch that patience.
FIRST_CONTACT_LIMIT = 55.0
# How long a host check that was redirected waits for the check of the host that it leads to.
CHECK_WAIT = 3.0
# How often downloader middlewares may ask again for one request, beyond its retries.
MAX_REISSUES = 20
# An origin that was given up gets a new chance after this long.
GIVEN_UP_FOR = 3600.0

# A delay is stretched a little, so that the gap holds by the server's clock too.
PACE_FACTOR, PACE_EXTRA = 1.01, 0.005

_LONGEST_BACKOFF = 60.0
_LONGEST_PROBE_GAP = 15.0
_HOST_STATUSES = frozenset({429, 502, 503, 504, 520, 521, 522, 523, 524})
TRANSIENT_STATUSES = _HOST_STATUSES | {408, 500}


def is_transient(reply: Reply) -> bool:
    return reply.error.transient if reply.error else reply.status in TRANSIENT_STATUSES


def describe(reply: Reply) -> str:
    return str(reply.error) if reply.error else f"HTTP {reply.status}"


def backoff(failures: int, longest: float = _LONGEST_BACKOFF) -> float:
    """Return 1, 2, 4... seconds, plus up to a quarter so that retries do not come in step."""
    return min(2.0 ** min(failures - 1, 16), longest) * random.uniform(1, 1.25)


def retry_after(reply: Reply, longest: float) -> float | None:
    """Return the seconds for which a 429 or 503 asks to be left alone."""
    text = reply.header("retry-after").strip() if reply.status in (429, 503) else ""
    if re.fullmatch(r"\d+(\.\d*)?", text, re.ASCII):
        return min(float(text), longest)
    if (date := http_date(text)) is None:
        return None
    # Measured on the server's own clock, which may differ from ours.
    now = http_date(reply.header("date")) or time.time()
    return min(max(0.0, date - now), longest)


def host_health(
    url: str, reply: Reply, attempt: int, last_retry: bool, options: Options
) -> HostHealth:
    """Judge the host by a page's reply. `last_retry` says that one more try is left."""
    if not is_transient(reply):
        if reply.status is None:
            return HostHealth()
        worked = reply.error is None and (200 <= reply.status < 300 or reply.status == 304)
        return HostHealth("working", good_url=url if worked else "")

    probe_at = MANY_PAGES
    is_refusal = reply.status == 429
    if is_refusal and options.give_up_after > MANY_REFUSALS_TAKE:
        probe_at = MANY_REFUSALS
    if last_retry and (options.robots or is_refusal):
        # A narrow crawl never gets to MANY_PAGES, so look at the host before a page's last try.
        about_host = reply.status is None or reply.status in _HOST_STATUSES
        probe_at = 0 if about_host else 2
    health = HostHealth("refusing" if is_refusal else "failing", why=describe(reply))
    health.new_page, health.probe_at = attempt == 1, probe_at
    if (asked := retry_after(reply, options.max_hold)) is not None:
        health.hold, health.why = asked, f"{health.why} with Retry-After"
    elif is_refusal and not url:  # such as a pipeline's download, which is retried at once
        health.hold = backoff(attempt)
    return health


def host_check_wait(lease: Lease, reply: Reply, took: float, options: Options) -> float | None:
    """Return how long the host is held after a failed host check; None gives it up."""
    if reply.error and not reply.error.transient and not lease.answered:
        return None
    patience = options.give_up_after
    if not lease.answered:
        patience = min(patience, FIRST_CONTACT_PATIENCE)
    left = patience - lease.waited - took
    if left <= 0:
        return None
    wait = min(backoff(lease.tries + 1, _LONGEST_PROBE_GAP), left)
    asked = retry_after(reply, options.max_hold) or 0.0
    # Coming back sooner than asked would be rude, and waiting would break the promised end.
    too_long = not lease.answered and lease.waited + took + asked > FIRST_CONTACT_LIMIT
    return None if too_long else max(wait, asked)
