"""One suite for all three ways to share a crawl."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from crawler_project import WebCrawler
from tests.support.cluster import read_lines
from tests.support.site import Answer, links, redirect

pytestmark = pytest.mark.parametrize("strategy", ["shared", "master", "local"])


def test_two_workers_record_every_page_once(cluster, site, strategy):
    site.grow_tree(500).delay = 0.02
    for path in list(site.pages)[::7]:
        site.pages[path] += links("/", "/page/3", "/page/499")
    records = cluster.run(site.url, "--strategy", strategy, "--workers", 2)
    assert (sorted(records), site.repeats()) == (site.urls, 0)
    assert len(Counter(row["worker"] for row in records.values())) == 2
    assert site.most_at_once <= 4
    assert not list(cluster.folder.rglob("*.sqlite"))


def test_nothing_is_lost_when_each_process_is_killed(cluster, site, strategy):
    site.grow_tree(500).delay = 0.02
    run = cluster.start_command(
        "run", site.url, "--strategy", strategy, "--workers", 2, "--lease-time", 2
    )
    site.wait_for_requests(60)
    for n, child in enumerate(psutil.Process(run.pid).children(), 1):
        site.wait_for_requests(60 * n)
        child.kill()
    assert cluster.finish(run) == site.urls
    assert sorted(row["url"] for row in read_lines(cluster.folder / "pages.jsonl")) == site.urls
    assert site.repeats() <= 2 * 4


def test_stopped_crawl_goes_on_with_fewer_workers(cluster, site, strategy):
    site.grow_tree(300).delay = 0.02
    run = cluster.start_command("run", site.url, "--strategy", strategy, "--workers", 2)
    site.wait_for_requests(150)
    run.signal(signal.SIGINT)
    assert run.wait() == 130
    assert (sorted(cluster.run()), site.repeats()) == (site.urls, 0)


def test_same_rules_and_same_account(cluster, site, strategy):
    site.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /no",
        "/": links("/a", "/no", "/skip", "http://127.0.0.2:1/", "/down"),
        "/a": lambda hit: (
            links("/b") if "cookie" in hit.headers else redirect("/a", **{"Set-Cookie": "a=1"})
        ),
        "/b": links("/too-deep"),
        "/down": Answer(status=500),
    }
    flags = "--exclude", "skip", "--max-depth", 2, "--retries", 1
    records = cluster.run(site.url, "--strategy", strategy, *flags)
    assert [records[site.origin + path]["status"] for path in ("/a", "/b", "/no", "/down")] == [
        200,
        200,
        None,
        500,
    ]
    assert "5 discovered = 3 fetched + 1 failed + 1 skipped + 0 still queued" in cluster.last.stdout
    assert cluster.status().cut == {"scope": 1, "exclude": 1, "depth": 1}


def test_max_pages_and_the_delay_hold_for_all_workers(cluster, site, strategy):
    site.grow_tree(100)
    cluster.run(site.url, "--strategy", strategy, "--workers", 2, "--max-pages", 9, "--delay", 0.3)
    assert len(site.hits) == 9
    assert min(site.gaps()) >= 0.2


def test_threads_and_a_scrapy_worker_share_one_crawl(cluster, site, strategy, tmp_path):
    site.grow_tree(300).delay = 0.02
    (worker,) = cluster.start_workers(1)
    others = [cluster.start_command("produce")] if strategy == "master" else []
    crawlers = [
        WebCrawler(4, redis_url=cluster.url, strategy=strategy, state=tmp_path / n) for n in "ab"
    ]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda crawler: crawler.crawl(site.url), crawlers)
    assert cluster.finish(worker, *others) == site.urls
    assert first and second and not first & second
    assert len(first | second) < 300
    assert site.repeats() == 0
