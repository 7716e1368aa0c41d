import contextlib

import pytest

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.task import Task
from crawler_project.rules.cookies import jar_key, parse_cookie
from crawler_project.store.server import Server
from tests.frontier.steps import commit, lease

URL = "http://a.test/"


@pytest.fixture(params=[1, 3], ids=["one shard", "three shards"])
def workers(request, redis_server):
    with contextlib.closing(Server(redis_server.url)) as server:
        server.shards = request.param
        crawl = Crawl(server)
        crawl.open()
        crawl.configure({"robots": False})
        crawl.add([Task(URL)])
        yield Frontier(crawl, "first", 1), Frontier(crawl, "second", 1)


def store(worker, header, jar=""):
    worker.cache.jars.store(jar_key(URL, jar), [parse_cookie(header, URL, 0)])


def header(worker, jar=""):
    return worker.cache.jars.get(jar_key(URL, jar)).header(URL, 0)


def follow_link(worker, leased, other):
    """Commit a page with one link, and return the other worker's lease for that."""
    commit(worker, leased, leased.task.url + "x")
    list(worker.exchange(leasing=False))
    (next_lease,) = lease(other)
    return next_lease


def test_next_lease_of_another_worker_sees_a_cookie_and_its_change(workers):
    first, second = workers
    (leased,) = lease(first)
    for n, (setter, reader) in enumerate([(first, second), (second, first), (first, second)]):
        store(setter, f"session={n}")
        leased = follow_link(setter, leased, reader)
        assert header(reader) == f"session={n}"


def test_named_jars_stay_apart(workers):
    first, second = workers
    (leased,) = lease(first)
    store(first, "user=ann", jar="1")
    store(first, "user=bob", jar="2")
    leased = follow_link(first, leased, second)
    assert [header(second, jar) for jar in ("1", "2", "")] == ["user=ann", "user=bob", ""]


def test_own_cookie_counts_before_it_is_sent(workers):
    first, _ = workers
    store(first, "mine=1")
    assert header(first) == "mine=1"
    assert first.crawl.home.command("HLEN", "cookies") == 0


def test_unsent_cookie_is_kept_when_the_jar_is_read_again(workers):
    first, second = workers
    (leased,) = lease(first)
    store(first, "theirs=1", jar="1")
    leased = follow_link(first, leased, second)
    store(second, "mine=1", jar="1")
    assert header(second, jar="1") == "theirs=1; mine=1"


def test_jars_beyond_their_share_of_memory_are_read_from_redis_again(workers):
    first, second = workers
    (leased,) = lease(first)
    for n in range(10):
        store(first, f"a={n}", jar=str(n))
    follow_link(first, leased, second)
    assert header(first, jar="3") == "a=3"
    first.crawl.configure({"memory": 16_000})
    first.cache.refresh()
    assert first.cache.jars.cached(jar_key(URL, "3")) is None
    assert header(first, jar="3") == "a=3"
