"""Threads in one crawl with Scrapy workers, whose requests have callbacks."""

import json
import threading

import pytest

from crawler_project import WebCrawler
from crawler_project.frontier.items import read_items
from crawler_project.model.task import Task
from crawler_project.strategies import joined
from tests.support.site import links
from tests.support.waiting import wait_until

PRODUCTS = [f"/product/{n}" for n in range(12)]
SPIDER = f"""
from crawler_project import SiteSpider

class Shop(SiteSpider):
    name = "site"

    def parse_page(self, response):
        if response.meta["depth"] == 0:
            for path in {PRODUCTS}:
                yield response.follow(path, self.product)

    def product(self, response):
        yield {{"product": response.text}}
"""


@pytest.fixture
def shop(cluster, site):
    (cluster.folder / "shop.py").write_text(SPIDER)
    site.pages = {"/": links("/about"), "/about": ""} | {path: path for path in PRODUCTS}
    return site


@pytest.fixture
def start_threads(cluster):
    """Return a function that starts `crawl()`, and returns one that waits for its result."""

    def start(url, **options):
        crawler, results = WebCrawler(4, redis_url=cluster.url, **options), []
        thread = threading.Thread(target=lambda: results.append(crawler.crawl(url)), daemon=True)
        thread.start()
        started.append((crawler, thread))
        return lambda: wait_until(lambda: results, "crawl() to return")[0]

    started = []
    yield start
    for crawler, thread in started:
        crawler._frontier.stop()
        thread.join()


def start_spider(cluster, **settings):
    return cluster.start_worker(SPIDER_MODULES="shop", **settings)


def products(crawl):
    return sorted(item["product"] for item in map(json.loads, read_items(crawl)))


def queue_products(crawl, shop):
    request = {"callback": "product"}
    crawl.add(Task(shop.origin + path, 1, request=request, key=path) for path in PRODUCTS)


def test_threads_beside_a_scrapy_worker_lose_none_of_its_items(cluster, crawl, shop, start_threads):
    threads_came = threading.Event()

    def hold_products(hit):
        if hit.path in PRODUCTS:
            threads_came.wait(60)

    shop.override = hold_products
    cluster.push(shop.url)
    worker = start_spider(cluster, CONCURRENT_REQUESTS=1)
    wait_until(lambda: set(shop.paths) & set(PRODUCTS), "the worker to ask for a product")
    result = start_threads(shop.url)
    try:
        wait_until(lambda: crawl.snapshot()[0].deferred, "the threads to meet a callback")
    finally:
        threads_came.set()
    assert result() <= {shop.origin + "/about"}
    assert cluster.finish(worker) == shop.urls
    assert (products(crawl), shop.repeats()) == (sorted(PRODUCTS), 0)


def test_threads_alone_warn_and_leave_callbacks_for_a_later_worker(
    cluster, crawl, shop, start_threads, monkeypatch, caplog
):
    monkeypatch.setattr(joined, "_WAIT_FOR_SPIDER", 0)
    queue_products(crawl, shop)
    assert start_threads(shop.url)() == {shop.url, shop.origin + "/about"}
    assert "12 requests have callbacks, and are left for a Scrapy worker." in caplog.messages
    assert (shop.paths, cluster.status().left) == (["/", "/about"], 12)
    assert cluster.finish(start_spider(cluster)) == shop.urls
    assert products(crawl) == sorted(PRODUCTS)


def test_threads_alone_return_at_max_pages_too(crawl, shop, start_threads, monkeypatch):
    monkeypatch.setattr(joined, "_WAIT_FOR_SPIDER", 0)
    queue_products(crawl, shop)
    assert start_threads(shop.url, max_pages=13)() == {shop.url}
    (snapshot,) = crawl.snapshot()
    assert (snapshot.deferred, snapshot.queued) == (12, 1)
