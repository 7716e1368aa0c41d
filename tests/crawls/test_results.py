"""Markdown, fields, the archive, the audit and later rounds, from real crawls."""

import csv
import gzip
import hashlib
import json
import re
import urllib.request
from collections import Counter

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler_project import WebCrawler
from tests.support.docs import Page
from tests.support.site import Answer, links, redirect

CSS = {"Content-Type": "text/css"}


def test_markdown_and_selected_fields(crawl_site, site, tmp_path):
    site.pages = {
        "/": "<nav><a href=/a>Menu</a></nav><main><h1>Front</h1><p>See <a href=a>this</a>.</main>",
        "/a": "<h1>Code</h1><pre>x = 1</pre>",
    }
    records = crawl_site(site.url, markdown=tmp_path / "md", select="heading=h1")
    assert [records[url]["data"] for url in site.urls] == [
        {"heading": "Front"},
        {"heading": "Code"},
    ]
    front, code = sorted(
        (path.read_text() for path in (tmp_path / "md").rglob("*.md")), key=len, reverse=True
    )
    assert ("# Front" in front, f"[this]({site.origin}/a)" in front, "Menu" in front) == (
        True,
        True,
        False,
    )
    assert "x = 1" in code


@pytest.mark.parametrize("crawler", ["example in the docs", "threads"])
def test_archive_holds_every_response_as_it_was_sent(alone, site, tmp_path, monkeypatch, crawler):
    zipped = gzip.compress(b"<link rel=stylesheet href=/a.css><img src=/gone.png><a href=/old>")
    site.pages = {
        "/": Answer(zipped, headers={"Content-Encoding": "gzip"}),
        "/a.css": Answer("@import 'b.css';", headers=CSS),
        "/b.css": Answer("p { background: url(font) }", headers=CSS),
        "/font": Answer(b"\x00", headers={"Content-Type": "font/woff2"}),
        "/old": redirect("/"),
    }
    if crawler == "threads":
        monkeypatch.setenv("no_proxy", "*")
        WebCrawler(4, warc=tmp_path / "archive", assets=True).crawl(site.url)
    else:
        page = Page(alone, "docs/archive.md", {"https://example.com": site.origin})
        _, index = page.run(page.blocks[0])
        assert site.url + "font" in index.output
    payloads = {}
    for path in (tmp_path / "archive").iterdir():
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                if record.rec_type == "response":
                    payloads[record.rec_headers["WARC-Target-URI"]] = record.raw_stream.read()
    assert sorted(payloads) == sorted(site.origin + hit.path for hit in site.log)
    assert (len(payloads), payloads[site.url]) == (7, zipped)


def test_page_whose_file_cannot_be_written_is_not_committed(cluster, site):
    cluster.configure(markdown="md")
    (cluster.folder / "md").write_text("a file in the way")
    cluster.push(site.grow_tree(3).url)
    worker = cluster.start_worker()
    assert (worker.wait(), "Cannot write to md" in worker.output) == (1, True)
    assert (cluster.status().done, cluster.status().queued) == (0, 1)


def test_audit_lists_every_page_of_every_broken_link_despite_a_kill(cluster, site, make_site):
    outside = make_site("127.0.0.2")
    outside.pages["/"] = links("/not-followed") + "<img src=/not-fetched>"
    site.grow_tree(200).delay = 0.02
    faults = {
        site.origin + "/dead": links("/dead"),
        site.origin + "/dead.png": "<img src=/dead.png>",
        site.origin + "/page/1#nowhere": links("/page/1#nowhere"),
        site.origin + "/moved-to-dead": links("/moved-to-dead"),
        outside.origin + "/dead": links(outside.origin + "/dead"),
    }
    planted = set()
    for n, path in enumerate(list(site.pages)):
        site.pages[path] += '<p id="here">' + links("#here", "/page/2#here", "/moved", outside.url)
        for step, (url, html) in enumerate(faults.items(), 5):
            if n % step == 0:
                site.pages[path] += html
                planted.add((site.origin + path, url))
    site.pages |= {"/moved": redirect("/"), "/moved-to-dead": redirect("/dead-too")}

    cluster.configure(audit=True, external=True, lease_time=2)
    victim, survivor = cluster.start_workers(2)
    cluster.push(site.url)
    site.wait_for_requests(80)
    victim.kill()
    cluster.finish(survivor)
    report = json.loads(cluster.command("report", "--json", "--fail-on-broken", exits=1).stdout)
    assert {(page, link["url"]) for link in report["broken"] for page in link["pages"]} == planted
    assert set(outside.paths) == {"/", "/dead"}


def test_again_asks_conditionally_and_says_what_changed(cluster, site):
    def conditional(hit):
        if (page := site.pages.get(hit.path)) is None:
            return None
        tag = f'"{hashlib.sha256(page.encode()).hexdigest()[:9]}"'
        unchanged = hit.headers.get("if-none-match") == tag
        return Answer("" if unchanged else page, 304 if unchanged else 200, {"ETag": tag})

    site.grow_tree(1000).override = conditional
    assert "change" not in cluster.run(site.url)[site.url]
    expected = {}
    for n in range(10):
        site.pages[f"/page/{n * 97 + 5}"] += links(f"/new/{n}") if n < 3 else "edited"
        expected[f"/page/{n * 97 + 5}"] = "changed"
    site.pages |= {f"/new/{n}": "new" for n in range(3)}
    expected |= {f"/new/{n}": "new" for n in range(3)} | {"/page/2": "gone", "/page/900": "gone"}
    del site.pages["/page/2"], site.pages["/page/900"]
    site.log.clear()

    second = cluster.run(site.url, "--again", "--workers", 2)
    changes = {url.removeprefix(site.origin): row["change"] for url, row in second.items()}
    assert {path: change for path, change in changes.items() if change != "same"} == expected
    assert (len(changes), site.repeats()) == (1003, 0)
    assert Counter(hit.status for hit in site.hits)[304] == 988
    assert second[site.origin + "/page/9"]["title"] == "Page 9"
    assert "1003 discovered = 1003 fetched" in cluster.last.stdout

    cluster.command("run", "--again", "-o", "third.csv")
    with (cluster.folder / "third.csv").open(newline="") as file:
        assert Counter(row["change"] for row in csv.DictReader(file)) == {"same": 1003}


def test_again_rechecks_the_pages_that_max_pages_allowed(cluster, site):
    first = cluster.run(site.grow_tree(20).url, "--max-pages", 5)
    assert {url: row["change"] for url, row in cluster.run("--again").items()} == dict.fromkeys(
        first, "same"
    )


def test_dashboard_shows_and_steers_a_real_crawl(cluster, site):
    cluster.command("seed", site.url)
    dashboard = cluster.start_command("dashboard", "--port", 0)
    dashboard.wait_to_say("http://127.0.0.1:")
    url = re.search(r"http://\S+", dashboard.output)[0]
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"crawler_urls{" in browser.open(url + "metrics").read()
    browser.open(urllib.request.Request(url + "pause", b"", {"X-Crawler-Dashboard": "1"}))
    assert cluster.status().state == "paused"


def test_crawl_in_a_state_folder_takes_no_age_for_a_change_in_its_second_round(alone, site):
    site.pages["/"] = "<p>Posted 2 minutes ago"
    alone.run(site.url, "--state", "s")
    site.pages["/"] = "<p>Posted 3 minutes ago"
    assert alone.run("--state", "s", "--again")[site.url]["change"] == "same"


def test_advice_for_a_crawl_that_is_deleted_says_so(alone, site):
    site.pages["/"] = "<div id=root></div><script src=app.js></script>"
    alone.run(site.url)
    assert "needs-javascript" in alone.last.output
    assert "This crawl is not kept." in alone.last.output
