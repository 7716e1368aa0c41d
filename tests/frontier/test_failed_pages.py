"""Warnings and items are stored with a page, and `retry-failed` replaces a failed page's."""

from dataclasses import replace

import pytest

from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.items import read_items
from crawler_project.frontier.scripts import WARNING_EXAMPLES
from crawler_project.model.http import Reply
from crawler_project.model.outcome import Outcome, Replaced
from crawler_project.model.task import Task
from crawler_project.processing.page import PageContext
from crawler_project.reports.status import read_status
from tests.frontier.steps import lease

URL = "http://a.test/"


@pytest.fixture
def worker(crawl):
    crawl.configure({"robots": False})
    return Frontier(crawl, "w", 1)


def process(worker, *items, fails="", warns=""):
    """Lease the next page, and commit it as a Scrapy worker does."""
    (leased,) = lease(worker)
    context, reply = PageContext(worker.rules, leased, worker.start, "w"), Reply(200)
    context.downloaded(leased.task.url, reply)
    context.receive(leased.task.url, reply)
    context.items += items
    if fails:
        context.fail(fails)
    if warns:
        context.warn("callback-error", warns)
    worker.end(leased, context.close())
    list(worker.exchange(leasing=False))


def warnings(crawl):
    return [(each.code, each.count, each.examples) for each in read_status(crawl).warnings]


def test_warning_counts_every_page_and_keeps_the_latest_examples(crawl, worker):
    count = WARNING_EXAMPLES + 2
    crawl.add(Task(f"{URL}{n}") for n in range(count))
    for _ in range(count):
        process(worker, fails="KeyError")
    examples = [f"{URL}{n}: KeyError" for n in range(count - 1, 1, -1)]
    assert warnings(crawl) == [("callback-error", count, examples)]


def test_warning_without_a_page_counts_each_example_once(crawl):
    for example in ("a.gz", "b.gz", "a.gz"):
        crawl.warn("unsafe-feed", example)
    assert warnings(crawl) == [("unsafe-feed", 2, ["a.gz", "b.gz"])]


def test_retry_failed_takes_back_the_warning(crawl, worker):
    crawl.add([Task(URL)])
    process(worker, fails="KeyError")
    assert crawl.retry_failed() == 1
    process(worker)
    assert (warnings(crawl), read_status(crawl).failed) == ([], 0)


def test_retry_failed_takes_back_only_the_examples_of_failed_pages(crawl, worker):
    crawl.add([Task(URL + "stays"), Task(URL + "mended?failed=5")])
    process(worker, warns="Cannot queue")
    process(worker, fails="ValueError('queued=7\t')")
    crawl.retry_failed()
    assert warnings(crawl) == [("callback-error", 1, [f"{URL}stays: Cannot queue"])]
    assert (read_status(crawl).queued, read_status(crawl).failed) == (1, 0)


@pytest.mark.parametrize("last_items", [[], [b"3", b"4"]])
def test_items_of_a_failed_page_are_replaced_by_its_next_try(crawl, worker, last_items):
    crawl.add([Task(URL + "sound"), Task(URL)])
    process(worker, b"0")
    for items, fails in (([b"1", b"1"], "first"), ([b"2"], "second"), (last_items, "")):
        crawl.retry_failed()
        process(worker, *items, fails=fails)
        assert list(read_items(crawl)) == [b"0", *items]
        assert read_status(crawl).items == 1 + len(items)


def test_failed_requests_for_one_url_keep_their_own_items(crawl, worker):
    crawl.add(Task(URL, request={"callback": name}, key=name, replaces=True) for name in "ab")
    process(worker, b"a", fails="KeyError")
    process(worker, b"b", fails="KeyError")
    crawl.retry_failed()
    process(worker, b"new a")
    assert sorted(read_items(crawl)) == [b"b", b"new a"]


def test_items_are_replaced_also_if_a_middleware_rewrites_the_next_try(crawl, worker):
    crawl.add([Task(URL)])
    process(worker, b"old", fails="KeyError")
    crawl.retry_failed()
    (leased,) = lease(worker)
    rewritten = replace(leased.task, key="rewritten", request={"url": URL + "?v=2"})
    worker.end(leased, Outcome(Replaced(), tasks=[rewritten]))
    process(worker, b"new")
    assert list(read_items(crawl)) == [b"new"]
