import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project.extract import markup_limits as limits
from crawler_project.extract.markup_check import may_be_heavy
from crawler_project.extract.page import Page
from crawler_project.extract.text import extract_text
from tests.support.documents import document

URL = "http://a.test/"


def many(markup, count):
    return "".join(markup.format(n=n) for n in range(count))


def page_of(html):
    return Page(URL, f"{html} last <a href=/last></a>".encode())


def depth_of(node):
    depth = 0
    while node := node.parent:
        depth += 1
    return depth


UNCLOSED = {
    "font": many("<p><font color={n}>x", 1000),
    "capitals": many("<P><FONT COLOR={n}>x</P>", 1000),
    "items": many("<li><b id={n}><i class=c{n}>x", 1000),
    "blocks": many("<div><em id={n}>x</div>", 1000),
    "headings": many("<h2><u id={n}>x</h3>", 1000),
    "rows": "<table>" + many("<tr><font color={n}>x<td>y</td></tr>", 1000),
    "closed at the end": "<p>" + many("<b id={n}>", 300) + "<p>x" * 2000 + "</b>" * 300,
    "closed in a table": many("<div><s id={n}>x<table><td></s></table></div>", 1000),
    "after a script that is none": "<i title='<script>'>"
    + many("<p><b id={n}>x", 1000)
    + "</script>",
    "one long link": f"<p><a title={'y' * 20_000}>" + "<p>x" * 2000,
}


@pytest.mark.parametrize("html", UNCLOSED.values(), ids=UNCLOSED)
def test_unclosed_formatting_is_not_copied_into_every_block(html):
    page = page_of(html)
    assert len(page.tree.html) < 4 * len(html)
    assert (list(page.links), page.simplified) == ([URL + "last"], [limits.UNCLOSED])
    assert page.tree.text().count("x") == html.count(">x")


@pytest.mark.parametrize(
    "markup",
    ["<div>x", "<div>x</p>", "<span><div>x</span>", "<li><dd>x", "<table><td>x", "<blockquote>x"],
)
def test_nesting_is_bounded_and_keeps_text_and_links(markup):
    page = page_of(markup * 10_000)
    assert depth_of(page.tree.css_first("a")) < 2.1 * limits.MAX_NESTING
    assert (page.tree.text().count("x"), page.simplified) == (10_000, [limits.TOO_DEEP])


def test_a_tag_keeps_its_first_attributes_and_its_link():
    page = page_of(f"<a {many('a{n}=1 ', 20_000)} href=/own>x</a>")
    assert len(page.tree.css_first("a").attributes) == limits.MAX_TAG_ATTRIBUTES + 1
    assert list(page.links) == [URL + "own", URL + "last"]
    assert page.simplified == [limits.TOO_MANY_ATTRIBUTES]


@pytest.mark.parametrize("markup", ["<p data-{n}=1>x</p>", "<t{n}>x</t{n}>"])
def test_the_names_in_a_page_are_bounded(markup):
    page = page_of(many(markup, 20_000))
    names = {name for node in page.tree.css("*") for name in (node.tag, *node.attributes)}
    assert len(names) <= limits.MAX_NAMES
    assert (page.tree.text().count("x"), list(page.links)) == (20_000, [URL + "last"])


def test_tags_beyond_the_limit_are_reported(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TAGS", 2)
    assert limits.limited(b"<p>a<p>b<p>c") == (b"<p>a<p>b", [limits.TOO_MANY_TAGS])


@pytest.mark.parametrize(
    "html",
    [
        "<table>" + many("<tr><td><font color={n}>x<td><b>y", 3000),
        "<p><font size=2>" + "<p>x" * 2000,
        many("<p><span id={n}>x", 3000),
        many("<b id={n}><i>x</b></i>", 3000),
        "<svg>" + "<g/><path d=M0 />" * 3000,
        f"<script>{many('<p><b id={n}>', 3000)}</script><!--{'<div>' * 3000}-->",
    ],
    ids=range(6),
)
def test_careless_markup_that_costs_little_is_left_alone(html):
    assert limits.limited(html.encode()) == (html.encode(), [])


def test_large_script_is_no_reason_to_look_at_each_tag_but_what_follows_it_is():
    script = f"<script>{many('if (a<b{n} && c) d{n}(); ', 20_000)}</script>"
    assert not may_be_heavy(f"{script}<p>text".encode())
    assert may_be_heavy((script + "<DIV>x" * 10_000 + script).encode())


@pytest.mark.parametrize(
    "around",
    ["<!--<script>-->{}<!--</script>-->", "<p id='<style>'>{}</style>", "<style-a>{}</style-a>"],
)
def test_nesting_is_bounded_in_what_only_looks_like_code(around):
    assert page_of(around.format("<div>" * 10_000)).simplified == [limits.TOO_DEEP]


def test_shapes_are_heavy_only_if_they_nest():
    assert may_be_heavy(b"<svg>" + b"<rect x=1 >" * 10_000)
    assert not may_be_heavy(b"<svg>" + b"<rect x=1 />" * 10_000)


def test_long_text_is_not_searched_again_for_each_unclosed_element():
    assert may_be_heavy(b"<b>" * 100 + b"word " * 100_000)


TAGS = [
    "a",
    "b",
    "p",
    "div",
    "li",
    "dd",
    "table",
    "tr",
    "td",
    "h1",
    "h2",
    "svg",
    "template",
    "script",
    "option",
    "font",
    "x",
]
PIECES = [form.format(tag) for tag in TAGS for form in ("<{}>", "</{}>", "<{} id='>'/>")]


@given(st.lists(st.sampled_from([*PIECES, "<", "<!--", "text"]), min_size=10).map("".join))
def test_any_markup_can_be_limited(html):
    limits.limited(html.encode() * 300)


def test_markdown_of_deep_quotes_stays_in_proportion():
    result = extract_text(document("<blockquote>" * 100 + "<p>line"))
    assert result.text == "> " * 20 + "line"
    assert "20 times at most" in result.simplified[0]


def test_markdown_of_a_huge_page_is_its_text():
    html = "<script>no</script><h1>a &amp; b</h1>" + "<br>" * 210_000 + "\n<p>last"
    result = extract_text(document(html))
    assert result.text == "a & b\nlast"
    assert "plain text" in result.simplified[0]
