import contextlib
import threading

import pytest

from crawler_project.frontier.shard import Shard
from crawler_project.seeds.sources import open_source
from crawler_project.store.server import Unavailable
from crawler_project.strategies.filters import BloomFilter
from crawler_project.strategies.producer import Producer
from tests.support.site import links
from tests.support.waiting import wait_until


def test_ids_are_queued_a_few_at_a_time_and_a_standby_takes_over(cluster, site):
    site.pages = {f"/user/{n}": links("/user/1") for n in range(1, 601)}
    produce = (
        "produce",
        "--template",
        site.origin + "/user/{id}",
        "--ids",
        "1-600",
        "--queue-size",
        50,
    )
    first = cluster.start_command(*produce)
    wait_until(lambda: cluster.status().queued == 50)
    with cluster.crawl() as crawl:
        assert b"".join(crawl.home.command("ZRANGE", "queue", 0, -1)).count(b"/user/") == 1

    standby = cluster.start_command(*produce)
    standby.wait_to_say("Standing by")
    worker = cluster.start_worker()
    site.wait_for_requests(150)
    first.kill()
    assert cluster.finish(worker, standby) == site.urls
    assert site.repeats() == 0


def test_status_says_when_workers_wait_for_a_producer(cluster, site):
    site.grow_tree(5)
    cluster.command("seed", site.url, "--strategy", "master")
    worker = cluster.start_worker()
    wait_until(lambda: cluster.status().fetched)
    worker.wait_to_say("Waiting for a producer")
    assert "wait for a producer, and none is running" in cluster.command("status").stdout
    assert cluster.finish(cluster.start_command("produce"), worker) == site.urls


def test_users_generator_and_filter(cluster, site):
    site.pages = {"/a": links("/b", "/odd"), "/b": links("/a"), "/c": ""}
    (cluster.folder / "mine.py").write_text(f"""
def pages():
    yield from ("{site.origin}/a", "not a URL", "{site.origin}/c")

class Filter(set):
    def seen(self, url):
        return url in self or url.endswith("odd")
""")
    producer = cluster.start_command(
        "produce", "--generator", "mine:pages", "--dedupe", "mine:Filter"
    )
    producer.wait_to_say("Left out not a URL")
    assert cluster.finish(cluster.start_worker(), producer) == site.urls
    assert "Pass --dedupe mine:Filter" in cluster.command("produce", exits=2).stderr


def test_bloom_filter_crawls_each_page_once_and_warns_when_full(cluster, site):
    for path in site.grow_tree(100).pages:
        site.pages[path] += links("/", "/page/50")
    flags = (
        "--strategy",
        "master",
        "--dedupe",
        "bloom",
        "--bloom-capacity",
        90,
        "--bloom-error",
        1e-7,
    )
    assert (sorted(cluster.run(site.url, *flags)), site.repeats()) == (site.urls, 0)
    assert "Bloom filter is full (90 URLs)" in cluster.last.stdout


def test_bloom_filter_keeps_its_stated_error_rate(crawl):
    bloom = BloomFilter(crawl, 2000, 0.01)
    held = [f"http://a.test/{n}" for n in range(2000)]
    bloom.add(held)
    assert all(bloom.seen(held))
    assert 20 <= sum(bloom.seen([f"http://b.test/{n}" for n in range(5000)])) <= 80


class Killed(BaseException):
    pass


@pytest.mark.parametrize("dedupe", ["exact", "bloom"])
@pytest.mark.parametrize("mishap", [Killed(), Unavailable("lost")])
def test_no_id_is_lost_or_doubled_wherever_the_producer_breaks_off(
    crawl, monkeypatch, dedupe, mishap
):
    crawl.configure({"strategy": "master", "dedupe": dedupe, "bloom_capacity": 10_000})
    source, real, stop = (
        open_source("http://a.test/{id}", "1-1200", None),
        Shard.run,
        threading.Event(),
    )

    def breaking(shard, name, *arguments, **options):
        nonlocal calls
        result, calls = real(shard, name, *arguments, **options), calls + 1
        if calls == break_at:
            stop.set()
            raise mishap
        return result

    for break_at in range(1, 20):  # noqa: B007
        calls = 0
        stop.clear()
        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(Shard, "run", breaking)
            Producer(crawl, source).run(stop)
        crawl.reclaim_all()
    (snapshot,) = crawl.snapshot()
    assert (snapshot.discovered, snapshot.queued, snapshot.feeds) == (1200, 1200, 0)


@pytest.mark.parametrize(
    ("ids", "skip", "expected"),
    [("8-10,3", 1, "9 10 3"), ("008-010", 0, "008 009 010"), ("ids.txt", 1, "b%2Fc %C3%A9")],
)
def test_sources(tmp_path, monkeypatch, ids, skip, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.txt").write_bytes('# users\r\na\r\n\r\n "b/c" \r\né'.encode("utf-16"))
    source = open_source("http://a.test/u/{id}", ids, None)
    made = [source.task_for(item)[1].url for item in source.items(skip)]
    assert made == [f"http://a.test/u/{name}" for name in expected.split()]
