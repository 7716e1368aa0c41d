import itertools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawler_project import CrawlError, WebCrawler
from tests.support.site import Answer, links


def test_returns_exactly_the_good_pages_with_eight_requests_at_once(site, make_site):
    outside = make_site("127.0.0.2")
    site.grow_tree(400).delay = 0.02
    site.pages["/page/7"] += links("/dead", "http://[malformed/", outside.url)
    crawler = WebCrawler(num_workers=8, same_domain_only=True)
    assert crawler.crawl(site.url) == set(site.urls)
    assert (site.most_at_once, site.repeats(), outside.log) == (8, 0, [])
    assert crawler.errors == {site.origin + "/dead": "HTTP 404"}
    assert crawler._frontier.empty()
    assert set(site.urls) <= crawler._visited


def test_crawls_twice_in_one_process(site):
    site.grow_tree(10)
    crawler = WebCrawler(2)
    assert crawler.crawl(site.url) == crawler.crawl(site.url) == set(site.urls)


def test_needs_neither_scrapy_nor_a_running_redis(site):
    code = f"import sys, crawler_project as c; c.WebCrawler().crawl({site.grow_tree(3).url!r})"
    code += "; print('scrapy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    assert len(site.hits) == 3


def test_one_of_many_threads_wins_a_claim():
    """The first thread stops between test and set, until a second has tested or is blocked."""
    second_came, lock, tests = threading.Event(), threading.Lock(), itertools.count(1)

    class WatchedLock:
        def __enter__(self):
            if not lock.acquire(blocking=False):
                second_came.set()
                lock.acquire()

        def __exit__(self, *_):
            lock.release()

    class PausingSet(set):
        def __contains__(self, key):
            found = super().__contains__(key)
            if next(tests) == 2:
                second_came.set()
            assert second_came.wait(60)
            return found

    crawler = WebCrawler()
    crawler._lock, crawler._visited = WatchedLock(), PausingSet()
    with ThreadPoolExecutor(16) as pool:
        verdicts = pool.map(crawler._claim, ["http://a.test/x", "http://A.test/%78#top"] * 200)
    assert sum(verdicts) == 1


def test_callback_that_raises_does_not_end_the_crawl(site):
    def on_page(record, body):
        if b"Page 1<" in body:
            raise KeyError(record.title)

    crawler = WebCrawler(on_page=on_page)
    assert crawler.crawl(site.grow_tree(20).url) == set(site.urls)
    assert crawler.errors == {site.origin + "/page/1": "on_page raised KeyError('Page 1')"}


def test_waiting_host_does_not_idle_the_only_thread(site, make_site):
    slow = make_site("127.0.0.2").grow_tree(2)
    slow.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 1.5"
    site.grow_tree(20).pages["/"] += links(slow.url)
    assert WebCrawler(1, same_domain_only=False).crawl(site.url) == {*site.urls, *slow.urls}
    assert site.log[-1].at < slow.log[-1].at


def test_no_thread_outlives_ctrl_c(site):
    def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)
        return Answer(delay=1000)

    site.pages = {"/": links("/hangs"), "/hangs": interrupt}
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            WebCrawler(timeout=1000).crawl(site.url)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("crawl")]


@pytest.mark.parametrize(
    ("attempt", "said"),
    [
        (lambda: WebCrawler(0), "num_workers"),
        (lambda: WebCrawler(max_page=1), "no option 'max_page'"),
        (lambda: WebCrawler(strategy="local"), "needs a redis_url"),
        (lambda: WebCrawler().crawl("ftp://a.test/"), "not an http or https URL"),
        (
            lambda: WebCrawler(redis_url="redis://127.0.0.1:1").crawl("http://127.0.0.1/"),
            "Cannot reach",
        ),
    ],
)
def test_bad_arguments(attempt, said):
    with pytest.raises(CrawlError, match=said):
        attempt()
