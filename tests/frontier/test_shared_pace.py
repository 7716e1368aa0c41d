"""A host's limit and delay hold over all crawls in one Redis."""

import contextlib
from itertools import pairwise

import pytest

from crawler_project.frontier import health
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.outcome import Outcome, Release
from crawler_project.model.task import Task
from crawler_project.reports.status import read_status
from crawler_project.store.server import Server
from tests.frontier.clock import Clock
from tests.frontier.steps import lease
from tests.support.redis_groups import RedisCluster


@pytest.fixture
def clock(redis_server, monkeypatch):
    with contextlib.closing(Clock(monkeypatch, redis_server.client)) as clock:
        yield clock


@pytest.fixture
def join(redis_server):
    with contextlib.ExitStack() as stack:

        def join_one(name, url=redis_server.url, hosts=("a.test",), **options):
            crawl = Crawl(stack.enter_context(contextlib.closing(Server(url))), name)
            crawl.open()
            crawl.configure({"robots": False, **options})
            crawl.add(Task(f"http://{host}/{n}") for host in hosts for n in range(8))
            return Frontier(crawl, name, 64)

        yield join_one


def serve(clock, frontiers, seconds, step=0.02, takes=0.1):
    """Return each request's start and crawl, and how many of all crawls were then in flight."""
    log, in_flight = [], []
    for _ in range(round(seconds / step)):
        for frontier in frontiers:
            for entry in [
                e for e in in_flight if e[0] is frontier and e[2] + takes <= clock.monotonic()
            ]:
                in_flight.remove(entry)
                frontier.end(entry[1], Outcome(Release(), sent_at=entry[2]))
            for each in (each for batch in frontier.exchange() for each in batch):
                frontier.start(each)
                in_flight.append((frontier, each, clock.monotonic()))
                log.append((clock.monotonic(), frontier.worker, len(in_flight)))
        clock.advance(step)
    return log


def counts(log):
    return [sum(name == each for _, each, _ in log) for name in sorted({e[1] for e in log})]


def test_crawls_share_a_hosts_slots_evenly_and_leave_none_unused(clock, join):
    log = serve(clock, [join(name) for name in "abc"], 3)
    assert max(at_once for _, _, at_once in log) == 4
    assert len(counts(log)) == 3
    assert min(counts(log)) > 0.5 * max(counts(log))
    assert len(log) > 0.7 * 4 * 3 / 0.1


def test_crawls_with_a_delay_take_turns(clock, join):
    log = serve(clock, [join(name, delay=1) for name in "abc"], 9.5, step=0.05)
    assert min(b[0] - a[0] for a, b in pairwise(log)) >= 1
    assert counts(log) == [3, 3, 3]


@pytest.mark.parametrize("option", [{"delay": 0.5}, {"per_host": 1}])
def test_stricter_crawl_keeps_its_figures_and_gets_its_turns(clock, join, option):
    log = serve(clock, [join("fast"), join("strict", **option)], 4)
    own = [(before, entry) for before, entry in pairwise(log) if entry[1] == "strict"]
    assert all(entry[2] == 1 for _, entry in own)
    assert all(entry[0] - before[0] >= option.get("delay", 0) for before, entry in own)
    assert 3 <= len(own) < len(log) / 2


def test_delay_holds_after_the_other_crawl_is_gone(clock, join):
    first, second = join("first", delay=1), join("second", delay=1)
    assert len(serve(clock, [first], 0.2)) == 1
    first.crawl.reset()
    assert serve(clock, [second], 0.7) == []
    assert len(serve(clock, [second], 0.3)) == 1


def test_slots_of_a_crawl_whose_workers_died_come_free(clock, join):
    dead, other = join("dead"), join("other")
    assert (len(lease(dead)), lease(other)) == (4, [])
    assert read_status(other.crawl).hosts[0].why == "taking turns with 1 more crawls"
    clock.advance(9)
    dead.crawl.home.run("heartbeat", 10_000, 0, "dead", "", *dead.held)
    clock.advance(9)
    assert lease(other) == []
    clock.advance(2)
    assert len(lease(other)) == 4


def test_slots_of_a_crawl_that_is_reset_come_free_at_once(join):
    first, second = join("first"), join("second")
    assert len(lease(first)) == 4
    first.crawl.reset()
    assert len(lease(second)) == 4


def test_hosts_that_nobody_uses_are_forgotten_and_busy_ones_are_not(clock, join, redis_server):
    serve(clock, [join("done", hosts=["idle.test"])], 0.02)
    busy, other = join("busy"), join("other")
    assert len(lease(busy)) == 4

    def beat_after(seconds):
        clock.advance(seconds)
        busy.crawl.home.run("heartbeat", 10_000, 0, "busy", "", *busy.held)

    for seconds in (0, 601, 1):
        beat_after(seconds)
    assert lease(other) == []
    beat_after(601)
    keys = redis_server.client.keys("crawler-project:*pace")
    fields = {field for key in keys for field in redis_server.client.hkeys(key)}
    assert (b"a.test" in fields, b"idle.test" in fields) == (True, False)
    assert all(redis_server.client.ttl(key) > 0 for key in keys)


def test_it_holds_on_a_cluster(make_redis, join):
    url, hosts = RedisCluster(make_redis).url, [f"site{n}.test" for n in range(12)]
    one, another = join("one", url, hosts), join("another", url, hosts)
    assert (len(lease(one)), lease(another)) == (4 * 12, [])
    assert not any("by itself" in risk for risk in health.risks(one.crawl))
    single = join("single", url + "?shards=1")
    assert "not placed in the Cluster" in health.risks(single.crawl)[-1]


def test_user_with_only_its_own_keys_keeps_its_own_pace_and_is_told(redis_server, join):
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~site:*", "+@all")
    other, limited = join("other"), join("site", redis_server.url.replace("//", "//u:pw@"))
    assert (len(lease(other)), len(lease(limited)), lease(limited)) == (4, 4, [])
    assert "may not use the keys crawler-project:*" in health.risks(limited.crawl)[-1]
