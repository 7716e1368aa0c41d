"""The places where a page describes itself: meta tags, JSON-LD, and the lines around its title."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_JSON_LENGTH = 500_000
# How many scripts, items of JSON-LD, or elements of one kind are looked at.
MAX_ITEMS = 200
# An element with more nodes than this is no byline.
_MAX_BYLINE_NODES = 60
# How much of the text after the title may hold a byline.
_BYLINE_LINES, _BYLINE_LENGTH = 15, 500

Item = dict[str, Any]

_WORK = re.compile(
    r"Article|Posting|Report|Recipe|HowTo|Question|Thesis|Book$|Dataset|Episode|Blog$"
)
_PAGE = re.compile(r"Page$|CreativeWork")
# These are the page's subject only if it has no other.
_MEDIA = re.compile(r"VideoObject|Review$")
_JSON_STRING = re.compile(r'"(@type|datePublished|description|inLanguage)"\s*:\s*"([^"]*+)"')
_JSON_AUTHOR = re.compile(r'"author"\s*:\s*(?:\[\s*)?(?:\{[^{}]{0,300}?"name"\s*:\s*)?"([^"]*+)"')
_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")
_MARGIN_TAGS = frozenset(("nav", "aside", "blockquote", "label", "del", "ins"))
_MARGIN_NAME = re.compile(
    r"(?<![a-z])(?:comments?|reply|replies|reviews?|related|recent|popular|latest|sidebar|widget"
    r"|teaser|card|menu|topbar|top-bar|testimonials?)(?![a-z])"
)


class Sources:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self.tree = tree
        self._metas: dict[str, list[str]] = defaultdict(list)
        for node in tree.tags("meta"):
            attributes = node.attributes
            if content := attributes.get("content"):
                for key in "name", "property", "http-equiv":
                    if name := attributes.get(key):
                        name = name.strip().lower().replace("dcterms", "dc").replace("dc:", "dc.")
                        self._metas[name].append(content)

    def meta(self, *names: str) -> Iterator[str]:
        """Yield the content of the meta tags with these names, in the order of the names."""
        for name in names:
            yield from self._metas.get(name, ())[:MAX_ITEMS]

    def texts(self, key: str) -> Iterator[str]:
        """Yield what JSON-LD says of the page under a key."""
        for item in self.works:
            for value in listed(item.get(key)):
                text = value.get("@value") if isinstance(value, dict) else value
                if isinstance(text, str):
                    yield text

    @cached_property
    def items(self) -> list[Item]:
        """The outer items of JSON-LD. What is nested, such as a comment, is not about the page."""
        items: list[Item] = []
        room = MAX_JSON_LENGTH
        for script in self.tree.tags("script"):
            if "ld+json" in script.attrs.sget("type").lower() and room > 0:
                text = script.text()[:room]
                room -= len(text) + MAX_JSON_LENGTH // MAX_ITEMS
                items += islice(_outer_items(_parsed(text)), MAX_ITEMS)
        return items[:MAX_ITEMS]

    @cached_property
    def by_id(self) -> dict[str, Item]:
        return {item["@id"]: item for item in self.items if isinstance(item.get("@id"), str)}

    @cached_property
    def works(self) -> list[Item]:
        """The items that describe the page's content, the best first."""
        works, pages, media = (
            [item for item in self.items if any(map(kind.search, types_of(item)))]
            for kind in (_WORK, _PAGE, _MEDIA)
        )
        titles = {item["headline"] for item in works if isinstance(item.get("headline"), str)}
        if len(titles) > 3:  # a list of other pages
            works = []
        has_subject = works or any("Product" in types_of(item) for item in self.items)
        return works + pages + ([] if has_subject or len(media) > 1 else media)

    @cached_property
    def heading(self) -> LexborNode | None:
        """The page's title as it is shown."""
        headings = self.tree.tags("h1")[:5]
        for heading in headings:
            if any(each.tag in ("article", "main") for each in ancestors(heading)):
                return heading
        return next(iter(headings), None)

    @cached_property
    def lines_after_title(self) -> list[tuple[str, LexborNode]]:
        """The first texts after the heading, with their elements, up to the prose."""
        lines: list[tuple[str, LexborNode]] = []
        length = 0
        for node in islice(_following(self.heading), 5 * _MAX_BYLINE_NODES):
            text = " ".join((node.text_content or "")[:1000].split())
            if text and node.parent and node.parent.tag not in ("script", "style"):
                lines.append((text, node.parent))
                length += len(text)
                if len(lines) == _BYLINE_LINES or length > _BYLINE_LENGTH:
                    break
        return lines

    def near_title(self, css: str) -> Iterator[LexborNode]:
        """Yield the small elements that match and that are not about a comment or another page."""
        for node in self._content.css(css)[:MAX_ITEMS] if self._content else ():
            if self.is_about_page(node) and is_small(node):
                yield node

    def is_in_teaser(self, node: LexborNode) -> bool:
        """Whether the element stands beside a heading that links to another page."""
        for each in islice(ancestors(node), 5):
            if each.mem_id in self._around_title or not is_small(each):
                break
            link = each.css_first(":is(h2,h3,h4) a[href], a[href] :is(h2,h3,h4)")
            if link and "#" not in link.attrs.sget("href"):
                return True
        return False

    @cached_property
    def _content(self) -> LexborNode | None:
        main = (each for each in ancestors(self.heading) if each.tag == "main")
        return next(main, self.tree.body)

    @cached_property
    def _around_title(self) -> set[int]:
        return {each.mem_id for each in ancestors(self.heading)}

    def is_about_page(self, node: LexborNode) -> bool:
        for each in islice(ancestors(node), 25):
            if each.mem_id in self._around_title or each.tag in ("body", "main"):
                return each.mem_id != node.mem_id
            if each.tag in _MARGIN_TAGS or _MARGIN_NAME.search(names_of(each)):
                return False
            if each.attrs.get("itemprop") in ("comment", "review", "suggestedAnswer"):
                return False
        return True


def one_line(text: str, length: int) -> str:
    """Sites often escape twice, or leave tags in what should be plain text."""
    text = text[: 10 * length]
    if "&" in text:
        text = html.unescape(re.sub(r"&(?!#?\w{1,10};)", "&amp;", text))
    if "</" in text or "<br" in text:
        text = _TAG.sub(" ", text)
    return " ".join(text.split())[:length].encode(errors="replace").decode()


def listed(value: Any) -> list[Any]:
    return value[:MAX_ITEMS] if isinstance(value, list) else [] if value is None else [value]


def types_of(item: Item) -> list[str]:
    return [each[-100:] for each in listed(item.get("@type"))[:5] if isinstance(each, str)]


def names_of(node: LexborNode) -> str:
    return f"{node.attrs.sget('class')[:300]} {node.attrs.sget('id')[:100]}".lower()


def ancestors(node: LexborNode | None) -> Iterator[LexborNode]:
    while node and node.is_element_node:
        yield node
        node = node.parent


def is_small(node: LexborNode) -> bool:
    return next(islice(node.traverse(), _MAX_BYLINE_NODES, None), None) is None


def _following(node: LexborNode | None) -> Iterator[LexborNode]:
    for each in ancestors(node):
        sibling = each.next
        while sibling:
            yield from sibling.traverse(include_text=True)
            sibling = sibling.next


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        # Templates leave trailing commas, comments and bare quotes. Take the first of each key.
        pairs = [(key, _unescaped(value)) for key, value in _JSON_STRING.findall(text)[:MAX_ITEMS]]
        types = [value for key, value in pairs if key == "@type"]
        author = _JSON_AUTHOR.search(text)
        return {**dict(reversed(pairs)), "@type": types, "author": author and _unescaped(author[1])}


def _unescaped(string: str) -> str:
    try:
        return str(json.loads(f'"{string}"', strict=False))
    except ValueError:
        return string


def _outer_items(value: Any, depth: int = 0) -> Iterator[Item]:
    for item in listed(value):
        if isinstance(item, dict):
            yield item
            for key in ("@graph", "mainEntity") if depth < 3 else ():
                yield from _outer_items(item.get(key), depth + 1)
        elif isinstance(item, list) and depth < 3:
            yield from _outer_items(item, depth + 1)
