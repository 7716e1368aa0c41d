"""Records or items as JSON Lines, plain or gzipped, and as a JSON array."""

import gzip
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from crawler_project.model.record import Record
from crawler_project.outputs.atomic import open_output

_SURROGATE = re.compile("[\ud800-\udfff]")
# JSON allows these in a string, but some readers end a line at them.
_LINE_BREAK = re.compile("[\x85\u2028\u2029]")
_encode = json.JSONEncoder(ensure_ascii=False).encode
# Python writes NaN and Infinity, which JSON does not have.
_decode = json.JSONDecoder(parse_constant=lambda _: None).decode

Row = Record | dict[str, Any]


def parse_item(stored: bytes) -> dict[str, Any]:
    item: dict[str, Any] = _decode(stored.decode())
    return item


def json_line(row: Row) -> bytes:
    """Return the record or item as one line of UTF-8, with its newline."""
    text = _encode(row.as_dict() if isinstance(row, Record) else row)
    if not text.isascii():
        text = _LINE_BREAK.sub(lambda char: f"\\u{ord(char[0]):04x}", encodable(text))
    return text.encode() + b"\n"


def encodable(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold and strict readers refuse as escapes."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def dump_lines(file: BinaryIO | gzip.GzipFile, rows: Iterable[Row]) -> int:
    count = 0
    for row in rows:
        file.write(json_line(row))
        count += 1
    return count


def write_lines(path: Path, rows: Iterable[Row]) -> int:
    with open_output(path) as file:
        return dump_lines(file, rows)


def write_gzipped_lines(path: Path, rows: Iterable[Row]) -> int:
    # The empty name keeps the temporary file's name out of the gzip header.
    with open_output(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        return dump_lines(packed, rows)


def write_array(path: Path, rows: Iterable[Row]) -> int:
    count = 0
    with open_output(path) as file:
        file.write(b"[")
        for row in rows:
            file.write((b",\n" if count else b"\n") + json_line(row).rstrip())
            count += 1
        file.write(b"\n]\n")
    return count
