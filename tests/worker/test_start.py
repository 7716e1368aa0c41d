"""Every worker runs `start`, and the crawl gets each of its requests and items once."""

import contextlib

import pytest

from crawler_project.store.clients import group_client
from tests.support.redis_groups import RedisCluster, SentinelGroup
from tests.support.waiting import wait_until
from tests.worker.projects import notes, warnings, write_project


def test_two_workers_start_once_and_a_slow_start_keeps_the_crawl_open(cluster, project, site, kind):
    site.pages = dict.fromkeys(("/", "/session", "/late"), "")
    project(
        """
        class Mine(Base):
            name = "site"
            start_urls = [SITE + "/"]

            async def start(self):
                async for request in super().start():
                    yield request
                for jar in range(2):
                    yield Request(SITE + "/session", meta={"cookiejar": jar}, dont_filter=True)
                yield {"from": "start"}
                while not os.path.exists("go"):
                    await asyncio.sleep(0.05)
                yield Request(SITE + "/late")

            def parse_page(self, response):
                note(path(response), response.meta.get("cookiejar"))
                yield {"from": path(response)}
        """,
        kind=kind,
        SITE=site.origin,
    )
    workers = cluster.start_workers(2)
    for worker in workers:
        worker.wait_to_say("Every worker runs `start`")
    wait_until(lambda: cluster.status().items == 4, "four items", 20)
    assert cluster.status().state != "finished"
    (cluster.folder / "go").touch()
    cluster.finish(*workers)
    found = notes(cluster)
    assert (found["/"], sorted(found["/session"]), found["/late"]) == ([None], [0, 1], [None])
    assert (cluster.status().items, warnings(cluster)) == (5, {})


def test_start_that_raises_is_a_warning(cluster, project, site, kind):
    project(
        """
        class Mine(Base):
            name = "site"

            async def start(self):
                yield Request(SITE)
                raise KeyError("in start")
        """,
        kind=kind,
        SITE=site.grow_tree(2).url,
    )
    assert cluster.start_worker().wait() == 0
    assert cluster.finish() == site.urls
    assert "in start" in warnings(cluster)["callback-error"].examples[0]


def test_workers_delay_survives_a_reset(cluster, project, site):
    site.grow_tree(3)
    project("class Mine(Base): pass", "CRAWL_DELAY = 0.4; CRAWL_KEEP_ALIVE = True", "site")
    worker = cluster.start_worker()
    cluster.push(site.url)
    worker.wait_to_say("The crawl is finished")
    cluster.command("reset", "--yes")
    cluster.push(site.url)
    site.wait_for_requests(6)
    assert min(site.gaps()) >= 0.3


@pytest.mark.parametrize("group", ["sentinel", "cluster"])
def test_users_own_redis_calls_reach_the_group(
    tmp_path, make_redis, make_cluster, site, kind, group
):
    with contextlib.ExitStack() as stack:
        if group == "cluster":
            url = RedisCluster(make_redis).url
        else:
            url = stack.enter_context(contextlib.closing(SentinelGroup(tmp_path, make_redis))).url
        cluster = make_cluster(url)
        write_project(
            cluster,
            """
            class Mine(Base):
                name = "site"

                def parse_page(self, response):
                    self.server.incr("direct")
                    self.server.pipeline().incr("piped").execute()
                    yield {"mine": 1}
            """,
            "ITEM_PIPELINES = {'scrapy_redis.pipelines.RedisPipeline': 1}",
            kind,
        )
        cluster.push(site.grow_tree(3).url)
        assert cluster.finish(cluster.start_worker()) == site.urls
        client = stack.enter_context(contextlib.closing(group_client(url)))
        assert (client.get("direct"), client.get("piped")) == (b"3", b"3")
        assert client.lrange("site:items", 0, -1).count(b'{"mine": 1}') == 3


def test_worker_that_starts_a_finished_crawl_again_says_so(cluster, project, site):
    source = "class Mine(Base): name, start_urls = 'site', [SITE]"
    project(source, SITE=site.grow_tree(2).url)
    first = cluster.start_worker()
    cluster.finish(first)
    second = cluster.start_worker()
    cluster.finish(second)
    assert ["starts it again" in worker.output for worker in (first, second)] == [False, True]
    assert site.paths == ["/", "/", "/page/1"]
