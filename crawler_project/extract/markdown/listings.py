"""Code listings: their lines without line numbers, and their language."""

import re
from itertools import takewhile

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import ancestors, remove, rename
from crawler_project.extract.visibility import (
    BLOCKS,
    Attributes,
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
    r"line[-_]?(?:no|num)|gutter|(?:^|[\s-])(?:lnt?|gl|nums|blob-num)(?:$|\s)",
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
    second = element_after(cell)
    return not element_before(cell) and second is not None and not element_after(second)


def _counts_lines(node: LexborNode) -> bool:
    numbers = node.text(separator=" ").split()
    if not numbers or not numbers[0].isdecimal() or len(numbers[0]) > 9:
        return False
    return all(each == str(count) for count, each in enumerate(numbers, int(numbers[0])))


def _is_gutter(node: LexborNode, attributes: Attributes) -> bool:
    text = node.text() if _is_named_gutter(attributes) and not _is_named_line(attributes) else ""
    return bool(text.strip() and _NUMBERS.fullmatch(text))


def _is_named_gutter(attributes: Attributes) -> bool:
    names = attributes.get("class") or ""
    return bool(_GUTTER.search(names) or _UNSELECTABLE.search(f"{names} {attributes.get('style')}"))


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
        self._tokens: dict[tuple[tuple[str, str | None], ...], bool] = {}

    def read(self, parent: LexborNode) -> None:
        is_table = parent.tag in _TABLE_PARTS
        for node in parent.iter(include_text=True, skip_empty=is_table):
            tag = node.tag
            if tag == "-text" or tag == "br":
                self._add(node.text_content or ("\n" if tag == "br" else ""))
                continue
            attributes = node.attributes
            if tag == "span" and self._is_token(attributes):
                self.read(node)
            elif not _is_gutter(node, attributes):
                (self._read_line if _is_line(node, attributes) else self.read)(node)

    def _is_token(self, attributes: Attributes) -> bool:
        """Most elements only colour a word, and a listing has few kinds of them."""
        kind = tuple(attributes.items())
        if kind not in self._tokens:
            self._tokens[kind] = not (_is_named_gutter(attributes) or _is_named_line(attributes))
        return self._tokens[kind] and "data-line" not in attributes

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
    if "data-line" in attributes and (node.first_child or not attributes["data-line"]):
        return True
    return _is_named_line(attributes)


def _is_named_line(attributes: Attributes) -> bool:
    style = (attributes.get("style") or "").replace(" ", "")
    return bool(_LINE.search(attributes.get("class") or "") or "display:block" in style)


class Languages:
    def __init__(self) -> None:
        # Many listings can share a wrapper, which is looked at once.
        self._of_wrappers: dict[int, str] = {}

    def of(self, listing: LexborNode) -> str:
        code = listing.css_first("code")
        if name := (code and _named_language(code)) or _named_language(listing):
            return name
        for node in takewhile(lambda each: each.tag in _WRAPPERS, ancestors(listing, 7)):
            if node.mem_id not in self._of_wrappers:
                name = _named_language(node)
                # Around prose, it is the language of the prose.
                self._of_wrappers[node.mem_id] = "" if name and node.css_first("p") else name
            if name := self._of_wrappers[node.mem_id]:
                return name
        return ""


def _named_language(node: LexborNode) -> str:
    attributes = node.attributes
    names = attributes.get("class") or ""
    found = _ON_WRAPPER.findall(names)
    if node.tag in ("pre", "code", "figure"):
        found += [*_ON_LISTING.findall(names), attributes.get("lang")]
    found += map(attributes.get, ("data-lang", "data-language", "data-tagsearch-lang"))
    for name in map(str.lower, filter(None, found)):
        if re.fullmatch(_NAME, name) and name not in _NOT_LANGUAGES:
            return name
    return ""
