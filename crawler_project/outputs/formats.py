"""Write records to a file, in the format that its suffix names."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from crawler_project.errors import UsageError, printable, require
from crawler_project.model.record import Record
from crawler_project.outputs import jsonfiles, sitemap, tables
from crawler_project.outputs.atomic import check_writable, explaining, is_stream, replacing
from crawler_project.outputs.jsonfiles import json_line

__all__ = ["SUFFIXES", "check_output", "is_stdout", "json_line", "write_records"]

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
    ".xml": "sitemap",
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
    """Raise now what would otherwise stop `write_records` after the whole crawl."""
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
) -> int:
    """Stream `records` to `path`, and return how many it holds.

    A table needs its columns before its first row: `data_fields` names the keys of the
    records' `data`, and `changes` says whether they have a `change`.
    """
    if is_stdout(path):
        with explaining(path):
            sys.stdout.flush()
            count = jsonfiles.dump_lines(sys.stdout.buffer, records)
            sys.stdout.buffer.flush()
            return count
    check_output(path)
    kind = _format_of(path)
    if kind == "sitemap":
        return sitemap.write_sitemap(path, records)
    with replacing(path) as temporary:
        if kind in _TABLE_WRITERS:
            return _TABLE_WRITERS[kind](temporary, records, tables.Columns(data_fields, changes))
        return _JSON_WRITERS[kind](temporary, records)


def is_stdout(path: Path) -> bool:
    """Whether the records go to standard output, where nothing else may then be printed."""
    return str(path) in ("-", "/dev/stdout", "/dev/fd/1")


def _format_of(path: Path) -> str:
    for suffix, kind in SUFFIXES.items():
        if path.name.lower().endswith(suffix):
            return kind
    if is_stream(path):
        return "jsonl"
    raise UsageError(
        f"Cannot tell the format of {printable(str(path))}. "
        f"End its name with one of {', '.join(SUFFIXES)}."
    )
