import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project.model.record import Record
from crawler_project.model.text import Extracted
from crawler_project.outputs.markdown import ForeignFile, MarkdownFile, path_for
from crawler_project.rules import urls
from crawler_project.rules.changes import make_mark

URL = "https://example.com/docs/page.html"


def write(folder, text, before=None, url=URL, title=None, **metadata):
    """What follows a "|" in the text is a clock."""
    record = Record(url, status=200, title=title, sha256=text)
    mark = make_mark("A", [text.partition("|")[0].encode()])
    MarkdownFile(folder, url).write(record, Extracted(text, mark=mark, **metadata), before)
    return record


def test_front_matter_holds_any_title_on_one_line(tmp_path):
    title = 'a: "b"\n---\n\x85\u2028é\udc80'
    lines = (tmp_path / write(tmp_path, "", title=title).markdown).read_text().splitlines()
    assert lines[:2] == ["---", f'url: "{URL}"']
    assert json.loads(lines[2].removeprefix("title: ")) == title


def test_names_are_readable():
    assert path_for(URL).match("example.com/docs/page-*.md")
    assert path_for("http://a.test:81/caf%C3%A9/?p=2").match("a.test_81/café/index_p=2-*.md")


def test_similar_urls_get_a_file_each(tmp_path):
    paths = ["", "a", "A", "a/", "a//", "a/b", "a.html", "a?x", "a?X", "a%2Fb", "..%2F..%2Fa"]
    paths += ["é" * 300, "é" * 300 + "2", "d/" * 900, "%00/%2E%2E%2F/x"]
    pages = [urls.resolve(f"https://a.test/{path}") for path in paths] + ["http://a.test/a"]
    pages.append(f"https://a.test/{path_for('https://a.test/a').name}/inside")
    for url in pages:
        write(tmp_path, "text", url=url)
    assert len({str(path).casefold() for path in tmp_path.rglob("*.md")}) == len(pages)


@given(st.lists(st.sampled_from(["/", ".", "%2e", "%2f", "%5c", "?", "-", ".md"]) | st.text()))
def test_no_url_leaves_the_folder(pieces):
    path = path_for(urls.resolve("http://a.test/" + "".join(pieces)))
    assert path.parts[0] == "a.test"
    assert not any(part.startswith(".") or len(part.encode()) > 200 for part in path.parts)
    assert not any(part.endswith(".md") for part in path.parent.parts)


def test_writers_of_one_page_leave_one_whole_file(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda digit: write(tmp_path, digit * 50_000), "12345678"))
    [file] = filter(Path.is_file, tmp_path.rglob("*"))
    last_line = file.read_text().splitlines()[-1]
    assert last_line == last_line[0] * 50_000


def test_only_a_real_change_replaces_the_file(tmp_path):
    file, record = MarkdownFile(tmp_path, URL), write(tmp_path, "a|1", published="1")
    for clock in "23":
        record = write(tmp_path, f"a|{clock}", record, published=clock)
        assert (file.text(), file.is_as_recorded(record)) == ("a|1", True)
    record = write(tmp_path, "a|4", record, author="The pottery")
    assert file.text() == "a|4"
    write(tmp_path, "b|5", record, author="The pottery")
    assert file.text() == "b|5"


def test_a_file_whose_page_was_never_committed_does_not_stand_for_the_record(tmp_path):
    file, committed = MarkdownFile(tmp_path, URL), write(tmp_path, "a")
    write(tmp_path, "b", committed)
    assert not file.is_as_recorded(committed)
    write(tmp_path, "a", committed)
    assert file.text() == "a"


@pytest.mark.parametrize("left", [b"", b"\0" * 99, b"---\nurl: "])
def test_a_file_that_a_power_cut_has_damaged_is_written_again(tmp_path, left):
    file, record = MarkdownFile(tmp_path, URL), write(tmp_path, "a")
    (tmp_path / file.name).write_bytes(left)
    assert not file.is_as_recorded(record)
    write(tmp_path, "a", record)
    assert file.text() == "a"


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_text("My notes"),
        lambda path: path.write_text('---\nurl: "https://example.com/b"\ntitle: null\n---\n'),
        lambda path: path.symlink_to("nowhere"),
        Path.mkdir,
    ],
    ids=["notes", "another page", "link", "folder"],
)
def test_what_the_crawl_did_not_write_is_neither_replaced_nor_deleted(tmp_path, make):
    path = tmp_path / path_for(URL)
    path.parent.mkdir(parents=True)
    make(path)
    made = path.lstat()
    with pytest.raises(ForeignFile):
        write(tmp_path, "a")
    MarkdownFile(tmp_path, URL).delete()
    assert (path.lstat().st_ino, path.lstat().st_mtime_ns) == (made.st_ino, made.st_mtime_ns)


def test_only_a_dead_writers_temporary_file_is_a_leftover(tmp_path):
    path = tmp_path / write(tmp_path, "a").markdown
    for suffix in ("0123456789abcdef.tmp", "swp"):
        path.with_name(f".{path.name}.{suffix}").touch()
    MarkdownFile(tmp_path, URL).remove_leftovers()
    assert {each.suffix for each in path.parent.iterdir()} == {".md", ".swp"}
