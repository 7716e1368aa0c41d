"""Crawls on a Sentinel group, and on a Cluster with the hosts spread over its nodes."""

import contextlib
import shutil
import signal
import subprocess
import time

import pytest

from crawler_project.frontier import health
from crawler_project.model.task import Task
from crawler_project.store.server import Server, Unavailable
from tests.support.cluster import read_lines
from tests.support.redis_groups import RedisCluster, SentinelGroup
from tests.support.site import links
from tests.support.waiting import wait_until

HOSTS, PAGES_EACH = 24, 20


@pytest.fixture
def group(tmp_path, make_redis):
    with contextlib.closing(SentinelGroup(tmp_path, make_redis)) as group:
        yield group


@pytest.fixture
def nodes(make_redis):
    return RedisCluster(make_redis)


class Web:
    """Hosts with one tree of pages across them, so that most links lead to another shard."""

    def __init__(self, make_site):
        self.sites = [make_site(f"127.0.0.{n + 1}") for n in range(HOSTS)]
        pages = [(site, f"/{n}") for n in range(PAGES_EACH) for site in self.sites]
        urls = [site.origin + path for site, path in pages]
        for n, (site, path) in enumerate(pages):
            site.pages[path] = links(*urls[n * 3 + 1 : n * 3 + 4])
        self.seed, self.urls = urls[0], sorted(urls)

    @property
    def requested(self):
        return sorted(site.origin + path for site in self.sites for path in site.paths)

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.requested) >= count, f"{count} requests")

    def slow_down(self, cluster):
        cluster.configure(scope="any", per_host=1, lease_time=3)
        for site in self.sites:
            site.delay = 0.1


@pytest.fixture
def web(make_site):
    return Web(make_site)


def test_workers_and_export_follow_a_sentinel_failover(group, make_cluster, site):
    cluster = make_cluster(group.url)
    site.grow_tree(300).delay = 0.02
    cluster.configure(lease_time=2)
    export = cluster.start_command("export", "--follow", "-o", "pages.jsonl")
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    site.wait_for_requests(80)
    group.master.kill()
    assert cluster.finish(*workers, export) == site.urls
    assert sorted(row["url"] for row in read_lines(cluster.folder / "pages.jsonl")) == site.urls
    assert not any(secret in workers[0].output for secret in ("s3cret", "w4tch"))


def test_master_that_was_replaced_is_left_although_it_still_answers(group):
    with contextlib.closing(Server(group.url)) as server:
        server.call("key", "SET", "key", 1)
        group.replace_master()
        port = f"tcp_port:{group.replica.port}".encode()
        wait_until(lambda: port in server.call("key", "INFO", "server"), "the new master", 20)
        assert server.breaks


def test_mistakes_in_a_groups_url_get_one_line(group, alone):
    plain = f"127.0.0.1:{group.master.port}"
    for url, exits, said in [
        (group.url.replace("w4tch", "n0tthis"), 1, "sentinel_username and sentinel_password"),
        (group.url.replace("/main", "/other"), 1, "no Sentinel knows a master named 'other'"),
        (f"redis+sentinel://{plain}", 2, "it must name the master"),
        (f"redis+cluster://{plain}?shards=0", 2, "shards must be from 1 to"),
        (f"redis+cluster://:s3cret@{plain}", 1, "cluster support disabled"),
    ]:
        (line,) = alone.command("status", "--redis", url, exits=exits).output.splitlines()
        assert said in line
        assert not any(secret in line for secret in ("s3cret", "w4tch", "n0tthis"))


def test_cluster_is_seeded_paused_and_resharded_and_fetches_each_page_once(
    nodes, make_cluster, web
):
    cluster = make_cluster(nodes.url)
    web.slow_down(cluster)
    workers = cluster.start_workers(2)
    redis_cli = shutil.which("redis-cli") or "valkey-cli"
    push = [redis_cli, "-c", "-p", str(nodes.nodes[0].port), "lpush", "site:start_urls", web.seed]
    subprocess.run(push, check=True, capture_output=True)
    web.wait_for_requests(20)

    with cluster.crawl() as crawl:
        crawl.pause()
        wait_until(lambda: cluster.status().leased == 0)
        before = web.requested
        time.sleep(0.5)
        assert web.requested == before != web.urls
        crawl.resume()
        keys = [crawl.shard_of(site.host).key("meta") for site in web.sites]
    assert {nodes.owner_of(key) for key in keys} == set(nodes.nodes)

    nodes.move_slot(keys[1], halfway=lambda: time.sleep(0.1))
    nodes.move_slot(crawl.home.key("meta"), halfway=lambda: time.sleep(3.5))
    assert "a slot is being moved" in workers[0].output
    assert cluster.finish(*workers) == web.requested == web.urls


def test_max_pages_is_exact_over_all_shards_and_can_be_raised(nodes, make_cluster, web):
    cluster = make_cluster(nodes.url)
    records = cluster.run(web.seed, "--scope", "any", "--max-pages", 101, "--workers", 2)
    assert len(records) == len(web.requested) == 101
    assert sorted(cluster.run("--max-pages", 0)) == web.requested == web.urls
    cluster.command("reset", "--yes")
    assert [node.client.dbsize() for node in nodes.nodes] == [0, 0, 0]


@pytest.mark.parametrize("strategy", ["master", "local"])
def test_other_strategies_work_on_a_cluster(nodes, make_cluster, web, strategy):
    flags = "--scope", "any", "--strategy", strategy, "--workers", 2
    assert sorted(make_cluster(nodes.url).run(web.seed, *flags)) == web.requested == web.urls


def test_cluster_failover_loses_no_page(make_redis, make_cluster, web):
    nodes = RedisCluster(make_redis, node_timeout=2000)
    failing = nodes.nodes[0]
    nodes.add_replica(failing)
    cluster = make_cluster(f"{nodes.url},127.0.0.1:{nodes.nodes[1].port}")
    web.slow_down(cluster)
    workers = cluster.start_workers(2)
    cluster.push(web.seed)
    web.wait_for_requests(100)
    failing.kill()
    assert cluster.finish(*workers) == web.urls


def test_link_is_not_added_until_a_replica_has_it(nodes, make_cluster):
    with make_cluster(nodes.url + "?shards=1").crawl() as crawl:
        replica = nodes.add_replica(nodes.owner_of(crawl.home.key("meta")))
        wait_until(lambda: crawl.server.has_replica(crawl.home.key("meta")))
        assert crawl.add([Task("http://127.0.0.1/first")]) == 1
        replica.process.send_signal(signal.SIGSTOP)
        for _ in range(2):  # the second time it is known, and still on the master alone
            with pytest.raises(Unavailable, match="does not keep up"):
                crawl.add([Task("http://127.0.0.1/")])
            crawl.server.close()
        replica.process.send_signal(signal.SIGCONT)
        assert crawl.add([Task("http://127.0.0.1/")]) == 0


def test_every_node_is_checked_and_a_plain_url_is_corrected(nodes, make_cluster):
    cluster = make_cluster(nodes.url)
    with cluster.crawl() as crawl:
        home = nodes.owner_of(crawl.home.key("meta"))
        other = next(node for node in nodes.nodes if node is not home)
        assert health.risks(crawl) == []
        other.client.config_set("maxmemory-policy", "allkeys-lru")
        assert ["noeviction" in risk for risk in health.risks(crawl)] == [True]
    said = cluster.command("status", "--redis", other.url, exits=1).output
    assert "is a Cluster: name it with redis+cluster://" in said
