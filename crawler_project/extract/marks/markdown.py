"""The text and targets of Markdown, without the parts that a site changes by itself."""

import re
from itertools import dropwhile

from crawler_project.extract.marks.names import SUGGESTIONS
from crawler_project.startup import lazy_pattern

_TARGET = lazy_pattern(r"\]\((<[^<>\n]*+>|(?:[^\s()\\]|\\.|\([^\s()]*+\))*+)[^()\n]*+\)")
_AUTOLINK = lazy_pattern(r"<(https?://[^\s<>]++)>")
_HEADING = lazy_pattern(r"(\n#{1,6} .*)")
_LINE_OF_LINK = lazy_pattern(r"[\s*+\d.-]*+!?\[")
_TABLE = lazy_pattern(r"(?:\n\|.*)++")
_COUNT = lazy_pattern(r"[0-9][0-9,. ]*+[kKM]?")
# Weeks and years may be the age of a puppy or a person.
_AGE = lazy_pattern(r"[0-9]{1,3} ?(?:[smhd]|(?:sec|min|minute|hour|day)s?\.?)")
# For the head of a column, the cells under it that are no content.
_COLUMNS = {"views": _COUNT, "aufrufe": _COUNT, "age": _AGE, "idle": _AGE, "activity": _AGE}


def markdown_content(markdown: str) -> tuple[str, list[str]]:
    parts = _TARGET.split(_without_suggestions(f"\n{markdown}"))
    linked = _AUTOLINK.split("".join(parts[::2]))
    targets = [target.strip("<>").replace("\\", "") for target in parts[1::2] + linked[1::2]]
    text = "".join(linked[::2]).replace("**", "").replace("[", "")
    return _TABLE.sub(_without_counters, text), targets


def _without_suggestions(markdown: str) -> str:
    """Remove the links under headings such as "You may also like"."""
    parts = _HEADING.split(markdown)
    for at in range(1, len(parts), 2):
        if SUGGESTIONS.fullmatch(parts[at].strip("#*_\n ")):
            parts[at + 1] = "\n\n".join(["", *dropwhile(_is_links, parts[at + 1].split("\n\n"))])
    return "".join(parts)


def _is_links(block: str) -> bool:
    return all(map(_LINE_OF_LINK.match, block.strip().splitlines()))


def _without_counters(table: re.Match[str]) -> str:
    columns: dict[int, re.Pattern[str]] = {}
    rows = []
    for row in table[0].split("\n"):
        cells = [cell.strip() for cell in row.split("|")]
        for at, cell in enumerate(cells):
            if at in columns and columns[at].fullmatch(cell):
                cells[at] = ""
            elif pattern := _COLUMNS.get(cell.lower()):
                columns[at] = pattern
        rows.append(" | ".join(cells))
    return "\n".join(rows)
