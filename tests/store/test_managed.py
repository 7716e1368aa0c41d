"""A Redis that someone else runs: commands that are missing or forbidden, and URL options."""

import logging
import re

import pytest

from crawler_project.model.task import Task
from crawler_project.store.clients import group_client
from tests.support.cluster import ROOT, read_lines
from tests.support.redis_groups import RedisCluster, ask
from tests.support.waiting import wait_until


def documented_user():
    (line,) = re.findall(r"^ACL SETUSER .*", (ROOT / "docs/redis.md").read_text(), re.MULTILINE)
    return line.split()


def add_user(nodes, *more):
    """Create the documented user with more rules, and return its URL."""
    for node in nodes.nodes:
        ask(node, *documented_user(), *more)
    return nodes.url.replace("//", "//crawler:PASSWORD@")


@pytest.mark.parametrize("how", ["unknown", "forbidden"])
def test_cluster_without_wait_works_and_says_so_once(make_redis, make_cluster, site, caplog, how):
    settings = {"rename_command": "WAIT OTHER"} if how == "unknown" else {}
    nodes = RedisCluster(lambda **given: make_redis(**given, **settings))
    url = nodes.url if how == "unknown" else add_user(nodes, "-wait")
    cluster = make_cluster(url + "?shards=1")
    with cluster.crawl() as crawl, caplog.at_level(logging.INFO):
        nodes.add_replica(nodes.owner_of(crawl.home.key("meta")))
        wait_until(lambda: crawl.server.has_replica(crawl.home.key("meta")))
        assert [crawl.add([Task(f"{site.origin}/page/{n}")]) for n in (1, 2)] == [1, 1]
    assert caplog.text.count("does not allow WAIT") == 1
    assert sorted(cluster.run(site.grow_tree(10).url, "--workers", 2)) == site.urls
    assert cluster.last.stderr.count("does not allow WAIT") == 1
    assert "PASSWORD" not in caplog.text + cluster.last.output


def test_documented_user_works_on_a_cluster(nodes, make_cluster, site):
    cluster = make_cluster(add_user(nodes))
    assert sorted(cluster.run(site.grow_tree(5).url)) == site.urls
    cluster.command("export", "--follow", "--drain", "-o", "drained.jsonl")
    assert len(read_lines(cluster.folder / "drained.jsonl")) == 5
    with group_client(cluster.url) as client:
        assert client.incr("site:mine") == 1
    add_user(nodes, "-cluster")  # which -@admin does in Redis 6.2
    (line,) = cluster.command("status", exits=1).output.splitlines()
    needed = line.split("'")[-2]
    assert needed in documented_user()
    add_user(nodes, "-cluster", needed)
    cluster.command("reset", "--yes")


@pytest.mark.parametrize("kind", ["redis_server", "group", "nodes"])
def test_url_may_ask_for_resp3(request, make_cluster, site, kind):
    url = request.getfixturevalue(kind).url
    cluster = make_cluster(url + ("&" if "?" in url else "?") + "protocol=3")
    assert sorted(cluster.run(site.grow_tree(5).url)) == site.urls
    with group_client(cluster.url) as client:
        assert client.incr("mine") == 1


def test_unknown_protocol_gets_one_line(redis_server, alone):
    done = alone.command("status", "--redis", redis_server.url + "?protocol=4", exits=2)
    (line,) = done.output.splitlines()
    assert "protocol must be 2 or 3" in line
