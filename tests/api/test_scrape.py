"""One page, in the formats and parts that the caller asks for."""

import pytest

from tests.support.documents import line, pdf
from tests.support.redis_server import free_port
from tests.support.site import Answer, redirect

PAGE = """<!doctype html><html lang=en><title>Kilns</title>
<meta name=description content="On kilns">
<meta property=og:image content=/kiln.png><script>track()</script>
<nav><a href=/shop>Shop</a></nav>
<main><h1>Kilns</h1><p>Clay gets <a href=hot>hot</a>.<p class=note>Wear gloves.
<table><tr><td class=cone>Cone 6<td>1222</table></main><footer>Imprint</footer>"""
WORDS = ("Shop", "Kilns", "Clay", "gloves", "Cone", "Imprint")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "Kilns Clay gloves Cone"),
        ({"onlyMainContent": False}, "Shop Kilns Clay gloves Cone Imprint"),
        ({"excludeTags": [".note", "table"]}, "Kilns Clay"),
        ({"includeTags": ["footer", ".cone", "nav", "nav a"]}, "Shop Cone Imprint"),
        ({"includeTags": ["main"], "excludeTags": ["p"]}, "Kilns Cone"),
        ({"includeTags": [".absent"]}, ""),
    ],
)
def test_parts_of_a_page(api, site, fields, words):
    site.pages["/"] = PAGE
    page = api.scrape(site.url, formats=["markdown", {"type": "html"}, "rawHtml"], **fields)
    for text in (page["markdown"], page["html"]):
        assert [word for word in WORDS for _ in range(text.count(word))] == words.split()
        assert "track()" not in text
    assert page["rawHtml"] == PAGE
    wanted = {"title": "Kilns", "description": "On kilns", "language": "en", "ogImage": "/kiln.png"}
    assert wanted.items() <= page["metadata"].items()


def test_redirects_lead_to_the_final_page_and_no_link_is_followed(api, site, make_site):
    other = make_site("127.0.0.2")
    site.pages["/"], other.pages["/a/"] = redirect(other.url + "a/"), PAGE
    page = api.scrape(site.origin, formats=["links"], headers={"X-Key": "k", "User-Agent": "pot"})
    assert page.keys() == {"links", "metadata"}
    assert page["links"] == [other.url + "shop", other.url + "a/hot"]
    assert (page["metadata"]["sourceURL"], page["metadata"]["url"]) == (site.origin, other.urls[0])
    sent = [(hit.headers.get("x-key"), hit.headers["user-agent"]) for hit in site.hits + other.hits]
    assert sent == [("k", "pot"), (None, "pot")]


@pytest.mark.parametrize(
    ("answer", "status", "text"),
    [
        (Answer("<p>No such pot", 404), 404, "No such pot"),
        (Answer("", 503, {"Content-Type": ""}), 503, ""),
        (Answer('{"a": 1}', headers={"Content-Type": "application/json"}), 200, '{"a": 1}'),
        (Answer(pdf(line("Glaze")), headers={"Content-Type": "application/pdf"}), 200, "Glaze"),
    ],
)
def test_error_pages_and_files_come_with_their_status(api, site, answer, status, text):
    site.pages["/"] = answer
    page = api.scrape(site.url)
    assert (page["metadata"]["statusCode"], page["markdown"]) == (status, text)
    assert ("error" in page["metadata"]) == (status != 200)


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (Answer(b"\x89PNG", headers={"Content-Type": "image/png"}), 422, "no text in image/png"),
        (Answer("a" * 11 * 2**20), 422, "larger than 10 MiB"),
        (redirect("/"), 502, "loop"),
        (redirect("file:///etc/passwd"), 502, "not http"),
    ],
    ids=["image", "large", "loop", "file"],
)
def test_what_gives_no_page_says_why(api, site, answer, status, words):
    site.pages["/"] = answer
    assert words in api.refusal(status, "scrape", url=site.url)


def test_hosts_that_refuse_or_are_slow(api, site):
    assert "connection" in api.refusal(502, "scrape", url=f"http://127.0.0.1:{free_port()}/")
    site.pages = {"/": Answer(delay=30), "/no": "Yes", "/robots.txt": "User-agent: *\nDisallow: /n"}
    api.refusal(408, "scrape", url=site.url, timeout=500)
    assert "robots.txt" in api.refusal(403, "scrape", url=site.url + "no")
    assert api.scrape(site.url + "no", ignoreRobotsTxt=True)["markdown"] == "Yes"
