"""An HTML page, read as a browser reads it."""

import re
from functools import cached_property, lru_cache
from itertools import filterfalse

from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_encoding, to_unicode

from crawler_project.options import Selection
from crawler_project.web import urls
from crawler_project.web.nesting import flattened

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
        self.tree = LexborHTMLParser(flattened(body))
        self._metas = [node.attributes for node in self.tree.tags("meta")]
        self.base = url
        for node in self.tree.tags("base"):
            if "href" in node.attrs:
                self.base = urls.resolve(node.attrs.sget("href"), url, self.encoding) or url
                break

    @property
    def html(self) -> str:
        return self._utf8.decode(errors="replace")

    @property
    def title(self) -> str | None:
        head = self.tree.head
        node = next((node for node in head.iter() if node.tag == "title"), None) if head else None
        if node is None:  # broken markup can push it into the body, where drawings have titles too
            node = next(filterfalse(_inside_drawing, self.tree.tags("title")), None)
        return None if node is None else " ".join(node.text().split())[:MAX_TITLE_LENGTH]

    def meta(self, attribute: str, *names: str) -> list[str]:
        """Return the content of each meta tag whose `attribute` is one of `names`."""
        return [
            meta.get("content") or ""
            for meta in self._metas
            if (meta.get(attribute) or "").strip().lower() in names
        ]

    def hrefs(self) -> list[tuple[str, LexborNode | None]]:
        """Return each link as it was written, with its element."""
        found: list[tuple[str, LexborNode | None]] = []
        for tag, attribute in _LINK_ATTRIBUTES.items():
            if tag != "frame" or self.tree.body is None:  # a page has frames or a body
                nodes = self.tree.tags(tag)
                found += [(href, node) for node in nodes if (href := node.attrs.get(attribute))]
        for content in self.meta("http-equiv", "refresh"):
            if (match := _REFRESH.match(content)) and (href := match[1] or match[2] or match[3]):
                found.append((href, None))
        return found

    @cached_property
    def links(self) -> dict[str, LexborNode | None]:
        """What is requested for each distinct link, with the first element that has it."""
        written: dict[str, LexborNode | None] = {}
        for href, node in self.hrefs():
            written.setdefault(href[: href.find("#") + 1] or href, node)
        if self.base == self.url:
            written.pop("#", None)
        links: dict[str, LexborNode | None] = {}
        origin, folder = urls.origin_of(self.base), urls.folder_of(self.base)
        for href, node in written.items():
            # Give the cache only as much of the base as the link can depend on.
            if href.startswith(("/", "https://", "http://")):
                base = origin
            elif href[0] > "#" and href[0] != "?" and ":" not in href:
                base = folder
            else:
                base = self.base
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
