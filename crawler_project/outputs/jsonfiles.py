"""Records as JSON Lines, plain or gzipped, and as a JSON array."""

import gzip
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from crawler_project.model.record import Record
from crawler_project.outputs.atomic import open_output

_SURROGATE = re.compile("[\ud800-\udfff]")
# JSON allows these in a string, but some readers end a line at them.
_LINE_BREAK = re.compile("[\x85\u2028\u2029]")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def json_line(record: Record) -> bytes:
    """Return the record as one line of UTF-8, with its newline."""
    text = _encode(record.as_dict())
    if not text.isascii():
        text = _LINE_BREAK.sub(lambda char: f"\\u{ord(char[0]):04x}", encodable(text))
    return text.encode() + b"\n"


def encodable(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold and strict readers refuse as escapes."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def dump_lines(file: BinaryIO | gzip.GzipFile, records: Iterable[Record]) -> int:
    count = 0
    for record in records:
        file.write(json_line(record))
        count += 1
    return count


def write_lines(path: Path, records: Iterable[Record]) -> int:
    with open_output(path) as file:
        return dump_lines(file, records)


def write_gzipped_lines(path: Path, records: Iterable[Record]) -> int:
    # The empty name keeps the temporary file's name out of the gzip header.
    with open_output(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        return dump_lines(packed, records)


def write_array(path: Path, records: Iterable[Record]) -> int:
    count = 0
    with open_output(path) as file:
        file.write(b"[")
        for record in records:
            file.write((b",\n" if count else b"\n") + json_line(record).rstrip())
            count += 1
        file.write(b"\n]\n")
    return count
