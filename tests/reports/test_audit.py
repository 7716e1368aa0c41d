import json

import pytest

from crawler_project.model.record import Record
from crawler_project.reports.audit import audit

SITE = "https://a.test/"


def page(path, links=(), **fields):
    defaults = {"status": 200, "content_type": "text/html", "title": path, "sha256": path}
    links = None if links is None else [SITE + link for link in links]
    return Record(SITE + path, links=links, **defaults | fields)


def result(path, status=None, to=None, referrer="home", **fields):
    target = to and (to if ":" in to else SITE + to)
    return Record(
        SITE + path, referrer and SITE + referrer, 1, status, redirect_to=target, **fields
    )


def run(*records):
    """Audit the records, and leave the site's name out of the findings."""
    return json.loads(json.dumps(audit(lambda: iter(records)).as_dict()).replace(SITE, ""))


def test_a_broken_link_lists_every_page_that_has_it():
    found = run(
        page("home", ["gone?a=1&b=2#x", "gone?a=1&b=2#y", "b"]),
        page("b", ["%67one?b=2&a=1&utm_source=mail"], status=304),
        page("style.css", ["gone?a=1&b=2"], content_type="text/css"),
        result("gone?a=1&b=2", 404),
    )
    assert found["broken"] == [
        {"url": "gone?a=1&b=2", "reason": "404 Not Found", "pages": ["b", "home", "style.css"]}
    ]


@pytest.mark.parametrize("links", [["x"], None], ids=["link graph", "referrers"])
@pytest.mark.parametrize(
    ("records", "reason"),
    [
        ([result("x", 599)], "599"),
        ([result("x", error="dns: no such host")], "dns: no such host"),
        ([result("x", 200, error="truncated: early end")], "truncated: early end"),
        ([result("x", 301, "y"), result("y", 410)], "410 Gone, after a redirect to y"),
        ([result("x", 302, "x")], "redirect loop"),
        ([result("x", 302, "x?"), result("x", 404)], "404 Not Found"),
        ([result("x", 302)], "302 redirect with no usable target"),
        ([result("x", 302, "ftp://a.test/")], "302 redirect with no usable target"),
    ],
)
def test_what_is_broken(links, records, reason):
    found = run(page("home", links), *records)
    assert found["broken"] == [{"url": "x", "reason": reason, "pages": ["home"]}]
    assert found["link_graph"] == (links is not None)


def test_what_was_not_requested_is_counted_and_not_broken():
    found = run(
        page("home", ["secret", "secret#x", "inside", "unknown", "away"]),
        result("secret", error="robots: disallowed"),
        result("inside", error="blocked-address: private"),
        result("away", 301, "https://b.test/"),
    )
    assert found["broken"] == []
    assert found["not_checked"] == {"not crawled": 2, "robots": 1, "blocked-address": 1}


@pytest.mark.parametrize(
    "fragment",
    ["", "top", "TOP", "here", "caf%C3%A9", "a%20b", ":~:text=x", "here:~:text=x", "!x", "/x"],
)
def test_fragments_that_a_browser_accepts(fragment):
    found = run(page("home", [f"b#{fragment}"]), page("b", anchors=["here", "café", "a%20b"]))
    assert found["broken"] == []


def test_missing_anchors_are_found_through_redirects():
    found = run(
        page("b", ["b#Here"], anchors=["here"]),
        page("home", ["b#Here", "old#here", "old#lost", "pinned#lost", "file.pdf#page=2"]),
        result("old", 301, "b"),
        result("pinned", 301, "b#here"),
        page("file.pdf", content_type="application/pdf"),
    )
    assert found["broken"] == [
        {"url": "b#Here", "reason": "missing anchor", "pages": ["b", "home"]},
        {"url": "old#lost", "reason": "missing anchor", "pages": ["home"]},
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_redirect_to_an_equivalent_url_is_no_loop(order):
    records = [result("old", 301, "b"), result("b", 302, "b?phpsessid=1")]
    records += [page("b?phpsessid=1", anchors=[]), page("home", ["old", "b", "old#lost"])]
    assert [link["url"] for link in run(*records[::order])["broken"]] == ["old#lost"]


def test_failed_seeds_and_sitemap_entries_are_broken_too():
    found = run(
        page("home"),
        result("seed", 500, referrer=None),
        result("listed", 404, referrer="sitemap.xml"),
        result("no-longer-linked", 404),
    )
    assert {link["url"]: link["pages"] for link in found["broken"]} == {
        "listed": ["sitemap.xml"],
        "seed": [],
    }


def test_each_redirect_chain_is_listed_once():
    found = run(
        page("home", ["a", "ping"]),
        result("b", 302, "home"),
        result("a", 301, "b"),
        result("ping", 307, "pong"),
        result("pong", 307, "ping"),
    )
    assert found["redirects"] == [
        {"urls": ["a", "b", "home"], "statuses": [301, 302], "outcome": "ok"},
        {"urls": ["ping", "pong", "ping"], "statuses": [307, 307], "outcome": "redirect loop"},
    ]
    assert found["broken"] == [{"url": "ping", "reason": "redirect loop", "pages": ["home"]}]


def test_titles_and_content_are_compared_among_the_sites_good_pages():
    found = run(
        page("a", title="Same", sha256="1"),
        page("b", title="Same", status=304),
        page("c", title=None, sha256="1"),
        page("error", title="Same", sha256="1", status=404),
        page("image", title=None, content_type="image/png"),
        page("only-checked", None, title=None),
    )
    assert found["missing_titles"] == ["c"]
    assert found["duplicate_titles"] == [{"title": "Same", "pages": ["a", "b"]}]
    assert found["duplicate_content"] == [{"sha256": "1", "pages": ["a", "c"]}]


def test_every_record_is_counted_by_status_and_depth():
    found = run(page("home"), result("a", 404), result("b", 404), result("c", error="dns: none"))
    assert found["records"] == 4
    assert found["by_status"] == {"200": 1, "404": 2, "dns": 1}
    assert found["by_depth"] == {"0": 1, "1": 3}
