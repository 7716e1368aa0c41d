"""Tell a table of data from one that lays out a page, and put its cells in a grid."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import elements_in

MAX_COLSPAN = 1000
# A cell with more text than this, in several blocks, is a column of the page.
_LONGEST_CELL = 1500
_GROUP_ORDER = {"thead": 0, "tfoot": 2}
_NUMBER = re.compile(r"\s*\+?([0-9]+)")


@dataclass(slots=True)
class Row:
    cells: list[LexborNode]
    # No cell spans from one group of rows into the next.
    group: int
    is_header: bool
    is_bold: bool = False


@dataclass(slots=True)
class Parts:
    rows: list[Row] = field(default_factory=list)
    # The caption, and whatever else is in no cell.
    others: list[LexborNode] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Cell:
    text: str
    columns: int
    rows: int


def parts_of(table: LexborNode) -> Parts:
    parts = Parts()
    children = sorted(elements_in(table), key=lambda node: _GROUP_ORDER.get(node.tag or "", 1))
    for group, child in enumerate(children):
        for row in _descend(child, ("tr",), parts.others):
            cells = list(_descend(row, ("td", "th"), parts.others))
            tags = [cell.tag for cell in cells]
            # The corner above a column of headers is often an empty `td`.
            has_corner = tags[:2] == ["td", "th"] and not cells[0].text(strip=True)
            is_header = child.tag == "thead" or "td" not in tags[has_corner:]
            if cells or child.tag != "thead":
                parts.rows.append(Row(cells, 0 if child.tag == "tr" else group, is_header))
    # Editors that have no `th` make the first row bold.
    if len(parts.rows) > 1 and all(map(_is_bold, parts.rows[0].cells)):
        parts.rows[0].is_bold = not all(map(_is_bold, parts.rows[1].cells))
    return parts


def _is_bold(cell: LexborNode) -> bool:
    bold = cell.css_first("b, strong")
    return (bold.text(strip=True) if bold else "") == cell.text(strip=True)


def _descend(
    node: LexborNode, tags: tuple[str, ...], others: list[LexborNode]
) -> Iterator[LexborNode]:
    """Yield the nearest rows or cells. A table made of ARIA roles has wrappers around them."""
    if node.tag in tags:
        yield node
    elif node.tag in ("thead", "tbody", "tfoot", "tr") or (
        node.tag not in ("caption", "table") and node.css_first(",".join(tags))
    ):
        for child in node.iter(include_text=True, skip_empty=True):
            yield from _descend(child, tags, others)
    else:
        others.append(node)


def is_layout(table: LexborNode, rows: list[Row]) -> bool:
    if table.attrs.get("role") in ("presentation", "none") or table.css_first("h1"):
        return True
    has_header = any(cell.tag == "th" for row in rows for cell in row.cells) or (
        bool(rows) and rows[0].is_header
    )
    if has_header:
        is_one_column = all(len(row.cells) < 2 for row in rows)
        return is_one_column and table.css_first("pre, h2, h3, h4, td table td") is not None
    if not any(sum(map(_has_content, row.cells)) > 1 for row in rows):
        return True
    cells = [cell for row in rows for cell in row.cells]
    blocks = "table, h2, h3, pre, blockquote" + (", ul, ol, p + p, h4" if len(rows) == 1 else "")
    return any(
        cell.css_first(blocks) or (len(cell.text()) > _LONGEST_CELL and cell.css_first("p, br, li"))
        for cell in cells
        if cell.first_child is not None
    )


def _has_content(cell: LexborNode) -> bool:
    return bool(cell.text().strip() or cell.css_first("input, img[alt]:not([alt=''])"))


def cell_of(node: LexborNode, text: str) -> Cell:
    attributes = node.attributes
    columns, rows = _span(attributes.get("colspan")), _span(attributes.get("rowspan"))
    # A `rowspan` of 0 reaches to the end of the group.
    return Cell(text, min(columns, MAX_COLSPAN) or 1, rows or 10**9)


def _span(value: str | None) -> int:
    number = _NUMBER.match(value) if value else None
    return int(number[1][:9]) if number else 1


def arrange(
    rows: list[Row], cells: list[list[Cell]], may_add: Callable[[int], bool]
) -> tuple[list[str], list[list[str]]]:
    """Return the titles that stand above the table, and its rows, the header first.

    `may_add` is asked for the characters that spanning cells and short rows add.
    """
    grid = _spanned(rows, cells, may_add) or [list(row) for row in cells]
    columns = _columns_in_use(grid)
    headers = len(list(takewhile(lambda row: row.is_header or row.is_bold, rows)))
    if headers == len(rows):
        headers = 1
    lines = [_texts(row, columns) for row in grid]
    titles: list[str] = []
    while len(titles) + 1 < headers and _is_banner(grid[len(titles)], columns):
        titles.append(" ".join(filter(None, lines[len(titles)])))
    header: list[dict[str, None]] = [{} for _ in columns]
    for line in lines[len(titles) : headers]:
        for names, text in zip(header, line, strict=False):
            names[text] = None
    body = [line for line in lines[headers:] if any(line)]
    if may_add(sum(2 * (len(columns) - len(line)) for line in body)):
        body = [line + [""] * (len(columns) - len(line)) for line in body]
    return titles, [[" ".join(filter(None, names)) for names in header], *body] if columns else []


def _spanned(
    rows: list[Row], cells: list[list[Cell]], may_add: Callable[[int], bool]
) -> list[list[Cell | None]] | None:
    """Put each cell in every place that it covers. Return None if that adds too much."""
    grid: list[list[Cell | None]] = [[] for _ in rows]
    ends = {row.group: at + 1 for at, row in enumerate(rows)}
    for at, row in enumerate(rows):
        line, column = grid[at], 0
        for cell in cells[at]:
            while column < len(line) and line[column] is not None:
                column += 1
            height = min(cell.rows, ends[row.group] - at)
            added = (height * cell.columns - 1) * (len(cell.text) + 3)
            if added and not may_add(added):
                return None
            for covered in grid[at : at + height]:
                missing = max(column - len(covered), 0)
                if missing and not may_add(2 * missing):
                    return None
                covered += [None] * missing
                covered[column : column + cell.columns] = [cell] * cell.columns
            column += cell.columns
    return grid


def _columns_in_use(grid: list[list[Cell | None]]) -> list[int]:
    """Leave out a column in which no text starts, as under `colspan=100`."""
    return sorted(
        {
            column
            for row in grid
            for column, cell in enumerate(row)
            if cell and cell.text and not (column and row[column - 1] is cell)
        }
    )


def _is_banner(row: list[Cell | None], columns: list[int]) -> bool:
    return len(columns) > 1 and len(row) > columns[-1] and row[columns[0]] is row[columns[-1]]


def _texts(row: list[Cell | None], columns: list[int]) -> list[str]:
    """A cell that spans the whole row is a title or a note, and stands once."""
    kept = columns[:1] if _is_banner(row, columns) else takewhile(len(row).__gt__, columns)
    return [cell.text if (cell := row[column]) else "" for column in kept]
