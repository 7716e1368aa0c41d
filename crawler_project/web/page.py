"""An HTML page, read as a browser reads it."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_encoding, to_unicode

from crawler_project.options import Selection
from crawler_project.web import urls

HTML_TYPES = ("text/html", "application/xhtml+xml")
MAX_TITLE_LENGTH = 1000
MAX_FIELD_LENGTH = 10_000
MAX_MATCHES = 1000

_LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!--|(?:!doctype html|html|head|body|title|meta"
    rb"|script|style|frameset|iframe|table|font|div|h1|br|a|b|p)[\s>])",
    re.IGNORECASE,
)
_REFRESH = re.compile(
    r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.+))""", re.IGNORECASE | re.DOTALL
)
_SELF_CLOSED = re.compile(rb"<(script|title|style|textarea|iframe)(\s[^<>]*)?/>")
_LONGEST_CACHED = 500


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].partition(",")[0].strip().lower()


def is_html(content_type: str, body: bytes) -> bool:
    """Believe the Content-Type; where there is none, look at how the body starts."""
    kind = media_type(content_type)
    if "/" in kind and kind not in ("unknown/unknown", "application/unknown", "*/*"):
        return kind in HTML_TYPES
    return bool(_LOOKS_LIKE_HTML.match(body[:1445]))


def link_target(href: str, base: str, encoding: str = "utf-8") -> str | None:
    """Return what is requested for a link."""
    url = urls.resolve(href, base, encoding)
    return url and urls.without_noise(url)


# The pages of a site share most of their links, so most are resolved only once.
_cached_target = lru_cache(maxsize=16384)(link_target)


class Page:
    def __init__(self, url: str, body: bytes, content_type: str = "") -> None:
        self.url = url
        self.encoding = html_encoding(content_type, body, url=url)
        if self.encoding != "utf-8":
            body = to_unicode(body, self.encoding).encode(errors="replace")
        body = body.removeprefix(b"\xef\xbb\xbf")
        if media_type(content_type) == "application/xhtml+xml":
            # An HTML parser would take the rest of the page for the element's text.
            body = _SELF_CLOSED.sub(rb"<\1\2></\1>", body)
        self._utf8 = body
        self.tree = LexborHTMLParser(body)
        self._rare: dict[str | None, list[LexborNode]] = {}
        for node in self.tree.css("title,meta,base,area,frame,iframe"):
            self._rare.setdefault(node.tag, []).append(node)
        declared = (node.attrs.sget("href") for node in self._nodes("base") if "href" in node.attrs)
        self.base = urls.resolve(next(declared, ""), url, self.encoding) or url

    def _nodes(self, tag: str) -> list[LexborNode]:
        return self.tree.tags(tag) if tag == "a" else self._rare.get(tag, [])

    @property
    def html(self) -> str:
        return self._utf8.decode(errors="replace")

    @property
    def title(self) -> str | None:
        for node in self._nodes("title"):
            if not _inside_drawing(node):
                return " ".join(node.text().split())[:MAX_TITLE_LENGTH]
        return None

    def meta(self, attribute: str, *names: str) -> list[str]:
        """Return the content of each meta tag whose `attribute` is one of `names`."""
        return [
            attrs.sget("content")
            for attrs in (node.attrs for node in self._nodes("meta"))
            if (attrs.get(attribute) or "").strip().lower() in names
        ]

    def hrefs(self) -> Iterator[tuple[str, LexborNode | None]]:
        """Yield each link as it was written, with its element."""
        for tag, attribute in _LINK_ATTRIBUTES.items():
            for node in self._nodes(tag):
                if href := node.attrs.get(attribute):
                    yield href, node
        for content in self.meta("http-equiv", "refresh"):
            if match := _REFRESH.match(content):
                yield match[1] or match[2] or match[3] or "", None

    @cached_property
    def links(self) -> dict[str, LexborNode | None]:
        """What is requested for each distinct link, with the first element that has it."""
        written: dict[str, LexborNode | None] = {}
        for href, node in self.hrefs():
            if href[:1] != "#" or self.base != self.url:
                written.setdefault(href, node)
        links: dict[str, LexborNode | None] = {}
        origin, folder = urls.origin_of(self.base), urls.folder_of(self.base)
        for href, node in written.items():
            href = href[: href.find("#") + 1] or href
            # Give the cache only as much of the base as the link can depend on.
            if href[:1] == "/":
                base = origin
            else:
                base = (
                    folder if href[:1] > "#" and href[0] != "?" and ":" not in href else self.base
                )
            resolve = _cached_target if len(href) < _LONGEST_CACHED else link_target
            if url := resolve(href, base, self.encoding):
                links.setdefault(url, node)
        return links

    def links_within(self, css: str) -> dict[str, LexborNode | None]:
        """Like `links`, for the parts of the page that a selector matches."""
        links: dict[str, LexborNode | None] = {}
        for region in self.tree.css(css):
            for node in region.css(",".join(_LINK_ATTRIBUTES)):
                href = node.attrs.get(_LINK_ATTRIBUTES[node.tag or ""])
                if href and (url := link_target(href, self.base, self.encoding)):
                    links.setdefault(url, node)
        return links

    def anchors(self) -> list[str]:
        """Return the names that a fragment can point at."""
        names = [node.attrs.get("id") for node in self.tree.css("[id]")]
        names += [node.attrs.get("name") for node in self.tree.css("a[name]")]
        return [name for name in dict.fromkeys(names) if name]

    def select(self, selection: Selection) -> str | list[str] | None:
        found = []
        for node in self.tree.css(selection.css):
            if selection.attribute is None:
                found.append(" ".join(node.text().split())[:MAX_FIELD_LENGTH])
            elif (value := node.attrs.get(selection.attribute)) is not None:
                found.append(value[:MAX_FIELD_LENGTH])
            if len(found) == (MAX_MATCHES if selection.every_match else 1):
                break
        return found if selection.every_match else next(iter(found), None)


def _inside_drawing(node: LexborNode) -> bool:
    parent = node.parent
    while parent is not None and parent.tag != "svg":
        parent = parent.parent
    return parent is not None
