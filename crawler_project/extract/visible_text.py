"""The words that a reader sees in an element, without changing the tree."""

from collections.abc import Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler_project.extract.visibility import (
    BLOCKS,
    NEVER_TEXT,
    Visibility,
    are_apart,
    is_box,
    is_bracketed_edit_link,
    is_control_link,
    is_row,
)

# Matches can be nested, so the work for one page has a limit. Past it, all text counts as seen.
MAX_NODES = 200_000
_CODE = ("pre", "code")


@dataclass(slots=True)
class _Open:
    """An element whose children are being read."""

    children: Iterator[LexborNode]
    gap: str
    in_code: bool
    is_row: bool
    # The last child, if it is an element.
    before: LexborNode | None = None

    @classmethod
    def of(cls, node: LexborNode, gap: str, in_code: bool) -> "_Open":
        children = (each for each in node.iter(include_text=True) if not each.is_comment_node)
        return cls(children, gap, in_code or node.tag in _CODE, is_row(node.attributes))

    def parts(self, node: LexborNode) -> bool:
        """Whether a new word starts with this child."""
        if self.before is None or self.in_code:
            return False
        return self.is_row or are_apart(self.before, node)


class VisibleText:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self._visibility = Visibility(tree)
        self._nodes_left = MAX_NODES

    def of(self, root: LexborNode, length: int) -> str:
        """Return up to `length` characters on one line. `root` itself may be hidden."""
        pieces: list[str] = []
        size = 0
        stack = [_Open.of(root, "", False)]
        while stack and size < length:
            self._nodes_left -= 1
            if self._nodes_left < 0:
                return one_line(root.text(separator=" "), length)
            parent = stack[-1]
            node = next(parent.children, None)
            if node is None:
                pieces.append(stack.pop().gap)
            elif node.is_text_node:
                pieces.append(node.text())
                size += len(one_line(pieces[-1], length))
                parent.before = None
            elif (gap := self._gap_around(node, parent.in_code)) is not None:
                pieces.append(" " if gap or parent.parts(node) else "")
                parent.before = node
                stack.append(_Open.of(node, gap, parent.in_code))
        return one_line("".join(pieces), length)

    def _gap_around(self, node: LexborNode, in_code: bool) -> str | None:
        """Return what parts an element from its neighbours, or None if it is not seen."""
        tag, attributes = node.tag or "", node.attributes
        if tag in NEVER_TEXT or tag == "noscript" or self._visibility.hides(node, attributes):
            return None
        if is_control_link(node, attributes) if tag == "a" else is_bracketed_edit_link(node):
            return None
        if in_code:
            is_line = "line" in (attributes.get("class") or "").split()
            return " " if is_line or tag in BLOCKS or tag == "br" else ""
        return " " if tag in BLOCKS or tag == "img" or is_box(tag, attributes) else ""


def one_line(text: str, length: int) -> str:
    return " ".join(text.split(maxsplit=length)[:length])[:length]
