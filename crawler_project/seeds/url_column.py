"""Find the delimiter, the header and the URL column in the first lines of a seed file.

csv.Sniffer cannot do this: it takes the commas and semicolons inside URLs for delimiters.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from crawler_project.errors import CrawlError
from crawler_project.seeds.csv_rows import Line, Row, read_rows
from crawler_project.seeds.syntax import BadSeed, parse_seed, unwrap
from crawler_project.startup import lazy_pattern

DELIMITERS = "\t,;|"
# Headings of a URL column, the most certain first.
HEADINGS = (
    ("url",),
    ("seed", "seed url", "start url", "page url", "website url", "site url"),
    ("uri", "link", "href", "loc", "address", "web address", "website", "homepage"),
    ("page", "site", "domain", "host", "hostname"),
)

_RANKS = {name.replace(" ", ""): rank for rank, names in enumerate(HEADINGS) for name in names}
_EXCEL_HINT = lazy_pattern(r'"?sep=([^\w"])"?[,;\t]*', re.IGNORECASE)
_JSON_OBJECT = lazy_pattern(r'\s*\{\s*"')
_TRAILING_COMMENT = lazy_pattern(r"\s#")


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str | None = None  # None for a list, which has one seed on each line
    column: int = 0
    header: Row | None = None


def find_layout(sample: list[Line], name: str) -> Layout:
    """Raise CrawlError if the lines can be read in more than one way."""
    lines = [line for line in sample if not _JSON_OBJECT.match(line[1])]
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0][1])):
        return _Table(lines, hint[1]).layout(name, default_header=Row(*lines[0], cells=[]))
    tables = [_Table(lines, delimiter) for delimiter in DELIMITERS]
    if likely := [table for table in tables if table.is_likely()]:
        return max(likely, key=_Table.score).layout(name)
    for row in takewhile(lambda row: not _has_seed(row), read_rows(lines, None)):
        if _rank(row.text) is not None:
            return Layout(header=row)
    for table in tables:
        table.refuse_if_ambiguous(name)
    return Layout()


def without_comment(text: str) -> str:
    """Return a line of a list without the comment at its end."""
    return _TRAILING_COMMENT.split(text, 1)[0] if "#" in text else text


class _Table:
    """The sample, split at one delimiter."""

    def __init__(self, lines: list[Line], delimiter: str) -> None:
        self.delimiter = delimiter
        self.rows = list(read_rows(lines, delimiter))
        self.titles = list(takewhile(lambda row: not _has_seed(row), self.rows))
        self.body = list(filter(_has_seed, self.rows))
        self.widths = {len(row.cells) for row in self.body}

    def is_likely(self) -> bool:
        """Whether the delimiter separates columns, and is not just a part of the URLs."""
        if any(map(_is_header, self.titles)):
            return True
        split = sum(map(self._cannot_be_one_url, self.body))
        if len(self.widths) == 1 and self.widths != {1}:
            return split > 0 or any(
                _filled(row) > 1 and len(row.cells) in self.widths for row in self.titles
            )
        return split * 2 > len(self.body)

    def _cannot_be_one_url(self, row: Row) -> bool:
        text = unwrap(without_comment(row.text))
        if len(row.cells) < 2 or self.delimiter not in text:
            return False
        return (
            not _is_seed(text)
            or bool(re.search(r'[\s"<>]', text))
            or text.endswith(self.delimiter)
            or ("?" not in row.cells[0] and any(map(_is_full_url, row.cells[1:])))
        )

    def score(self) -> tuple[bool, int]:
        """The right delimiter gives a header, and URLs with no other cell attached."""
        cells = (cell.strip() for row in self.body for cell in row.cells)
        clean = sum(_is_seed(cell) and not re.search(r'[\s",;|]', cell) for cell in cells)
        return any(map(_is_header, self.rows)), clean

    def refuse_if_ambiguous(self, name: str) -> None:
        """Refuse lines such as "https://a.example/x,Home", which are both a URL and a row."""
        if len(self.body) < 2 or len(self.widths) > 1:
            return
        for row in self.body:
            is_bare = without_comment(row.text) == unwrap(row.text) and "?" not in row.cells[0]
            if is_bare and any(not c or (c.isalpha() and not c.islower()) for c in row.cells[1:]):
                raise CrawlError(
                    f'{name}, line {row.number}: is "{self.delimiter}" part of the URL, or does '
                    "it start a column? "
                    f'Add a first line that says "url" or "url{self.delimiter}title".'
                )

    def layout(self, name: str, default_header: Row | None = None) -> Layout:
        cells = [cell for row in self.body for cell in enumerate(row.cells)]
        counts = Counter(column for column, cell in cells if _is_seed(cell))
        # A column of notes may have a few URLs too.
        columns = sorted(c for c in counts if counts[c] * 2 >= max(counts.values()))
        # Search upwards from the first seed, because a title may also begin with "URLs".
        for row in [*reversed(self.titles), *self.rows[len(self.titles) :]]:
            ranks = {
                column: rank
                for column, rank in enumerate(map(_rank, row.cells))
                # An "address" may be a street and a "page" a number, but "url" is certain.
                if rank is not None and (rank == 0 or column in columns or not columns)
            }
            if ranks and not _has_seed(row):
                best = [column for column in ranks if ranks[column] == min(ranks.values())]
                return Layout(self.delimiter, _only(best, name), row)

        # A file name or "J.Smith" is also a valid host, so prefer a column with schemes.
        full = {column for column, cell in cells if _is_full_url(cell)}
        column = _only([each for each in columns if each in full] or columns or [0], name)
        headers = (
            row
            for row in self.titles
            if _filled(row) > 1 and re.fullmatch(r"[^:/]+", "".join(row.cells[column : column + 1]))
        )
        return Layout(self.delimiter, column, max(headers, key=_filled, default=default_header))


def _only(columns: list[int], name: str) -> int:
    if len(columns) > 1:
        raise CrawlError(
            f"{name} has URLs in more than one column ({columns[0] + 1} and {columns[1] + 1}). "
            'Add a header that calls just one of them "url", or put one URL on each line.'
        )
    return columns[0]


def _is_header(row: Row) -> bool:
    has_heading = any(_rank(cell) is not None for cell in row.cells)
    return has_heading and len(row.cells) > 1 and not _has_seed(row)


def _rank(heading: str) -> int | None:
    name = re.sub(r"[\s_:-]", "", unwrap(heading).lower())
    return _RANKS.get(name, _RANKS.get(name.removesuffix("s")))


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _has_seed(row: Row) -> bool:
    return any(map(_is_seed, row.cells))


def _is_full_url(cell: str) -> bool:
    return unwrap(cell).lower().startswith(("http://", "https://")) and _is_seed(cell)


def _is_seed(cell: str) -> bool:
    try:
        parse_seed(cell)
    except BadSeed:
        return False
    return True
