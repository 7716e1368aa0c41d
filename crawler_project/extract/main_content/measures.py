"""A page's blocks and boxes as arrays, with sums over them in linear time."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray
from selectolax.lexbor import LexborNode

from crawler_project.extract.main_content.layout import Layout
from crawler_project.extract.main_content.names import HEADING
from crawler_project.extract.main_content.phrases import topics_of

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]

_LONGEST_TITLE = 300
# In a longer block, a word such as "comment" is only a word.
_LONGEST_PHRASE = 200
# A block is described by the largest box around it that has at most these shares of the page.
_SECTION_SHARES = (0.05, 0.25, 0.7)


class Measures:
    """`start`, `end`, `parent`, `share`, `style` and `box_*` have a value for each box.

    The other arrays have one for each block. `own` is the block's own box, and `around` has
    larger and larger boxes around it. `group` numbers the blocks that are styled alike.
    """

    def __init__(self, layout: Layout, head: LexborNode | None) -> None:
        self.layout = layout
        blocks, boxes = layout.blocks, layout.boxes
        title = head and head.css_first("title")
        self.title = " ".join(title.text().split())[:_LONGEST_TITLE] if title else ""
        summary = head and head.css_first('[name=description], [property="og:description"]')
        self.description = (summary.attrs.get("content") or "")[:_LONGEST_TITLE] if summary else ""
        kind = head and head.css_first('[property="og:type"]')
        self.says_article = kind is not None and kind.attrs.get("content") == "article"
        self.size = floats(block.size for block in blocks)
        self.linked = floats(block.link_size for block in blocks)
        self.start = np.array([box.start for box in boxes])
        self.end = np.array([box.end for box in boxes])
        self.parent = np.array([box.parent for box in boxes])
        self.own = np.array(layout.box_of_block)
        self.box_kinds = np.array([box.kinds for box in boxes], dtype=np.int64)
        self.box_size = self.sums(self.size)
        self.share = self.box_size / self.box_size[0]
        self.prose = np.maximum(self.size - 2 * self.linked - 50, 0)
        self.heading = self.inside(HEADING)
        short = (block.text if block.size < _LONGEST_PHRASE else "" for block in blocks)
        self.topics = np.fromiter(map(topics_of, short), np.int64)
        self.of_title = floats(
            len(block.text) / len(self.title) if block.text in self.title else 0 for block in blocks
        )
        above = self.parent[self.own]
        self.around = [above, self.parent[above], self.parent[self.parent[above]]]
        self.around += [self._section(self.share <= most) for most in _SECTION_SHARES]
        styles = [box.names[-1].words if box.names else () for box in boxes]
        self.style = numbered(styles)
        self.group = numbered(
            zip(self.style[self.own].tolist(), self.style[above].tolist(), strict=True)
        )

    def sums(self, values: Floats | Flags | Indexes) -> Floats:
        """Add up a value of the blocks for each box."""
        running = np.concatenate(([0], np.cumsum(values)))
        return np.asarray(running[self.end] - running[self.start])

    def inside(self, bits: int, most_share: float = 1) -> Floats:
        """Return 1 for each block in a box of these kinds, and 0 for the others."""
        return self.within(self.boxes_of(bits) & (self.share <= most_share)).astype(np.float64)

    def boxes_of(self, bits: int) -> Flags:
        return np.asarray(self.box_kinds & bits != 0)

    def within(self, boxes: Flags) -> Flags:
        """Return which blocks are in any of these boxes."""
        return self._cover(boxes, np.ones(len(boxes))) > 0

    def _cover(self, marked: Flags, values: Floats) -> Floats:
        """Add up, for each block, the values of the marked boxes around it."""
        edges = len(self.size) + 1
        opened = np.bincount(self.start[marked], values[marked], edges)
        return np.cumsum(opened - np.bincount(self.end[marked], values[marked], edges))[:-1]

    def _down(self, values: Floats, combine: np.ufunc) -> Floats:
        """Combine, for each block, the values of all boxes around it but the body."""
        values, parent = values.astype(np.float64), self.parent
        values[0] = 0
        while parent.any():
            values, parent = combine(values, values[parent]), parent[parent]
        return np.asarray(values[self.own])

    def _section(self, small: Flags) -> Indexes:
        largest = small & ~small[self.parent]
        found = self._cover(largest, np.arange(len(small), dtype=np.float64)).astype(np.intp)
        return np.where(found > 0, found, self.own)


def floats(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float64)


def numbered(values: Iterable[Hashable]) -> Indexes:
    """Give equal values the same number."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])
