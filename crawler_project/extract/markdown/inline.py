"""Build one paragraph: its text escaped, and its emphasis in a form that a reader will parse.

Whether a character needs a backslash, and whether `*` opens emphasis, depends on its neighbours,
which may come from other elements. So a paragraph is first put together with a stand-in for each
piece of markup. The stand-ins are lone surrogates, which no decoded page contains.
"""

import re
import string
import unicodedata
from collections.abc import Callable
from typing import NamedTuple


class Style(NamedTuple):
    start: str
    end: str
    tag: str
    delimiter: str = ""


EMPHASIS = Style("\ud800", "\ud810", "em", "*")
STRONG = Style("\ud801", "\ud811", "strong", "**")
STRUCK = Style("\ud802", "\ud812", "del", "~~")
SUPERSCRIPT = Style("\ud803", "\ud813", "sup")
SUBSCRIPT = Style("\ud804", "\ud814", "sub")
LINK = Style("\ud805", "\ud815", "a")
_CODE, _FORMULA, _VERBATIM, _BREAK = "\ud820", "\ud821", "\ud822", "\ud823"

_STARTS = {each.start: each for each in (EMPHASIS, STRONG, STRUCK, SUPERSCRIPT, SUBSCRIPT, LINK)}
_ENDS = {each.end: each for each in _STARTS.values()}
_STAND_IN = re.compile("([\ud800-\ud823])")
_SPACED_BREAK = re.compile(f" ?{_BREAK}[ {_BREAK}]*")
# Control characters, the soft hyphen, and spaces without width.
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ud800-\udfff]")
_MARKUP = re.compile(
    r"[\\`*\[\]_<&~!](?:(?<=[\\`*\[\]])|(?<=<)(?! )|(?<=&)(?=#?\w{1,32};)"
    r"|(?<=_)(?:(?<![^\W_]_)|(?![^\W_]))"
    f"|(?<=!)(?={LINK.start})|(?<=~)(?:(?=[~\ud800-\ud823])|(?<=[~\ud800-\ud823]~)))"
)
_TEX_MARKUP = re.compile(r"<(?! )|\](?=[(:])|`")
_TEX_STAR = re.compile(r"(?<! )\*|\*(?! )")
_TEX_STARRED_NAME = re.compile(r"(\\(?:begin|end)\{\w+\*\}|\\operatorname\*)|\*")
_TEX_OPENS_EMPHASIS = re.compile(r"(?<![^\W_])_(?! )")
_TEX_CLOSES_EMPHASIS = re.compile(r"(?<! )_(?![^\W_])")


def printable(text: str) -> str:
    return _UNSEEN.sub("", text)


def escape(text: str) -> str:
    """Escape what is markup anywhere in a line. `blocks` sees to the start of a line."""
    return _MARKUP.sub(lambda mark: "\\" + mark[0], text)


def literal(text: str) -> str:
    """Return Markdown that shows the text on one line."""
    return escape(" ".join(printable(text).split()))


def fence_for(code: str, least: int) -> str:
    if "`" not in code:
        return "`" * least
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def code_span(code: str) -> str:
    fence = fence_for(code, 1)
    return f"{fence} {code} {fence}" if "`" in (code[0], code[-1]) else f"{fence}{code}{fence}"


class Inline:
    """Styles outlast a paragraph: a link around blocks goes on in each of them.

    `may_add` is asked before a URL of that length is written.
    """

    def __init__(self, may_add: Callable[[int], bool]) -> None:
        self._may_add = may_add
        self._pieces: list[str] = []
        # The text behind each stand-in that has one, in parts.
        self._values: list[list[str]] = []
        self._open: list[Style] = []
        # A style starts with its first word, so that it is never empty and starts with no space.
        self._waiting: list[Style] = []
        self._url = ""

    def has(self, style: Style) -> bool:
        return style in self._open or style in self._waiting

    def ends_in_word(self) -> bool:
        return bool(self._pieces) and self._pieces[-1] != " "

    def start(self, style: Style, url: str = "") -> None:
        self._waiting.append(style)
        self._url = url or self._url

    def end(self, style: Style) -> None:
        if style in self._waiting:
            self._waiting.remove(style)
        elif style in self._open:
            self._close(self._open.pop())

    def space(self) -> None:
        if self._pieces and self._pieces[-1] != " ":
            self._pieces.append(" ")

    def text(self, text: str) -> None:
        words = text.strip()
        if not words:
            if text and self._pieces and self._pieces[-1] != " ":
                self._pieces.append(" ")
            return
        if not words.isprintable() and _UNSEEN.search(words):
            text = printable(text)
            words = text.strip()
        if text[:1].isspace() and self._pieces:
            self._pieces.append(" ")
        if words:
            if self._waiting:
                self._open_waiting()
            self._pieces.append(words)
            if text[-1].isspace():
                self._pieces.append(" ")

    def line_break(self) -> bool:
        """Return False if the line is empty, which ends the paragraph."""
        while self._pieces[-1:] == [" "]:
            self._pieces.pop()
        if not self._pieces or self._pieces[-1] == _BREAK:
            return False
        self._pieces.append(_BREAK)
        return True

    def code(self, text: str) -> None:
        text = printable(text)
        # At the start of a paragraph, such a link would be read as a link's definition.
        if "]:" in text and self.has(LINK):
            self.text(text)
            return
        if text[:1].isspace():
            self.space()
        if words := " ".join(text.split()):
            self._add(_CODE, words)
            if text[-1].isspace():
                self.space()

    def formula(self, tex: str, delimiter: str) -> None:
        if tex := " ".join(printable(tex).split()):
            if self._pieces[-1:] == [_FORMULA]:
                self.space()
            tex = _TEX_MARKUP.sub(lambda mark: "'" if mark[0] == "`" else f"{mark[0]} ", tex)
            ending = "{}" if tex.endswith(("\\", " ")) else ""
            self._add(_FORMULA, f"{delimiter}{tex}{ending}{delimiter}")

    def markup(self, markdown: str) -> None:
        """Add an image or a tick, as a word of its own."""
        self.space()
        self._add(_VERBATIM, markdown)
        self.space()

    def take(self) -> str:
        """Return the paragraph, with a newline for each line break, and start the next."""
        if not self._pieces:
            return ""
        self._waiting[:0] = self._open
        while self._open:
            self._close(self._open.pop())
        text, values = " ".join("".join(self._pieces).split()), self._values
        self._pieces, self._values = [], []
        if text.isascii():
            return escape(text)
        if _BREAK in text:
            text = _SPACED_BREAK.sub("\n", text).rstrip()
        parts = _STAND_IN.split(escape(text))
        return _resolve(parts, list(map("".join, values))) if len(parts) > 1 else parts[0]

    def _add(self, stand_in: str, value: str) -> None:
        self._open_waiting()
        if stand_in == _CODE and self._pieces[-1:] == [_CODE]:
            self._values[-1].append(value)
        else:
            self._pieces.append(stand_in)
            self._values.append([value])

    def _open_waiting(self) -> None:
        for style in self._waiting:
            if style is LINK and not self._may_add(len(self._url)):
                continue
            if style is not LINK and self._pieces[-1:] == [style.end]:
                self._pieces.pop()
            else:
                self._pieces.append(style.start)
            self._open.append(style)
        self._waiting.clear()

    def _close(self, style: Style) -> None:
        at = len(self._pieces)
        while self._pieces[at - 1] in (" ", _BREAK):
            at -= 1
        self._pieces.insert(at, style.end)
        if style is LINK:
            self._values.append([self._url])


def _resolve(parts: list[str], values: list[str]) -> str:
    """Replace the stand-ins, which are every second of `parts`."""
    written = parts.copy()
    next_value = iter(values).__next__
    starts: list[int] = []
    spans: list[tuple[int, int, Style]] = []
    formulas: list[int] = []
    for at in range(1, len(parts), 2):
        stand_in = parts[at]
        if stand_in in _STARTS:
            starts.append(at)
        elif stand_in == LINK.end:
            written[starts.pop()], written[at] = "[", f"]({next_value()})"
        elif stand_in in _ENDS:
            spans.append((starts.pop(), at, _ENDS[stand_in]))
        else:
            written[at] = code_span(next_value()) if stand_in == _CODE else next_value()
            if stand_in == _FORMULA:
                formulas.append(at)
    outer = (-1, -1)
    for start, end, style in sorted(spans):
        is_starred = style in (EMPHASIS, STRONG)
        is_inner = is_starred and start < outer[1] and (start > outer[0] + 2 or parts[start - 1])
        if style.delimiter and _can_delimit(parts, start, end, bool(is_inner)):
            written[start] = written[end] = style.delimiter
            outer = (start, end) if is_starred and start > outer[1] else outer
        else:
            written[start], written[end] = f"<{style.tag}>", f"</{style.tag}>"
    if formulas:
        _protect_formulas(written, formulas, has_emphasis=bool(spans))
    return "".join(written)


def _can_delimit(parts: list[str], start: int, end: int, is_inner: bool) -> bool:
    """Apply CommonMark's rules for delimiters. Every stand-in becomes punctuation at its edges."""
    before = parts[start - 1][-1:] or (parts[start - 2] if start > 1 else " ")
    first, last = parts[start + 1][:1] or "[", parts[end - 1][-1:] or "]"
    after = parts[end + 1][:1] or " "
    if before in (EMPHASIS.end, STRONG.end):
        return False
    # Such a delimiter could also close the emphasis around it.
    if is_inner and not before.isspace() and not (_is_gap(before) and first.isalnum()):
        return False
    return (first.isalnum() or _is_gap(before)) and (last.isalnum() or _is_gap(after))


def _is_gap(char: str) -> bool:
    if char.isspace() or char in string.punctuation:
        return True
    category = unicodedata.category(char)
    return category[0] == "P" or category == "Cs"


def _protect_formulas(written: list[str], formulas: list[int], has_emphasis: bool) -> None:
    """Where a reader that knows no formulas would find emphasis, write the same TeX otherwise."""
    tex = " ".join(written[at] for at in formulas)
    opener = _TEX_OPENS_EMPHASIS.search(tex)
    has_underscores = opener and _TEX_CLOSES_EMPHASIS.search(tex, opener.end())
    has_stars = len(_TEX_STAR.findall(tex)) + has_emphasis > 1
    for at in formulas:
        if has_underscores:
            written[at] = _TEX_OPENS_EMPHASIS.sub("_ ", written[at])
        if has_stars:
            written[at] = _TEX_STARRED_NAME.sub(lambda star: star[1] or r"{\ast}", written[at])
