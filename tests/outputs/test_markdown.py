import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project import errors
from crawler_project.outputs.markdown import MarkdownFolder, path_for
from crawler_project.rules import urls

URL = "https://example.com/docs/page.html"
PROSE = "A sentence that a reader came for. " * 12


@pytest.fixture
def convert(tmp_path):
    def convert(html, title=None):
        MarkdownFolder(tmp_path).write(URL, html, title)
        return (tmp_path / path_for(URL)).read_text().split("\n---\n", 1)[1].strip()

    return convert


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2>Use</h2><p>One\n  <b>line</b>.", "## Use\n\nOne **line**."),
        ("<a href='../a (1)#x'>A</a>", "[A](https://example.com/a%20%281%29#x)"),
        ("<base href='//cdn.test/v2/'><img src=i.png alt=I>", "![I](https://cdn.test/v2/i.png)"),
        ("<a href='//me:pw@a.test/'>A</a>", "[A](https://a.test/)"),
        ("<a href='javascript:go()'>Go</a> <img src='data:,x' alt=dot>", "Go dot"),
        ("<pre><code class=language-py>if a:\n  b_*\n</code></pre>", "```py\nif a:\n  b_*\n```"),
        ("<pre>```\nx<br>y\n```</pre>", "````\n```\nx\ny\n```\n````"),
        ("<ol start=9><li>a<li>b<ul><li>c</ul></ol>", "9. a\n10. b\n    - c"),
        ("<dl><dt>term<dd><p>one<p>two</dl>", "term\n\none\n\ntwo"),
        ("<p>&lt;script> max_size *a* 1 &lt; 2", r"\<script> max_size \*a\* 1 < 2"),
        ("<h2>Use<a href=#use>¶</a></h2>", "## Use"),
        ("<p># no heading", r"\# no heading"),
        ("<h2>1. Start</h2><p>5. no list", "## 1. Start\n\n5\\. no list"),
        (
            "<table><caption>Ops</caption><tr><th>Op<th>Use<tr><td><code>||</code><td>join</table>",
            "Ops\n\n| Op | Use |\n| --- | --- |\n| `\\|\\|` | join |",
        ),
        (
            "<table><tr><td rowspan=2>a<td>b<tr><td>c<tr><td colspan=2>d</table>",
            "| | |\n| --- | --- |\n| a | b |\n| | c |\n| d | |",
        ),
        ("<table><tr><td><h1>Old</h1><td><pre>a\nb</pre></table>", "# Old\n\n```\na\nb\n```"),
    ],
)
def test_structure_is_kept(convert, html, markdown):
    assert convert(html) == markdown


@pytest.mark.parametrize(
    "furniture",
    [
        "<nav><a href=/>Start</a></nav>",
        "<header><a href=/>Site</a> Its motto</header>",
        "<footer>All rights reserved</footer>",
        "<aside><h3>Archive</h3><a href=/2020>2020</a></aside>",
        "<div role=search>Find <input></div>",
        "<ul class='menu main'><li><a href=/a>About</a></ul>",
        "<div id=sidebar><h3>Links</h3><a href=/a>About</a></div>",
        "<div class=cookie-banner>We use cookies. <button>Fine</button></div>",
        "<table><tr><td><a href=a>Prev</a><th>Chapter 2<td><a href=c>Next</a></table>",
        "<h1><a href=/>Site</a></h1>",
        "<script>go()</script><style>p{}</style><p hidden>Later<!-- note --></p>",
    ],
)
def test_navigation_is_dropped(convert, furniture):
    assert convert(f"{furniture}<h1>Title</h1><p>{PROSE}") == f"# Title\n\n{PROSE.strip()}"


@pytest.mark.parametrize(
    "content",
    [
        "<section id=cookie-objects><h2>Cookie objects</h2><a href=/rfc>kept</a></section>",
        "<div class=menu><h2>Starters</h2><p>kept</div>",
        f"<div class=sidebar><p>{PROSE} kept</div>",
        "<div class=sidebar-layout><pre>kept</pre></div>",
        "<div class='page has-sidebar'><p>kept <a href=map>Map</a></div>",
        "<section><header><h2>kept</h2></header></section>",
        "<p>Choose <span class=menu>kept</span>.",
        "<ul><li><a href=a>A table of contents</a><li><a href=b>kept</a></ul>",
        "<div role=tabpanel hidden>kept</div>",
    ],
)
def test_content_that_resembles_navigation_is_kept(convert, content):
    assert "kept" in convert(f"<h1>Title</h1><p>{PROSE * 3}</p>{content}")


def test_a_blog_post_loses_what_surrounds_its_article(convert):
    html = f"""<div>Subscribe!</div><main><article><header><h1>Post</h1></header><p>{PROSE}
        <div class=share-buttons><a href=//social.test>Share</a></div></article>
        <div id=comments><article>First!</article></div></main>"""
    assert convert(html) == f"# Post\n\n{PROSE.strip()}"


def test_a_heading_that_links_to_its_own_page_is_kept(convert):
    assert convert("<h1><a href=page.html>Post</a></h1><h1>Part</h1>").startswith("# [Post]")


def test_a_heading_above_the_main_element_is_kept(convert):
    assert convert("<header><h1>Title</h1></header><main>Text</main>") == "# Title\n\nText"


def test_the_title_heads_a_page_without_a_heading(convert):
    assert convert("<p>Text", title="Title") == "# Title\n\nText"


def test_front_matter_holds_any_title_on_one_line(tmp_path):
    title = 'a: "b"\n---\n\x85\u2028é'
    MarkdownFolder(tmp_path).write(URL, "", title)
    lines = (tmp_path / path_for(URL)).read_text().splitlines()
    assert lines[:2] == ["---", f'url: "{URL}"']
    assert json.loads(lines[2].removeprefix("title: ")) == title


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
def test_odd_pages_keep_their_text(convert, html):
    assert "kept" in convert(html, title="\udc80")


def test_a_page_without_a_body_gets_its_file(convert):
    assert convert("<frameset><frame src=a></frameset>", title="Frames") == "# Frames"


def test_a_page_that_defeats_the_converter_is_written_as_text(convert, monkeypatch, caplog):
    monkeypatch.setattr("markdownify.MarkdownConverter.convert_soup", None)
    assert convert("<p>Some <b>text</b>") == "Some text"
    assert "as plain text" in caplog.text


def test_names_are_readable():
    assert path_for(URL).match("example.com/docs/page-*.md")
    assert path_for("http://a.test:81/caf%C3%A9/?p=2").match("a.test_81/café/index_p=2-*.md")


def test_similar_urls_get_a_file_each(tmp_path):
    paths = ["", "a", "A", "a/", "a//", "a/b", "a.html", "a?x", "a?X", "a%2Fb", "..%2F..%2Fa"]
    paths += ["é" * 300, "é" * 300 + "2", "d/" * 900, "%00/%2E%2E%2F/x"]
    pages = [urls.resolve(f"https://a.test/{path}") for path in paths] + ["http://a.test/a"]
    pages.append(f"https://a.test/{path_for('https://a.test/a').name}/inside")
    for url in pages:
        MarkdownFolder(tmp_path).write(url, "text", None)
    assert len({str(path).casefold() for path in tmp_path.rglob("*.md")}) == len(pages)


@given(st.lists(st.sampled_from(["/", ".", "%2e", "%2f", "%5c", "?", "-", ".md"]) | st.text()))
def test_no_url_leaves_the_folder(pieces):
    path = path_for(urls.resolve("http://a.test/" + "".join(pieces)))
    assert path.parts[0] == "a.test"
    assert not any(part.startswith(".") or len(part.encode()) > 200 for part in path.parts)
    assert not any(part.endswith(".md") for part in path.parent.parts)


def test_writers_of_one_page_leave_one_whole_file(tmp_path):
    def write(digit):
        MarkdownFolder(tmp_path).write(URL, digit * 50_000, None)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "12345678"))
    [file] = filter(Path.is_file, tmp_path.rglob("*"))
    last_line = file.read_text().splitlines()[-1]
    assert last_line == last_line[0] * 50_000


def test_a_disk_error_reaches_the_caller_and_leaves_nothing(tmp_path):
    (tmp_path / path_for(URL)).mkdir(parents=True)
    with pytest.raises(IsADirectoryError):
        MarkdownFolder(tmp_path).write(URL, "text", None)
    assert not list(tmp_path.rglob("*.tmp"))


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(errors.CrawlError, match=r"crawler-project\[markdown\]"):
        MarkdownFolder(tmp_path)
