"""Limits on markup that would cost the HTML parser far more than its size.

The parser's time grows with the square of the nesting, of a tag's attributes, and of the names
in a page. It also copies each unclosed formatting element, such as `<font>`, into every later
block. `markup_check.py` picks the pages that are looked at here, one tag at a time.
"""

import io
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

# Browsers stop nesting at 512.
MAX_NESTING = 2000
MAX_TAGS = 1_000_000
MAX_ATTRIBUTES = 1_000_000
MAX_TAG_ATTRIBUTES = 256
# Distinct names of tags and attributes.
MAX_NAMES = 5000
# About what an element or an attribute takes in the tree, beside its text.
NODE_SIZE = 200
# Copies nest too, so only about a hundred elements may be unclosed at once.
_MOST_UNCLOSED = 200 * NODE_SIZE

ATTRIBUTES = rb"""(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+"""
ATTRIBUTE = re.compile(rb"""([^\s/=]++)(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""")
FORMATTING = frozenset(b"a b big code em font i nobr s small strike strong tt u".split())
VOID = frozenset(
    b"area base basefont bgsound body br col embed frame head hr html image img input keygen link"
    b" meta param source track wbr".split()
)

_TOKEN = re.compile(
    rb"<(?:!--(?:-?>|.*?(?:--!?>|\Z))"
    rb"|(script|style|textarea|title|xmp|iframe|noembed|noframes)(?=[\s/>])(%s)(?<!/)>.*?(?:</\1|\Z)"
    rb"|(/?)([a-z][^\s/>]*+)(%s)(?:>|\Z))" % (ATTRIBUTES, ATTRIBUTES),
    re.IGNORECASE | re.DOTALL,
)
# The parser copies no formatting into these, or out of them.
_CELLS = frozenset(b"applet caption marquee object td template th".split())
_HEADINGS = frozenset(b"h1 h2 h3 h4 h5 h6".split())
_TABLE_PARTS = frozenset(b"caption colgroup tbody td tfoot th thead tr".split())
_BLOCKS = frozenset(
    b"address article aside blockquote button center dd details dir div dl dt fieldset figcaption"
    b" figure footer form h1 h2 h3 h4 h5 h6 header hgroup li listing main menu nav ol p pre"
    b" section select summary table ul".split()
).union(_CELLS, _TABLE_PARTS)
# What a start tag ends, if that is open.
_ENDS: dict[bytes, tuple[bytes, ...]] = {
    **dict.fromkeys(_BLOCKS - {b"applet", b"button", b"marquee", b"object", b"select"}, (b"p",)),
    **dict.fromkeys((b"td", b"th"), (b"td", b"th")),
    **dict.fromkeys((b"dd", b"dt"), (b"p", b"dd", b"dt")),
    **{name: (name,) for name in (b"a", b"button", b"nobr", b"option", b"tbody", b"tr")},
    b"h1": (b"p", b"h1"),
    b"hr": (b"p",),
    b"li": (b"p", b"li"),
}
# Links and assets are found by these, so they always stay.
_ESSENTIAL = frozenset(
    b"content href hreflang http-equiv name rel shadowrootmode src srcdoc xlink:href".split()
)
_ALWAYS_KEPT = frozenset((b"a", b"svg", b"template"))

TOO_DEEP = f"only text and links are kept below {MAX_NESTING:,} levels"
TOO_MANY_TAGS = f"only the first {MAX_TAGS:,} tags are read"
TOO_MANY_ATTRIBUTES = "some of its very many attributes or names are left out"
UNCLOSED = "unclosed formatting ends with its block"


def most_copied(html: bytes) -> int:
    """Return how many bytes the parser may spend on copies of formatting elements."""
    return 2**21 + 16 * len(html)


def limited(html: bytes) -> tuple[bytes, list[str]]:
    """Return the page within the limits, and what was done to it, if anything."""
    try:
        return _Limiter(html, most_copied(html)).run()
    except _TooManyCopiesError:
        return _Limiter(html, None).run()


class _TooManyCopiesError(Exception):
    pass


@dataclass(slots=True)
class _Unclosed:
    """The formatting elements that the parser would copy into the next block."""

    # For each name, the attributes of each element.
    elements: dict[bytes, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    alike: Counter[tuple[bytes, bytes]] = field(default_factory=Counter)
    size: int = 0

    def add(self, name: bytes, attributes: bytes) -> None:
        if self.alike[name, attributes] < 3:  # the parser keeps no more
            self.alike[name, attributes] += 1
            self.elements[name].append(attributes)
            self.size += element_size(attributes)

    def remove(self, name: bytes) -> None:
        if self.elements.get(name):
            attributes = self.elements[name].pop()
            self.alike[name, attributes] -= 1
            self.size -= element_size(attributes)


def element_size(attributes: bytes) -> int:
    return NODE_SIZE * (1 + len(attributes.split())) + len(attributes)


class _Limiter:
    """Follows roughly which elements the parser has open. Where in doubt, one stays open.

    If `copies_left` is None, it ends each formatting element where its block ends.
    """

    def __init__(self, html: bytes, copies_left: int | None) -> None:
        self._html = html
        self._copies_left = copies_left
        self._changes: dict[str, None] = {}
        # Each open element's name and attributes; None for those of one that was left out.
        self._open: list[tuple[bytes, bytes | None]] = []
        # Positions in `_open`: of each name, of the blocks, and of the tables and templates.
        self._named: dict[bytes, list[int]] = defaultdict(list)
        self._blocks = [-1]
        self._tables = [-1]
        # One for each open cell, and one for the page.
        self._unclosed = [_Unclosed()]
        self._end_tags: list[bytes] = []
        self._names = {*_ESSENTIAL, *_BLOCKS, *FORMATTING, *VOID, b"class", b"id"}
        self._attributes = 0

    def run(self) -> tuple[bytes, list[str]]:
        html, result = memoryview(self._html), io.BytesIO()
        copied, end = 0, len(html)
        for count, token in enumerate(_TOKEN.finditer(self._html)):
            if count == MAX_TAGS:
                self._changes[TOO_MANY_TAGS], end = None, token.start()
                break
            if (change := self._change(token)) is not None:
                text, start, stop = change
                result.write(html[copied:start])
                result.write(text)
                copied = stop
        if not self._changes:
            return self._html, []
        result.write(html[copied:end])
        return result.getvalue(), list(self._changes)

    def _change(self, token: re.Match[bytes]) -> tuple[bytes, int, int] | None:
        """Return the text that replaces a part of the token, and where that part is."""
        _, raw_text_attributes, slash, name, written = token.groups()
        if name is None:
            kept = raw_text_attributes and self._kept_attributes(raw_text_attributes)
            return None if kept is raw_text_attributes else (kept, *token.span(2))
        name = name.lower()
        kind = b"h1" if name in _HEADINGS else name  # any of them ends any other
        attributes = written and self._kept_attributes(written)
        stays = self._end(kind) if slash else self._start(kind, attributes)
        if stays and attributes is written and not self._end_tags:
            return None
        parts, self._end_tags = self._end_tags, []
        if stays:
            parts += b"<", slash, name, attributes, b">"
        elif name in _BLOCKS and not slash:
            parts.append(b"\n")  # to keep words apart
        return b"".join(parts), *token.span()

    def _kept_attributes(self, written: bytes) -> bytes:
        if len(written) < 2 * MAX_TAG_ATTRIBUTES and self._attributes < MAX_ATTRIBUTES:
            names = ATTRIBUTE.findall(written)
            if self._names.issuperset(names):
                self._attributes += len(names)
                return written
        kept: dict[bytes, bytes] = {}
        is_whole = True
        for attribute in ATTRIBUTE.finditer(written):
            name = attribute[1].lower()
            has_room = len(kept) < MAX_TAG_ATTRIBUTES and self._attributes < MAX_ATTRIBUTES
            if name in _ESSENTIAL or (has_room and self._is_allowed(name)):
                kept.setdefault(name, attribute[0])
            else:
                is_whole, self._changes[TOO_MANY_ATTRIBUTES] = False, None
        self._attributes += len(kept)
        return (
            written if is_whole else b" ".join([b"", *kept.values(), b"/" * written.endswith(b"/")])
        )

    def _is_allowed(self, name: bytes) -> bool:
        if len(self._names) < MAX_NAMES:
            self._names.add(name)
        return name in self._names

    def _start(self, name: bytes, attributes: bytes) -> bool:
        """Return whether the tag stays."""
        for ended in _ENDS.get(name, ()):
            self._close(ended, by_start_tag=True)
        if name in VOID:
            return True
        if name not in self._names and name not in _ALWAYS_KEPT and not self._is_allowed(name):
            self._changes[TOO_MANY_ATTRIBUTES] = None
            return False
        if attributes.endswith(b"/") and (
            name == b"svg" or self._named[b"svg"] or self._named[b"math"]
        ):
            return True
        at = len(self._open)
        stays = at < MAX_NESTING or (name in _ALWAYS_KEPT and not self._named[name])
        stays = stays or (name == b"a" and not self._named[b"svg"])
        if not stays:
            self._changes[TOO_DEEP] = None
        self._open.append((name, attributes if stays else None))
        self._named[name].append(at)
        if name in _BLOCKS:
            self._blocks.append(at)
            if name in (b"table", b"template"):
                self._tables.append(at)
            if name in _CELLS and stays:
                self._unclosed.append(_Unclosed())
        return stays

    def _end(self, name: bytes) -> bool:
        """Return whether the tag stays."""
        if name not in self._names and name not in _ALWAYS_KEPT:
            return len(self._names) < MAX_NAMES
        positions = self._named[name]
        stays = not positions or self._open[positions[-1]][1] is not None
        self._close(name, by_start_tag=False)
        return stays

    def _close(self, name: bytes, by_start_tag: bool) -> None:
        if not (positions := self._named[name]):
            self._unclosed[-1].remove(name)
            return
        at = positions[-1]
        passes_blocks = name in _TABLE_PARTS or (name in _BLOCKS and not by_start_tag)
        if at >= (self._tables if passes_blocks else self._blocks)[-1]:
            while len(self._open) > at + 1:
                self._pop(is_closed=False)
            self._pop(is_closed=True)
        elif name in FORMATTING and at > self._tables[-1]:
            # The parser takes it out from under the blocks that are still open.
            positions.pop()
            self._open[at] = b"", self._open[at][1]
            self._named[b""].append(at)

    def _pop(self, is_closed: bool) -> None:
        name, attributes = self._open.pop()
        self._named[name].pop()
        if name in _BLOCKS:
            if self._blocks.pop() == self._tables[-1]:
                self._tables.pop()
            if name in _CELLS and attributes is not None:
                self._unclosed.pop()
            elif self._copies_left is not None:
                self._copies_left -= self._unclosed[-1].size
                if self._copies_left < 0:
                    raise _TooManyCopiesError
        elif name in FORMATTING and attributes is not None and not is_closed:
            if self._copies_left is None:
                self._changes[UNCLOSED] = None
                self._end_tags.append(b"</%s>" % name)
            else:
                self._unclosed[-1].add(name, attributes)
                if self._unclosed[-1].size > _MOST_UNCLOSED:
                    raise _TooManyCopiesError
