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


@pytest.fixture
def convert(tmp_path):
    def convert(html, title=None):
        MarkdownFolder(tmp_path).write(URL, html, title)
        return (tmp_path / path_for(URL)).read_text().split("\n---\n", 1)[1].strip()

    return convert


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


def test_a_page_that_defeats_the_converter_is_written_as_text(convert, monkeypatch, caplog):
    monkeypatch.setattr("crawler_project.outputs.markdown.page_markdown", None)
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
