"""Turn a normalized tree into CommonMark with pipe tables."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from selectolax.lexbor import LexborNode

from crawler_project.extract.lazy_images import image_source
from crawler_project.extract.markdown import inline, listings, tables
from crawler_project.extract.markdown.blocks import (
    Block,
    Heading,
    Item,
    Listing,
    Paragraph,
    Quote,
    Rule,
    Table,
    write,
    write_cell,
)
from crawler_project.extract.markdown.editing import words_of
from crawler_project.extract.markdown.inline import Inline, Style
from crawler_project.extract.visibility import (
    BLOCKS,
    HEADINGS,
    are_apart,
    classes_of,
    is_box,
    is_row,
)
from crawler_project.rules import urls

# Each level of lists and quotes indents every line within it once more.
MAX_INDENTS = 20
# Characters on one page. Without these, a small page could ask for gigabytes.
MAX_URL_TEXT = 16_000_000
MAX_SPAN_TEXT = 2_000_000
# A heading with more text was left unclosed, and holds what follows it.
_LONGEST_HEADING = 300

_STYLES = {
    **dict.fromkeys(("em", "i", "var", "cite", "dfn"), inline.EMPHASIS),
    **dict.fromkeys(("strong", "b"), inline.STRONG),
    **dict.fromkeys(("del", "s", "strike"), inline.STRUCK),
}
_LISTS = ("ul", "ol", "menu", "dir")
_UNSAFE_IN_URL = re.compile(r"[\x00-\x20\x7f()<>\\|`&](?:(?<!&)|(?=#?\w+;))")
_LIST_NUMBER = re.compile(r"\s*([0-9]{1,8})\s*")
_NEEDS_NO_RAISING = re.compile(r"\W*|\[.*\]|st|nd|rd|th")


def to_markdown(
    root: LexborNode | None, base: str, title: str | None, note: Callable[[str], None]
) -> str:
    """Convert an element whose links are relative to `base`. `title` heads it if nothing does.

    `note` is told what could not be kept.
    """
    converter = _Converter(base)
    blocks = converter.blocks_of(root) if root else []
    if not converter.has_title and (text := inline.literal(title or "")):
        blocks.insert(0, Heading(1, text))
    if converter.too_many_indents:
        note(f"its Markdown indents lists and quotes {MAX_INDENTS} times at most")
    if converter.url_text.is_exceeded:
        note(f"its Markdown has only the first {MAX_URL_TEXT:,} characters of URLs")
    if converter.span_text.is_exceeded:
        note(f"its Markdown repeats only {MAX_SPAN_TEXT:,} characters of spanning cells")
    return write(blocks)


@dataclass(slots=True)
class _Allowance:
    left: int
    is_exceeded: bool = False

    def take(self, amount: int) -> bool:
        if amount > self.left:
            self.is_exceeded = True
            return False
        self.left -= amount
        return True


@dataclass(slots=True)
class _List:
    id: int
    number: int | None = None
    step: int = 1


class _Converter:
    def __init__(self, base: str) -> None:
        self.has_title = self.too_many_indents = False
        self.url_text, self.span_text = _Allowance(MAX_URL_TEXT), _Allowance(MAX_SPAN_TEXT)
        self._base, self._base_text = base, _Allowance(MAX_URL_TEXT)
        self._line = Inline(self.url_text.take)
        self._blocks: list[Block] = []
        self._list = _List(0)
        self._indents = 0
        self._urls: dict[str, str] = {}
        self._languages = listings.Languages()
        self._in_code = self._in_heading = False

    def blocks_of(self, root: LexborNode) -> list[Block]:
        return self._collect(
            partial(self._element, root, "div" if root.tag == "li" else root.tag or "")
        )

    def _collect(self, read: Callable[[], None]) -> list[Block]:
        self._end_paragraph()
        outer, self._blocks = self._blocks, []
        read()
        self._end_paragraph()
        blocks, self._blocks = self._blocks, outer
        while blocks and isinstance(blocks[-1], Rule):
            blocks.pop()
        return blocks

    def _end_paragraph(self) -> None:
        if text := self._line.take():
            self._blocks.append(Paragraph(text))

    def _children(self, parent: LexborNode) -> None:
        add_text = self._line.code if self._in_code else self._line.text
        before = in_row = None
        for node in parent.iter(include_text=True):
            tag = node.tag or ""
            if tag == "-text":
                add_text(node.text_content or "")
                before = None
                continue
            if before is not None and tag not in BLOCKS and self._line.ends_in_word():
                in_row = is_row(parent.attributes) if in_row is None else in_row
                if not self._in_code and (in_row or are_apart(before, node)):
                    self._line.space()
            self._element(node, tag)
            before = node

    def _element(self, node: LexborNode, tag: str) -> None:
        if handler := _HANDLERS.get(tag):
            handler(self, node)
        elif tag in BLOCKS:
            self._end_paragraph()
            self._children(node)
            self._end_paragraph()
        else:
            self._styled(node, _STYLES.get(tag))

    def _styled(self, node: LexborNode, style: Style | None, url: str = "") -> None:
        stands_apart = not self._in_code and is_box(node.tag or "", node.attributes)
        if stands_apart:
            self._line.space()
        if style is None or self._line.has(style) or (self._in_code and not url):
            self._children(node)
        else:
            self._line.start(style, url)
            self._children(node)
            self._line.end(style)
        if stands_apart:
            self._line.space()

    def _link(self, node: LexborNode) -> None:
        href = (node.attrs.get("href") or "").strip()
        is_own_anchor = href.startswith("#") and (self._in_heading or href == "#")
        url = self._absolute(href) if href and not is_own_anchor else ""
        self._styled(node, inline.LINK if url else None, url)

    def _absolute(self, href: str) -> str:
        if href not in self._urls:
            self._urls[href] = self._resolve(href)
        return self._urls[href]

    def _resolve(self, href: str) -> str:
        # A long base costs time at every link, also at one that is never written.
        if not self._base_text.take(len(self._base)) or self.url_text.is_exceeded:
            self.url_text.is_exceeded = True
            return ""
        if url := urls.parse(href, self._base):
            url = urls.split_userinfo(url)[0]
        elif href.lower().startswith(("mailto:", "tel:", "ftp:")):
            url = inline.printable(href)
        return _UNSAFE_IN_URL.sub(_escape_in_url, url or "")

    def _image(self, node: LexborNode) -> None:
        attributes = node.attributes
        source = image_source(node)
        is_tiny = attributes.get("width") in ("0", "1") and attributes.get("height") in ("0", "1")
        alt = attributes.get("alt") or ""
        if alt and "emoji" in classes_of(node):
            self._line.text(alt)
        elif not (is_tiny and source == attributes.get("src")):
            self._embed(source, alt)

    def _media(self, node: LexborNode) -> None:
        """Its children are for browsers that cannot play it."""
        source = node.css_first("[src]:not(track, img)")
        name = node.attrs.get("title") or node.attrs.get("aria-label") or ""
        self._embed(source.attrs.get("src") if source else None, name)

    def _embed(self, source: str | None, alt: str) -> None:
        url = self._absolute(source) if source else ""
        if url and self.url_text.take(len(url)):
            self._line.markup(f"![{inline.literal(alt)}]({url})")
        elif alt:
            self._line.text(f" {alt} ")

    def _script(self, node: LexborNode) -> None:
        style = inline.SUPERSCRIPT if node.tag == "sup" else inline.SUBSCRIPT
        self._styled(node, None if _NEEDS_NO_RAISING.fullmatch(words_of(node)) else style)

    def _enclosed(self, node: LexborNode) -> None:
        start, end = "“”" if node.tag == "q" else "()"
        self._line.text(start)
        self._children(node)
        self._line.text(end)

    def _break(self, node: LexborNode) -> None:
        if not self._line.line_break():
            self._end_paragraph()

    def _tick(self, node: LexborNode) -> None:
        self._line.markup("[x]" if "checked" in node.attrs else "[ ]")

    def _formula(self, node: LexborNode) -> None:
        is_displayed = node.attrs.get("display") == "block"
        if is_displayed:
            self._end_paragraph()
        self._line.formula(node.text(), "$$" if is_displayed else "$")
        if is_displayed:
            self._end_paragraph()

    def _code(self, node: LexborNode) -> None:
        first = node.first_child
        is_plain = first is None or (first.is_text_node and first.next is None)
        style = node.attrs.get("style") or ""
        is_preformatted = ("pre" in style or "block" in style) and "\n" in node.text().strip()
        has_lines = is_preformatted or (not is_plain and node.css_first("div, p, pre, br, .line"))
        if has_lines and ("\n" in listings.code_of(node) or node.css_first("pre")):
            self._listing(node)
        elif is_plain or not node.css_first("a[href], div, p, li, br, img"):
            self._line.code(node.text())
        else:
            was_in_code, self._in_code = self._in_code, True
            self._children(node)
            self._in_code = was_in_code

    def _keys(self, node: LexborNode) -> None:
        if node.css_first("kbd > kbd ~ kbd"):
            self._children(node)
        else:
            self._code(node)

    def _listing(self, node: LexborNode) -> None:
        self._end_paragraph()
        code = inline.printable(listings.code_of(node))
        if code.strip():
            self._blocks.append(Listing(code, self._languages.of(node)))

    def _rule(self, node: LexborNode) -> None:
        self._end_paragraph()
        if self._blocks and not isinstance(self._blocks[-1], Rule):
            self._blocks.append(Rule())

    def _heading(self, node: LexborNode) -> None:
        was_in_heading, self._in_heading = self._in_heading, True
        blocks = self._collect(partial(self._children, node))
        self._in_heading = was_in_heading
        lines: list[str] = []
        size = 0
        for block in blocks:
            if not isinstance(block, Paragraph):
                break
            size += len(block.text)
            if lines and size > _LONGEST_HEADING:
                break
            lines.append(block.text.replace("\n", " "))
        if lines:
            level = int((node.tag or "")[1])
            self.has_title |= level < 3
            self._blocks.append(Heading(level, " ".join(lines)))
        self._blocks += blocks[len(lines) :]

    def _indented(self, read: Callable[[], None]) -> list[Block]:
        """Return the blocks to indent. If they are too deep, add them as they are instead."""
        self._indents += 1
        blocks = self._collect(read)
        self._indents -= 1
        if self._indents < MAX_INDENTS or not blocks:
            return blocks
        self.too_many_indents = True
        self._blocks += blocks
        return []

    def _quote(self, node: LexborNode) -> None:
        if blocks := self._indented(partial(self._children, node)):
            self._blocks.append(Quote(blocks))

    def _items(self, node: LexborNode) -> None:
        self._end_paragraph()
        outer, self._list = self._list, _list_of(node)
        last = self._blocks[-1] if self._blocks else None
        # A list directly inside a list belongs to the item before it.
        if isinstance(last, Item) and last.list_id == outer.id != 0:
            last.blocks += self._indented(partial(self._children, node))
        else:
            self._children(node)
            self._end_paragraph()
        self._list = outer

    def _item(self, node: LexborNode) -> None:
        owner = self._list
        number = None
        if owner.number is not None:
            number = _number(node, "value", owner.number)
            owner.number = max(number + owner.step, 0)
        self._list = _List(0)
        blocks = self._indented(partial(self._children, node))
        self._list = owner
        match blocks:
            case [Paragraph("[x]" | "[ ]" as tick), Paragraph(text), *_]:
                blocks[:2] = [Paragraph(f"{tick} {text}")]
        if blocks:
            self._blocks.append(Item(owner.id, number, blocks))

    def _table(self, node: LexborNode) -> None:
        self._end_paragraph()
        parts = tables.parts_of(node)
        if not parts.rows or tables.is_layout(node, parts.rows):
            self._children(node)
            self._end_paragraph()
            return
        for other in parts.others:
            if other.is_text_node:
                self._line.text(other.text())
            else:
                self._element(other, other.tag or "")
        self._end_paragraph()
        cells = []
        for row in parts.rows:
            line = []
            for cell in row.cells:
                blocks = self._collect(partial(self._children, cell))
                line.append(tables.cell_of(cell, write_cell(blocks)))
            cells.append(line)
        titles, rows = tables.arrange(parts.rows, cells, self.span_text.take)
        self._blocks += map(Paragraph, filter(None, titles))
        if rows:
            self._blocks.append(Table(rows))


_HANDLERS: dict[str, Callable[[_Converter, LexborNode], None]] = {
    **dict.fromkeys(HEADINGS, _Converter._heading),
    **dict.fromkeys(_LISTS, _Converter._items),
    **dict.fromkeys(("pre", "xmp", "listing", "plaintext"), _Converter._listing),
    **dict.fromkeys(("code", "tt", "samp"), _Converter._code),
    **dict.fromkeys(("img", "amp-img"), _Converter._image),
    **dict.fromkeys(("video", "audio"), _Converter._media),
    **dict.fromkeys(("sup", "sub"), _Converter._script),
    **dict.fromkeys(("q", "rt"), _Converter._enclosed),
    "a": _Converter._link,
    "blockquote": _Converter._quote,
    "br": _Converter._break,
    "hr": _Converter._rule,
    "input": _Converter._tick,
    "kbd": _Converter._keys,
    "li": _Converter._item,
    "math": _Converter._formula,
    "table": _Converter._table,
}


def _list_of(node: LexborNode) -> _List:
    if node.tag != "ol":
        return _List(node.mem_id)
    if "reversed" in node.attrs:
        count = sum(child.tag == "li" for child in node.iter())
        return _List(node.mem_id, _number(node, "start", count), -1)
    return _List(node.mem_id, _number(node, "start", 1))


def _number(node: LexborNode, attribute: str, default: int) -> int:
    number = _LIST_NUMBER.fullmatch(node.attrs.get(attribute) or "")
    return int(number[1]) if number else default


def _escape_in_url(char: re.Match[str]) -> str:
    return "&amp;" if char[0] == "&" else f"%{ord(char[0]):02X}"
