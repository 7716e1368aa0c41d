"""Judge from the first lines of a seed file whether it is a list or a table, and of what shape."""

import re
from collections import Counter
from dataclasses import dataclass

from crawler_project.errors import CrawlError
from crawler_project.seeds.rows import Line, Row, is_comment, split_rows
from crawler_project.seeds.syntax import BadSeed, parse_seed, unwrap

DELIMITERS = "\t,;|"
# Headings of a column of seeds, the surest first.
HEADINGS = (
    ("url",),
    ("seed", "seed url", "start url", "page url", "website url", "site url"),
    ("uri", "link", "href", "loc", "address", "web address", "website", "homepage"),
    ("page", "site", "domain", "host", "hostname"),
)

_RANKS = {name.replace(" ", ""): rank for rank, names in enumerate(HEADINGS) for name in names}
_EXCEL_HINT = re.compile(r'"?sep=([^\w"])"?[,;\t]*', re.IGNORECASE)
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_FULL_URL = re.compile(r"https?://", re.IGNORECASE)
_TRAILING_COMMENT = re.compile(r"\s#")


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str | None = None  # None for a list, which has one seed on each line
    column: int = 0
    header: Row | None = None


def find_layout(sample: list[Line], name: str) -> Layout:
    """Raise CrawlError if the lines can be read in more than one way."""
    lines = [line for line in sample if not _JSON_OBJECT.match(line[1])]
    content = [(number, text) for number, text in lines if not is_comment(text)]
    if content and (hint := _EXCEL_HINT.fullmatch(content[0][1])):
        rows = list(split_rows(lines, hint[1]))
        return _table(rows, hint[1], name, fallback=Row(*content[0], cells=[]))

    splits = {delimiter: list(split_rows(lines, delimiter)) for delimiter in DELIMITERS}
    if fitting := [each for each, rows in splits.items() if _is_table(rows, each)]:
        delimiter = max(fitting, key=lambda each: _fit(splits[each]))
        return _table(splits[delimiter], delimiter, name)
    for row in _above_first_seed([Row(number, text, [text]) for number, text in content]):
        if _rank(row.text) is not None:
            return Layout(header=row)
    for delimiter, rows in splits.items():
        if doubtful := _doubtful_row(rows):
            raise CrawlError(
                f'{name}, line {doubtful.number}: is "{delimiter}" part of the URL, or does it '
                f'start a column? Add a first line that says "url" or "url{delimiter}title".'
            )
    return Layout()


def without_comment(text: str) -> str:
    """Return a line of a list without the comment at its end."""
    return _TRAILING_COMMENT.split(text, 1)[0] if "#" in text else text


def _is_table(rows: list[Row], delimiter: str) -> bool:
    """URLs may contain the delimiter, so it takes more than that to make a table."""
    above = _above_first_seed(rows)
    if any(_is_named_header(row) for row in above):
        return True
    body = [row for row in rows if _has_seed(row)]
    telling = sum(_cannot_be_one_url(row, delimiter) for row in body)
    widths = {len(row.cells) for row in body}
    if len(widths) == 1 and widths != {1}:
        return telling > 0 or any(_filled(row) > 1 and len(row.cells) in widths for row in above)
    return telling * 2 > len(body)


def _cannot_be_one_url(row: Row, delimiter: str) -> bool:
    text = unwrap(without_comment(row.text))
    if len(row.cells) < 2 or delimiter not in text:
        return False
    return (
        not _is_seed(text)
        or bool(re.search(r'[\s"<>]', text))
        or text.endswith(delimiter)
        or ("?" not in row.cells[0] and any(map(_is_full_url, row.cells[1:])))
    )


def _doubtful_row(rows: list[Row]) -> Row | None:
    """Where all lines are whole URLs and yet split evenly, return one that reads as a row."""
    body = [row for row in rows if _has_seed(row)]
    if len(body) < 2 or len({len(row.cells) for row in body}) > 1:
        return None
    for row in body:
        is_bare = without_comment(row.text) == unwrap(row.text) and "?" not in row.cells[0]
        if is_bare and any(not cell or _is_name(cell) for cell in row.cells[1:]):
            return row
    return None


def _is_name(cell: str) -> bool:
    return cell.isalpha() and not cell.islower()


def _fit(rows: list[Row]) -> tuple[bool, int]:
    """The right delimiter gives a header, and URLs that have no other cell stuck to them."""
    cells = (cell.strip() for row in rows for cell in row.cells)
    clean = sum(_is_seed(cell) and not re.search(r'[\s",;|]', cell) for cell in cells)
    return any(map(_is_named_header, rows)), clean


def _table(rows: list[Row], delimiter: str, name: str, fallback: Row | None = None) -> Layout:
    columns = _seed_columns(rows)
    above = _above_first_seed(rows)
    # Upwards from the first seed, because a title may also begin with such a word.
    for row in [*reversed(above), *rows[len(above) :]]:
        named = {
            column: rank
            for column, rank in enumerate(map(_rank, row.cells))
            # An "address" may be a street and a "page" a number, but a "url" is what it says.
            if rank is not None and (rank == 0 or column in columns or not columns)
        }
        if named and not _has_seed(row):
            surest = [column for column in named if named[column] == min(named.values())]
            return Layout(delimiter, _only(surest, name), row)

    # A file name or "J.Smith" passes for a bare host, so a column with schemes comes first.
    full = {i for row in rows for i, cell in enumerate(row.cells) if _is_full_url(cell)}
    column = _only([each for each in columns if each in full] or columns or [0], name)
    headers = (
        row
        for row in above
        if _filled(row) > 1 and re.fullmatch(r"[^:/]+", "".join(row.cells[column : column + 1]))
    )
    return Layout(delimiter, column, max(headers, key=_filled, default=fallback))


def _only(columns: list[int], name: str) -> int:
    if len(columns) > 1:
        first, second = (column + 1 for column in columns[:2])
        raise CrawlError(
            f"{name} has URLs in more than one column ({first} and {second}). "
            'Add a header that calls just one of them "url", or put one URL on each line.'
        )
    return columns[0]


def _seed_columns(rows: list[Row]) -> list[int]:
    """Return the columns that hold URLs as a rule, unlike notes that mention one."""
    counts = Counter(i for row in rows for i, cell in enumerate(row.cells) if _is_seed(cell))
    most = max(counts.values(), default=0)
    return sorted(column for column, count in counts.items() if count * 2 >= most)


def _above_first_seed(rows: list[Row]) -> list[Row]:
    return rows[: next((index for index, row in enumerate(rows) if _has_seed(row)), len(rows))]


def _is_named_header(row: Row) -> bool:
    named = any(_rank(cell) is not None for cell in row.cells)
    return named and len(row.cells) > 1 and not _has_seed(row)


def _rank(heading: str) -> int | None:
    name = re.sub(r"[\s_:-]", "", unwrap(heading).lower())
    return _RANKS.get(name, _RANKS.get(name.removesuffix("s")))


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _has_seed(row: Row) -> bool:
    return any(map(_is_seed, row.cells))


def _is_full_url(cell: str) -> bool:
    return bool(_FULL_URL.match(unwrap(cell))) and _is_seed(cell)


def _is_seed(cell: str) -> bool:
    try:
        parse_seed(cell)
    except BadSeed:
        return False
    return True
