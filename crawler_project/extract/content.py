"""What a response shows, in pieces that can be compared with those of other pages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler_project.extract.assets import in_style
from crawler_project.extract.page import Page

# Text beyond this is not looked at.
MAX_TEXT = 2**18
_SHORTEST_PHRASE = 8
_MOST_PICTURES, _LONGEST_SOURCE = 1000, 300
_PICTURES = "img,source,video,audio,embed,object,iframe,[style*='url(']"
# Those of a counter's picture.
_TINY_SIZES = ("0", "1")
_SOURCE_ATTRIBUTE = re.compile(r"data|poster|data-(?:original|lazy)|.*src(?:set)?")
_NOT_SHOWN = "script,style,textarea,select,noscript"
# Punctuation and words with a digit end a phrase, so a clock, a token or other markup changes none.
_PHRASE_BYTES = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalpha() else ord("\n")
    for byte in range(256)
)
_WITH_A_DIGIT = re.compile(rb"\b[A-Za-z]*+\d\w*")
_ESCAPE = re.compile(r"\\[nrt]|&#?\w{1,8};")
_FIGURE = re.compile(
    r"\n[^\w\n]{0,40}(\d[\d,]{0,18}\.?\d{1,9})(?: ?[^\W\d]{1,3})?[^\w\n]{0,40}(?=\n)"
)


@dataclass(slots=True)
class Content:
    text: str
    title: str = ""
    # The address of each picture, film or sound, as it was written.
    images: list[str] = field(default_factory=list)

    @classmethod
    def of_page(cls, page: Page) -> "Content":
        tree, title = page.tree, page.title or ""
        images = [each[-_LONGEST_SOURCE:] for node in _pictures(tree) for each in _sources(node)]
        with _taken_out(tree.body.css(_NOT_SHOWN) if tree.body else []):
            text = tree.body.text(separator="\n") if tree.body else ""
            heading = " ".join(node.text() for node in tree.tags("h1")[:2])
        return cls(f"{title}\n{text[:MAX_TEXT]}", f"{title} {heading}".strip(), images)

    @classmethod
    def of_text(cls, body: bytes) -> "Content":
        return cls(_ESCAPE.sub("\n", body[:MAX_TEXT].decode(errors="replace")))

    def phrases(self) -> set[bytes]:
        """Return each run of words that has no markup, punctuation or digit in it."""
        return {each for each in set(phrases_in(self.text)) if len(each) >= _SHORTEST_PHRASE}

    def figures(self) -> set[str]:
        """Return the numbers that stand alone or with a unit, as in the cells of a table."""
        return set(_FIGURE.findall(self.text + "\n"))


@contextmanager
def _taken_out(nodes: list[LexborNode]) -> Iterator[None]:
    """Only some visits look at a page in this way, and its mark must be the same after all."""
    places = []
    for node in nodes:
        places.append((node, node.parent, node.next))
        node.decompose(recursive=False)
    yield
    for node, parent, following in reversed(places):
        if following:
            following.insert_before(node, move=True)
        elif parent:
            parent.insert_child(node, move=True)


def _pictures(tree: LexborHTMLParser) -> list[LexborNode]:
    """Leave out those in a form, which may be captchas. But some forms hold the whole page."""
    pictures = tree.css(_PICTURES)[:_MOST_PICTURES]
    forms = tree.tags("form") if pictures else []
    if not forms or (len(forms) == 1 and 2 * len(forms[0].css("a")) > len(tree.tags("a"))):
        return pictures
    in_forms = {node.mem_id for node in tree.css(f"form :is({_PICTURES})")}
    return [node for node in pictures if node.mem_id not in in_forms]


def _sources(node: LexborNode) -> Iterator[str]:
    attributes = node.attributes
    if attributes.get("width") in _TINY_SIZES or attributes.get("height") in _TINY_SIZES:
        return
    for name, value in attributes.items():
        if value and name == "style":
            yield from in_style(value)
        elif value and _SOURCE_ATTRIBUTE.fullmatch(name):
            # A frame's query often names the page that it is on, as with a button to share it.
            yield value.partition("?")[0] if node.tag == "iframe" else value


def phrases_in(text: str) -> list[bytes]:
    data = text.replace("\xa0", " ").encode(errors="replace")
    return _WITH_A_DIGIT.sub(b"0", data).translate(_PHRASE_BYTES, b" ").split()
