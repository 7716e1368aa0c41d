"""Split lines into cells, so that a broken line never takes its neighbours with it."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_ROW_LINES = 100

Line = tuple[int, str]

# A lone "#" before a delimiter is the heading of a column of numbers.
_COMMENT = re.compile(r"\s*(?:$|#(?![,;|\t])|//\s|```)")


class Row(NamedTuple):
    number: int
    text: str
    cells: list[str]
    error: str | None = None


def is_comment(text: str) -> bool:
    """Whether a line is blank, a comment or a Markdown code fence."""
    return bool(_COMMENT.match(text))


def split_rows(lines: Iterable[Line], delimiter: str) -> Iterator[Row]:
    """Yield the rows that hold anything. A quoted cell may run over several lines."""
    source = iter(lines)
    ahead: deque[Line] = deque()
    while line := (ahead.popleft() if ahead else next(source, None)):
        number, text = line
        if is_comment(text):
            continue
        try:
            if text.count('"') % 2:
                cells = _split_open_quote(text, ahead, source, delimiter)
            else:
                cells = _split(text, delimiter)
        except csv.Error as error:
            yield Row(number, text, [], f"it is broken CSV ({error})")
            continue
        if any(map(str.strip, cells)):
            yield Row(number, text, cells)


def _split(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))


def _split_open_quote(
    text: str, ahead: deque[Line], source: Iterator[Line], delimiter: str
) -> list[str]:
    """Read on to the closing quote. Lines stay in `ahead` unless they belong to this row."""

    def lines() -> Iterator[str]:
        yield text + "\n"
        for index in range(MAX_ROW_LINES - 1):
            if index == len(ahead):
                if (line := next(source, None)) is None:
                    return
                ahead.append(line)
            yield ahead[index][1] + "\n"

    unclosed = csv.Error("a quote is not closed")
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        raise unclosed from None
    taken = [ahead[index][1] for index in range(reader.line_num - 1)]
    if taken and _are_rows(text, taken, delimiter, len(cells)):
        raise unclosed
    for _ in taken:
        ahead.popleft()
    return cells


def _are_rows(first: str, rest: list[str], delimiter: str, width: int) -> bool:
    """Two stray quotes also make a valid cell, which hides the URLs of the rows in it."""
    *between, last = rest
    if any("://" in text and len(_split(text, delimiter)) == width for text in between):
        return True
    quoted = first.rpartition('"')[2]
    is_alike = "://" in last and first.count(delimiter) == last.count(delimiter)
    return is_alike and "://" in quoted and delimiter in quoted
