"""Whose a failure is, for each order in which the proxies may be tried."""

import contextlib
import math
import random
import time

import pytest

from crawler_project.frontier.proxies import SharedPool, read_proxies
from crawler_project.model.http import FetchError, Reply
from crawler_project.processing.failover import Failover, Pin
from crawler_project.processing.proxy_pool import ProxyPool
from crawler_project.rules.faults import proxy_error
from crawler_project.rules.proxies import Session
from crawler_project.rules.proxy_health import LONGEST_REST, Health

URLS = tuple(f"http://p{n}.test:80" for n in range(4))
OK = Reply(200)
FAULTS = {
    "refused": Reply(error=proxy_error("p.test:80", "Connection refused")),
    "hangs": Reply(error=FetchError("timeout", "no whole response")),
    "407": Reply(407),
    "502": Reply(502),
    "squid": Reply(403, [("X-Squid-Error", "ERR_ACCESS_DENIED 0")]),
    "tinyproxy": Reply(401, [("Server", "tinyproxy/1.11.1")]),
}
ALONE, SESSION = Session("", False), Session("site.test", True)


def new_pool(urls=URLS):
    pool = ProxyPool()
    pool.use(urls)
    return pool


def get(pool, answer, path="/", session=ALONE):
    """Return the reply that stands, the proxies that the request went through, and the checks."""
    url, result, through, checks = "http://site.test" + path, None, [], 0
    with contextlib.closing(Failover(pool, url, "GET", session)) as failover:
        for step in failover.steps():
            if isinstance(step, Pin):
                step.run()
                continue
            reply = answer(step.member.proxy.url, step.check or url)
            through += [] if step.check else [step.member.proxy.url]
            checks += bool(step.check)
            result = reply if failover.note(step, reply) else result
    assert not any(each.in_flight for each in pool)
    return result, through, checks


@pytest.mark.parametrize("session", [ALONE, SESSION])
@pytest.mark.parametrize("pages_before", [0, 8])
@pytest.mark.parametrize("fault", FAULTS)
def test_one_good_proxy_is_enough(fault, pages_before, session):
    for good in URLS * 5:
        pool = new_pool()
        for _ in range(pages_before):
            get(pool, lambda *_: OK, session=session)

        def answer(proxy, url, good=good):
            return OK if proxy == good else FAULTS[fault]

        results = [get(pool, answer, f"/{n}", session) for n in range(20)]
        assert all(reply is OK for reply, _, _ in results)
        assert sum(len(through) + checks for _, through, checks in results) <= 20 + 8
        assert not any(each.health.why for each in pool if each.proxy.url == good)


@pytest.mark.parametrize("session", [ALONE, SESSION])
def test_a_cached_robots_txt_does_not_vouch_for_a_proxy(session):
    def answer(proxy, url):
        return OK if proxy == URLS[0] or url.endswith("/robots.txt") else FAULTS["502"]

    for _ in range(20):
        pool = new_pool()
        get(pool, answer, "/robots.txt", session)
        assert all(get(pool, answer, f"/{n}", session)[0] is OK for n in range(10))


@pytest.mark.parametrize("session", [ALONE, SESSION])
@pytest.mark.parametrize("fault", ["502", "hangs", "407"])
@pytest.mark.parametrize("is_down", [False, True])
def test_the_sites_own_failure_stands_and_no_proxy_rests(is_down, fault, session):
    pool = new_pool(tuple(f"http://p{n}.test:80" for n in range(50)))
    for _ in range(50):
        get(pool, lambda *_: OK)

    def answer(proxy, url):
        return FAULTS[fault] if is_down or url.endswith("/bad") else OK

    reply, through, checks = get(pool, answer, "/bad", session)
    assert reply is FAULTS[fault]
    assert (len(through) <= 2, checks <= 4) == (True, True)
    assert len(set(through)) == (1 if session.is_open else 2)
    assert not any(each.health.rests or each.failures for each in pool)


def test_a_broken_page_does_not_pass_for_a_dead_proxys_failure():
    for _ in range(20):
        reply, _, _ = get(new_pool(), lambda p, _: FAULTS["502" if p == URLS[0] else "refused"])
        assert reply.status == 502


def test_a_request_always_ends():
    chance, pool = random.Random(1), new_pool()
    for n in range(2000):
        session = chance.choice([ALONE, SESSION])
        reply, through, checks = get(
            pool, lambda *_: chance.choice([OK, *FAULTS.values()]), f"/{n}", session
        )
        assert reply
        assert len(through) + checks <= 20


def test_rests_grow_but_not_for_requests_that_were_in_flight():
    health, now, pauses = Health(), 0.0, []
    for _ in range(10):
        health = health.after_failure(now, now, "why")
        assert health.after_failure(now - 1, now + 0.5, "why") == health
        pauses.append(health.rests_until - now)
        now = health.rests_until
    assert pauses[:7] == sorted(pauses[:7])
    assert 1 <= pauses[0] < 2 < LONGEST_REST <= pauses[-1] <= 1.25 * LONGEST_REST


def test_workers_share_health_and_sessions(crawl):
    one, two = SharedPool(crawl, "one"), SharedPool(crawl, "two")

    def sync():
        for pool in (one, two, one):
            pool.sync(URLS)

    sync()
    cookie = Reply(200, [("Set-Cookie", "id=1")])
    (first,) = get(one, lambda *_: cookie, session=Session(SESSION.key, False))[1]
    assert get(two, lambda *_: OK, session=SESSION)[1] == [first]

    second = get(two, lambda p, _: FAULTS["refused"] if p == first else OK, session=SESSION)[1][-1]
    sync()
    assert [each.proxy.url for each in one if each.health.rests] == [first]
    assert get(one, lambda *_: OK, session=SESSION)[1] == [second]

    one.answered(next(each for each in one if each.health.rests), time.monotonic(), is_page=True)
    sync()
    assert not any(each.health.why for each in two)
    assert get(two, lambda *_: OK, session=SESSION)[1] == [second]
    shown = list(read_proxies(crawl, URLS, crawl.snapshot()[0].now))
    assert (sum(each.answers for each in shown), sum(each.failures for each in shown)) == (6, 1)

    others = tuple(url for url in URLS if url != second)
    two.sync(others)
    assert get(two, lambda *_: OK, session=SESSION)[1][0] in others


def test_a_proxy_on_trial_is_not_waited_for_while_another_works():
    pool = new_pool(URLS[:2])

    def first_timeout():
        with contextlib.closing(Failover(pool, "http://site.test/", "GET", ALONE)) as failover:
            return next(failover.steps()).timeout

    assert first_timeout() == math.inf
    get(pool, lambda *_: OK)
    assert sorted([first_timeout(), first_timeout()]) == [10, math.inf]
