from collections import Counter
from itertools import permutations

import pytest

from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.records import read_records
from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.strategies.threaded import WebCrawler
from tests.frontier.steps import lease
from tests.support.site import links


def store(crawl, path, digest, **fields):
    url = "http://a.test" + path
    crawl.configure({"robots": False, "revisit": "1h"})
    record = Record(url, status=200, attempts=1, with_text=True, text_digest=digest, **fields)
    before = next((each for each in read_records(crawl) if each.url == url), None)
    crawl.add([Task(url, before=before, key=f"{url} {digest} {bool(before)}")])
    frontier = Frontier(crawl, "w", 1)
    frontier.end(*lease(frontier), Outcome(Done(record, Counter(fetched=1))))
    lease(frontier)


def duplicates(crawl):
    pairs = ((r.url, r.duplicate_of) for r in read_records(crawl) if r.duplicate_of)
    return {url[13:]: original[13:] for url, original in pairs}


@pytest.mark.parametrize("order", list(permutations(["/a", "/a?print", "/long/way"]))[::2])
def test_duplicates_point_at_the_canonical_page_whatever_came_first(crawl, order):
    for path in order:
        store(crawl, path, "ab", canonical="http://a.test/long/way" if "way" in path else None)
    store(crawl, "/other", "cd")
    assert duplicates(crawl) == {"/a": "/long/way", "/a?print": "/long/way"}


def test_page_that_has_changed_is_no_longer_the_original(crawl):
    store(crawl, "/a", "ab")
    store(crawl, "/copy", "ab")
    store(crawl, "/a", "cd")
    assert duplicates(crawl) == {}


def test_original_that_a_follower_may_have_written_stays(crawl):
    crawl.set_everywhere("followed", 1)
    store(crawl, "/copy", "ab")
    store(crawl, "/a", "ab")
    assert duplicates(crawl) == {"/a": "/copy"}


def test_threads_point_at_the_first_page(site):
    prose, seen = "A kiln is an oven that turns clay into pottery. " * 5, {}
    site.pages = {"/": links("/a", "/b"), "/a": prose, "/b": prose}
    crawler = WebCrawler(1, text=True, on_page=lambda r, _: seen.update({r.url: r.duplicate_of}))
    crawler.crawl(site.url)
    assert seen == {site.url: None, site.url + "a": None, site.url + "b": site.url + "a"}
