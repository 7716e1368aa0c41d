"""Pools that are stopped or killed, and a Redis that fails or refuses."""

import contextlib
import signal

from tests.support.redis_groups import RedisCluster, SentinelGroup
from tests.support.site import Answer
from tests.support.waiting import wait_until


def test_killed_pool_loses_and_doubles_nothing_on_a_cluster(make_pools, make_redis, make_site):
    pools = make_pools(RedisCluster(make_redis).url)
    sites = {f"crawl-{n}": make_site(f"127.0.0.{n + 1}").grow_tree(10) for n in range(4)}
    for name, site in sites.items():
        site.override = lambda hit: Answer(delay=100) if hit.path == "/page/1" else None
        pools.seed(name, site.url, lease_time=2)
    killed = pools.start_pool()
    wait_until(lambda: all(site.count("/page/1") for site in sites.values()))
    killed.kill()
    for site in sites.values():
        site.override = None
    pool = pools.start_pool("--crawls=2")
    assert {name: pools.urls(name) for name in sites} == {n: s.urls for n, s in sites.items()}
    site.pages["/pushed"] = "New"
    pools.push(site.origin + "/pushed", key=f"{name}:start_urls")
    assert pools.urls(name) == site.urls
    pools.stop(pool)


def test_pool_follows_a_failover_and_hands_back_when_stopped(
    make_pools, make_redis, site, tmp_path
):
    with contextlib.closing(SentinelGroup(tmp_path, make_redis)) as group:
        pools = make_pools(group.url)
        site.grow_tree(60).delay = 0.05
        pool = pools.start_pool()
        pools.seed("before", site.url, lease_time=2)
        site.wait_for_requests(20)
        group.master.kill()
        pool.wait_to_say("Redis is back")
        assert pools.urls("before") == site.urls

        site.pages["/hangs"] = Answer(delay=100)
        pools.seed("after", site.origin + "/hangs")
        wait_until(lambda: site.count("/hangs"))
        pools.stop(pool)
        status = pools.status("after")
        assert (status.queued, status.leased, status.workers) == (1, 0, [])
        assert "s3cret" not in pool.output


def test_user_who_may_not_read_the_registry_is_told_and_gets_site(make_pools, redis_server, site):
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~site:*", "+@all")
    pools = make_pools(redis_server.url.replace("//", "//u:pw@"))
    pool = pools.start_pool()
    pools.push(site.grow_tree(3).url)
    site.wait_for_requests(3)
    assert pools.urls("site") == site.urls
    pool.signal(signal.SIGINT)
    assert (pool.wait(), pool.output.count("cannot list the crawls")) == (0, 1)
