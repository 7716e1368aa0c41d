"""Crawls whose workers were killed under format 1 are finished under format 2."""

import contextlib
import json
import signal
from collections import Counter

import pytest
import redis

from crawler_project.store import embedded
from tests.migration.release import old_key, old_keys, stored
from tests.migration.sites import OPTIONS, BusySite, StallingSite
from tests.support.cluster import read_lines
from tests.support.site import Answer, links, redirect
from tests.support.waiting import wait_until


@pytest.fixture
def busy():
    with contextlib.closing(BusySite()) as site:
        yield site


@pytest.fixture
def stalling():
    with contextlib.closing(StallingSite()) as site:
        yield site


def interrupt(old, site, client, *arguments):
    site.seed(client)
    old.start_command("run", *OPTIONS, "--per-host", 5, *arguments)
    site.wait_until_busy(client)
    old.close()
    site.answer_all()


def test_shared_crawl_goes_on_and_knows_its_seeds(old, cluster, redis_server, busy):
    interrupt(old, busy, redis_server.client)
    assert redis_server.client.exists(old_key("queue"), old_key("cookies")) == 2

    busy.seed(redis_server.client)
    busy.check(cluster.run().values())
    status = cluster.status()
    assert (status.discovered, status.fetched) == (len(busy.urls), len(busy.urls) - 2)
    assert status.failed_by == {"redirects": 1, "http-500": 1}
    assert not old_keys(redis_server)


def test_local_queues_on_disk_are_taken_over(old, cluster, redis_server, busy, tmp_path):
    state = tmp_path / "state"
    interrupt(old, busy, redis_server.client, "--strategy", "local", "--state", state)
    assert list(state.rglob("*.sqlite"))
    assert sum(map(int, redis_server.client.hvals(old_key("held")))) > 0

    busy.check(cluster.run("--state", state).values())
    assert not list(state.rglob("*.sqlite"))
    assert not old_keys(redis_server)


def test_state_folder_is_resumed(make_old, alone, busy, tmp_path):
    old, state = make_old(None), tmp_path / "state"
    old.start_command("run", busy.url, *OPTIONS, "--per-host", 5, "--state", state)
    url = wait_until(lambda: embedded.running_in(state), "the embedded Redis")
    with redis.Redis.from_url(url, protocol=2) as client:
        client.lpush("site:start_urls", *busy.posts)
        busy.wait_until_busy(client)
    old.close()
    busy.answer_all()

    busy.check(alone.run(busy.url, "--state", state).values())


DYING_PRODUCER = """
import os, signal, sys
from crawler_project.cli import main
from crawler_project.frontier.shard import Shard

moment, real, cursors = sys.argv.pop(1), Shard.run, []

def run(shard, name, *arguments, **options):
    if name == "plan" and arguments[-1]:
        cursors.append(arguments[-1])
    elif name == moment and len(cursors) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(shard, name, *arguments, **options)

Shard.run = run
main()
"""


@pytest.mark.parametrize(
    ("dedupe", "dies_before"), [("exact", "add"), ("bloom", "plan")], ids=["exact", "bloom"]
)
def test_producer_goes_on_from_its_plan_and_cursor(
    old, cluster, redis_server, site, dedupe, dies_before
):
    site.pages = {f"/item/{n}": links("/item/1", f"/more/{n}") for n in range(1, 41)}
    site.pages |= {f"/more/{n}": links("/more/1") for n in range(1, 41)}
    source = "--template", site.origin + "/item/{id}", "--ids", "1-40", "--queue-size", 8
    (old.folder / "dying.py").write_text(DYING_PRODUCER)
    options = "--dedupe", dedupe, "--bloom-capacity", 1000
    producer = old.start("dying", dies_before, "produce", *source, *options)
    client = redis_server.client
    wait_until(lambda: client.exists(old_key("queue")), "the first tasks")
    old.start_worker()
    assert producer.wait() == -signal.SIGKILL, producer.output
    wait_until(lambda: client.hmget("site:{site}:meta", "queued", "leased") == [b"0", b"0"])
    old.close()
    before = stored(redis_server)
    assert before[old_key("producer")][b"plan"]
    assert (old_key("bloom") in before) == (dedupe == "bloom")

    with cluster.crawl() as crawl:
        cursors = crawl.home.command("HKEYS", "producer")
        assert [name for name in cursors if name.startswith(b"cursor:--template")]
        crawl.reclaim_all()  # saves waiting for the end of the dead producer's term
    processes = cluster.start_command("produce", *source), cluster.start_worker()
    assert cluster.finish(*processes) == site.urls
    assert site.paths == sorted(site.pages)
    assert not old_keys(redis_server)


SHOP = """
from datetime import date
from scrapy import FormRequest, Request
from scrapy_redis.spiders import RedisSpider

class Shop(RedisSpider):
    name = "site"

    def parse(self, response):
        for path in ("/done", "/flaky", "/moved", "/slow/page"):
            yield response.follow(
                path, self.product, cb_kwargs={"day": date(2020, 1, 2)}, meta={"tags": ("a", 1)}
            )
        for word in ("x", "y"):
            url = response.urljoin("/slow/search")
            yield FormRequest(url, formdata={"q": word}, callback=self.results)

    def product(self, response, day):
        yield {"url": response.url, "got": repr((day, response.meta["tags"]))}
        yield response.follow("/done", self.product)

    def results(self, response):
        yield Request(response.urljoin("/basket"), self.basket, dont_filter=True)

    def basket(self, response):
        pass
"""
SHOP_SETTINGS = """
SPIDER_MODULES = ["shop"]
ADDONS = {"crawler_project.Addon": 0}
SCHEDULER_PERSIST = True
RETRY_TIMES = 1
REQUEST_FINGERPRINTER_CLASS = "scrapy.utils.request.RequestFingerprinter"
CRAWL_PER_HOST = 8
CRAWL_LEASE_TIME = 2
"""


def test_add_on_requests_keep_callbacks_meta_and_retries(old, cluster, redis_server, stalling):
    site = stalling
    site.pages = dict.fromkeys(["/", "/done", "/basket"], "fast")
    site.pages |= dict.fromkeys(["/slow/page", "/slow/target", "/slow/search"], "slow")
    site.pages |= {"/flaky": Answer(status=500), "/moved": redirect("/slow/target")}
    site.stalls = lambda hit: (
        hit.path.startswith("/slow/") or (hit.path == "/flaky" and site.count("/flaky") > 1)
    )
    for each in (old, cluster):
        (each.folder / "shop.py").write_text(SHOP)
        (each.folder / "shop_settings.py").write_text(SHOP_SETTINGS)
        each.environment["SCRAPY_SETTINGS_MODULE"] = "shop_settings"
    old.push(site.url)
    old.start_worker()
    site.wait_for_stalled(5)
    wait_until(lambda: redis_server.client.xlen(old_key("records")) == 3, "three records")
    old.close()
    site.answer_all()

    assert cluster.finish(cluster.start_worker("site", "-o", "items.jsonl")) == site.urls
    # Each of the two POSTs asks for the basket.
    assert site.answered == Counter([*site.pages, "/flaky", "/slow/search", "/basket"])
    posts = [hit.body for hit in site.hits if hit.method == "POST" and hit not in site.stalled]
    assert sorted(posts) == [b"q=x", b"q=y"]
    got = "(datetime.date(2020, 1, 2), ('a', 1))"
    items = {item["url"]: item["got"] for item in read_lines(cluster.folder / "items.jsonl")}
    assert items == {site.origin + "/slow/page": got, site.origin + "/slow/target": got}

    cluster.command("retry-failed")
    cluster.finish(cluster.start_worker())
    assert site.answered["/flaky"] == 4


HEADINGS = """
from crawler_project import SiteSpider

class Headings(SiteSpider):
    def parse_page(self, response):
        yield response.follow("/price", self.price)
        yield response.follow("/price", self.price, method="POST", body="all")
        yield response.follow("/plain")

    def price(self, response):
        pass
"""


def test_site_spiders_own_requests_are_still_seen(old, cluster, redis_server, stalling):
    site = stalling
    site.pages = {"/": links("/slow"), "/slow": "slow", "/price": "1", "/plain": "plain"}
    site.stalls = lambda hit: hit.path == "/slow"
    for each in (old, cluster):
        (each.folder / "headings.py").write_text(HEADINGS)
    old.start_command("run", site.url, "--spider", "headings:Headings", *OPTIONS)
    site.wait_for_stalled(1)
    wait_until(lambda: redis_server.client.xlen(old_key("records")) == 4, "four records")
    old.close()
    site.answer_all()

    assert sorted(cluster.run("--spider", "headings:Headings")) == site.urls
    assert site.answered == Counter([*site.pages, "/price"])


@pytest.mark.parametrize("command", ["run", "produce"])
def test_crawl_is_not_migrated_under_a_running_process(
    old, cluster, redis_server, stalling, command
):
    site, client = stalling.grow_tree(5), redis_server.client
    site.stalls = lambda hit: hit.path == "/"
    if command == "run":
        process = old.start_command("run", site.url)
        site.wait_for_stalled(1)
    else:
        process = old.start_command("produce", "--template", site.url + "{id}", "--ids", "1-3")
        wait_until(lambda: client.exists(old_key("queue")), "the tasks")
        wait_until(lambda: not client.exists(old_key("feeds")), "the end of the range")
    keys = sorted(old_keys(redis_server))

    assert "Stop them" in cluster.command("status", exits=1).stderr
    assert sorted(old_keys(redis_server)) == keys
    assert not list(client.scan_iter("*:v2:*"))
    assert json.loads(old.command("status", "--json").stdout)["discovered"] > 0
    assert process.is_running
