import contextlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project import CrawlError, SeenSet
from crawler_project.frontier import codec
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.records import read_records
from crawler_project.frontier.scripts import script
from crawler_project.frontier.shard import KEYS
from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.reports.status import read_status
from crawler_project.rules import urls
from crawler_project.store.fake import in_memory
from crawler_project.store.server import Gone, Server, Unavailable
from tests.frontier.steps import commit, drain, lease


@pytest.fixture(params=["redis-server", "fakeredis"])
def crawl(request):
    with contextlib.ExitStack() as stack:
        real = request.param == "redis-server"
        url = (
            request.getfixturevalue("redis_server").url
            if real
            else stack.enter_context(in_memory())
        )
        opened = Crawl(stack.enter_context(contextlib.closing(Server(url))))
        opened.open()
        opened.configure({"robots": False})
        yield opened


def test_higher_priority_goes_first_and_equal_ones_keep_their_order(crawl):
    priorities = [0, -5, 10**12, 0, 3] * 40
    crawl.add(Task(f"http://a.test/{'x' * 30}/{n}", priority=p) for n, p in enumerate(priorities))
    order = [int(url.rpartition("/")[2]) for url in drain(Frontier(crawl, "w", 4))]
    assert order == sorted(range(200), key=lambda n: -priorities[n])


def test_busy_host_does_not_hold_up_another(crawl):
    crawl.add([*(Task(f"http://a.test/{n}") for n in range(50)), Task("http://b.test/")])
    hosts = Counter(urls.host_of(each.task.url) for each in lease(Frontier(crawl, "w", 20)))
    assert hosts == {"a.test": 4, "b.test": 1}


def test_seen_set_forgets_nothing_as_it_grows(crawl):
    tasks = [Task(f"http://a.test/{n}") for n in range(3000)]
    assert crawl.add(tasks[::2]) == 1500
    assert crawl.add(tasks) == 1500
    assert crawl.add(tasks) == 0
    assert max(map(len, crawl.home.command("HVALS", "seen"))) < 150 * urls.FINGERPRINT_SIZE


def test_page_with_more_links_than_one_script_takes_loses_none(crawl):
    crawl.add([Task("http://a.test/")])
    frontier = Frontier(crawl, "w", 1)
    commit(frontier, lease(frontier)[0], *(f"http://h{n % 90}.test/{n}" for n in range(2000)))
    list(frontier.exchange(leasing=False))
    assert read_status(crawl).queued == 2000


def test_max_pages_is_exact_and_can_be_raised(crawl):
    crawl.add(Task(f"http://h{n % 3}.test/{n}") for n in range(30))
    frontier = Frontier(crawl, "w", 8)
    for limit, more in ((5, 5), (12, 7), (0, 18)):
        crawl.configure({"max_pages": limit})
        frontier.cache.refresh()
        assert len(drain(frontier)) == more
        assert read_status(crawl).state == "finished"


def test_task_that_was_in_two_deaths_runs_alone(crawl):
    crawl.add([Task("http://a.test/poison")])
    for _ in range(2):
        assert lease(Frontier(crawl, "doomed", 8))
        crawl.home.command("HINCRBY", "meta", "clock", 20_000)
        assert crawl.home.run("heartbeat", 10_000, 0, "other", "") == 1
    crawl.add([Task("http://a.test/next"), Task("http://b.test/")])
    frontier = Frontier(crawl, "w", 8)
    (alone,) = lease(frontier)
    assert (alone.task.url, alone.deaths, lease(frontier)) == ("http://a.test/poison", 2, [])
    commit(frontier, alone)
    assert len(lease(frontier)) == 2


def test_lease_that_is_sent_again_after_an_outage_has_its_whole_time(crawl, monkeypatch):
    crawl.add([Task("http://a.test/")])
    frontier = Frontier(crawl, "w", 1)
    with monkeypatch.context() as patched, pytest.raises(Unavailable):
        patched.setattr(frontier.cache, "prepare", Mock(side_effect=Unavailable("down")))
        lease(frontier)
    crawl.home.command("HINCRBY", "meta", "clock", 9_000)
    assert len(lease(frontier)) == 1
    crawl.home.command("HINCRBY", "meta", "clock", 2_000)
    assert crawl.home.run("heartbeat", 10_000, 0, "other", "") == 0


def test_worker_of_a_crawl_that_was_reset_writes_nothing(crawl):
    crawl.add([Task("http://a.test/")])
    frontier = Frontier(crawl, "w", 1)
    commit(frontier, lease(frontier)[0], "http://a.test/next")
    crawl.reset()
    with pytest.raises(Gone):
        lease(frontier)
    assert crawl.server.call("", "KEYS", "*") == []


def test_every_key_of_a_script_is_one_that_reset_deletes():
    names = [
        path.name[:-4]
        for path in (files("crawler_project.frontier") / "lua").iterdir()
        if path.is_file()
    ]
    assert {key for name in names for key in script(name).keys} - KEYS.keys() == {"absent"}


def test_newer_format_is_refused_untouched(crawl):
    crawl.add([Task("http://a.test/")])
    crawl.home.command("HSET", "meta", "format", 99)
    with pytest.raises(CrawlError, match="format 99"):
        Crawl(crawl.server).open()
    assert crawl.snapshot()[0].queued == 1


def test_strategy_is_settled_by_the_first_seed(crawl):
    crawl.configure({"strategy": "local"})
    crawl.add([Task("http://a.test/")])
    with pytest.raises(CrawlError, match="--strategy local"):
        crawl.configure({"strategy": "shared"})


def test_later_record_replaces_the_earlier(crawl):
    frontier = Frontier(crawl, "w", 1)
    for status in (500, 502, 200):
        crawl.add([Task("http://a.test/", key=str(status), replaces=True)])
        (leased,) = lease(frontier)
        frontier.end(leased, Outcome(Done(Record(leased.task.url, status=status), Counter())))
    lease(frontier)
    assert [record.status for record in read_records(crawl)] == [200]


def test_exactly_one_of_many_wins_a_claim(redis_server):
    pages = [f"http://a.test/{n}" for n in range(200)]
    with contextlib.closing(SeenSet(redis_server.url)) as seen, ThreadPoolExecutor(8) as pool:
        won = pool.map(lambda _: [url for url in pages if seen.claim(url)], range(8))
        assert sorted(url for some in won for url in some) == sorted(pages)
        assert seen.claim_many(["http://A.test/%31#x", "http://b.test", "http://b.test/"]) == [
            "http://b.test"
        ]


URLS = st.builds(
    lambda origin, rest: urls.resolve(origin + rest),
    st.sampled_from(["http://a.test/", "https://a.test/", "http://a.test:81/", "http://[::1]/"]),
    st.text("/.ab?#[ \n") | st.lists(st.sampled_from(["a/", "b/", "a", ".html", "?"])).map("".join),
)


@given(URLS, st.none() | URLS, st.integers(0, 2000), st.integers(0, 1), st.none() | st.text())
def test_tasks_and_records_come_back_as_they_were_packed(url, referrer, depth, attempts, title):
    record = Record(url, referrer, depth, title=title, sha256="ab" * 32, fetched_at="now")
    assert codec.unpack_record(codec.pack_record(record)) == record
    task = Task(url, depth, referrer, attempts=attempts, before=record if title else None)
    context, line = codec.pack_task(task)
    assert "\n" not in context + line
    assert codec.unpack_task(codec.host_of(task), context, line) == task
