"""Read the seeds of a file: a list, a table or JSON Lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO

from crawler_project.errors import CrawlError, printable
from crawler_project.seeds.csv_rows import Line, Row, is_comment, read_rows
from crawler_project.seeds.syntax import MAX_ENTRY_SIZE, BadSeed, Seed, parse_entry, parse_seed
from crawler_project.seeds.textfile import read_lines
from crawler_project.seeds.url_column import Layout, find_layout, without_comment
from crawler_project.startup import lazy_pattern

MAX_LINE_LENGTH = MAX_ENTRY_SIZE
SAMPLE_LINES = 200
SAMPLE_SIZE = 2**16

_JSON_DOCUMENT = lazy_pattern(r'\{$|\[\s*(?:$|[{"\]])')
_STARTS_WITH_SCHEME = lazy_pattern(r"\W*\w+://")
_MARKUP = lazy_pattern(r"<(?:\?xml|!doctype|html|urlset|sitemapindex)[\s>]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class BadLine:
    number: int
    text: str  # safe to print: shortened, and without a password
    reason: str


def read_seeds(stream: BinaryIO, name: str) -> Iterator[Seed | BadLine]:
    """Yield a Seed or a BadLine for each entry, in order. `name` is for messages.

    Raise CrawlError if the file as a whole is ambiguous or unreadable.
    """
    name = printable(name)
    lines = enumerate(read_lines(stream, name, MAX_LINE_LENGTH), 1)
    sample = _take_sample(lines)
    _refuse_documents(sample, name)
    layout = find_layout([line for line in sample if len(line[1]) <= SAMPLE_SIZE], name)
    for row in read_rows(chain(sample, lines), layout.delimiter):
        try:
            yield _seed_in(row, layout)
        except BadSeed as error:
            if not _is_heading(row, layout):
                yield BadLine(row.number, printable(row.text), str(error))


def _take_sample(lines: Iterator[Line]) -> list[Line]:
    """Return the first lines, after any number of comments at the top."""
    sample: list[Line] = []
    size = 0
    for number, text in lines:
        if sample or not is_comment(text):
            sample.append((number, text))
            size += min(len(text), SAMPLE_SIZE // 8)  # one huge line must not fill the sample
            if len(sample) == SAMPLE_LINES or size >= SAMPLE_SIZE:
                break
    return sample


def _refuse_documents(sample: list[Line], name: str) -> None:
    first = sample[0][1].strip() if sample else ""
    if _JSON_DOCUMENT.match(first):
        raise CrawlError(
            f"{name} is one JSON document, but seeds are read as JSON Lines. "
            "Put each on a line of its own; for an array, jq -c '.[]' does that."
        )
    if _MARKUP.match(first):
        raise CrawlError(
            f"{name} is HTML or XML. Put one URL on each line, or give the document's URL "
            "as a seed (with --sitemaps, if it is a sitemap)."
        )


def _seed_in(row: Row, layout: Layout) -> Seed:
    if len(row.text) > MAX_LINE_LENGTH:
        raise BadSeed(f"it is over {MAX_LINE_LENGTH} characters")
    if layout.delimiter:
        text = _url_cell(row, layout, layout.delimiter)
    elif row.text.lstrip().startswith("{"):
        return _json_seed(row.text)
    else:
        text = without_comment(row.text)
    if "\ufffd" in text:
        raise BadSeed("it has a character that cannot be decoded")
    return parse_seed(text)


def _json_seed(text: str) -> Seed:
    seed = parse_entry(text.encode())
    # Other fields would be sent as a form, and in a file they mostly describe the page.
    if seed.extras and "method" not in seed.extras and "meta" not in seed.extras:
        return replace(seed, extras=None)
    return seed


def _url_cell(row: Row, layout: Layout, delimiter: str) -> str:
    if row.error:
        raise BadSeed(row.error)
    cell = row.cells[layout.column] if layout.column < len(row.cells) else ""
    if not cell.strip():
        raise BadSeed(f"it has nothing in column {layout.column + 1}")
    width = len(layout.header.cells) if layout.header else 0
    if width and delimiter != "\t" and f'{cell}"' not in row.text:
        # Extra cells may be the end of the URL, unless a space shows that they are prose.
        surplus = sum(1 for extra in row.cells[width:] if extra.strip())
        if surplus > row.text.count(delimiter + " "):
            raise BadSeed(f'it has more cells than the header; quote any that has a "{delimiter}"')
    return cell


def _is_heading(row: Row, layout: Layout) -> bool:
    """Whether a row without a seed is a title, the header, or the header again."""
    header = layout.header
    if header is None:
        return False
    if row.number < header.number:
        return not any(map(_STARTS_WITH_SCHEME.match, row.cells))
    return row.number == header.number or row.text == header.text
