import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.extract import assets
from crawler_project.extract.links import in_headers
from crawler_project.extract.markup_limits import MAX_NESTING
from crawler_project.extract.page import Page, is_html
from crawler_project.extract.resolving import link_target, link_targets
from crawler_project.model.http import Reply
from crawler_project.options import Selection

ORIGIN = "http://site.test"
OPEN = "<template shadowRootMode=Open>"


def page_of(html, content_type="text/html; charset=utf-8", path="/dir/page?x=1"):
    return Page(ORIGIN + path, html.encode() if isinstance(html, str) else html, content_type)


@pytest.mark.parametrize(
    ("html", "paths"),
    [
        (
            '<A HREF=one>1</a><area href="/two"><iframe src="three"></iframe>',
            "/dir/one /two /dir/three",
        ),
        ('<frameset><frame src="left"></frameset>', "/dir/left"),
        ("<meta http-equiv=REFRESH content=\"5;url='/next'\">", "/next"),
        ('<meta http-equiv=refresh content="30"><meta http-equiv=refresh content="3; url=">', ""),
        ('<svg><base href="/no/"></svg><a href=a></a><iframe src=b srcdoc=c></iframe>', "/dir/a"),
        ('<a href="a"></a><base target=_top><base href="../up/"><base href="/no/">', "/up/a"),
        ('<base href="/b/"><a href="#top">', "/b/"),
        ('<a href="a#1"></a><a href="a#2"></a><a href="#3"></a><a href></a><a>', "/dir/a"),
        ('<a href="?x=2"></a><a href="http:?x=3">', "/dir/page?x=2 /dir/page?x=3"),
        ('<a href="/q?a=1&amp;b=2&copy=3">', "/q?a=1&b=2&copy=3"),
        ('<!--<a href="/c">--><script>"<a href=/s>"</script><img src=/i><link href=/l>', ""),
        (
            "<link rel='PREV up' href=p><link rel=next href=n><link rel=canonical href=/c>",
            "/dir/p /dir/n /c",
        ),
        ("<link rel=alternate hreflang=de href=/de><link rel=alternate href=/feed>", "/de"),
        (
            "<link rel=stylesheet hreflang=de href=/no><link rel=nextish href=/no><link rel=next>",
            "",
        ),
        (
            "<svg><a XLINK:href=/old /><a href=/new xlink:href=/no /></svg><a xlink:href=/no>",
            "/old /new",
        ),
        ("<template><a href=/no></a><link rel=next href=/no></template>", ""),
        ("<p><template shadowrootmode=closed><a href=/no></a></template>", ""),
        (f"<template><p>{OPEN}<a href=/no></a></template></template><svg>{OPEN}</svg>", ""),
        (f"<div>{OPEN}<a href=/1></a><p>{OPEN}<area href=/2><template><a href=/no>", "/1 /2"),
        pytest.param(f"<p>{OPEN}" * 500 + "<a href=/deep>", "/deep", id="deep shadow roots"),
        ('</html><a href="/late" rel=nofollow>', "/late"),
        ('<a href="http://[x/"></a><a href="javascript:go()"></a><a href="/ok">', "/ok"),
    ],
)
def test_links(html, paths):
    assert list(page_of(html).links) == [ORIGIN + path for path in paths.split()]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<title>€ é</title>".encode("cp1252"), "text/html; charset=latin1"),
        ("<meta charset=iso-8859-15><title>€ é</title>".encode("iso-8859-15"), "text/html"),
        ("<title>€ é</title>".encode("utf-16"), "text/html; charset=koi8-r"),
        ("<title>€ é</title>".encode("utf-8-sig"), "text/html; charset=latin1"),
        ("<meta charset=utf-16><title>€ é</title>".encode(), "text/html"),
        ("<title>\n €\t é </title>".encode(), "text/html; charset=no-such-thing"),
        ("<p><svg><title>icon</title></svg><title>€ é</title>".encode(), "text/html"),
    ],
)
def test_title_in_any_encoding(body, content_type):
    assert page_of(body, content_type).title == "€ é"


def test_self_closed_script_in_xhtml_does_not_swallow_the_page():
    page = page_of('<script src="a.js"/><a href="/x"/>', "application/xhtml+xml")
    assert list(page.links) == [ORIGIN + "/x"]


@pytest.mark.parametrize(
    ("content_type", "body", "html"),
    [
        ("Text/HTML ; charset=x", b"", True),
        ("text/plain", b"<html>", False),
        ("", b"\n<!DOCTYPE HTML>", True),
        ("", b"%PDF-1.4 <a href=x>", False),
    ],
)
def test_is_html(content_type, body, html):
    assert is_html(content_type, body) is html


def test_endless_nesting_is_flattened_and_keeps_its_text_and_links():
    page = page_of("<ul><li><div>" * 100_000 + "deep <a href=/x>link</a>" + "</div>" * 100_000)
    assert (list(page.links), page.tree.text().strip()) == ([ORIGIN + "/x"], "deep link")
    assert len(page.tree.tags("div")) < MAX_NESTING


def test_large_page_of_unclosed_rows_is_left_alone():
    page = page_of("<table>" + "<tr><td><img src=x><br><span>cell</span>" * 20_000)
    assert len(page.tree.tags("span")) == 20_000


def test_select():
    page = page_of("<h1> A  b </h1><a href=x>1</a><a>2</a><a href=y>3</a>")
    texts = ("t=h1", "t=h2", "t[]=a::text", "t[]=a::attr(href)")
    assert [page.select(Selection.parse(t)) for t in texts] == [
        "A b",
        None,
        list("123"),
        list("xy"),
    ]


def test_assets():
    page = page_of(
        '<link rel="Shortcut Icon" href=icon><link rel=next href=no><script src=js></script>'
        '<img src=img srcset="a,1 1x, b 2x,c"><video poster=poster></video>'
        "<style>@import 'css'; /* url(no) */ p { content: 'url(no)'; x: URL( font ) }</style>"
        '<p style="background: url(&quot;bg&quot;), url(#no)">'
    )
    found = {"icon", "js", "img", "a,1", "b", "c", "poster", "css", "font", "bg"}
    assert set(assets.in_page(page)) == found


@pytest.mark.parametrize(
    ("html", "found"),
    [
        ("<img data-src=a data-srcset='b 1x, c 2x' data-sizes=auto data-id=7>", "a b c"),
        (
            "<img data-lazy-src=a data-lazy-type=image data-lazy-loaded=true data-lazy=b.png>",
            "a b.png",
        ),
        ("<img data-original=/i/7 data-original-title='a.png' data-original-width=5>", "/i/7"),
        ("<picture><source data-lazy-srcset='a 9w'></picture><video data-poster=p.jpg>", "a p.jpg"),
        (
            "<div data-bg=/a data-background-image='url(b)'><p data-src=c.webp?w=1>",
            "/a b c.webp?w=1",
        ),
        ("<div data-src=/page data-original=text><iframe data-src=/embed></iframe>", ""),
        ("<img data-src='{{ url }}' data-srcset='' data-lazy-src=null data-url=/product/7>", ""),
        ("<head><noscript><img src=a></noscript></head><noscript><img srcset='b 2x'>", "a b"),
        (f"<p>{OPEN}<img src=a data-src=b><svg><image xlink:href=c /></svg>", "a b c"),
    ],
)
def test_images_that_load_late(html, found):
    page = page_of(html)
    assert {*assets.in_page(page), *assets.loaded_late(page)} == set(found.split())


@pytest.mark.parametrize(
    ("name", "value", "paths"),
    [
        (
            "Link",
            '</a,b;c>; title="x, </no>; rel=next"; REL="Next last", <p>;rel=prev',
            "/a,b;c /dir/p",
        ),
        ("Link", "</de>; rel=alternate; hreflang=de, </feed>; rel=alternate", "/de"),
        ("Link", '</s.css>; rel=preload; rel=next, <mailto:a>; rel=next, <; rel="', ""),
        ("Link", "</caf\xc3\xa9>; rel=canonical", "/caf%C3%A9"),
        ("Refresh", "0;URL='there'", "/dir/there"),
        ("Refresh", "30", ""),
    ],
)
def test_links_in_headers_pass_over_the_base(name, value, paths):
    url = ORIGIN + "/dir/page"
    found = in_headers(url, Reply(200, [(name, value)])).hrefs
    page = Page(url, b"<base href=/base/>", "text/html", found)
    assert list(page.links) == [ORIGIN + path for path in paths.split()]


PIECES = [
    b"<a href=",
    b"<base href=",
    b"<title>",
    b"<meta charset=",
    b"<svg>",
    b'"',
    b">",
    b"#",
    b"?",
]
PIECES += [b"\xff", b"\xed\xa0\x80", b"\x00", b"//", b"http:", b"<frameset>", b"<img srcset=", b"x"]
CHARSETS = ["utf-8", "utf-16", "gbk", "iso-2022-jp", "x-user-defined", "iso-2022-kr", "idna", ""]


@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(b"".join), st.sampled_from(CHARSETS))
def test_any_bytes_can_be_read(body, charset):
    page = page_of(body, f"text/html; charset={charset}")
    assert all(url.startswith(("http://", "https://")) and url.isascii() for url in page.links)
    assert all(
        isinstance(each, str) for each in (page.title or "", *page.anchors(), *assets.in_page(page))
    )


@given(st.text(" \t/\\.?#:ahtps", min_size=1))
def test_the_cache_of_links_never_changes_an_answer(href):
    for path in ("/dir/one?x=1", "/dir/two", "/other/"):
        page = page_of(f'<base href="{path}"><a href="{href}">', path="/start")
        assert list(page.links) == list(filter(None, [link_target(href, ORIGIN + path)]))


STARTS = ["", "/", "//", "http://", "https://", "https://b.test", "http://www.b-c.test/"]
PARTS = [
    *"/.?#=&;:@%-_' \\^|aA1é",
    "..",
    "%2e",
    "%2E",
    "xn--",
    "0x1",
    ":80",
    "utm_a=1",
    ";jsessionid=1",
]


@settings(max_examples=1000)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PARTS), max_size=6).map("".join))
def test_link_that_skips_the_url_parser_gets_the_same_answer(start, rest):
    base = ORIGIN + "/dir/page?x=1"
    for href in (start + rest, start + rest + "/a", start + rest + ".test/"):
        assert list(link_targets([href], base)) == list(filter(None, [link_target(href, base)]))
