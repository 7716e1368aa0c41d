"""An unfinished crawl of format 1 on a real Redis Cluster, and migrations that are cut short."""

import contextlib
import zlib
from collections import Counter
from types import SimpleNamespace

import pytest

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.placement import ByHost
from crawler_project.frontier.shard import Shard
from crawler_project.pool.plan import Plan
from crawler_project.pool.spiders import NotOurs, Spiders
from crawler_project.spiders.site import SiteSpider
from crawler_project.store.server import Server, Unavailable
from tests.migration.release import OldCluster, dump, migrate, old_keys, restore, stored
from tests.migration.sites import OPTIONS, StallingSite
from tests.support.redis_groups import RedisCluster, ask
from tests.support.redis_server import RedisServer
from tests.support.site import links
from tests.support.waiting import wait_until

SHARDS = 4


def one_site_for_each_shard(stack):
    sites = {}
    while len(sites) < SHARDS:
        site = stack.enter_context(contextlib.closing(StallingSite()))
        sites.setdefault(zlib.crc32(site.host.encode()) % SHARDS, site)
    for site in sites.values():
        site.grow_tree(12).stalls = lambda hit: hit.path.startswith("/page/")
        site.pages["/page/11"] += links(*(other.url for other in sites.values()))
    return list(sites.values())


@pytest.fixture(scope="module")
def original(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with contextlib.ExitStack() as stack:

        def make_redis(**settings):
            server = RedisServer(folder / f"redis-{settings['port']}", **settings)
            stack.callback(server.kill)
            return server

        group, sites = RedisCluster(make_redis), one_site_for_each_shard(stack)
        url = f"{group.url}?shards={SHARDS}"
        with contextlib.closing(OldCluster(release, url, folder)) as old:
            old.start_command("run", *(site.url for site in sites), *OPTIONS, "--per-host", 2)
            for site in sites:
                site.wait_for_stalled(2)
        for site in sites:
            site.answer_all()
        dumps = [dump(node) for node in group.nodes]
        migrate(url)
        with contextlib.closing(Server(url)) as server:
            shards = ByHost(Crawl(server).home, "site", SHARDS).shards
        yield SimpleNamespace(
            group=group,
            url=url,
            sites=sites,
            dumps=dumps,
            migrated=stored(*group.nodes),
            metas=[shard.key("meta") for shard in shards],
        )


@pytest.fixture(autouse=True)
def group(original):
    for node, dumped in zip(original.group.nodes, original.dumps, strict=True):
        restore(node, dumped)
    return original.group


@pytest.fixture
def cluster(original, make_cluster):
    return make_cluster(original.url)


def formats(original):
    return [ask(original.group.owner_of(key), "HGET", key, "format") for key in original.metas]


@contextlib.contextmanager
def writes_paused(node):
    ask(node, "CLIENT", "PAUSE", 60_000, "WRITE")
    try:
        yield
    finally:
        ask(node, "CLIENT", "UNPAUSE")


def waiting_clients(node):
    return node.client.info("clients")["blocked_clients"]


def test_crawl_goes_on_in_its_old_shards(original, cluster, group):
    assert all(original.dumps), "each node has a shard"
    assert sorted(cluster.run()) == sorted(url for site in original.sites for url in site.urls)
    for site in original.sites:
        assert site.answered == Counter(list(site.pages))
    assert not old_keys(*group.nodes)
    cluster.command("reset", "--yes")
    assert stored(*group.nodes) == {}


class Killed(BaseException):
    pass


@pytest.mark.parametrize("done", range(SHARDS + 1))
def test_migration_goes_on_after_any_number_of_shards(original, group, monkeypatch, done):
    real = Shard.commands

    def dying(shard, commands):
        if formats(original).count("2") == done == 0 and commands[0][0] == "EVAL":
            raise Killed
        replies = real(shard, commands)
        if formats(original).count("2") == done > 0:
            raise Killed
        return replies

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Shard, "commands", dying)
        migrate(original.url)
    assert formats(original) == ["2"] * done + ["1"] * (SHARDS - done)
    migrate(original.url)
    assert stored(*group.nodes) == original.migrated


def test_killed_migration_is_refused_by_the_release_and_goes_on(original, group, cluster, make_old):
    first = {group.owner_of(key) for key in (original.metas[0], "crawler-project:crawls")}
    node = next(node for node in group.nodes if node not in first)
    with writes_paused(node):
        process = cluster.start_command("status")
        wait_until(lambda: waiting_clients(node), "the migration to reach this node")
        process.kill()
        wait_until(lambda: not waiting_clients(node), "its connection to close")
    assert set(formats(original)) == {"1", "2"}
    assert "stored in format 2" in make_old(original.url).command("run", exits=1).stderr
    migrate(original.url)
    assert stored(*group.nodes) == original.migrated


def test_two_processes_can_migrate_at_once(original, group, cluster):
    node = group.owner_of(original.metas[0])
    with writes_paused(node):
        processes = [cluster.start_command("configure") for _ in range(2)]
        wait_until(lambda: waiting_clients(node) == 2, "both to find format 1")
    assert [process.wait() for process in processes] == [0, 0]
    assert stored(*group.nodes) == original.migrated


def test_migration_is_not_done_until_each_replica_has_it(original, group, monkeypatch):
    """Otherwise a failover could put one shard back into format 1, for good."""
    # No node has a replica, so this is what a replica that lags looks like.
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="does not keep up"):
        patch.setattr(Server, "has_replica", lambda _, key: key == original.metas[-1])
        migrate(original.url)
    assert ask(group.owner_of(original.metas[0]), "HGET", original.metas[0], "migrating")
    migrate(original.url)
    assert not ask(group.owner_of(original.metas[0]), "HGET", original.metas[0], "migrating")


def test_pool_waits_for_a_worker_that_knows_the_spider(original, monkeypatch):
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "crawler_project.settings")
    spiders = Spiders(Plan(original.url))
    with contextlib.closing(Server(original.url)) as server:
        crawl = Crawl(server)
        assert crawl.find()
        with pytest.raises(NotOurs, match="earlier release"):
            spiders.for_crawl(crawl)
        Frontier(crawl, "w", 1).close()
        assert spiders.for_crawl(crawl) is SiteSpider
