"""Workers come, go, freeze and die, and every page is recorded once."""

import json
import signal
import time
from collections import Counter

import psutil
import pytest

from tests.support.cluster import read_lines
from tests.support.docs import Page, commands_in
from tests.support.site import Answer, links
from tests.support.waiting import wait_until

PER_HOST = 4


def test_readme_workers_all_take_part_and_leave_by_themselves(cluster, site):
    site.grow_tree(1000)
    del cluster.environment["REDIS_URL"]
    ours = {"redis://redis.internal:6379": cluster.url, "https://example.com": site.origin}
    page = Page(cluster, "README.md", ours)
    export, start, *rest = commands_in(page.blocks[1])
    workers = page.run(export, *[start] * 3)
    for worker in workers:
        worker.wait_to_say("Waiting for seeds: redis-cli lpush site:start_urls URL")
    page.run(*rest)
    assert cluster.finish(*workers) == site.urls
    assert sorted(row["url"] for row in read_lines(cluster.folder / "pages.jsonl")) == site.urls
    assert site.repeats() == 0
    assert len(Counter(record.worker for record in cluster.records())) == 3
    assert site.count("/robots.txt") == 1


def test_five_killed_workers_lose_no_page(cluster, site):
    site.grow_tree(2000).delay = 0.01
    cluster.configure(lease_time=2)
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    for kill in range(1, 6):
        site.wait_for_requests(kill * 300)
        workers.pop(0).kill()
        workers.append(cluster.start_worker())
    wait_until(lambda: cluster.status().state == "finished")
    assert cluster.finish() == site.urls
    assert site.repeats() <= 5 * PER_HOST


def test_frozen_worker_is_replaced_and_its_late_commits_change_nothing(cluster, site):
    site.grow_tree(300).delay = 0.02
    cluster.configure(lease_time=2)
    (frozen,) = cluster.start_workers(1)
    cluster.push(site.url)
    site.wait_for_requests(50)
    frozen.signal(signal.SIGSTOP)
    (other,) = cluster.start_workers(1)
    other.wait_to_say("Took back")
    site.wait_for_requests(150)
    frozen.signal(signal.SIGCONT)
    assert cluster.finish(frozen, other) == site.urls
    assert 1 <= site.repeats() <= PER_HOST


def test_stopped_workers_are_succeeded_with_no_page_fetched_twice(cluster, site):
    site.grow_tree(400).delay = 0.02
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    site.wait_for_requests(100)
    for worker in workers:
        worker.signal(signal.SIGTERM)
    assert [worker.wait() for worker in workers] == [0, 0]
    stopped = cluster.status()
    assert (stopped.state, stopped.leased, stopped.workers) == ("idle", 0, [])
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert site.repeats() == 0


def test_stopped_worker_hands_back_a_page_that_does_not_come(cluster, site):
    site.pages["/"] = Answer(delay=100)
    (worker,) = cluster.start_workers(1)
    cluster.push(site.url)
    site.wait_for_requests(1)
    worker.signal(signal.SIGTERM)
    assert worker.wait(25) == 0
    assert "Traceback" not in worker.output
    status = cluster.status()
    assert (status.queued, status.leased, status.done) == (1, 0, 0)


def test_slow_page_keeps_its_lease(cluster, site):
    site.pages["/"] = Answer("slow", delay=4)
    cluster.configure(lease_time=1.5)
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    assert cluster.finish(*workers) == site.urls
    assert site.paths == ["/"]


def test_pause_holds_every_worker_until_resume(cluster, site):
    site.grow_tree(400).delay = 0.02
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    site.wait_for_requests(40)
    cluster.command("pause")
    wait_until(lambda: cluster.status().leased == 0)
    before = len(site.log)
    time.sleep(1)
    assert (len(site.log), cluster.status().state) == (before, "paused")
    assert before < 400
    cluster.command("resume")
    assert cluster.finish(*workers) == site.urls
    assert site.repeats() == 0


def test_bad_entries_in_the_seed_key_cost_no_good_one(cluster, site):
    site.pages = {f"/{n}": "fine" for n in range(6)}
    bad = [b"", b"\xff\xfe\x00", b'{"url": ', b"file:///etc/hostname", b'{"no": "url"}']
    (worker,) = cluster.start_workers(1)
    cluster.push(*bad)
    wait_until(lambda: cluster.status().refused == len(bad))
    assert worker.is_running

    cluster.push(*site.urls[:3], bad[3], json.dumps({"url": site.urls[3]}), *site.urls[4:])
    assert cluster.finish(worker) == site.urls
    shown = cluster.command("status").stdout
    for reason in (
        "it is empty",
        "not UTF-8",
        "broken JSON",
        "not an http or https URL",
        'no "url"',
    ):
        assert reason in shown


def test_json_seed_is_posted_as_scrapy_redis_does(cluster, site):
    site.pages = {"/search": links("/hit"), "/hit": ""}
    cluster.push(json.dumps({"url": site.origin + "/search", "method": "post", "q": "a b"}))
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert [(hit.method, hit.body) for hit in site.hits] == [("POST", b"q=a+b"), ("GET", b"")]


@pytest.mark.parametrize(("setting", "verb"), [("AS_SET", ["SADD"]), ("AS_ZSET", ["ZADD", 1])])
def test_seed_key_may_be_a_set(cluster, redis_server, site, setting, verb):
    site.grow_tree(3)
    redis_server.client.execute_command(verb[0], "mine", *verb[1:], site.url)
    worker = cluster.start_worker(REDIS_START_URLS_KEY="mine", **{f"REDIS_START_URLS_{setting}": 1})
    assert cluster.finish(worker) == site.urls
    assert not redis_server.client.exists("mine")


def test_kept_alive_worker_takes_more_seeds_and_outlives_a_reset(cluster, site, make_site):
    other = make_site().grow_tree(5)
    site.grow_tree(5)
    (worker,) = cluster.start_workers(1, CRAWL_KEEP_ALIVE=1)
    cluster.push(site.url)
    worker.wait_to_say("The crawl is finished.")
    cluster.push(site.url)
    worker.wait_to_say("To start over: crawler reset")
    cluster.command("reset", "--yes")
    cluster.push(other.url)
    wait_until(lambda: cluster.status().fetched == 5)
    assert cluster.finish() == other.urls
    assert worker.is_running


def test_crawls_of_different_names_do_not_touch(cluster, site):
    site.grow_tree(10)
    cluster.push(site.url)
    cluster.push(site.url, key="twin:start_urls")
    workers = cluster.start_worker(), cluster.start_worker(CRAWL_NAME="twin")
    assert cluster.finish(workers[0]) == cluster.finish(workers[1], name="twin") == site.urls
    cluster.command("reset", "--yes", "--name", "twin")
    assert cluster.finish() == site.urls


def test_feed_export_gets_every_record(cluster, site):
    site.pages = {"/robots.txt": "User-agent: *\nDisallow: /no", "/": links("/no", "/gone")}
    cluster.push(site.url)
    recorded = cluster.finish(cluster.start_worker("site", "-o", "feed.jsonl"))
    assert len(recorded) == 3
    assert sorted(row["url"] for row in read_lines(cluster.folder / "feed.jsonl")) == recorded


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"REDIS_URL": "redis://:s3cret@127.0.0.1:1"}, "Cannot reach Redis at redis://:***@"),
        ({"REDIS_URL": "htp://:s3cret@nowhere"}, "is not a Redis URL"),
        ({"CRAWL_PER_HOST": "many"}, "CRAWL_PER_HOST) must be a whole number"),
    ],
)
def test_worker_that_cannot_start_says_why_and_fails(cluster, settings, said):
    worker = cluster.start_worker(**settings)
    assert worker.wait() == 1
    assert said in worker.output
    assert "Traceback" not in worker.output
    assert "s3cret" not in worker.output


def test_more_hosts_than_file_descriptors(cluster, make_site):
    sites = [make_site(f"127.0.1.{n}").grow_tree(1) for n in range(1, 151)]
    worker = cluster.start_worker(CONCURRENT_REQUESTS=8, CRAWL_RETRIES=0, CRAWL_ROBOTS=0)
    psutil.Process(worker.pid).rlimit(psutil.RLIMIT_NOFILE, (100, 100))
    cluster.push(*(site.url for site in sites))
    cluster.finish(worker)
    assert cluster.status().fetched == len(sites)


def test_hung_up_connection_counts_as_a_try(cluster, site):
    site.pages["/"] = Answer(raw=b"")
    cluster.push(site.url)
    cluster.finish(cluster.start_worker(CRAWL_RETRIES=1, CRAWL_ROBOTS=0))
    assert [record.attempts for record in cluster.records()] == [len(site.hits)] == [2]
