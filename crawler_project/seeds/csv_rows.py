"""Read CSV one row at a time, so that an unclosed quote costs only its own line."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from itertools import chain, islice, tee
from typing import NamedTuple

from crawler_project.startup import lazy_pattern

MAX_ROW_LINES = 100

Line = tuple[int, str]

# A lone "#" before a delimiter is the heading of a column of numbers.
_COMMENT = lazy_pattern(r"\s*(?:$|#(?![,;|\t])|//\s|```)")


class Row(NamedTuple):
    number: int
    text: str
    cells: list[str]
    error: str | None = None


def is_comment(text: str) -> bool:
    """Whether a line is blank, a comment or a Markdown code fence."""
    return bool(_COMMENT.match(text))


def read_rows(lines: Iterable[Line], delimiter: str | None) -> Iterator[Row]:
    """Yield the rows that are not empty. Without a delimiter, each line is one cell."""
    (source,) = tee(lines, 1)  # a copy of a tee reads ahead without consuming
    for number, text in source:
        if is_comment(text):
            continue
        try:
            if delimiter is None:
                cells = [text]
            elif text.count('"') % 2:
                cells, extra_lines = _split_multiline(text, copy(source), delimiter)
                list(islice(source, extra_lines))
            else:
                cells = _split(text, delimiter)
        except csv.Error as error:
            yield Row(number, text, [], f"it is broken CSV ({error})")
            continue
        if any(map(str.strip, cells)):
            yield Row(number, text, cells)


def _split(text: str, delimiter: str) -> list[str]:
    if '"' not in text:  # the csv module limits a cell to less than a line may have
        return text.split(delimiter)
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))


def _split_multiline(first: str, ahead: Iterator[Line], delimiter: str) -> tuple[list[str], int]:
    """Read to the closing quote. Return the cells, and how many more lines they took."""
    lines, seen = tee(chain([first], (text for _, text in ahead)))
    limited = (text + "\n" for text in islice(lines, MAX_ROW_LINES))
    reader = csv.reader(limited, delimiter=delimiter, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        cells = next(reader)
        rest = list(islice(seen, 1, reader.line_num))
        if not (rest and _are_separate_rows(first, rest, delimiter, len(cells))):
            return cells, len(rest)
    raise csv.Error("a quote is not closed")


def _are_separate_rows(first: str, rest: list[str], delimiter: str, width: int) -> bool:
    """Whether two stray quotes have joined rows into one cell, which would hide their URLs."""
    *between, last = rest
    if any("://" in text and len(_split(text, delimiter)) == width for text in between):
        return True
    quoted = first.rpartition('"')[2]
    is_alike = "://" in last and first.count(delimiter) == last.count(delimiter)
    return is_alike and "://" in quoted and delimiter in quoted
