"""Links outside anchors, and the scope and sitemap that a seed's folder gives."""

import pytest
from scrapy.http import HtmlResponse, Response

from crawler_project import WebCrawler
from crawler_project.rules.scope import Scope
from crawler_project.worker.linkextractor import LinkExtractor
from tests.support.site import Answer, links, redirect

PDF = {"Content-Type": "application/pdf"}
SVG = {"Content-Type": "image/svg+xml"}


def listing(site, *paths):
    text = "".join(f"{site.origin}{path}\n" for path in paths)
    return Answer(text, headers={"Content-Type": "text/plain"})


def with_links_outside_anchors(site):
    front = (
        "<link rel=next href=/paper><svg><a xlink:href=/map.svg /></svg>"
        "<p><template shadowrootmode=open><a href=/closed-paper></a></template>"
    )
    site.pages = {
        "/": Answer(front, headers={"Refresh": "5; url=/refreshed"}),
        "/paper": Answer(b"%PDF\0", headers=PDF | {"Link": "</paper-2>; rel=next"}),
        "/closed-paper": Answer(headers=PDF | {"Link": "</no>; rel=next", "X-Robots-Tag": "none"}),
        "/map.svg": Answer('<?xml version="1.0"?><svg><a xlink:href="town"/></svg>', headers=SVG),
        **dict.fromkeys(("/refreshed", "/paper-2", "/town"), ""),
    }
    return site


def test_links_outside_anchors_are_followed(crawl_site, site):
    assert sorted(crawl_site(with_links_outside_anchors(site).url)) == site.urls


def test_a_subclass_follows_them_too_and_the_audit_knows_them(cluster, site):
    (cluster.folder / "own.py").write_text(
        "from crawler_project import SiteSpider\nclass Own(SiteSpider): pass\n"
    )
    with_links_outside_anchors(site)
    assert sorted(cluster.run(site.url, "--spider", "own:Own", "--audit")) == site.urls
    known = {record.url: record.links for record in cluster.records()}
    assert known[site.origin + "/paper"] == [site.origin + "/paper-2"]
    assert site.origin + "/refreshed" in known[site.url]


def test_link_extractor_reads_them_without_a_crawl():
    url, headers = "http://a.test/", {"Link": "</header>; rel=next"}
    body = (
        b"<!doctype html><link rel=next href=/in>"
        b"<nav><template shadowrootmode=open><a href=/in>In</a></template></nav>"
    )
    page, file = HtmlResponse(url, body=body, headers=headers), Response(url, headers=headers | PDF)

    def found(response, **arguments):
        extracted = LinkExtractor(**arguments).extract_links(response)
        return [(link.url.removeprefix(url), link.text) for link in extracted]

    assert found(page) == [("in", "In"), ("header", "")]
    assert found(page, restrict_css="nav") == [("in", "In")]
    assert (found(file), found(file, restrict_css="nav")) == ([("header", "")], [])


def test_late_images_are_fetched_only_with_assets(site):
    site.pages = {"/": "<img data-src=/late.png>", "/late.png": ""}
    assert WebCrawler(1).crawl(site.url) == {site.url}
    assert sorted(WebCrawler(1, assets=True).crawl(site.url)) == site.urls


def with_slow_section(site):
    site.pages = {
        "/journal": Answer(status=301, headers={"Location": "/journal/"}, delay=0.4),
        "/journal/": links("/shop/", "one"),
        "/journal/sitemap.xml": listing(site, "/journal/two"),
        "/sitemap.xml": listing(site, "/journal/three", "/shop/jug"),
        **dict.fromkeys(("/journal/one", "/journal/two", "/journal/three"), ""),
    }
    return site


def test_seed_that_redirects_to_its_slash_is_that_folder(crawl_site, site):
    crawl_site(with_slow_section(site).origin + "/journal", scope="prefix", sitemaps=True)
    assert site.paths == sorted(site.pages)


@pytest.mark.parametrize("strategy", ["shared", "master"])
def test_links_wait_for_the_answer_of_another_seed(cluster, site, make_site, strategy):
    with_slow_section(site).pages["/docs/"] = links("/shop/", "/journal/two")
    other = make_site("127.0.0.2")
    other.pages = {"/page": Answer(delay=0.4), "/docs/": links("/shop/"), "/shop/": ""}
    seeds = site.origin + "/journal", site.url + "docs/", other.url + "page", other.url + "docs/"
    records = cluster.run(*seeds, "--scope", "prefix", "--strategy", strategy)
    assert site.paths == ["/docs/", "/journal", "/journal/", "/journal/one", "/journal/two"]
    assert other.paths == sorted(other.pages)
    assert cluster.status().discovered == len(records) == 8


def test_seed_that_is_a_page_keeps_the_folder_around_it(site):
    site.pages = {"/a/page": links("x", "/no"), "/a/x": "", "/a/y": "", "/a/z": ""}
    site.pages |= {"/sitemap.xml": listing(site, "/a/y"), "/a/sitemap.xml": listing(site, "/a/z")}
    WebCrawler(4, scope="prefix", sitemaps=True).crawl(site.url + "a/page")
    assert site.paths == sorted(site.pages)


def test_sitemap_does_not_wait_for_ever_for_a_seed(site, monkeypatch):
    monkeypatch.setattr("crawler_project.processing.undecided._MOST_WAITS", 1)
    site.pages = {"/journal": redirect("/journal?a"), "/sitemap.xml": listing(site, "/x"), "/x": ""}
    site.pages["/journal?a"] = lambda hit: site.wait_for_requests(4) or ""
    WebCrawler(4, scope="prefix", sitemaps=True).crawl(site.url + "journal")
    assert site.paths == sorted(site.pages)


@pytest.mark.parametrize(
    ("chain", "is_folder"),
    [
        ("http://a.test/j https://www.a.test/j https://www.a.test/j/", True),
        ("http://b.test/j http://a.test/j http://a.test/j/", True),
        ("http://a.test/old/ http://a.test/j http://a.test/j/", True),
        ("http://a.test/j?l=en http://a.test/j/?l=en", True),
        ("http://a.test/v1.2 http://a.test/v1.2/", True),
        ("http://a.test/j", False),
        ("http://a.test/j https://a.test/j", False),
        ("http://a.test/j http://a.test/k/", False),
        ("http://a.test/index.html", False),
    ],
)
def test_what_a_seeds_redirects_make_of_its_scope(chain, is_folder):
    chain, scope = chain.split(), Scope("prefix")
    scope.add(scope.entry("seed", chain[0]))
    for n, target in enumerate([*chain[1:], None], 1):
        for entry in scope.entries_after(chain[:n], target):
            scope.add(entry)
    assert ("http://a.test/shop" not in scope, scope.has_undecided) == (is_folder, False)
    assert all(url in scope for url in chain)
