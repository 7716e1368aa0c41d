"""What the crawls in one Redis have in common: the placement of hosts, and the registry."""

import contextlib

import pytest
from redis.crc import key_slot

from crawler_project.frontier import registry
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.task import Task
from crawler_project.store.server import Server
from tests.frontier.steps import drain

DOMAINS = [f"site{n}.{suffix}" for n in range(20) for suffix in ("com", "co.uk", "github.io")]


@pytest.fixture
def open_crawl(redis_server):
    with contextlib.ExitStack() as stack:

        def open_one(name, shards=1, url=redis_server.url):
            server = stack.enter_context(contextlib.closing(Server(url)))
            server.shards = shards
            crawl = Crawl(server, name)
            crawl.open()
            crawl.configure({"robots": False})
            return crawl

        yield open_one


def test_all_hosts_of_a_domain_are_in_one_shard(open_crawl):
    crawl = open_crawl("site", shards=4)
    for domain in DOMAINS:
        hosts = [domain, f"www.{domain}", f"a.b.{domain}:8080"]
        before = [each.queued for each in crawl.snapshot()]
        crawl.add(Task(f"http://{host}/") for host in hosts)
        added = [each.queued - old for each, old in zip(crawl.snapshot(), before, strict=True)]
        assert sorted(added) == [0, 0, 0, 0, 3]
    assert [each.queued > 0 for each in crawl.snapshot()] == [False, True, True, True, True]


def test_two_crawls_keep_a_host_in_the_same_slot_and_in_keys_of_their_own(open_crawl):
    crawls = open_crawl("one", shards=4), open_crawl("another", shards=4)
    for host in (*DOMAINS, "127.0.0.1:81", "[::1]:81", ""):
        one, another = (crawl.shard_of(host).key("hosts") for crawl in crawls)
        assert one != another
        assert key_slot(one.encode()) == key_slot(another.encode())


def test_registry_lists_a_crawl_until_it_is_reset(open_crawl):
    one, another, _ = open_crawl("one"), open_crawl("another", shards=3), open_crawl("one")
    assert not Crawl(one.server, "absent").find()
    assert registry.names(one.server) == ["another", "one"]
    another.reset()
    assert registry.names(one.server) == ["one"]


@pytest.mark.parametrize("shards", [1, 3])
def test_user_who_may_not_touch_the_registry_can_crawl(redis_server, open_crawl, shards):
    other = open_crawl("other")
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~site:*", "+@all")
    crawl = open_crawl("site", shards, redis_server.url.replace("//", "//u:pw@"))
    crawl.add([Task("http://a.test/")])
    assert drain(Frontier(crawl, "w", 1)) == ["http://a.test/"]
    assert crawl.finished(0)
    assert (registry.names(crawl.server), registry.names(other.server)) == ([], ["other"])
    crawl.reset()
    assert redis_server.client.keys("site:*") == []
