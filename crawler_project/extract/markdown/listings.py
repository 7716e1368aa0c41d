"""Code listings: their lines without line numbers, and their language."""

import re

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import ancestors, elements_in, remove, rename
from crawler_project.extract.visibility import (
    BLOCKS,
    Attributes,
    classes_of,
    element_after,
    element_before,
    name_set,
)

# Highlighters and editors that use these in place of `pre`.
CLASSES = name_set(
    "syntaxhighlighter crayon-pre urvanov-syntax-highlighter-pre cm-content CodeMirror-code"
    " js-file-line-container w3-code"
)

_LINE = re.compile(r"(?:^|[\s_-])(?:code)?line(?:$|\s)", re.IGNORECASE)
_GUTTER = re.compile(
    r"line[-_]?(?:no|num)|gutter|(?:^|[\s-])(?:lnt?|gl|nums?|numbers?-wrapper)(?:$|\s)",
    re.IGNORECASE,
)
_UNSELECTABLE = re.compile(r"user-select\s*:\s*none|select-none")
_NUMBERS = re.compile(r"[\d\s.:|]*")
_TABLE_PARTS = ("table", "tbody", "tr")
_WRAPPERS = ("div", "figure", "td", *_TABLE_PARTS)
_NAME = r"([a-z][\w+#-]{0,30})(?![\w+#-])"
_ON_WRAPPER = re.compile(
    rf"(?:^|\s)(?:language|highlight(?:-source|-text)?|mw-highlight-lang)-{_NAME}", re.IGNORECASE
)
_ON_LISTING = re.compile(
    rf"(?:^|\s)(?:lang[-:]|src-|brush: ?|(?:sourceCode(?: numberSource)?|hljs|highlight"
    rf"|syntaxhighlighter(?: nogutter)?|code) +(?!\S*-)){_NAME}",
    re.IGNORECASE,
)
_NOT_LANGUAGES = name_set(
    "default none text plain plaintext txt nohighlight notranslate undefined auto en wrapper"
    " container highlight hljs code block"
)


def remove_gutter(listing: LexborNode, seen: set[int]) -> None:
    """Remove the column of line numbers that stands beside a listing."""
    for node in (listing, *ancestors(listing, 3)):
        if node.mem_id in seen:
            return
        seen.add(node.mem_id)
        before, after = element_before(node), element_after(node)
        if before and _is_first_of_two_cells(before) and _counts_lines(before):
            remove(before)
        for other in filter(None, (before, after)):
            if _is_gutter(other, other.attributes):
                remove(other)


def _is_first_of_two_cells(cell: LexborNode) -> bool:
    row = cell.parent
    if cell.tag != "td" or row is None or element_before(row) or element_after(row):
        return False
    return len(elements_in(row)) == 2


def _counts_lines(node: LexborNode) -> bool:
    numbers = node.text(separator=" ").split()
    if not numbers or not numbers[0].isdecimal() or len(numbers[0]) > 9:
        return False
    return all(each == str(count) for count, each in enumerate(numbers, int(numbers[0])))


def _is_gutter(node: LexborNode, attributes: Attributes) -> bool:
    names = attributes.get("class") or ""
    is_named = _GUTTER.search(names) or _UNSELECTABLE.search(f"{names} {attributes.get('style')}")
    if not is_named or "token" in names or "hljs-num" in names or names == "num":
        return False
    text = node.text()
    return bool(text.strip() and _NUMBERS.fullmatch(text))


def make_listing(node: LexborNode) -> LexborNode:
    listing = rename(node, "pre", "class", "data-language", "data-tagsearch-lang")
    # Between lines, these spaces only lay out the markup.
    for part in listing.css("div, td, pre"):
        if any(child.tag in BLOCKS for child in part.iter()):
            for child in part.iter(include_text=True):
                if child.is_empty_text_node:
                    remove(child)
    return listing


def code_of(listing: LexborNode) -> str:
    lines = _Lines()
    lines.read(listing)
    code = "".join(lines.pieces).replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")
    first = len(code) - len(code.lstrip())
    return code[code.rfind("\n", 0, first) + 1 :].rstrip()


class _Lines:
    """A line may end with a newline, a `br`, the end of its element, or several of these."""

    def __init__(self) -> None:
        self.pieces = ["\n"]
        self._element_ended_line = False

    def read(self, parent: LexborNode) -> None:
        is_table = parent.tag in _TABLE_PARTS
        for node in parent.iter(include_text=True, skip_empty=is_table):
            if node.is_text_node or node.tag == "br":
                self._add(node.text_content or ("\n" if node.tag == "br" else ""))
            elif not _is_gutter(node, attributes := node.attributes):
                if _is_line(node, attributes):
                    self._read_line(node)
                else:
                    self.read(node)

    def _add(self, text: str) -> None:
        if self._element_ended_line and text:
            text = text.removeprefix("\n")
            self._element_ended_line = False
        if text:
            self.pieces.append(text)

    def _read_line(self, node: LexborNode) -> None:
        if not self.pieces[-1].endswith("\n"):
            self.pieces.append("\n")
        self._element_ended_line = False
        count = len(self.pieces)
        self.read(node)
        if len(self.pieces) == count or not self.pieces[-1].endswith("\n"):
            self.pieces.append("\n")
            self._element_ended_line = True


def _is_line(node: LexborNode, attributes: Attributes) -> bool:
    if node.tag in BLOCKS:
        return node.tag not in ("td", "th") and (
            node.first_child is not None or "line" in (attributes.get("class") or "line").lower()
        )
    if node.tag == "code" and element_before(node) and node.prev and node.prev.tag == "code":
        return True
    if "data-line" in attributes and node.first_child is not None:
        return True
    style = attributes.get("style") or ""
    return bool(_LINE.search(attributes.get("class") or "") or "display:block" in style)


def language_of(listing: LexborNode) -> str:
    own = [*filter(None, [listing.css_first("code")]), listing]
    wrappers = []
    for node in ancestors(listing, 7):
        if node.tag not in _WRAPPERS:
            break
        wrappers.append(node)
    for node in own + wrappers:
        attrs, names = node.attrs, " ".join(classes_of(node))
        found = _ON_WRAPPER.findall(names)
        if node.tag in ("pre", "code", "figure"):
            found += [*_ON_LISTING.findall(names), attrs.get("lang")]
        found += map(attrs.get, ("data-lang", "data-language", "data-tagsearch-lang"))
        for name in filter(None, found):
            if re.fullmatch(_NAME, name.lower()) and name.lower() not in _NOT_LANGUAGES:
                return str(name.lower())
    return ""
