"""Which pages a crawl, a batch and a map give."""

import pytest

from tests.support.site import Answer, links, redirect


def sitemap(site, *paths):
    listed = "".join(f"<url><loc>{site.origin}{path}</loc></url>" for path in paths)
    return Answer(f"<urlset>{listed}</urlset>", headers={"Content-Type": "application/xml"})


@pytest.fixture
def web(site, make_site):
    """Return the URL of a folder. All names lead to the same server, but for another site's."""
    other, named = make_site("127.0.0.2"), f"http://pots.test:{site.port}"
    other.pages = {"/other": links("/further"), "/further": ""}
    away = (f"http://sub.pots.test:{site.port}/docs/sub", other.url + "other")
    site.pages = dict.fromkeys(("/blog", "/docsets", "/docs/b", "/docs/sub", "/docs/listed"), "A")
    site.pages |= {"/docs/q?n=1": "1", "/docs/q?n=2": "2", "/docs/a": links("b")}
    site.pages["/docs"] = links("/docs/a", "/docs/q?n=1", "/docs/q?n=2", "/blog", "/docsets", *away)
    site.pages["/sitemap.xml"] = sitemap(site, "/docs/listed")
    site.pages["/sitemap.xml"].body = site.pages["/sitemap.xml"].body.replace(site.origin, named)
    return named + "/docs"


USUAL = {"docs", "docs/a", "docs/b", "docs/listed", "docs/q?n=1", "docs/q?n=2"}


@pytest.mark.parametrize(
    ("fields", "paths"),
    [
        ({}, USUAL),
        ({"sitemap": "skip", "maxDiscoveryDepth": 1}, USUAL - {"docs/listed", "docs/b"}),
        ({"sitemap": "only"}, {"docs", "docs/listed"}),
        ({"crawlEntireDomain": True}, USUAL | {"blog", "docsets"}),
        ({"allowSubdomains": True, "allowExternalLinks": True}, USUAL | {"docs/sub", "other"}),
        ({"includePaths": ["^/docs/[ab]$"]}, {"docs/a", "docs/b"}),
        (
            {"excludePaths": ["n=2", "/a$"], "regexOnFullURL": True},
            {"docs", "docs/listed", "docs/q?n=1"},
        ),
        ({"ignoreQueryParameters": True}, USUAL - {"docs/q?n=2"}),
    ],
    ids=lambda value: " ".join(sorted(value)),
)
def test_links_that_are_followed(api, web, fields, paths):
    assert api.crawl(web, **fields) == sorted(paths)


def test_limit_counts_only_the_pages_that_the_caller_gets(api, site):
    image = Answer(b"GIF", headers={"Content-Type": "image/gif"})
    site.pages = {"/": redirect("/home"), "/image": image, "/sitemap.xml": sitemap(site, "/gone")}
    site.pages["/home"] = links("/missing", "/image", *(f"/old{n}" for n in range(8)))
    for n in range(8):
        site.pages |= {f"/old{n}": redirect(f"/new{n}"), f"/new{n}": "A page"}
    paths = api.crawl(site.url, limit=5, maxConcurrency=2)
    assert [path.rstrip("01234567") for path in paths] == ["home", *["new"] * 4]
    assert site.most_at_once <= 2


def test_batch_gives_each_url_as_scrape_would(api, site):
    site.pages = {"/": links("/not-asked"), "/x": Answer("-", headers={"Content-Type": "a/b"})}
    urls = [site.origin, site.url + "gone", site.url + "x", "ftp://pots.test/"]
    assert "urls.3" in api.refusal(400, "batch/scrape", urls=urls, ignoreInvalidURLs=False)
    started = api.ask("POST", "/v2/batch/scrape", {"urls": urls})
    assert started["invalidURLs"] == urls[3:]
    pages = [page["metadata"] for page in api.wait(started["url"])["data"]]
    assert {p["sourceURL"]: p["statusCode"] for p in pages} == {urls[0]: 200, urls[1]: 404}
    [error] = api.ask("GET", started["url"] + "/errors")["errors"]
    assert (error["url"], error["code"]) == (urls[2], "UNSUPPORTED_TYPE")
    assert site.paths == ["/", "/gone", "/x"]


def test_crawl_that_gets_no_page_fails(api, site):
    job = api.wait(api.start("crawl", url=site.url))
    assert (job["status"], job["data"]) == ("failed", []) and "HTTP 404" in job["error"]


def test_map(api, site):
    def paths(**fields):
        found = api.ask("POST", "/v2/map", {"url": site.url, **fields})["links"]
        return [link["url"].removeprefix(site.origin) for link in found]

    site.pages = {"/": links("/old", "/gone", "/kiln"), "/old": redirect("/new"), "/new": ""}
    site.pages |= {
        "/kiln": "",
        "/a": "<title>Gas kilns</title>",
        "/sitemap.xml": sitemap(site, "/a"),
    }
    assert paths(sitemap="only") == ["/a"] and site.count("/a") == 0
    assert sorted(paths()) == ["/", "/a", "/kiln", "/new"]
    assert sorted(paths(sitemap="skip")) == ["/", "/kiln", "/new"]
    assert paths(search="GAS kiln") == ["/a", "/kiln"]
    assert len(paths(limit=2)) == 2


def test_map_keeps_a_link_that_the_site_is_too_busy_for(api, site):
    site.pages = {"/": links("/busy"), "/busy": Answer(status=503)}
    found = api.ask("POST", "/v2/map", {"url": site.url})["links"]
    assert [link["url"] for link in found] == site.urls


def test_map_that_runs_out_of_time_says_so(api, site):
    site.pages = {"/": links("/slow"), "/slow": Answer(delay=30)}
    found = api.ask("POST", "/v2/map", {"url": site.url, "timeout": 4000})
    assert len(found["links"]) == 2 and "timeout" in found["warning"]
