"""A host that answers 429 is paced at the rate that it accepts, in Redis and in memory."""

import contextlib
import functools
import itertools
import random

import pytest

from crawler_project.model.outcome import HostHealth
from crawler_project.model.task import Task
from crawler_project.reports.status import read_status
from crawler_project.strategies import local
from tests.frontier import limits
from tests.frontier.clock import Clock
from tests.frontier.limits import at_once, bucket, fixed_window, sliding_window
from tests.frontier.test_hosts import A, B, InMemory, InRedis, hosts  # noqa: F401

REFUSED = HostHealth("refusing", new_page=True, probe_at=99, why="HTTP 429")


@pytest.fixture(autouse=True)
def same_backoffs():
    random.seed(1)


@pytest.fixture
def memory(monkeypatch):
    with contextlib.closing(Clock(monkeypatch)) as clock:
        driver = InMemory(clock)
        driver.configure()
        yield driver


@pytest.fixture
def redis(monkeypatch, redis_server, crawl):
    with contextlib.closing(Clock(monkeypatch, redis_server.client)) as clock:
        yield InRedis(clock, crawl)


@pytest.mark.parametrize("retry_after", [False, True], ids=["silent", "retry-after"])
@pytest.mark.parametrize(
    ("limit", "arguments", "pages", "least_seconds"),
    [
        (sliding_window, (10, 1), 400, 40),
        (sliding_window, (10, 1, True), 400, 40),
        (sliding_window, (30, 60), 200, 360),
        (fixed_window, (30, 60), 200, 360),
        (bucket, (5,), 200, 40),
        (bucket, (10, 20), 420, 40),
        (bucket, (1,), 100, 100),
        (bucket, (0.5,), 100, 200),
        (at_once, (1,), 200, 40),
    ],
)
def test_limit_is_learnt(memory, limit, arguments, pages, least_seconds, retry_after):
    memory.add_pages(pages)
    latency = 0.2 if limit is at_once else 0.02
    account = limits.crawl(memory, limit(*arguments), retry_after, lambda: latency, step_ms=4)
    assert (account.failed, len(account.served)) == ([], pages)
    assert account.refused <= 30
    assert account.seconds < 1.7 * least_seconds


@pytest.mark.parametrize("seed", range(12))
def test_uneven_answers_do_not_make_it_relearn_a_sliding_window(memory, seed):
    memory.add_pages(400)
    latency = functools.partial(random.Random(seed).uniform, 0.005, 0.06)
    account = limits.crawl(memory, sliding_window(10, 1), latency=latency, step_ms=7)
    assert account.refused <= 15 and account.seconds < 58


def test_redis_and_memory_learn_the_same(redis):
    memory, chance, paces = InMemory(redis.clock), random.Random(3), set()
    has_credit = set()
    for driver in (redis, memory):
        driver.configure(robots=False, per_host=1)
        driver.add([Task(f"{A}/{n}") for n in range(400)])
    for share in (0.05, 0.5, 0.1, 0.02, 0.3, 0.1):
        for _ in range(60):
            leases = redis.one(), memory.one()
            assert leases[0].pace == leases[1].pace
            paces.add(leases[0].pace)
            health = REFUSED if chance.random() < share else HostHealth("working")
            redis.finish(leases[0], health)
            memory.finish(leases[1], health)
            host = memory.frontier._hosts["a.test"]
            has_credit.add(bool(host.learnt and host.learnt.credit))
            due = host.next - redis.clock.monotonic()
            redis.clock.advance(max(0, due) + chance.choice([0.002, 0.02]))
    assert len(paces) > 25 and has_credit == {False, True}


@pytest.mark.parametrize("strategy", ["shared", "local"])
def test_no_page_fails_even_with_one_retry(redis, strategy, tmp_path, monkeypatch):
    redis.configure(retries=1, strategy=strategy)
    pages = [Task(f"{A}/{n}") for n in range(40)]
    if strategy == "local":
        monkeypatch.setattr(local, "time", redis.clock)
        redis.frontier = local.LocalFrontier(redis.crawl, "worker", 50, tmp_path)
    redis.frontier.add(pages)
    account = limits.crawl(redis, bucket(1), step_ms=50)
    redis.frontier.close()
    assert (account.failed, len({url for _, url in account.served})) == ([], 40)
    assert account.refused < 15


def test_only_page_in_hand_outlasts_a_window_of_a_minute(hosts):  # noqa: F811
    def links(url):
        number = int(url.rpartition("/")[2]) + 1
        return [Task(f"{A}/{number}")] * (number < 8)

    hosts.configure()
    hosts.add_pages(1)
    account = limits.crawl(hosts, fixed_window(5, 60), links=links, step_ms=100)
    assert (account.failed, len({url for _, url in account.served})) == ([], 8)


@pytest.mark.parametrize(("rate", "until", "within"), [(5, 20, 30), (1, 30, 70), (0.001, 10, 15)])
def test_pace_recovers_when_the_refusals_stop(memory, rate, until, within):
    memory.add_pages(1000)
    limit = bucket(rate)
    account = limits.crawl(memory, lambda now, *rest: now < until and limit(now, *rest))
    assert not account.failed
    assert account.seconds < until + within
    assert account.served[-1][0] - account.served[-200][0] < 1.2


def test_stray_refusal_costs_a_second(memory):
    memory.add_pages(1000)
    requests = itertools.count()
    assert limits.crawl(memory, lambda *_: next(requests) == 50).seconds < 5 + 1.5


@pytest.mark.parametrize(("share", "seconds"), [(0.05, 25), (0.2, 100)])
def test_gap_is_dropped_if_refusals_come_at_any_pace(memory, share, seconds):
    """The pages take 5 s, and each refusal holds the host for over 0.1 s."""
    memory.add_pages(1000)
    chance = random.Random(2)
    account = limits.crawl(memory, lambda *_: chance.random() < share, step_ms=4)
    assert account.seconds < seconds


def test_limit_is_learnt_after_refusals_that_came_at_any_pace(memory):
    memory.add_pages(1000)
    chance, limit, refused = random.Random(2), bucket(5), []

    def answer(now, *rest):
        if now < 12:
            return chance.random() < 0.1
        refused.append(limit(now, *rest))
        return refused[-1]

    assert not limits.crawl(memory, answer, step_ms=4).failed
    assert len(refused) > 300 and sum(map(bool, refused)) < 0.1 * len(refused)


def test_fast_limit_with_a_small_burst_is_learnt(memory):
    memory.add_pages(1000)
    account = limits.crawl(memory, bucket(50, 5), step_ms=4)
    assert account.refused <= 30 and account.seconds < 30


@pytest.mark.parametrize("number", [5, 59])
def test_url_that_is_always_refused_fails_after_its_retries(hosts, number):  # noqa: F811
    hosts.configure()
    hosts.add_pages(60)
    account = limits.crawl(hosts, lambda now, url, busy: url == f"{A}/{number}", step_ms=20)
    assert (account.failed, account.refused) == ([f"{A}/{number}"], 4)
    assert sorted(at for at, _ in account.served)[58] < 2
    assert account.seconds < 12


def test_host_that_refuses_for_good_is_given_up(memory):
    memory.add_pages(500)
    account = limits.crawl(memory, lambda now, *_: now > 0.1, step_ms=20)
    assert account.failed and account.refused < 70 and account.seconds < 800


def test_refusing_host_gets_one_request_at_a_time_and_holds_no_other(hosts):  # noqa: F811
    hosts.configure(robots=False)
    hosts.add_pages(9)
    for lease in hosts.lease():
        hosts.finish(lease, REFUSED)
    hosts.add_pages(1, B)
    assert hosts.one().task.url == f"{B}/0"
    hosts.frontier.start(hosts.after(0.1))
    hosts.clock.advance(5)
    assert hosts.lease() == []


def test_status_says_why_the_host_is_slow(redis):
    redis.configure(robots=False, per_host=1)
    redis.add_pages(5)
    redis.finish(redis.one(), REFUSED)
    assert [each.why for each in read_status(redis.crawl).hosts] == ["HTTP 429"]
    redis.succeed(redis.after(0.1))
    why = "paced at 10.0 requests a second after HTTP 429"
    assert [each.why for each in read_status(redis.crawl).hosts] == [why]
