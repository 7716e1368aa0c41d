"""What the audit calls broken, and what an exported sitemap lists."""

import itertools
import json
import re

import pytest

from crawler_project import WebCrawler
from tests.support.docs import Page
from tests.support.site import Answer, links, redirect

FILE = "Content-Type: application/octet-stream"


def endless(*headers):
    head = "".join(f"{line}\r\n" for line in ("HTTP/1.1 200 OK", *headers, ""))
    return lambda hit: Answer(raw=itertools.chain([head.encode()], itertools.repeat(b"x" * 9999)))


@pytest.fixture
def other(make_site):
    return make_site("127.0.0.2")


def test_only_broken_links_are_called_broken(cluster, site, other):
    other.pages = {f"/{status}": Answer(status=status) for status in (401, 403, 404, 429, 999)}
    site.pages = {
        "/en/": links(*other.urls, "/members", "/away", "/long", "/huge"),
        "/huge": endless(FILE, "Content-Length: 900000000"),
        "/members": Answer(status=403),
        "/away": redirect(other.origin + "/403"),
        "/long": "x" * 2000,
    }
    records = cluster.run(
        site.url + "en/", "--audit", "--external", "--sitemaps", "--max-size", 1000
    )
    huge, status = records[site.url + "huge"], cluster.status()
    assert (huge["error"], huge["size"], huge["sha256"]) == (None, 900_000_000, None)
    assert (status.failed_by, status.warnings, other.repeats()) == ({"too-large": 1}, [], 0)
    assert site.count("/sitemap.xml") == site.count("/en/sitemap.xml") == 1

    found = json.loads(cluster.command("report", "--json").stdout)
    assert [link["url"] for link in found["broken"]] == [site.url + "members", other.url + "404"]
    assert found["not_checked"] == {"HTTP 401": 1, "HTTP 403": 2, "HTTP 429": 1, "HTTP 999": 1}

    done = cluster.command("report", "--fail-on-broken", "--ignore", "/404$", "--ignore", "memb")
    assert "Passed over by --ignore: 2." in done.output
    assert "--ignore</code>: 2" in (cluster.folder / "report.html").read_text()
    assert "--ignore (" in cluster.command("report", "--ignore", "(", exits=2).stderr


@pytest.mark.parametrize("sitemaps", [False, True])
def test_a_file_is_not_downloaded_to_see_that_it_exists(site, other, sitemaps):
    other.pages = {"/stream": endless(FILE), "/untyped": endless()}
    files = {
        "/huge": endless(FILE, "Content-Length: 900000000"),
        "/coded": endless("Content-Type: video/mp4", "Content-Encoding: gzip"),
    }
    found = links("/found").ljust(99_999)
    site.pages = files | {"/untyped": Answer(found, headers={"Content-Type": ""}), "/found": ""}
    site.pages["/"] = links(*files, "/untyped", *other.urls)
    crawler = WebCrawler(2, audit=True, external=True, sitemaps=sitemaps, max_size=10**6)
    assert sorted(crawler.crawl(site.url)) == site.urls + other.urls


def test_outside_host_that_wants_a_long_pause_is_left_alone(crawl_site, site, other):
    other.pages = dict.fromkeys(["/a", "/b", "/c"], Answer("", 429, {"Retry-After": "3000"}))
    site.pages = {"/": links(*other.urls)}
    records = crawl_site(site.url, external=True, per_host=1)
    errors = sorted((records[url]["error"] or "").partition(":")[0] for url in other.urls)
    assert (errors, len(other.hits)) == (["", "rate-limited", "rate-limited"], 1)


def test_example_in_the_docs_with_an_outside_host_that_refuses_robots_txt(alone, site, other):
    other.override = lambda hit: Answer(status=999)
    site.pages = {"/": links(other.url, "/a", "/gone", "/old-shop/"), "/a": links("/gone")}
    page = Page(alone, "docs/audit.md", {"https://example.com": site.origin})
    crawl, _ = page.run(page.blocks[0])
    assert "0 failed + 1 skipped" in crawl.output
    assert ("Warning" in crawl.output, len(other.log)) == (False, 2)
    assert site.url + "gone" in (alone.folder / "report.html").read_text()
    page.run(page.blocks[1], exits=1)
    (link,) = json.loads((alone.folder / "report.json").read_text())["broken"]
    assert (link["url"], sorted(link["pages"])) == (site.url + "gone", site.urls)


def test_sitemap_has_only_the_sites_own_indexable_pages(cluster, site, other):
    def unless_known(hit):
        return Answer(status=304) if "if-none-match" in hit.headers else None

    def page(body="", **headers):
        return Answer(body, headers={"ETag": '"1"', **headers})

    listed = {
        "/self": page("<link rel=canonical href='/self?utm_source=x#top'>"),
        "/other-bot": page(**{"X-Robots-Tag": "otherbot: noindex"}),
        "/fallback": page("<noscript><meta http-equiv=refresh content='0;/'></noscript>"),
    }
    left_out = {
        "/tag": page("<meta name=ROBOTS content='NoIndex, follow'>"),
        "/header": page(**{"X-Robots-Tag": "none"}),
        "/copy": page("<link rel=canonical href=/self>"),
        "/copy-2": page(Link="</self>; rel=canonical"),
        "/stub": page("<meta http-equiv=refresh content='0; url=/self'>"),
        "/moved": redirect("/self"),
        "/gone": Answer(status=404),
    }
    front = page(links(*listed, *left_out, other.url) + "<img src=/missing.png>")
    site.pages = {"/": front, "/missing.png": page(), "/sitemap.xml": page(), **listed, **left_out}
    site.override, other.pages["/"] = unless_known, ""
    for arguments in ([site.url, "--audit", "--external", "--sitemaps"], ["--again"]):
        done = cluster.command("run", *arguments, "-o", "map.xml")
        found = re.findall("<loc>(.*)</loc>", (cluster.folder / "map.xml").read_text())
        assert sorted(found) == sorted(site.origin + path for path in ("/", *listed))
        assert "2 with noindex" in done.output
    assert cluster.status().by_status["304"] == 11
