from datetime import timedelta

import pytest

from crawler_project.extract.earlier_text import is_same_text
from crawler_project.extract.text import extract_text
from tests.support.documents import IMAGE, LOCK, NOW, document, line, pdf, prose


@pytest.mark.parametrize(
    "html",
    [
        "<div>" * 3000 + "kept",
        "<blockquote><ul><li>" * 1000 + "kept",
        "<table><tr><td>" * 500 + "kept",
        "<ol start=²><li>kept</ol><table><tr><td colspan=² rowspan=99999999>a<td colspan=0>b",
        "\ud800\x00<![if x]><?php ?><base href='http://['><a href='http://['>kept",
        "<body hidden class=nav><noscript>kept</noscript>",
        "<plaintext>kept<![x",
    ],
    ids=range(7),
)
def test_odd_pages_keep_their_text(html):
    assert "kept" in extract_text(document(html, title="\udc80")).text


def test_a_page_that_defeats_the_converter_keeps_its_words_and_says_so(monkeypatch):
    monkeypatch.setattr("crawler_project.extract.text.page_markdown", None)
    result = extract_text(document("<p>Some <b>text</b>"))
    assert (result.text, result.error[:6]) == ("Some text", "plain:")


def test_no_control_character_reaches_the_text_or_the_metadata():
    html = "<meta name=description content='a\x1b[2Jb\ufffe'><pre>c\x07\td\x0ce</pre>"
    result = extract_text(document(html))
    assert result.description == "a[2Jb"
    assert all(char.isprintable() or char in "\t\n" for char in result.text)


def test_an_overlong_text_is_cut_and_says_so(monkeypatch):
    monkeypatch.setattr("crawler_project.extract.text.MAX_TEXT_LENGTH", 5)
    result = extract_text(document("1234567", "plain"))
    assert (result.text, result.error[:9]) == ("12345", "too-long:")


def test_copies_have_one_digest_wherever_their_links_lead():
    def digest(url, html=""):
        links = "<p>See <a href=#top>the top</a>, <a href=''>this</a> or <a href=b>that</a>."
        return extract_text(document(prose("jugs") + links + html, url=url)).digest

    copies = {digest(f"http://a.test/{path}", "<img src=a.png alt=A>") for path in ("", "x/i.html")}
    assert [len(each) for each in copies] == [16]
    for other in ("<img src=b.png alt=A>", "<img src=a.png alt=A><p>1"):
        assert digest("http://a.test/", other) not in copies
    assert extract_text(document("<p>No results.")).digest is None


@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        ("Öfen  *1*\r\n  b\r\n".encode(), "text/plain", "Öfen  *1*\n  b"),
        ("Öfen".encode("latin-1"), "text/plain; charset=latin-1", "Öfen"),
        ("Öfen".encode("utf-16"), "text/plain", "Öfen"),
        (b"PK\3\4\0\0", "text/plain", None),
    ],
)
def test_plain_text_is_kept_as_it_is(body, content_type, text):
    result = extract_text(document(body, "plain", content_type=content_type))
    assert (result.text, bool(result.error)) == (text, text is None)


def test_a_markdown_file_has_its_heading_as_title():
    assert extract_text(document("# Kilns\n\nHot.", "plain", "http://a.test/a.md")).title == "Kilns"


def test_a_pdf_has_paragraphs_and_metadata():
    first = line("Glaze reci-") + line("pes for", 706) + line("jugs.", 692) + line("Cone 6.", 660)
    info = (
        "/Title(Glazes)/Author(The pottery)/Subject(How to)/CreationDate(D:20210304050607+01'00')"
    )
    result = extract_text(document(pdf(first, IMAGE, line("End."), info=info), "pdf"))
    assert (result.text, result.error) == ("Glaze recipes for\njugs.\n\nCone 6.\n\nEnd.", None)
    assert (result.title, result.author, result.description) == ("Glazes", "The pottery", "How to")
    assert result.published == "2021-03-04T05:06:07+01:00"


@pytest.mark.parametrize(
    ("body", "code", "text"),
    [
        (pdf(IMAGE), "scanned", None),
        (pdf(line("Cover"), IMAGE, IMAGE), "scanned", "Cover"),
        (pdf(line("Secret"), trailer=LOCK), "locked", None),
        (pdf(line("Cut"))[:200], "broken", None),
        (b"", "broken", None),
        (pdf("", info="/CreationDate(D:20219999)"), "empty", None),
    ],
    ids=range(6),
)
def test_a_pdf_without_text_says_why(body, code, text):
    result = extract_text(document(body, "pdf"))
    assert (result.error.partition(":")[0], result.text) == (code, text)


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ("# Jug\n\nIt costs 12 EUR.\n\nShare this", True),
        ("# Jug\n\nIt costs *12* EUR.", None),
        ("# Jug\n\nIt costs *13* EUR.", False),
    ],
)
def test_an_earlier_releases_text_tells_an_edit_from_other_rules(new, verdict):
    old = "# Jug\n\nIt costs 12 EUR.\n\nShare this"
    assert is_same_text(old, NOW - timedelta(days=9), new, NOW) is verdict
