import csv
import gzip
import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from lxml import etree

from crawler_project.errors import CrawlError, UsageError
from crawler_project.model.record import FIELDS, Record
from crawler_project.outputs import sitemap, tables
from crawler_project.outputs.formats import SUFFIXES, check_output, json_line, write_records


def page(path="", **fields):
    fields = {"status": 200, "content_type": "text/html", **fields}
    return Record(f"https://example.com/{path}", **fields)


def read_lines(data):
    return [json.loads(line) for line in data.decode().splitlines()]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute("SELECT * FROM records")]


def read_parquet(path):
    import pyarrow.parquet as pq

    return pq.read_table(path).to_pylist()


def read_locations(path):
    return [element.text for element in etree.parse(path).iter("{*}loc")]


def run_python(code, *arguments, **options):
    prelude = (
        "import sys; from pathlib import Path;"
        "from crawler_project.outputs.formats import *;"
        "from crawler_project.model.record import Record\n"
    )
    return subprocess.run([sys.executable, "-c", prelude + code, *arguments], **options)


READERS = {
    ".jsonl": lambda path: read_lines(path.read_bytes()),
    ".NDJSON": lambda path: read_lines(path.read_bytes()),
    ".jsonl.gz": lambda path: read_lines(gzip.decompress(path.read_bytes())),
    ".json": lambda path: json.loads(path.read_bytes()),
    ".sqlite": read_sqlite,
    ".parquet": read_parquet,
}
ONE_OF_EACH = [".jsonl", ".jsonl.gz", ".json", ".csv", ".parquet", ".sqlite", ".xml"]


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("suffix", READERS)
def test_records_come_back_as_they_were(tmp_path, suffix, count):
    records = [page(n, title=f'Café "{n}",\n東京', size=2**33) for n in range(count)]
    path = tmp_path / f"out{suffix}"
    path.write_text("an older export")
    assert write_records(path, iter(records)) == count
    assert READERS[suffix](path) == [record.as_dict() for record in records]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("suffix", "read"), [*READERS.items(), (".csv", read_csv)])
def test_lone_surrogate_becomes_a_replacement_character(tmp_path, suffix, read):
    path = tmp_path / f"out{suffix}"
    write_records(path, [page(title="a\ud800\0b", data={"x": ["\udc00"]})], data_fields=["x"])
    assert read(path)[0]["title"] == "a\ufffd\0b"


def test_json_line_is_one_line_for_any_splitter():
    title = "é\n\r\x0b\x0c\x1c\x85\u2028\u2029"
    line = json_line(page(title=title))
    assert [row["title"] for row in read_lines(line)] == [title]
    assert "é".encode() in line


@pytest.mark.parametrize(
    ("suffix", "read"), [(".csv", read_csv), (".db", read_sqlite), (".parquet", read_parquet)]
)
def test_tables_have_columns_for_data_and_change(tmp_path, suffix, read):
    path = tmp_path / f"out{suffix}"
    records = [page(), page("b", data={"title": "T", 'a "b"': ["x", "é"]}, change="new")]
    write_records(path, records, data_fields=["title", 'a "b"'], changes=True)
    first, second = read(path)
    assert list(first) == [*FIELDS, "data_title", 'data_a "b"', "change"]
    assert not first["data_title"]
    assert list(second.values())[-3:] == ["T", '["x", "é"]', "new"]


@pytest.mark.parametrize("title", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1"])
def test_formula_stays_text_in_csv(tmp_path, title):
    path = tmp_path / "out.csv"
    records = [page(title=title, data={"x": title}), page(title="a=b")]
    write_records(path, records, data_fields=["x"])
    formula, plain = read_csv(path)
    assert formula["title"] == formula["data_x"] == "'" + title
    assert plain["title"] == "a=b"


def test_parquet_is_written_in_row_groups(tmp_path, monkeypatch):
    import pyarrow.parquet as pq

    monkeypatch.setattr(tables, "ROW_GROUP_SIZE", 2)
    assert write_records(tmp_path / "out.parquet", map(page, range(5))) == 5
    assert pq.read_metadata(tmp_path / "out.parquet").num_row_groups == 3


def test_sitemap_lists_the_html_pages_that_came(tmp_path):
    records = [
        page("?a=1&b='2'"),
        page("unchanged", status=304),
        page("é\x01\ud800"),
        page("missing", status=404),
        page("moved", status=301),
        page("cut", error="truncated"),
        page("paper", content_type="application/pdf"),
        page("x" * sitemap.MAX_URL_LENGTH),
    ]
    assert write_records(tmp_path / "sitemap.xml", records) == 3
    assert read_locations(tmp_path / "sitemap.xml") == [
        "https://example.com/?a=1&b='2'",
        "https://example.com/unchanged",
        "https://example.com/%C3%A9%01%EF%BF%BD",
    ]


@pytest.mark.parametrize(("limit", "value"), [("MAX_URLS", 2), ("MAX_FILE_SIZE", 220)])
def test_large_sitemap_becomes_numbered_files_and_an_index(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(sitemap, limit, value)
    records = [page(f"a/{n}") for n in range(5)]
    assert write_records(tmp_path / "map.xml", records) == 5
    names = ["map-1.xml", "map-2.xml", "map-3.xml"]
    assert read_locations(tmp_path / "map.xml") == [f"https://example.com/{n}" for n in names]
    listed = [url for name in names for url in read_locations(tmp_path / name)]
    assert listed == [record.url for record in records]
    assert all((tmp_path / name).stat().st_size <= sitemap.MAX_FILE_SIZE for name in names)


@pytest.mark.parametrize("suffix", ONE_OF_EACH)
def test_failed_export_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, suffix):
    def records():
        yield from map(page, range(9))
        raise CrawlError("Redis went away")

    monkeypatch.setattr(sitemap, "MAX_URLS", 2)
    path = tmp_path / f"out{suffix}"
    path.write_text("old")
    with pytest.raises(CrawlError, match="Redis went away"):
        write_records(path, records())
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ONE_OF_EACH)
def test_disk_that_takes_no_more_is_explained(tmp_path, suffix):
    code = """
import os, resource
from crawler_project.errors import CrawlError
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
urls = (f"https://example.com/{os.urandom(50).hex()}" for _ in range(2000))
records = (Record(url, status=200, content_type="text/html") for url in urls)
try:
    write_records(Path(sys.argv[1]), records)
except CrawlError as error:
    sys.exit(str(error))
"""
    path = tmp_path / f"out{suffix}"
    (message,) = run_python(code, path, capture_output=True, text=True).stderr.splitlines()
    assert message.startswith(f"Cannot write {path} (")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/stderr"])
def test_redirected_output_is_appended_to(tmp_path, name):
    log = tmp_path / "log"
    log.write_text('{"url": "earlier"}\n')
    with log.open("ab") as file:
        code = "write_records(Path(sys.argv[1]), [Record('later')])"
        run_python(code, name, stdout=file, stderr=file, check=True)
    assert [row["url"] for row in read_lines(log.read_bytes())] == ["earlier", "later"]


def test_null_device_takes_records():
    assert write_records(Path(os.devnull), [page()]) == 1
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize(
    ("name", "start"), [("pipe", b'{"url"'), ("pipe.csv", b"url,"), ("pipe.parquet", b"PAR1")]
)
def test_fifo_is_written_in_place(tmp_path, name, start):
    fifo = tmp_path / name
    os.mkfifo(fifo)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(fifo.read_bytes)
        write_records(fifo, [page()])
    assert received.result().startswith(start)
    assert fifo.is_fifo()


def test_check_leaves_nothing_behind(tmp_path):
    for suffix in SUFFIXES:
        check_output(tmp_path / f"out{suffix}")
    assert list(tmp_path.iterdir()) == []


def test_check_lists_the_known_suffixes(tmp_path):
    with pytest.raises(UsageError, match=r"out\.xlsx.*\.jsonl.*\.csv"):
        check_output(tmp_path / "out.xlsx")


def test_check_names_a_missing_folder(tmp_path):
    with pytest.raises(CrawlError, match="Create its folder"):
        check_output(tmp_path / "missing" / "out.csv")


def test_check_names_a_missing_library(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(CrawlError, match=r"crawler-project\[parquet\]"):
        check_output(tmp_path / "out.parquet")


def test_database_in_use_is_not_replaced(tmp_path):
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine (x)")
        with pytest.raises(CrawlError, match="Close the program"):
            write_records(tmp_path / "out.db", [page()])


def test_import_loads_no_heavy_library():
    loaded = run_python("print(*sys.modules)", capture_output=True, text=True, check=True).stdout
    assert not {"pyarrow", "lxml", "scrapy", "redis", "sqlite3"} & set(loaded.split())
