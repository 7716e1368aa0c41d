"""--per-domain caps all hosts of a registrable domain together, in Redis and in memory."""

import random
from collections import Counter

import pytest

from crawler_project.frontier.crawl import pairs
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.waiters import Waiter
from crawler_project.model.outcome import HostChecked, HostHealth, Outcome, Release, Retry
from crawler_project.model.task import Task
from crawler_project.reports.status import read_status
from crawler_project.rules.domains import domain_of_host
from crawler_project.rules.retry import CHECK_WAIT
from crawler_project.rules.urls import host_of
from tests.frontier.test_hosts import B, hosts  # noqa: F401
from tests.frontier.test_pace import redis  # noqa: F401

# ruff: noqa: F811


def subdomains(count, domain="a.test", pages=1):
    return [Task(f"http://u{n}.{domain}/{k}") for n in range(count) for k in range(pages)]


@pytest.mark.parametrize(
    ("options", "urls", "at_once"),
    [
        ({}, "http://u{}.a.test/", 16),
        ({"per_host": 20}, "http://u{}.a.test/", 20),
        ({"per_domain": 2}, "http://a.test/{}", 2),
        ({}, "https://u{}.shop.co.uk/", 16),
        ({}, "https://www.shop{}.co.uk/", 30),
        ({}, "https://user{}.github.io/", 30),
        ({}, "http://10.0.0.{}/", 30),
        ({}, "http://10.0.0.1:80{}/", 16),
        ({}, "http://[::1]:80{}/", 16),
        ({}, "http://a.test:80{}/", 16),
    ],
)
def test_hosts_of_a_domain_share_its_slots(hosts, options, urls, at_once):
    hosts.configure(robots=False, **options)
    hosts.add(Task(urls.format(n)) for n in range(30))
    leases = hosts.lease()
    assert (len(leases), hosts.lease()) == (at_once, [])
    for lease in leases:
        hosts.succeed(lease)
    assert (len(hosts.drain()), hosts.finished()) == (30 - at_once, True)


@pytest.mark.parametrize("seed", range(3))
def test_limit_holds_and_nothing_is_left_whatever_happens(hosts, seed):
    chance, in_flight, done = random.Random(seed), [], []
    hosts.configure(per_domain=3, per_host=2, max_pages=50 * (seed == 2))
    hosts.add(subdomains(10, pages=4) + subdomains(5, "b.test", pages=4))
    for _ in range(2000):
        in_flight += hosts.lease()
        busy = Counter(domain_of_host(host_of(each.task.url)) for each in in_flight)
        assert max(busy.values(), default=0) <= 3
        hosts.clock.advance(0.1)
        if not in_flight:
            if hosts.finished():
                break
            continue
        lease, luck = in_flight.pop(chance.randrange(len(in_flight))), chance.random()
        if luck < 0.1:
            hosts.end(lease, Release(), sent=False)
        elif lease.is_host_check:
            hosts.end(lease, HostChecked("answered", "", chance.choice([0, 0, 0.5])))
        elif luck < 0.3:
            hosts.end(lease, Retry(lease.task, 0.3), HostHealth(hold=1, why="HTTP 503"))
        else:
            hosts.succeed(lease)
            done.append(lease.task.url)
    assert len(done) == len(set(done)) == (50 if seed == 2 else 60)


def test_slot_goes_to_a_host_that_can_use_it(hosts):
    hosts.configure(robots=False, per_domain=2, per_host=2)
    hosts.add(subdomains(1, pages=2))
    first, _ = hosts.lease()
    for tasks in ([Task("http://u0.a.test/2")], [Task("http://u1.a.test/")]):
        hosts.clock.advance(1)
        hosts.add(tasks)
        assert hosts.lease() == []
    hosts.finish(first, HostHealth(hold=600, why="HTTP 503"))
    assert hosts.one().task.url == "http://u1.a.test/"


def test_large_host_does_not_keep_the_domains_slots(hosts):
    hosts.configure(robots=False, per_domain=1)
    hosts.add(subdomains(1, pages=20))
    first = hosts.one()
    hosts.add([Task("http://z.a.test/")])
    assert hosts.lease() == []
    hosts.clock.advance(1)
    hosts.succeed(first)
    assert hosts.one().task.url == "http://z.a.test/"


def test_thousands_of_waiting_hosts_hold_up_no_other_domain_and_no_call(redis, redis_server):
    redis.configure(robots=False)
    redis.add(subdomains(2000))
    redis.clock.advance(1)
    redis.add_pages(1, B)
    leases = [each for _ in range(20) for each in redis.lease()]
    assert (len(leases), leases[-1].task.url) == (17, f"{B}/0")
    redis_server.client.config_resetstat()
    redis.succeed(leases[0])
    redis.one()
    assert sum(each["calls"] for each in redis_server.client.info("commandstats").values()) < 80
    why = "16 requests at once on a.test (--per-domain)"
    assert why in [each.why for each in read_status(redis.crawl).hosts]


def test_limit_is_for_all_workers_and_can_be_raised(redis):
    redis.configure(robots=False, per_domain=2)
    redis.add(subdomains(10))
    leases, first = redis.lease(), redis.frontier
    redis.frontier = Frontier(redis.crawl, "other", 50)
    assert (len(leases), redis.lease()) == (2, [])
    redis.crawl.reclaim_all()
    redis.crawl.configure({"per_domain": 5})
    redis.frontier = first
    redis.clock.advance(1)
    assert sum(len(redis.lease()) for _ in range(4)) == 5


def download(driver, url, parent=None, for_host_check=False):
    granted = []
    driver.frontier.acquire(Waiter(url, parent, granted.append, for_host_check))
    driver.lease()
    return granted


def test_download_needs_a_slot_of_its_domain(redis):
    redis.configure(robots=False, per_domain=1)
    redis.add(subdomains(3))
    page = redis.one()
    granted = download(redis, "http://images.a.test/1.png", page)
    assert not granted
    redis.frontier.vacate(page, None)
    assert (redis.lease(), len(granted)) == ([], 1)
    redis.frontier.end(granted[0], Outcome(Release()))
    redis.one()


def test_redirected_robots_fetch_does_not_wait_for_ever_for_a_full_domain(redis):
    redis.configure(per_domain=1)
    redis.add([Task("http://u.a.test/"), Task("http://u.b.test/")])
    check, _ = sorted(redis.lease(), key=lambda lease: lease.task.url)
    assert download(redis, "http://www.a.test/robots.txt", check, True)
    granted = download(redis, "http://www.b.test/robots.txt", check, True)
    assert not granted
    redis.clock.advance(CHECK_WAIT + 1)
    redis.lease()
    assert granted


def test_hosts_and_leases_that_were_stored_without_domains_go_on(redis):
    redis.configure(robots=False, per_domain=30)
    redis.add(subdomains(30))
    redis.frontier.concurrency = 10
    old, home = redis.lease(), redis.crawl.home
    for name, entry in pairs(home.command("HGETALL", "hosts")):
        home.command("HSET", "hosts", name, entry.partition(b"\t")[0])
    home.command("DEL", "domains")
    home.command("HDEL", "meta", "has_domains")
    redis.configure(per_domain=12)
    new = redis.lease()
    assert (len(old), len(new)) == (10, 2)
    for lease in old + new:
        redis.succeed(lease)
    assert (len(redis.drain()), redis.finished()) == (18, True)
    assert not home.command("EXISTS", "domains")
