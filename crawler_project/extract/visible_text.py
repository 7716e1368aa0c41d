"""The words that a reader sees in an element, without changing the tree."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler_project.extract.visibility import (
    BLOCKS,
    NEVER_TEXT,
    Visibility,
    is_box,
    is_control_link,
    starts_word,
)

# Matches can be nested, so the work for one page has a limit. Past it, all text counts as seen.
MAX_ELEMENTS = 100_000
_CODE = ("pre", "code")


class VisibleText:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self._visibility = Visibility(tree)
        self._elements_left = MAX_ELEMENTS

    def of(self, root: LexborNode, length: int) -> str:
        """Return up to `length` characters on one line. `root` itself may be hidden."""
        pieces: list[str] = []
        size = 0
        # The children still to read, what follows them, and whether they are code.
        stack = [(root.iter(include_text=True), "", root.tag in _CODE)]
        while stack and size < length:
            children, ending, in_code = stack[-1]
            node = next(children, None)
            if node is None:
                pieces.append(ending)
                stack.pop()
            elif node.is_text_node or self._elements_left <= 0:
                text = node.text() if node.is_text_node else f" {node.text(separator=' ')} "
                pieces.append(text)
                size += len(one_line(text, length))
            elif (gap := self._gap_around(node, in_code)) is not None:
                pieces.append(gap or (" " if not in_code and starts_word(node) else ""))
                stack.append((node.iter(include_text=True), gap, in_code or node.tag in _CODE))
        return one_line("".join(pieces), length)

    def _gap_around(self, node: LexborNode, in_code: bool) -> str | None:
        """Return what parts an element from its neighbours, or None if it is not seen."""
        self._elements_left -= 1
        tag, attributes = node.tag or "-comment", node.attributes
        if tag in NEVER_TEXT or tag == "noscript" or self._visibility.hides(node, attributes):
            return None
        if tag == "a" and is_control_link(node, attributes):
            return None
        if in_code:
            is_line = "line" in (attributes.get("class") or "").split()
            return " " if is_line or tag in BLOCKS or tag == "br" else ""
        return " " if tag in BLOCKS or tag == "img" or is_box(tag, attributes) else ""


def one_line(text: str, length: int) -> str:
    return " ".join(text.split(maxsplit=length)[:length])[:length]
