"""Hosts that limit their clients, and a crawl of one on the test's clock."""

import heapq
import math
from collections import deque
from dataclasses import dataclass, field

from crawler_project.model.http import Reply
from crawler_project.processing.hostcheck import HostCheckContext
from crawler_project.processing.page import PageContext
from crawler_project.rules import retry


# A limit is a function of the time, the URL and the requests in flight. It returns 0 to accept
# the request, or the seconds after which it would.
def sliding_window(count, seconds, counts_refused=False):
    times = deque([-math.inf], maxlen=count)

    def limit(now, url, busy):
        wait = max(0, times[0] + seconds - now)
        if counts_refused or not wait:
            times.append(now)
        return wait

    return limit


def fixed_window(count, seconds):
    used = {}

    def limit(now, url, busy):
        window = now // seconds
        used[window] = used.get(window, 0) + 1
        return (window + 1) * seconds - now if used[window] > count else 0

    return limit


def bucket(rate, burst=0):
    """As nginx's limit_req with nodelay."""
    empty_at = 0

    def limit(now, url, busy):
        nonlocal empty_at
        wait = max(0, empty_at - burst / rate - now)
        empty_at = empty_at if wait else max(empty_at, now) + 1 / rate
        return wait

    return limit


def at_once(count):
    return lambda now, url, busy: int(busy >= count)


@dataclass
class Account:
    seconds: float = 0.0
    refused: int = 0
    failed: list = field(default_factory=list)
    # The time and the URL of each request that was accepted.
    served: list = field(default_factory=list)


def crawl(hosts, limit, retry_after=False, latency=lambda: 0.02, links=lambda url: [], step_ms=2):
    """Crawl what is queued as a worker does. robots.txt is free of the limit."""
    frontier, clock, account, in_flight = hosts.frontier, hosts.clock, Account(), []
    began, idle = clock.monotonic(), 0
    while in_flight or not hosts.finished():
        for lease in hosts.lease():
            now, url, idle = clock.monotonic() - began, lease.task.url, 0
            if lease.is_host_check:
                context = HostCheckContext(frontier.rules, lease, frontier.start)
            else:
                context = PageContext(frontier.rules, lease, frontier.start, "worker")
            context.sent()
            busy = sum(reply.status == 200 for *_, reply in in_flight)
            if url.endswith("/robots.txt") or lease.given_up:
                reply = Reply(404)
            elif wait := limit(now, url, busy):
                reply = Reply(429, [("retry-after", str(math.ceil(wait)))] * retry_after)
                account.refused += 1
            else:
                reply = Reply(200)
                account.served.append((now, url))
            ends = clock.ms + (round(latency() * 1000) if reply.status == 200 else 2)
            heapq.heappush(
                in_flight, (ends, account.refused, len(account.served), id(reply), context, reply)
            )
        # Small steps would be slow, so they grow while nothing happens.
        step = max(step_ms, idle // 20)
        step = min(step, in_flight[0][0] - clock.ms) if in_flight else step
        clock.advance(step / 1000)
        idle += step
        while in_flight and in_flight[0][0] <= clock.ms:
            *_, context, reply = heapq.heappop(in_flight)
            if _finish(context, reply, account) and reply.status == 200:
                hosts.add(links(context.task.url))
            frontier.end(context.lease, context.close())
        assert clock.monotonic() - began < 7200, "The crawl does not end."
    account.seconds = clock.monotonic() - began
    return account


def _finish(context, reply, account):
    """Return whether a page got its record."""
    task, most = context.task, context.rules.options.retries
    context.downloaded(task.url, reply)
    if context.lease.is_host_check:
        context.receive(reply)
        return False
    if retry.is_transient(reply) and task.retries < most:
        context.retry(task, most)
        return False
    context.receive(task.url, reply)
    account.failed += [task.url] * (reply.status != 200)
    return True
