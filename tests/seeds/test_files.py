import bz2
import csv
import gzip
import io
import lzma
import tarfile
from itertools import count, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.errors import CrawlError
from crawler_project.seeds.files import MAX_LINE_LENGTH, BadLine, read_seeds
from crawler_project.seeds.syntax import Seed

A, B, C = "https://a.example/x", "https://b.example/y", "https://c.example/z"


class Pipe(io.RawIOBase):
    """Gives one piece for each read, and cannot seek."""

    def __init__(self, pieces):
        self.pieces = iter(pieces)

    def read(self, size):
        return next(self.pieces, b"")


def items(content):
    data = content.encode() if isinstance(content, str) else content
    return list(read_seeds(io.BytesIO(data), "seeds.txt"))


def read(content):
    """Return the URL of each seed, and the number of each bad line."""
    return [item.url if isinstance(item, Seed) else item.number for item in items(content)]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_any_unicode_encoding_and_line_ending(encoding, mark, ending):
    text = mark + ending.join(["# 東京の一覧", f"{A}é", "junk", B])
    assert read(text.encode(encoding)) == [f"{A}%C3%A9", 3, B]


def test_windows_text_is_read_even_among_utf8():
    data = f"{A}é\n".encode() + f"\u201c{B}é\u201d\n".encode("cp1252") + b"\x1a"
    assert read(data) == [f"{A}%C3%A9", f"{B}%C3%A9"]


def test_windows_text_is_read_after_a_long_ascii_start():
    data = (f"{A}\n" * 5000 + f"{B}é\n").encode("cp1252")
    assert read(data) == [A] * 5000 + [f"{B}%C3%A9"]


def test_undecodable_byte_costs_only_its_line():
    data = f"{A}é\n{C}".encode() + b"\x81\n" + B.encode()
    assert read(data) == [f"{A}%C3%A9", 2, B]


@pytest.mark.parametrize("padding", ["", " "])
def test_encoding_sample_may_end_inside_a_character(padding):
    text = f"{A}\n# {padding}{'😀' * 3000}\n{B}"
    assert read(text.encode("utf-16")) == [A, B]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_pipe_may_give_one_byte_at_a_time(pack):
    pipe = Pipe(bytes([byte]) for byte in pack(f"{A}\r\n{B}".encode("utf-16")))
    assert list(read_seeds(pipe, "-")) == [Seed(A), Seed(B)]
    assert not pipe.closed


@pytest.mark.parametrize("line", ["https://a.example/{}\n", "Name,https://a.example/{}\n"])
def test_endless_input_streams(line):
    pipe = Pipe(line.format(number).encode() for number in count())
    assert next(islice(read_seeds(pipe, "-"), 5000, None)) == Seed("https://a.example/5000")


@pytest.mark.parametrize(
    "text",
    [
        f"# comment\n\n  {A}  # why, and how\n\t<{B}>\n// the end\n",
        f"\"{A}\"\n'{B}'",
        "a.example/x\nb.example/y",
        f"Our sites\n\nURL\n{A}\n{B}",
        f'"{A}",\n"{B}",',
        f"{A},\n{B},",
        f"{A},Home\n{B},About us",
        f"{A}\tHome\n{B}\tAbout",
        f"1,{A}\n2,{B}",
        f"url,rank\n{A},1\n{B},2",
        f"url,note\n{A}\n{B},x",
        f"url,note\n{A},Hello, world\n{B},x",
        f"Adresse,Rang\n{A},1\n{B},2",
        f'name, url\nA, {A}\nB, "{B}"',
        f"name|url\nA|{A}\nB|{B}",
        f"Preis;Seite\n1,5;{A}\n2,5;{B}",
        f"{A};Hello, world\n{B};Bye, all",
        f"sep=;\n{A};1\n{B};2",
        f"sep=;\nname;url\nA;{A}\nB;{B}",
        f"Sites, by rank\nMade on,Monday\n,,\nName,Link,Rank\nA,{A},1\n,,\nB,{B},2",
        f"Source: https://tool.example/\nurl,rank\n{A},1\n{B},2",
        f"URLs, March\nname,url\nA,{A}\nB,{B}",
        f"url,title\n{A},Home\n{B},About",
        f"```\n{A}\n{B}\n```",
        f"#,referrer,URL\n1,{C},{A}\n2,{C},{B}",
        f"address,website,logo\n1 High St,{A},{C}\n2 Low St,{B},{C}",
        f"domain,logo\na.example/x,{C}\nb.example/y,{C}",
        f"report.pdf,{A},me@a.example\nnotes.txt,{B},me@b.example",
        f'name,url\n"Acme, ""the"" firm",{A}\n12" pipes,{B}',
        f'url,note\n{A},"one\n\n{C}\n# two"\n{B},x',
        f'name,url\n"two\nlines",{A}\nname,url\nB,{B}',
        f'{{"url": "{A}", "tags": ["x", "{C}", "y"]}}\n{B}',
        pytest.param("# licence\n" * 500 + f"1,{A}\n2,{B}", id="long preamble"),
    ],
)
def test_every_layout_gives_the_same_seeds(text):
    assert read(text) == [A, B]


@pytest.mark.parametrize(
    "urls",
    [
        [f"{A}/@48.8,2.3,12z", f"{B}/@51.5,0.1,9z"],
        [f"{A};v=1", f"{B};v=2"],
        [f"{A},b.html"],
        [A, f"{B},1,2", f"{C},"],
        [f"{A}?to={B},{C}"],
    ],
)
@pytest.mark.parametrize("form", ["{}", '"{}"', "<{}>"])
@pytest.mark.parametrize("header", ["", "url\n"])
def test_list_of_urls_with_delimiters_stays_a_list(urls, form, header):
    assert read(header + "\n".join(map(form.format, urls))) == urls


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"oops\n{A}\nftp://a.example\n{B} {C}\n{B}", [1, A, 3, 4, B]),
        (f'"{A}\n{B}\n{C}\0\n{C}', [1, B, 3, C]),
        (f'{{"url": \n{{"url": "{A}"}}\n{{}}', [1, A, 3]),
        (f"name,url\nA,oops\nB,\nC\nD,{A}", [2, 3, 4, A]),
        (f"A,htp://a.example\nB,{B}\nC,{C}", [1, B, C]),
        (f'name,url\n"A,{A}\nB,{B}\nC,{C}', [2, B, C]),
        (f'name,url\n"A,{A}\nB,{B}\n"C",{C}', [2, B, C]),
        (f'name,url\n"A,{A}\nB,{B}\nC 12",{C}', [2, B, C]),
        (f'name,url\n"A,{A}\nB 12",{B}', [2, B]),
        (f'url,note\n"{A},x\n{B},y"\n{C},z', [2, B, C]),
        (f'url,rank\n{A},b,1\n"{B},b",2', [2, f"{B},b"]),
        (f"{A}\n{B}\ufffd", [A, 2]),
        pytest.param(f"{A}{'x' * 3 * MAX_LINE_LENGTH}\n1,{B}\noops", [1, B, 3], id="long line"),
    ],
)
def test_bad_line_is_reported_and_costs_no_other(text, expected):
    assert read(text) == expected


def test_header_settles_that_a_doubtful_file_is_a_list():
    assert read(f"url\n{A},Texas\n{B},Italy") == [f"{A},Texas", f"{B},Italy"]


def test_bad_line_is_safe_to_print():
    assert items("ftp://me:secret@a.example/\x1b") == [
        BadLine(1, "ftp://me:***@a.example/\\x1b", "it has a tab or another control character")
    ]


def test_json_fields_are_kept_only_for_a_request():
    text = (
        f'{{"url": "{A}", "title": "A", "status": 200}}\n'
        f'{{"url": "{B}", "method": "POST", "q": "x"}}\n'
        f'{{"url": "{C}", "meta": {{"id": 1}}}}\n'
    )
    extras = [seed.extras for seed in items(text)]
    assert extras == [None, {"method": "POST", "q": "x"}, {"meta": {"id": 1}}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"{A},{B}\n{B},{C}".encode(), r'column \(1 and 2\).*"url"'),
        (f"from,to\n{A},{B}".encode(), "more than one column"),
        (f"link,website\n{A},{B}".encode(), "more than one column"),
        (f"{A},Home\n{B},About".encode(), 'line 1: is "," part of the URL'),
        (f"{A};;1\n{B};;2".encode(), '"url;title"'),
        (b"PK\x03\x04\x14\0", "spreadsheet.*CSV"),
        (bytes(range(256)), "binary"),
        pytest.param(tarfile.TarInfo("urls").tobuf() + A.encode(), "archive.*unpack", id="tar"),
        pytest.param(bz2.compress(A.encode()), "archive.*unpack", id="bzip2"),
        pytest.param(lzma.compress(A.encode()), "archive.*unpack", id="xz"),
        (gzip.compress(A.encode(), mtime=0)[:-9], "damaged gzip"),
        (f'[\n"{A}"\n]'.encode(), "JSON Lines"),
        (b"<?xml version='1.0'?><urlset/>", "--sitemaps"),
    ],
)
def test_unusable_file_is_refused_before_any_seed(data, message):
    with pytest.raises(CrawlError, match=f"seeds.txt.*{message}"):
        next(read_seeds(io.BytesIO(data), "seeds.txt"))


@settings(derandomize=True, deadline=None, database=None)
@given(
    notes=st.lists(st.text(" ab,;|\t\"'\né", max_size=8), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    order=st.sampled_from([1, -1]),
)
def test_whatever_the_csv_module_writes_is_read(notes, delimiter, order):
    file = io.StringIO()
    urls = [f"{A},{number};" for number in range(len(notes))]
    rows = [("note", "url"), *zip(notes, urls, strict=True)]
    csv.writer(file, delimiter=delimiter).writerows(row[::order] for row in rows)
    assert read(file.getvalue()) == urls


PIECES = [A, "a.example", "url", "sep=", '{"url":', "\ufeff", *"\"'{}[]<>,;|\t\r\n #@:/\\\0"]


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(
    start=st.sampled_from([b"", b"", b"\xff\xfe", b"\0\0\xfe\xff", b"\x1f\x8b\x08"]),
    pieces=st.lists(st.binary(max_size=8) | st.sampled_from(PIECES).map(str.encode), max_size=40),
)
def test_any_bytes_give_seeds_bad_lines_or_a_message(start, pieces):
    try:
        found = items(start + b"".join(pieces))
    except CrawlError as error:
        assert "seeds.txt" in str(error)
    else:
        assert all(isinstance(item, BadLine) or item.url.startswith("http") for item in found)
