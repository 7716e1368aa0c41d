"""The blocks of a Markdown document, and how they are written: in full, or inside a cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from crawler_project.extract.markdown.inline import code_span, fence_for

# The backslash goes after the match.
_STARTS_BLOCK = re.compile(
    r"\d{1,9}(?=[.)](?: |$))|(?=#{1,6}(?: |$)|[>|]|\+(?: |$)|-(?:[-|: ]|$)|=+$|:-)"
)
_LINE_BREAK = " <br> "


@dataclass(slots=True)
class Paragraph:
    # Inline Markdown, with a newline for each line break.
    text: str


@dataclass(slots=True)
class Heading:
    level: int
    text: str


@dataclass(slots=True)
class Listing:
    code: str
    language: str


@dataclass(slots=True)
class Table:
    # The first row is the header, and no other is longer.
    rows: list[list[str]]


@dataclass(slots=True)
class Rule:
    pass


@dataclass(slots=True)
class Quote:
    blocks: list["Block"]


@dataclass(slots=True)
class Item:
    # Neighbours with the same value are in the same list.
    list_id: int
    number: int | None
    blocks: list["Block"] = field(default_factory=list)


Block: TypeAlias = Paragraph | Heading | Listing | Table | Rule | Quote | Item


def write(blocks: list[Block]) -> str:
    pieces = []
    previous: Block | None = None
    is_alternate = False
    for block in blocks:
        gap = "\n\n"
        if isinstance(block, Item):
            if not isinstance(previous, Item) or (previous.number is None) != (
                block.number is None
            ):
                is_alternate = False
            elif _follows(previous, block):
                gap = "\n"
            else:  # Only another marker starts a new list, and with it a new count.
                is_alternate = not is_alternate
            pieces += [gap, _write_item(block, is_alternate)]
        else:
            pieces += [gap, _write_block(block)]
        previous = block
    return "".join(pieces[1:])


def _follows(previous: Item, item: Item) -> bool:
    is_next = previous.number is None or item.number == previous.number + 1
    return previous.list_id == item.list_id and is_next


def _write_item(item: Item, is_alternate: bool) -> str:
    marker = "-*"[is_alternate] if item.number is None else f"{item.number}{'.)'[is_alternate]}"
    match item.blocks:
        case [Paragraph() as first, Item(number=None | 1), *_]:
            text = f"{_write_block(first)}\n{write(item.blocks[1:])}"
        case _:
            text = write(item.blocks)
    indent = " " * (len(marker) + 1)
    return f"{marker} " + "\n".join(line and indent + line for line in text.split("\n")).lstrip(" ")


def _write_block(block: Block) -> str:
    match block:
        case Paragraph(text):
            return "  \n".join(map(_escape_start, text.split("\n")))
        case Heading(level, text):
            bare = text.rstrip("#")
            is_closing = bare != text and bare[-1:] in ("", " ")
            return f"{'#' * level} " + (f"{bare}\\{text[len(bare) :]}" if is_closing else text)
        case Listing(code, language):
            fence = fence_for(code, 3)
            return f"{fence}{language}\n{code}\n{fence}"
        case Table([header, *rows]):
            return "\n".join(map(_write_row, (header, ["---"] * len(header), *rows)))
        case Quote(blocks):
            return "\n".join(f"> {line}" if line else ">" for line in write(blocks).split("\n"))
    return "---"


def _escape_start(line: str) -> str:
    start = _STARTS_BLOCK.match(line)
    return f"{start[0]}\\{line[start.end() :]}" if start else line


def _write_row(cells: list[str]) -> str:
    return "|" + "".join(" " + cell.replace("|", r"\|") + " |" if cell else " |" for cell in cells)


def write_cell(blocks: list[Block]) -> str:
    """A pipe table's cell is one line, so blocks become lines with `<br>` between them."""
    return _LINE_BREAK.join(_lines(blocks))


def _lines(blocks: list[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph(text) | Heading(_, text):
                yield from text.split("\n")
            case Listing(code):
                yield from (code_span(line.rstrip()) for line in code.split("\n") if line.strip())
            case Table(rows):
                yield from (" ".join(filter(None, row)) for row in rows if any(row))
            case Quote(inner):
                yield from _lines(inner)
            case Item(_, number, inner):
                yield f"{'•' if number is None else f'{number}.'} {write_cell(inner)}"
