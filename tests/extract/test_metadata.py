"""What a page says about itself."""

# ruff: noqa: RUF001

import json
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from crawler_project.extract.metadata import Metadata, read_metadata

DAY = "2021-03-04"


def read(html, header=""):
    return read_metadata(LexborHTMLParser(html), header)


def meta(name, content):
    return f'<meta {"property" if ":" in name else "name"}="{name}" content="{content}">'


def script(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return f'<script type="application/ld+json">{text}</script>'


def article(**fields):
    return {"@type": "NewsArticle", **fields}


def under_title(html):
    return f"<article><h1>Kilns</h1>{html}<p>They are hot.</p></article>"


def dated(*days):
    return "".join(f"<div><time datetime=2021-03-0{day}></time>Text</div>" for day in days)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (meta("og:description", "B") + meta("Description", " On\n kilns "), "On kilns"),
        (meta("description", " ") + meta("og:description", "B"), "B"),
        (
            meta("description", "Clay &amp;amp; glaze, a<b, x&amp;copy=1"),
            "Clay & glaze, a<b, x&copy=1",
        ),
        (script(article(description="<p>On kilns</p>")), "On kilns"),
        (script({"@type": "Organization", "description": "A shop"}), None),
        pytest.param(meta("description", "a" * 5000), "a" * 1000, id="long"),
    ],
)
def test_description(html, expected):
    assert read(html).description == expected


@pytest.mark.parametrize(
    ("html", "header", "expected"),
    [
        ("<html lang=de>", "en", "de"),
        ("<html lang=EN_us>", "", "en-US"),
        ("<html xml:lang=zh-hant-tw>", "", "zh-Hant-TW"),
        ("<html lang=es-419>", "", "es-419"),
        ("<html lang='{{ lang }}'>", "fr-CA, en", "fr-CA"),
        ("<html lang=und><meta http-equiv=Content-Language content=nl>", "", "nl"),
        (meta("og:locale", "pt_BR"), "", "pt-BR"),
        (script(article(inLanguage="sv")), "", "sv"),
        (meta("language", "English"), "*", None),
    ],
)
def test_language(html, header, expected):
    assert read(html, header).language == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (meta("author", "Ann Lee"), "Ann Lee"),
        (
            meta("citation_author", "Lee, Ann") + meta("citation_author", "Wu, Bo"),
            "Lee, Ann; Wu, Bo",
        ),
        (meta("DCTERMS.creator", "Ann Lee"), "Ann Lee"),
        (meta("article:author", "https://a.test/ann"), None),
        (script(article(author=[{"name": "Ann Lee"}, "Bo Wu", "Bo Wu"])), "Ann Lee; Bo Wu"),
        (script(article(author={"givenName": "Ann", "familyName": "Lee"})), "Ann Lee"),
        (script({"@graph": [article(author={"@id": "#a"}), {"@id": "#a", "name": "Ann"}]}), "Ann"),
        (script('{"@type": "Article", "author": {"name": "Zo\\u00eb"},}'), "Zoë"),
        (script({"@type": "Product", "review": {"author": "Bo Wu"}}), None),
        (under_title("<p itemprop=author><b itemprop=name>Ann Lee</b>, potter</p>"), "Ann Lee"),
        (under_title("<p><a rel=author>Ann Lee</a> and <a rel=author>Bo Wu</a>"), "Ann Lee; Bo Wu"),
        (under_title("<p class=byline>By Ann Lee on March 4, 2021</p>"), "Ann Lee"),
        (under_title("<p class=autor-author>Von Ann Lee | 4. März 2021</p>"), "Ann Lee"),
        (under_title("<p>By <a>Ann Lee</a></p>"), "Ann Lee"),
        (under_title("<p>By then the kiln was cold.</p>"), None),
        (under_title("<div class=comments><b class=author>Bo Wu</b></div>"), None),
        (
            meta("og:site_name", "Pots") + meta("author", "Pots") + under_title("<p>By Ann</p>"),
            "Ann",
        ),
        (meta("og:site_name", "Pots") + meta("author", "Pots"), "Pots"),
        pytest.param(meta("author", "a" * 101), None, id="long"),
    ],
)
def test_author(html, expected):
    assert read(html).author == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2021-03-04T05:06:07Z", "2021-03-04T05:06:07Z"),
        ("2021-03-04T05:06:07.123+0530", "2021-03-04T05:06:07+05:30"),
        ("2021-03-04 05:06", "2021-03-04T05:06:00"),
        ("Thu, 04 Mar 2021 05:06:07 GMT", "2021-03-04T05:06:07Z"),
        ("1614834367", "2021-03-04T05:06:07Z"),
        ("March 4, 2021 05:06 PM", DAY),
        ("2021-03-04T25:00:00", DAY),
        ("Thu Mar 04 05:06:07 UTC 2021", DAY),
        ("20210304", DAY),
        ("2021/3/4", DAY),
        ("4.3.2021", DAY),
        ("4th of March 2021", DAY),
        ("4 de marzo de 2021", DAY),
        ("4 марта 2021 г.", DAY),
        ("2021年3月4日", DAY),
        ("0001-01-01T00:00:00", None),
        ("1970-01-01T00:00:00Z", None),
        ("2021-02-30", None),
        ("yesterday", None),
    ],
)
def test_dates_become_iso_8601(written, expected):
    assert read(meta("article:published_time", written)).published == expected


@pytest.mark.parametrize(
    ("language", "written"), [("en-US", "3/4/2021"), ("en-GB", "4/3/2021"), ("fr", "04/03/2021")]
)
def test_the_language_decides_the_order_of_day_and_month(language, written):
    assert read(meta("pubdate", written), language).published == DAY


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            script(
                [{"@type": "WebPage", "datePublished": "2019-01-01"}, article(datePublished=DAY)]
            ),
            DAY,
        ),
        (script({"@graph": [article(datePublished=DAY, dateModified="2022-01-01")]}), DAY),
        (script(f'/* x */ {{"@type": "Article", "name": "A "b"", "datePublished": "{DAY}"}}'), DAY),
        (script(article(datePublished="")) + meta("DC.date.issued", DAY), DAY),
        (meta("citation_publication_date", "2021/3"), "2021-03"),
        (under_title(f"<meta itemprop=datePublished content={DAY}>"), DAY),
        (under_title(f"<time datetime={DAY}>Thursday</time>"), DAY),
        (under_title(f"Updated <time datetime=2022-01-01></time> Posted <time>{DAY}</time>"), DAY),
        (under_title("<p class=meta>Updated 1 May 2022, first published 4 March 2021</p>"), DAY),
        (under_title("<p>By Ann Lee, March 4, 2021</p>"), DAY),
        (f"<h1>A discussion</h1>{dated(4, 5, 6)}", DAY),
        (meta("og:url", "https://a.test/2021/03/04/kilns"), DAY),
        (f"<h1>A list of news</h1>{dated(6, 5, 4)}", None),
        (f"<h1>Shop</h1><div><h3><a href=/a>News</a></h3><time>{DAY}</time></div>", None),
        (meta("article:modified_time", DAY) + meta("date", DAY), None),
        (script(article(dateModified=DAY)), None),
        (script({"@type": "Product", "review": {"@type": "Review", "datePublished": DAY}}), None),
        (under_title(f"<p>Last updated: <time datetime={DAY}>{DAY}</time></p>"), None),
        (under_title(f"<time itemprop=dateModified datetime={DAY}>Thursday</time>"), None),
        (under_title(f"<p class=event-date>{DAY}</p>"), None),
        (under_title(f"<div class=comment><time>{DAY}</time></div>"), None),
        (under_title("<p>The kiln was first lit on 4 March 2021, at dawn.</p>"), None),
        (f"<header><p class=date>{DAY}</p></header><h1>Kilns</h1>", None),
        (f"<h1>Kilns</h1><footer>Generated <time>{DAY}</time></footer>", None),
    ],
)
def test_published_is_the_pages_own_first_date(html, expected):
    assert read(html).published == expected


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<frameset>",
        "<html lang><meta name content><h1 class id></h1><time datetime itemprop></time>",
        pytest.param(script("[" * 100_000), id="deep"),
        pytest.param(script("9" * 10_000), id="number"),
    ],
)
def test_a_page_that_says_nothing(html):
    assert read(html) == Metadata()


KEYS = ["@type", "@graph", "@id", "@value", "author", "name", "datePublished", "description"]
JSON = st.recursive(
    st.sampled_from([None, 1, True, "Article", DAY, "\ud800", "", "&#xD800;" * 500]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(KEYS), JSON, max_size=4))
def test_any_json_gives_short_valid_text_and_leaves_the_tree(fields):
    tree = LexborHTMLParser(script(article(**fields)) + under_title("<p class=byline>By Ann</p>"))
    before = tree.html
    assert all(len(each.encode()) <= 4000 for each in astuple(read_metadata(tree)) if each)
    assert tree.html == before
