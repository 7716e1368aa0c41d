"""Somebody else's scrapy-redis project, plus one line."""

import json
import pickle
import re

from tests.support.cluster import read_lines
from tests.support.site import Answer, in_turn, links, redirect
from tests.support.waiting import wait_until

FOLLOWER = """
class Shop(RedisSpider):
    name = "shop"

    def parse(self, response):
        yield from response.follow_all(css="a")
"""


def crawl_shop(cluster, *seeds, workers=1):
    started = cluster.start_workers(workers, "shop")
    cluster.push(*seeds, key="shop:start_urls")
    cluster.finish(*started, name="shop")
    return started[0].output


def items(cluster):
    return read_lines(cluster.folder / "items.jsonl")


def test_every_item_leaves_a_slow_pipeline_despite_two_kills(cluster, project, site):
    site.grow_tree(800)
    project(
        """
        class Shop(RedisSpider):
            name = "shop"

            def parse(self, response, trail=()):
                yield {"url": response.url, "depth": len(trail)}
                yield from response.follow_all(css="a", cb_kwargs={"trail": (*trail, response.url)})

        class Slow:
            async def process_item(self, item):
                await asyncio.sleep(0.05)
                with open("delivered", "a") as file:
                    print(item["url"], item["depth"], file=file)
                return item
        """,
        "ITEM_PIPELINES = {'spider.Slow': 1}; CRAWL_LEASE_TIME = 2; CRAWL_PER_HOST = 8; FEEDS = {}",
    )
    workers = cluster.start_workers(3, "shop")
    cluster.push(site.url, key="shop:start_urls")
    for requests in (200, 450):
        site.wait_for_requests(requests)
        workers.pop().kill()
    assert cluster.finish(*workers, name="shop") == site.urls
    delivered = dict(
        line.split() for line in (cluster.folder / "delivered").read_text().splitlines()
    )
    assert sorted(delivered) == site.urls
    assert delivered[site.origin + "/page/799"] == "5"


def test_requests_behave_as_before(cluster, project, site, make_site):
    outside = make_site("127.0.0.2")
    site.pages = dict.fromkeys(("/low", "/high", "/twice", "/once", "/form", "/new"), "")
    site.pages |= {"/?q=1": "", "/old": redirect("/new"), "/flaky": in_turn(Answer(status=503), "")}
    project(
        f"""
        @dataclasses.dataclass
        class Product:
            tags: set

        class Shop(RedisSpider):
            name = "shop"
            allowed_domains = ["127.0.0.1"]

            def parse(self, response):
                yield {{"seed": response.meta["job"]}}
                yield response.follow("/low", self.note, priority=-1)
                for _ in range(2):
                    yield response.follow("/once", self.note)
                    yield response.follow("/twice", self.note, dont_filter=True)
                for body in ("a", "b", "a"):
                    yield response.follow("/form", self.note, method="POST", body=body)
                meta = {{"item": Product({{(1, b"x")}})}}
                yield response.follow("/high", self.note, priority=9, meta=meta)
                for path in ("/old", "/flaky", "/missing", "{outside.url}"):
                    yield response.follow(path, self.note, errback=self.failed)
                yield response.follow("/never", self.note, cb_kwargs={{"jobs": [open(os.devnull)]}})

            def note(self, response):
                if "item" in response.meta:
                    yield {{"item": response.meta["item"] == Product({{(1, b"x")}})}}
                if "redirect_urls" in response.meta or "retry_times" in response.meta:
                    yield {{"came": response.url.rpartition("/")[2]}}

            def failed(self, failure):
                yield {{"failed": failure.value.response.status}}
        """,
        "CONCURRENT_REQUESTS = 1",
    )
    output = crawl_shop(cluster, json.dumps({"url": site.url, "meta": {"job": 7}, "q": "1"}))
    expected = [{"seed": 7}, {"item": True}, {"came": "new"}, {"came": "flaky"}, {"failed": 404}]
    assert sorted(items(cluster), key=str) == sorted(expected, key=str)
    order = [hit.path for hit in site.log if hit.path != "/flaky"]
    assert (order[:2], order[-1]) == (["/?q=1", "/high"], "/low")
    assert [site.count(path) for path in ("/once", "/twice", "/form", "/robots.txt")] == [
        1,
        2,
        2,
        0,
    ]
    assert (site.gaps("/flaky")[0] >= 1, outside.log) == (True, [])
    assert "cb_kwargs['jobs'][0] is a _io.TextIOWrapper" in output


def test_crawl_spider_rules_and_its_own_seed_format(cluster, project, site):
    site.pages = {"/list/1": links("/item/1", "/list/2", "/other"), "/list/2": links("/item/2")}
    site.pages |= {"/item/1": "", "/item/2": ""}
    project(f"""
        class Shop(RedisCrawlSpider):
            name = "shop"
            rules = [Rule(LinkExtractor("/list/")), Rule(LinkExtractor("/item/"), "parse_item")]

            def make_request_from_data(self, data):
                return scrapy.Request("{site.origin}/list/%d" % int(data))

            def parse_item(self, response):
                yield {{"text": response.meta["link_text"]}}
    """)
    crawl_shop(cluster, "not a number", "1")
    assert (items(cluster), site.paths) == ([{"text": "link"}] * 2, sorted(site.pages))
    assert "ValueError" in cluster.status("shop").refused_seeds[0].reason


def test_its_delay_and_robots_setting_become_the_clusters(cluster, project, site):
    site.grow_tree(8).pages["/robots.txt"] = "User-agent: *\nDisallow: /page/2"
    project(FOLLOWER, "DOWNLOAD_DELAY = 0.4; ROBOTSTXT_OBEY = True")
    crawl_shop(cluster, site.url, workers=2)
    assert (len(site.hits), site.count("/page/2"), site.count("/robots.txt")) == (7, 0, 1)
    assert min(site.gaps()) >= 0.3


def test_without_persist_only_a_finished_crawl_is_deleted(cluster, redis_server, project, site):
    site.grow_tree(100).delay = 0.02
    project(FOLLOWER, "SCHEDULER_PERSIST = False; SCHEDULER_FLUSH_ON_START = True")
    cluster.push(site.url, key="shop:start_urls")
    first = cluster.start_worker("shop", CLOSESPIDER_PAGECOUNT=20)
    assert first.wait() == 0
    assert "SCHEDULER_FLUSH_ON_START has no meaning" in first.output
    assert cluster.status("shop").queued
    assert cluster.start_worker("shop").wait() == 0
    assert (site.paths, redis_server.client.keys()) == (sorted(site.pages), [])


def test_stock_queue_and_site_options_are_mentioned_and_left_alone(
    cluster, redis_server, project, site
):
    stock = pickle.dumps({"url": site.origin + "/pickled"})
    redis_server.client.zadd("shop:requests", {stock: 0})
    project(FOLLOWER)
    with cluster.crawl("shop") as crawl:
        crawl.configure({"exclude": ["/page/"]})
    output = crawl_shop(cluster, site.grow_tree(1).url)
    assert "To drain it" in output
    assert re.findall(r"(\S+) is for a SiteSpider", output) == ["--exclude"]
    assert (site.paths, redis_server.client.zrange("shop:requests", 0, -1)) == (["/"], [stock])


def test_start_requests_and_idle_handlers_still_work(cluster, project, site):
    site.pages = {"/": "", "/last": ""}
    project(f"""
        class Shop(RedisSpider):
            name = "shop"

            async def start(self):
                yield scrapy.Request("{site.url}")

            def parse(self, response):
                pass

            def spider_idle(self):
                if not self.crawler.stats.get_value("asked"):
                    self.crawler.stats.set_value("asked", True)
                    self.crawler.engine.crawl(scrapy.Request("{site.origin}/last"))
                super().spider_idle()
    """)
    assert cluster.finish(cluster.start_worker("shop"), name="shop") == site.urls


def test_crawler_seed_leaves_seeds_to_the_spider(cluster, project, site):
    project(FOLLOWER)
    (worker,) = cluster.start_workers(1, "shop")
    assert "1 pushed" in cluster.command("seed", site.grow_tree(3).url, "--name", "shop").stdout
    wait_until(lambda: not worker.is_running)
    assert cluster.finish(worker, name="shop") == site.urls


def test_spider_is_told_that_it_keeps_its_own_user_agent(cluster, project, site):
    site.pages["/"] = ""
    project(FOLLOWER, "USER_AGENT = 'mine'")
    cluster.command("configure", "--name", "shop", "--user-agent", "stored")
    assert "sends its own USER_AGENT. The crawl's --user-agent" in crawl_shop(cluster, site.url)
    assert [hit.headers["user-agent"] for hit in site.hits] == ["mine"]
