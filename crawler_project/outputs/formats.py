"""Write records or items to a file, in the format that its suffix names."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from crawler_project.errors import UsageError, printable, require
from crawler_project.model.record import TEXT_FIELDS, Record
from crawler_project.outputs import columns, jsonfiles, sitemap, tables, xmlfile
from crawler_project.outputs.atomic import check_writable, explaining, is_stream, replacing
from crawler_project.outputs.jsonfiles import Row, json_line, parse_item
from crawler_project.rules.scope import Scope

__all__ = [
    "SUFFIXES",
    "check_output",
    "is_same_output",
    "is_sitemap",
    "is_stdout",
    "json_line",
    "write_items",
    "write_records",
]

SUFFIXES = {
    ".jsonl": "jsonl",
    ".jl": "jsonl",
    ".ndjson": "jsonl",
    ".jsonl.gz": "jsonl.gz",
    ".json": "json",
    ".csv": "csv",
    ".parquet": "parquet",
    ".sqlite": "sqlite",
    ".db": "sqlite",
    ".xml": "xml",
}
_JSON_WRITERS = {
    "jsonl": jsonfiles.write_lines,
    "jsonl.gz": jsonfiles.write_gzipped_lines,
    "json": jsonfiles.write_array,
}
_TABLE_WRITERS = {
    "csv": tables.write_csv,
    "parquet": tables.write_parquet,
    "sqlite": tables.write_sqlite,
}


def check_output(path: Path) -> None:
    """Raise now what would otherwise stop the writing after the whole crawl."""
    if is_stdout(path):
        return
    check_writable(path)
    kind = _format_of(path)
    if kind == "parquet":
        require("pyarrow", "parquet", "Writing Parquet")
    elif kind == "sqlite":
        tables.check_database(path)


def write_records(
    path: Path,
    records: Iterable[Record],
    *,
    data_fields: Sequence[str] = (),
    changes: bool = False,
    rendered: bool = False,
    markdown: bool = False,
    text: bool = False,
    scope: Scope | None = None,
    left_out: Counter[str] | None = None,
) -> int:
    """Stream `records` to `path`, and return how many it holds.

    A table needs its columns before its first row: `data_fields` names the keys of the
    records' `data`, and the four flags say whether they have those options' fields.
    A sitemap keeps to `scope`, and counts the pages that it does not list in `left_out`.
    """
    check_output(path)
    kind = _format_of(path)
    if kind == "xml":
        left_out = Counter() if left_out is None else left_out
        return sitemap.write_sitemap(path, records, scope or Scope("any"), left_out)
    if kind in _TABLE_WRITERS:
        last = ["change"] * changes + ["rendered"] * rendered + ["markdown"] * markdown
        last += TEXT_FIELDS * text
        return _write_table(path, columns.record_table(records, data_fields, last))
    return _write_json(path, records)


def write_items(path: Path, stored: Iterable[bytes]) -> int:
    """Stream items, each a line of JSON without its newline, to `path`. Return how many."""
    check_output(path)
    kind = _format_of(path)
    if kind == "xml":
        with replacing(path) as temporary:
            return xmlfile.write_items(temporary, map(parse_item, stored))
    if kind not in _TABLE_WRITERS:
        return _write_json(path, map(parse_item, stored))
    # A table takes two passes. The second reads a copy, since the crawl may have gained items
    # with other fields by then. The copy is beside the file, because /tmp may be in memory.
    folder = None if is_stream(path) else path.resolve().parent
    with explaining(path), tempfile.TemporaryFile(dir=folder) as copy:
        found = columns.item_columns(map(parse_item, _copied(stored, copy)))
        copy.seek(0)
        return _write_table(path, columns.item_table(map(parse_item, copy), found))


def _copied(lines: Iterable[bytes], copy: IO[bytes]) -> Iterator[bytes]:
    for line in lines:
        copy.write(line + b"\n")
        yield line


def _write_table(path: Path, table: columns.Table) -> int:
    with replacing(path) as temporary:
        return _TABLE_WRITERS[_format_of(path)](temporary, table)


def _write_json(path: Path, rows: Iterable[Row]) -> int:
    if not is_stdout(path):
        with replacing(path) as temporary:
            return _JSON_WRITERS[_format_of(path)](temporary, rows)
    with explaining(path):
        sys.stdout.flush()
        count = jsonfiles.dump_lines(sys.stdout.buffer, rows)
        sys.stdout.buffer.flush()
        return count


def is_sitemap(path: Path) -> bool:
    return _format_of(path) == "xml"


def is_stdout(path: Path) -> bool:
    """Whether `path` is standard output, where nothing else may then be printed."""
    return str(path) in ("-", "/dev/stdout", "/dev/fd/1")


def is_same_output(one: Path, other: Path) -> bool:
    if is_stdout(one) or is_stdout(other):
        return is_stdout(one) and is_stdout(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _format_of(path: Path) -> str:
    for suffix, kind in SUFFIXES.items():
        if path.name.lower().endswith(suffix):
            return kind
    if is_stdout(path) or is_stream(path):
        return "jsonl"
    raise UsageError(
        f"Cannot tell the format of {printable(str(path))}. "
        f"End its name with one of {', '.join(SUFFIXES)}."
    )
