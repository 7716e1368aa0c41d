"""`crawler list`."""

import contextlib
import json

import pytest

from crawler_project.errors import CrawlError
from crawler_project.frontier import registry
from crawler_project.reports.listing import list_crawls, table
from crawler_project.reports.status import read_status
from crawler_project.store.server import Server
from tests.reports.crawls import make
from tests.support.redis_groups import RedisCluster


def states(server):
    return {each.status.name: each.status.state for each in list_crawls(server, "site")}


def test_list_agrees_with_status_on_a_cluster(make_redis):
    with contextlib.closing(Server(RedisCluster(make_redis).url)) as server:
        crawls = {
            "finished": make(server, "a", 9, fetch=True),
            "idle": make(server, "b", 9, fetch=True),
            "paused": make(server, "c", 3),
            "waiting": make(server, "d"),
        }
        crawls["finished"].warn("blocked", "a.test")
        crawls["idle"].seeds.push(["http://b.test/"])
        crawls["paused"].pause()
        listed = [each.status for each in list_crawls(server, "site")]
        assert listed == [read_status(crawl) for crawl in crawls.values()]
    assert [(each.state, each.fetched) for each in listed] == list(
        zip(crawls, (9, 9, 0, 0), strict=True)
    )
    assert [(each.code, each.examples) for each in listed[0].warnings] == [("blocked", ["a.test"])]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("HSET b:{b}:meta format 9", "stored in format 9"),
        ("HSET b:{b}:meta format 1", "migrates it"),
        ("SET b:{b}:meta text", "b:{b}:meta is a string"),
        ("SET b:{b}:v2:records text", "b:{b}:v2:records is a string"),
        ("HSET b:{b}:v2:options delay {", "cannot read"),
        ("HSET b:{b}:v2:counters warning:later 1", "cannot read"),
    ],
)
def test_unreadable_crawl_is_left_as_it_is_and_hides_no_other(
    redis_server, server, damage, problem
):
    for name in "abc":
        make(server, name, 1)
    redis_server.client.execute_command(*damage.split())
    writes = redis_server.client.info()["rdb_changes_since_last_save"]
    assert states(server) == {"a": "idle", "b": "unreadable", "c": "idle"}
    assert problem in list(table(list_crawls(server, "site")))[3]
    assert redis_server.client.info()["rdb_changes_since_last_save"] == writes


def test_round_trips_do_not_grow_with_the_crawls(server, monkeypatch):
    def round_trips():
        calls, send = [], server.send
        with monkeypatch.context() as patch:
            patch.setattr(server, "send", lambda *given: calls.append(1) or send(*given))
            states(server)
        return len(calls)

    make(server, "first", 1, fetch=True)
    few = round_trips()
    for n in range(50):
        make(server, f"more{n}", 1)
    assert round_trips() <= few


def test_named_crawl_is_listed_though_the_registry_lacks_it(server):
    assert states(server) == {}
    make(server, "site", 1)
    registry.remove(server, "site")
    assert states(server) == {"site": "idle"}


def test_user_who_may_not_read_the_registry_is_told(redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~site:*", "+@all")
    server = Server(redis_server.url.replace("//", "//u:pw@"))
    with contextlib.closing(server), pytest.raises(CrawlError, match="may not read the list"):
        list_crawls(server, "site")


def test_command_shows_names_safely(cluster, server):
    name = "x\x9b2J\u202e"
    make(server, name, 2, fetch=True).warn("blocked", "a.test")
    heading, row = cluster.command("list").stdout.splitlines()
    assert heading.split()[:3] == ["NAME", "STATE", "FETCHED"]
    assert row.split() == [r"x\x9b2J\u202e", "finished", "2", *"0000", "blocked", "(1)"]
    (found,) = json.loads(cluster.command("list", "--json").stdout)
    assert (found["name"], found["fetched"], found["problem"]) == (name, 2, None)
    assert found["warnings"][0]["code"] == "blocked"
