"""The hosts' state machine: one suite for the Lua scripts and for the frontier in memory."""

import contextlib
from collections import Counter
from dataclasses import replace

import pytest

from crawler_project.frontier.frontier import Frontier
from crawler_project.model.outcome import (
    Done,
    HostChecked,
    HostHealth,
    Outcome,
    Release,
    Replaced,
    Retry,
)
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.options import Options
from crawler_project.rules import robots
from crawler_project.rules.crawl import Rules
from crawler_project.rules.retry import GIVEN_UP_FOR, MANY_PAGES
from crawler_project.strategies.memory import MemoryFrontier
from tests.frontier.clock import Clock

A, SECURE_A, B = "http://a.test", "https://a.test", "http://b.test"
ERROR = "connection: refused"


class Driver:
    """The steps of a worker. A subclass has `configure`, `add`, `lease` and `finished`."""

    def __init__(self, clock):
        self.clock = clock
        self._added = Counter()

    def add_pages(self, count, origin=A):
        """Add /0, /1 and so on. A later call goes on with the next number."""
        first = self._added[origin]
        self._added[origin] += count
        self.add(Task(f"{origin}/{n}") for n in range(first, first + count))

    def one(self, purpose="page"):
        """Return the only lease that is due."""
        leases = self.lease()
        assert [each.purpose for each in leases] == [purpose]
        return leases[0]

    def after(self, seconds, purpose="page"):
        """Return the only lease, which must come due in `seconds` and not before."""
        self.clock.advance(seconds - 0.001)
        assert self.lease() == []
        self.clock.advance(seconds * 0.01 + 0.01)
        return self.one(purpose)

    def end(self, lease, step, health=None, sent=True):
        sent_at = self.clock.monotonic() if sent else None
        self.frontier.end(lease, Outcome(step, sent_at, health or HostHealth()))

    def finish(self, lease, health=None):
        self.end(lease, Done(Record(lease.task.url, attempts=1), Counter()), health)

    def succeed(self, lease):
        self.finish(lease, HostHealth("working", good_url=lease.task.url))

    def fail(self, lease, probe_at=MANY_PAGES, new_page=True):
        self.finish(lease, HostHealth("failing", new_page=new_page, probe_at=probe_at))

    def skip(self, lease):
        self.end(lease, Done(Record(lease.task.url), Counter()), sent=False)

    def answer_robots(self, text="", crawl_delay=0):
        self.end(self.one("robots"), HostChecked("answered", text, crawl_delay))

    def drain(self):
        order = []
        while leases := self.lease():
            for each in leases:
                order.append(each.task.url)
                self.succeed(each)
        return order


class InRedis(Driver):
    def __init__(self, clock, crawl):
        super().__init__(clock)
        self.crawl = crawl
        self.add = crawl.add

    def configure(self, **options):
        self.crawl.configure(options)
        self.frontier = Frontier(self.crawl, "worker", 50)

    def lease(self):
        self.frontier.hurry()
        return [each for batch in self.frontier.exchange() for each in batch]

    def end(self, *arguments, **keywords):
        super().end(*arguments, **keywords)
        list(self.frontier.exchange(leasing=False))

    def finished(self):
        return bool(self.crawl.finished(self.frontier.rules.options.max_pages))


class InMemory(Driver):
    def configure(self, **options):
        self.frontier = MemoryFrontier(Rules(Options(**options)))

    def add(self, tasks):
        for task in tasks:
            self.frontier.put(task)

    def lease(self):
        return list(iter(self.frontier.get_nowait, None))

    def finished(self):
        return self.frontier.finished


@pytest.fixture(params=["redis", "memory"])
def hosts(request, monkeypatch):
    client = request.getfixturevalue("redis_server").client if request.param == "redis" else None
    with contextlib.closing(Clock(monkeypatch, client)) as clock:
        yield InRedis(clock, request.getfixturevalue("crawl")) if client else InMemory(clock)


def test_host_has_no_more_leases_than_its_limit(hosts):
    hosts.configure(robots=False, per_host=2)
    hosts.add([Task(f"{A}/0"), Task(f"{SECURE_A}/1"), Task(f"{A}/2"), Task(f"{A}/3")])
    first, _ = hosts.lease()
    hosts.add_pages(1, B)
    assert hosts.one().task.url == f"{B}/0"
    hosts.succeed(first)
    assert hosts.one().task.url == f"{A}/2"


def test_delay_runs_from_the_start_of_the_request(hosts):
    hosts.configure(robots=False, delay=2)
    hosts.add_pages(3)
    first = hosts.one()
    hosts.clock.advance(5)
    assert (first.pace, hosts.lease()) == (2, [])
    hosts.frontier.start(first)
    assert hosts.after(2).task.url == f"{A}/1"


def test_lease_without_a_request_costs_no_delay(hosts):
    hosts.configure(robots=False, delay=2)
    hosts.add_pages(2)
    hosts.skip(hosts.one())
    assert hosts.one().task.url == f"{A}/1"


@pytest.mark.parametrize(("delay", "crawl_delay"), [(1, 3), (3, 1), (0, 3)])
def test_longer_of_delay_and_crawl_delay_counts(hosts, delay, crawl_delay):
    hosts.configure(delay=delay)
    hosts.add_pages(2)
    hosts.answer_robots(crawl_delay=crawl_delay)
    hosts.succeed(hosts.after(3))
    assert hosts.after(3).pace == 3


def test_crawl_delay_can_get_shorter(hosts):
    hosts.configure()
    hosts.add_pages(3)
    hosts.answer_robots(crawl_delay=10)
    hosts.clock.advance(robots.FRESH_FOR)
    hosts.answer_robots(crawl_delay=1)
    hosts.succeed(hosts.after(10))  # the robots fetch itself still had the old pace
    assert hosts.after(1).pace == 1


def test_longer_crawl_delay_of_two_origins_counts(hosts):
    hosts.configure()
    hosts.add([Task(f"{A}/"), Task(f"{SECURE_A}/")])
    hosts.answer_robots(crawl_delay=5)
    hosts.succeed(hosts.after(5))
    hosts.end(hosts.after(5, "robots"), HostChecked("answered", "", 1))
    assert hosts.after(5).pace == 5


def test_longest_hold_stops_its_host_and_no_other(hosts):
    hosts.configure(robots=False, per_host=2)
    hosts.add_pages(2)
    for lease, seconds in zip(hosts.lease(), (30, 5), strict=True):
        hosts.finish(lease, HostHealth("failing", hold=seconds, why="HTTP 429"))
    hosts.add_pages(1)
    hosts.add_pages(1, B)
    assert hosts.one().task.url == f"{B}/0"
    assert hosts.after(30).task.url == f"{A}/2"


def test_each_origin_fetches_robots_txt_once_before_its_pages(hosts):
    hosts.configure()
    hosts.add_pages(2)
    fetch = hosts.one("robots")
    assert (fetch.task.url, fetch.answered, hosts.lease()) == (f"{A}/robots.txt", False, [])
    hosts.end(fetch, HostChecked("answered", "User-agent: *\nDisallow: /1"))
    assert [each.robots.allows(each.task.url) for each in hosts.lease()] == [True, False]
    hosts.add_pages(1, SECURE_A)
    assert hosts.one("robots").task.url == f"{SECURE_A}/robots.txt"


def test_robots_txt_is_fetched_again_when_it_is_old(hosts):
    hosts.configure(per_host=1)
    hosts.add_pages(2)
    hosts.answer_robots()
    hosts.clock.advance(robots.FRESH_FOR - 1)
    hosts.succeed(hosts.one())
    hosts.clock.advance(2)
    refresh = hosts.one("robots")
    assert refresh.answered
    hosts.end(refresh, HostChecked("answered", "User-agent: *\nDisallow: /"))
    assert not hosts.one().robots.allows(f"{A}/1")


def test_rules_beyond_their_share_of_memory_are_dropped_and_still_obeyed(hosts):
    hosts.configure(memory=1000)
    for origin in (A, B):
        hosts.add_pages(1, origin)
        hosts.answer_robots("User-agent: *\nDisallow: /1")
        hosts.succeed(hosts.one())
    if isinstance(hosts, InRedis):
        assert hosts.frontier.cache.robots_for(A + "/") is None
    hosts.add_pages(1)
    assert not hosts.one().robots.allows(f"{A}/1")


def test_sitemaps_need_robots_txt_but_not_its_rules(hosts):
    hosts.configure(robots=False, sitemaps=True)
    hosts.add_pages(1)
    hosts.answer_robots("User-agent: *\nDisallow: /")
    assert hosts.one().robots is None


def test_failed_robots_fetch_is_tried_again_and_counted(hosts):
    hosts.configure()
    hosts.add_pages(1)
    fetch = hosts.one("robots")
    for tries in (1, 2):
        hosts.end(fetch, HostChecked("silent"), HostHealth(hold=4, why="HTTP 503"))
        fetch = hosts.after(4, "robots")
        assert (fetch.tries, round(fetch.waited)) == (tries, 4 * tries)


def test_released_robots_fetch_is_leased_again_and_is_no_page(hosts):
    hosts.configure()
    hosts.add_pages(1)
    hosts.end(hosts.one("robots"), Release(), sent=False)
    hosts.answer_robots()
    assert hosts.drain() == [f"{A}/0"]


def fail_until_probed(hosts):
    """Let /0 work and the next pages fail. Return the probe."""
    hosts.configure(robots=False, per_host=1)
    hosts.add_pages(MANY_PAGES + 5)
    hosts.succeed(hosts.one())
    for _ in range(MANY_PAGES):
        hosts.fail(hosts.one())
    return hosts.one("probe")


def test_many_failures_in_a_row_lead_to_probes_of_a_page_that_worked(hosts):
    probe = fail_until_probed(hosts)
    hosts.end(probe, HostChecked("silent"), HostHealth(hold=2, why="down"))
    again = hosts.after(2, "probe")
    assert (probe.task.url, again.task.url, again.tries) == (f"{A}/0", f"{A}/0", 1)
    hosts.end(again, HostChecked("answered"))
    hosts.fail(hosts.one())
    assert hosts.one().purpose == "page"  # the failures are counted from zero again


def test_only_one_probe_goes_out_though_slots_are_free(hosts):
    hosts.configure(robots=False, per_host=4)
    hosts.add_pages(2)
    good, bad = hosts.lease()
    hosts.succeed(good)
    hosts.fail(bad, probe_at=0)
    hosts.add_pages(4)
    probe = hosts.one("probe")
    assert (probe.task.url, hosts.lease()) == (f"{A}/robots.txt", [])
    hosts.end(probe, HostChecked("answered"))
    assert [each.purpose for each in hosts.lease()] == ["page"] * 4


@pytest.mark.parametrize("story", ["FFFF", "WFWFWF", "WFrrr"])
def test_failures_that_do_not_point_at_the_host_lead_to_no_probe(hosts, story):
    """W: a page works. F: a new page fails. r: a retry fails."""
    hosts.configure(robots=False, per_host=1)
    hosts.add_pages(len(story) + 1)
    for event in story:
        if event == "W":
            hosts.succeed(hosts.one())
        else:
            hosts.fail(hosts.one(), probe_at=2, new_page=event == "F")
    assert hosts.one().purpose == "page"


def test_page_that_works_ends_the_probing_and_its_count(hosts):
    hosts.configure(robots=False, per_host=3)
    hosts.add_pages(3)
    good, bad, slow = hosts.lease()
    hosts.succeed(good)
    hosts.fail(bad, probe_at=0)
    hosts.add_pages(1)
    hosts.end(hosts.one("probe"), HostChecked("silent"))
    hosts.succeed(slow)
    hosts.clock.advance(100)
    hosts.fail(hosts.one(), probe_at=0)
    hosts.add_pages(1)
    probe = hosts.one("probe")
    assert (probe.tries, probe.waited) == (0, 0)


def test_host_that_was_given_up_fails_its_pages_and_later_recovers(hosts):
    hosts.end(fail_until_probed(hosts), HostChecked("given-up", ERROR))
    hosts.add([Task(f"{SECURE_A}/", priority=1)])
    for origin, wait in ((SECURE_A, GIVEN_UP_FOR - 1), (A, 2)):
        lease = hosts.one()
        assert lease.task.url.startswith(origin) and lease.given_up == ERROR
        hosts.skip(lease)
        hosts.clock.advance(wait)
    lease = hosts.one()
    assert lease.given_up == ""
    hosts.fail(lease)
    assert hosts.one().given_up == ""


def test_origin_without_robots_txt_is_given_up_alone_and_asked_again_later(hosts):
    hosts.configure(delay=1)
    hosts.add_pages(2)
    hosts.end(hosts.one("robots"), HostChecked("given-up", ERROR), sent=False)
    leases = hosts.lease()
    assert [(each.given_up, each.pace) for each in leases] == [(ERROR, 0)] * 2
    hosts.add_pages(1, SECURE_A)
    hosts.answer_robots()
    secure = hosts.after(1)
    assert secure.given_up == ""
    hosts.succeed(secure)
    hosts.clock.advance(GIVEN_UP_FOR)
    hosts.add_pages(1)
    fetch = hosts.one("robots")
    assert (fetch.task.url, fetch.tries, fetch.waited) == (f"{A}/robots.txt", 0, 0)


def test_both_origins_recover_together(hosts):
    hosts.configure()
    for origin in (A, SECURE_A):
        hosts.add_pages(1, origin)
        hosts.end(hosts.one("robots"), HostChecked("given-up", ERROR))
        hosts.skip(hosts.one())
        hosts.clock.advance(GIVEN_UP_FOR * 0.75)
    hosts.add_pages(1)
    assert hosts.one().given_up == ERROR
    hosts.clock.advance(GIVEN_UP_FOR * 0.5)
    hosts.add_pages(1)
    assert hosts.one("robots").task.url == f"{A}/robots.txt"


def test_max_pages_counts_pages_and_not_robots_fetches(hosts):
    hosts.configure(max_pages=3)
    hosts.add_pages(5)
    hosts.answer_robots()
    assert not hosts.finished()
    assert (len(hosts.drain()), hosts.finished()) == (3, True)
    hosts.add_pages(1, B)
    assert hosts.lease() == []


@pytest.mark.parametrize("step", [Done(Record(f"{A}/0"), Counter()), Replaced()])
def test_page_that_was_not_requested_is_refunded(hosts, step):
    hosts.configure(robots=False, max_pages=1)
    hosts.add_pages(1)
    lease = hosts.one()
    hosts.add_pages(2, B)
    assert hosts.lease() == []
    hosts.end(lease, step, sent=False)
    assert (hosts.drain(), hosts.finished()) == ([f"{B}/0"], True)


def test_retried_and_released_pages_count_once_against_max_pages(hosts):
    hosts.configure(robots=False, max_pages=2)
    hosts.add_pages(4)
    retried, released = hosts.lease()
    hosts.end(retried, Retry(replace(retried.task, attempts=1), 3))
    hosts.end(released, Release(), sent=False)
    assert (hosts.drain(), hosts.finished()) == ([f"{A}/1"], False)
    again = hosts.after(3)
    assert (again.task.url, again.task.attempts) == (f"{A}/0", 1)
    hosts.succeed(again)
    assert (hosts.lease(), hosts.finished()) == ([], True)


def test_crawl_at_max_pages_does_not_wait_for_a_held_host(hosts):
    hosts.configure(robots=False, max_pages=2, per_host=1)
    hosts.add_pages(2)
    hosts.finish(hosts.one(), HostHealth("failing", hold=600, why="HTTP 429"))
    hosts.add_pages(1, B)
    assert (hosts.drain(), hosts.finished()) == ([f"{B}/0"], True)


def test_higher_priority_goes_first_and_equal_ones_keep_their_order(hosts):
    hosts.configure(robots=False, per_host=1)
    hosts.add(Task(f"{A}/{n}", priority=p) for n, p in enumerate([0, -1, 5, 1, 5, 0, -1]))
    assert hosts.drain() == [f"{A}/{n}" for n in (2, 4, 3, 0, 5, 1, 6)]


def test_due_retries_go_before_any_priority_in_their_order(hosts):
    hosts.configure(robots=False, per_host=2)
    hosts.add_pages(2)
    for wait, lease in enumerate(hosts.lease(), 1):
        hosts.end(lease, Retry(replace(lease.task, attempts=1), wait))
    hosts.add([Task(f"{A}/urgent", priority=100)])
    hosts.clock.advance(3)
    assert hosts.drain() == [f"{A}/0", f"{A}/1", f"{A}/urgent"]


def test_first_page_of_a_host_goes_before_other_hosts_robots_fetches(hosts):
    hosts.configure(delay=1)
    hosts.add_pages(1)
    check = hosts.one("robots")
    hosts.add_pages(1, B)
    hosts.clock.advance(0.1)
    hosts.end(check, HostChecked("answered"))
    hosts.clock.advance(2)
    assert [each.purpose for each in hosts.lease()] == ["page", "robots"]


def test_idle_host_goes_before_one_that_has_a_request_in_flight(hosts):
    hosts.configure(robots=False)
    hosts.add_pages(1)
    hosts.one()
    hosts.add_pages(1)
    hosts.clock.advance(1)
    hosts.add_pages(1, B)
    assert [each.task.url for each in hosts.lease()] == [B + "/0", A + "/1"]


def test_old_robots_txt_serves_for_a_while_if_it_cannot_be_fetched_again(hosts):
    hosts.configure()
    hosts.add_pages(1)
    hosts.answer_robots("User-agent: *\nDisallow: /no")
    hosts.succeed(hosts.one())
    hosts.clock.advance(robots.FRESH_FOR + 1)
    hosts.add_pages(1)
    check = hosts.one("robots")
    assert check.has_copy
    hosts.end(check, HostChecked("kept"))
    page = hosts.one()
    assert not page.robots.allows(A + "/no")
    hosts.succeed(page)
    hosts.clock.advance(robots.KEPT_FOR + 1)
    hosts.add_pages(1)
    hosts.one("robots")


def test_time_in_which_a_worker_was_offline_does_not_count_against_a_host(hosts):
    hosts.configure()
    hosts.add_pages(1)
    check = hosts.one("robots")
    hosts.clock.advance(100)
    hosts.end(check, Release())
    assert hosts.one("robots").waited == 0
