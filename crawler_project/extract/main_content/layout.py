"""Split a page into blocks of text, and find the boxes that hold them.

A *block* is the text that a browser sets as one paragraph. A *box* is a run of blocks that some
element holds. Elements that hold the same run, such as nested wrappers, make one box.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler_project.extract.main_content.names import Name, read_name
from crawler_project.extract.visibility import BLOCKS

# Chinese, Japanese and Korean say in one character what others say in two or three.
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7af]")
_PROSE = 200


@dataclass(slots=True)
class Block:
    nodes: list[LexborNode]
    parts: list[str]
    """The text of each node."""
    size: int
    """A length that is about the same for a text and its translation."""
    images_before: int
    text: str = ""
    link_size: int = 0
    links: int = 0
    href: str = ""
    """The target of its first link."""
    inner_kinds: int = 0
    """The kinds of the elements that hold only a part of it."""


@dataclass(slots=True)
class Box:
    start: int
    end: int
    parent: int
    """An index into the boxes. The first box is the body, and is its own parent."""
    kinds: int
    names: list[Name]
    nodes: list[LexborNode]
    """Outermost first. Text that stands beside other blocks with no element of its own has none."""


class Picture(NamedTuple):
    """An element that shows something and has no text: an image, a wrapper of images, a rule."""

    node: LexborNode
    before: int
    after: int
    """The indexes of the blocks on its two sides. They are equal if it stands in a block."""


class Layout:
    """The blocks and boxes of `body`, each in document order. The walk recurses."""

    def __init__(self, body: LexborNode) -> None:
        self.blocks: list[Block] = []
        self.boxes: list[Box] = []
        self.box_of_block: list[int] = []
        self.pictures: list[Picture] = []
        self.navigation: list[LexborNode] = []
        """The `nav` elements. They often hold half of a page's elements, so they are not read."""
        self._elements: list[tuple[LexborNode, str, int, int]] = []
        self._block_of_text: list[int] = []
        self._open: Block | None = None
        self._images = 0
        self._after_break = False
        self._add_element(body, "body", None)
        for block in self.blocks:
            block.text = " ".join(block.parts)
        self._find_boxes()

    def _visit(self, parent: LexborNode, href: str | None) -> None:
        for node in parent.iter(include_text=True):
            tag = node.tag
            if tag == "-text":
                text = node.text_content
                if text and not text.isspace():
                    self._add_text(node, text, href)
            elif tag == "img":
                self._images += 1
                self._add_picture(node, tag)
            elif tag == "br":
                if self._after_break:
                    self._open = None
                self._after_break = True
            elif tag == "nav" and not _holds_content(node):
                self._open = None
                self.navigation.append(node)
            elif tag:
                self._add_element(node, tag, href)

    def _add_element(self, node: LexborNode, tag: str, href: str | None) -> None:
        start, images = len(self._block_of_text), self._images
        is_block = tag in BLOCKS
        if is_block:
            self._open = None
        elif tag == "a":
            href = node.attrs.get("href", href)
        if tag == "pre":
            if text := node.text().strip():
                self._add_text(node, text, None)
        elif node.first_child is not None:
            self._visit(node, href)
        if is_block:
            self._open = None
        if (end := len(self._block_of_text)) > start:
            self._elements.append((node, tag, start, end))
        elif self._images > images or tag == "hr":
            self._add_picture(node, tag)

    def _add_picture(self, node: LexborNode, tag: str) -> None:
        after = len(self.blocks) - (self._open is not None)
        self.pictures.append(Picture(node, len(self.blocks) - 1, after))

    def _add_text(self, node: LexborNode, text: str, href: str | None) -> None:
        text = " ".join(text.split())
        size = len(text) if text.isascii() else _size_of(text)
        block = self._open
        if block is None:
            block = self._open = Block([node], [text], size, self._images)
            self.blocks.append(block)
            self._images = 0
        else:
            block.nodes.append(node)
            block.parts.append(text)
            block.size += size
        if href is not None:
            block.link_size += size
            block.links += 1
            block.href = block.href or href
        self._block_of_text.append(len(self.blocks) - 1)
        self._after_break = False

    def _find_boxes(self) -> None:
        block_of = self._block_of_text
        padded = [*block_of, -1]
        starting: list[list[tuple[int, LexborNode, Name]]] = [[] for _ in self.blocks]
        for node, tag, start, end in reversed(self._elements):
            first, last = block_of[start], block_of[end - 1]
            name = read_name(tag, node.attributes)
            if padded[start - 1] != first and padded[end] != last:
                starting[first].append((last + 1, node, name))
            else:
                self.blocks[first].inner_kinds |= name.kinds
        boxes, parent = self.boxes, 0
        for start, elements in enumerate(starting):
            while boxes and boxes[parent].end <= start:
                parent = boxes[parent].parent
            box = None
            for end, node, name in elements:
                if box is None or box.end != end:
                    boxes.append(box := Box(start, end, parent, name.kinds, [name], [node]))
                    parent = len(boxes) - 1
                else:
                    box.kinds |= name.kinds
                    box.names.append(name)
                    box.nodes.append(node)
            if box is None or box.end != start + 1:
                boxes.append(Box(start, start + 1, parent, 0, [], []))
            self.box_of_block.append(len(boxes) - 1)


def _holds_content(nav: LexborNode) -> bool:
    """A `nav` whose end tag is missing holds the rest of the page."""
    return nav.css_first("main, h1, pre") is not None or any(
        len(paragraph.text(deep=False).strip()) > _PROSE for paragraph in nav.css("p")
    )


def _size_of(text: str) -> int:
    return len(text) + 3 * _WIDE.subn("", text)[1] // 2
