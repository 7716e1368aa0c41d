"""An HTML page, read as a browser reads it."""

import re
from collections.abc import Sequence
from functools import cached_property

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_encoding, to_unicode

from crawler_project.extract.links import Declared, page_relation
from crawler_project.extract.markup_check import may_be_heavy
from crawler_project.extract.markup_limits import limited
from crawler_project.extract.resolving import link_target, link_targets
from crawler_project.extract.visible_text import VisibleText, one_line
from crawler_project.model.http import HTML_TYPES
from crawler_project.options import Selection
from crawler_project.rules import urls

MAX_TITLE_LENGTH = 1000
MAX_FIELD_LENGTH = 10_000
MAX_MATCHES = 1000

_LINK_ATTRIBUTES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_LINK_ELEMENTS = ",".join((*_LINK_ATTRIBUTES, "link"))
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!--|(?:!doctype html|html|head|body|title|meta"
    rb"|script|style|frameset|iframe|table|font|div|h1|br|a|b|p)[\s>])",
    re.IGNORECASE,
)
_SELF_CLOSED = re.compile(
    rb"<(script|title|style|textarea|iframe|noscript|noframes|noembed)(\s[^<>]*)?/>"
)
_RARE_TAGS = "area,base,frame,iframe,template"
_MAY_BE_RARE = re.compile(rb"<[abfitABFIT][arfeARFE][esarmESARM][aempAEMP]")
_ANCHOR_TAG = re.compile(rb"<a\s")


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].partition(",")[0].strip().lower()


def has_media_type(content_type: str) -> bool:
    kind = media_type(content_type)
    return "/" in kind and kind not in ("unknown/unknown", "application/unknown", "*/*")


def is_html(content_type: str, body: bytes) -> bool:
    """Believe the Content-Type; where there is none, look at how the body starts."""
    if media_type(content_type) in HTML_TYPES:
        return True
    return not has_media_type(content_type) and bool(_LOOKS_LIKE_HTML.match(body[:1445]))


def is_svg(content_type: str) -> bool:
    return media_type(content_type) == "image/svg+xml"


def hrefs_in_file(url: str, body: bytes, content_type: str) -> list[str]:
    """Return the absolute links of a body that is not HTML. Only an SVG file has any."""
    if not (is_svg(content_type) and _ANCHOR_TAG.search(body)):
        return []
    drawing = Page(url, body, content_type)
    return list(filter(None, (urls.parse(href, url) for href in drawing.hrefs)))


class Page:
    """`header_links` are the absolute links of the response's headers.

    With `routes`, a link to a route is a link to a page of its own.
    """

    def __init__(
        self,
        url: str,
        body: bytes,
        content_type: str = "",
        header_links: Sequence[str] = (),
        routes: bool = False,
    ) -> None:
        self.url = url
        self._routes = routes
        self._header_links = header_links
        self.encoding = html_encoding(content_type, body, url=url)
        if self.encoding != "utf-8":
            body = to_unicode(body, self.encoding).encode(errors="replace")
        body = body.removeprefix(b"\xef\xbb\xbf")
        if media_type(content_type) == "application/xhtml+xml":
            # An HTML parser would take the rest of the page for the element's text.
            body = _SELF_CLOSED.sub(rb"<\1\2></\1>", body)
        # What was done to markup that would have cost the parser too much.
        self.simplified: list[str] = []
        if may_be_heavy(body):
            body, self.simplified = limited(body)
        self._utf8 = body
        self.tree = LexborHTMLParser(body, options=LexborDocumentOptions.WO_EVENTS)
        self._meta_nodes = self.tree.tags("meta")
        self._metas = [node.attributes for node in self._meta_nodes]
        self._rare: dict[str | None, list[LexborNode]] = {}
        # One look at the bytes is cheaper than a selector.
        for node in self.tree.css(_RARE_TAGS) if _MAY_BE_RARE.search(body) else ():
            self._rare.setdefault(node.tag, []).append(node)
        self.base = url
        if "base" in self._rare and (base := self.tree.css_first("base[href]:not(svg *)")):
            self.base = urls.resolve(base.attrs.sget("href"), url, self.encoding) or url
        self._shadow_roots = _shadow_roots(self.tree.root) if "template" in self._rare else []
        self.declared = self._read_declared()
        # Each distinct link as it was written, and what is requested for each, in the page's order.
        self.hrefs = self._find_hrefs()
        self.links = self._find_links()

    @property
    def html(self) -> str:
        """The markup as it was parsed, within the limits."""
        return self._utf8.decode(errors="replace")

    def new_tree(self) -> LexborHTMLParser:
        """Return a tree to take apart. `clone` fails on a doctype that has only a SYSTEM part."""
        return LexborHTMLParser(self._utf8, options=LexborDocumentOptions.WO_EVENTS)

    @property
    def title(self) -> str | None:
        head = self.tree.head
        node = next((node for node in head.iter() if node.tag == "title"), None) if head else None
        if node is None:  # broken markup can push it into the body, where drawings have titles too
            node = self.tree.css_first("title:not(svg *)")
        return None if node is None else one_line(node.text(), MAX_TITLE_LENGTH)

    def meta(self, attribute: str, *names: str) -> list[str]:
        """Return the content of each meta tag whose `attribute` is one of `names`."""
        return [
            meta.get("content") or ""
            for meta in self._metas
            if (name := meta.get(attribute)) and name.strip().lower() in names
        ]

    def css(self, selector: str) -> list[LexborNode]:
        """Return the elements that match, in the page and in its open shadow roots."""
        inner = [node for root in self._shadow_roots for node in root.css(selector)]
        return self.tree.css(selector) + inner

    def tags(self, name: str) -> list[LexborNode]:
        """Like `css` for the name of a tag, and quicker."""
        return self.css(name) if self._shadow_roots else self.tree.tags(name)

    def _read_declared(self) -> Declared:
        declared = Declared()
        for node in self.tree.tags("link"):
            _add_link(declared, node)
        canonical = declared.canonical  # a shadow root does not speak for the page
        for root in self._shadow_roots:
            for node in root.css("link"):
                _add_link(declared, node)
        declared.canonical = canonical
        for node, meta in zip(self._meta_nodes, self._metas, strict=True):
            if (name := meta.get("http-equiv")) and name.strip().lower() == "refresh":
                is_fallback = node.parent is not None and node.parent.tag == "noscript"
                declared.add_refresh(meta.get("content") or "", may_redirect=not is_fallback)
        return declared

    def _find_hrefs(self) -> list[str]:
        found = [node.attrs.get("href") or _svg_href(node) for node in self.tags("a")]
        for tag in ("area", "frame", "iframe") if self._rare else ():
            nodes = self.css(tag) if self._shadow_roots else self._rare.get(tag, ())
            found += [_href_of(n) for n in nodes if tag != "iframe" or "srcdoc" not in n.attrs]
        found += *self.declared.hrefs, *self._header_links
        return list(filter(None, dict.fromkeys(found)))

    def target_of(self, href: str) -> str | None:
        """Return the URL of the task for one of the page's links."""
        url = link_target(href, self.base, self.encoding)
        if url and self._routes and "#" in href:
            return url + urls.route_of(urls.parse(href, self.base) or "")
        return url

    def _find_links(self) -> dict[str, None]:
        hrefs = self.hrefs
        written = dict.fromkeys([href[: href.find("#") + 1] or href for href in hrefs])
        if self.base == self.url:
            written.pop("#", None)
        links = link_targets(written, self.base, self.encoding)
        if self._routes:
            routes = (self.target_of(href) for href in hrefs if urls.route_of(href))
            links |= dict.fromkeys(filter(None, routes))
        return links

    def other_page(self, *hrefs: str | None) -> str | None:
        """Return the first of these links that does not lead to this page itself."""
        for href in filter(None, hrefs):
            url = None if href == self.url else self.target_of(href)
            if url and urls.identity(url) != urls.identity(self.url):
                return url
        return None

    @cached_property
    def elements(self) -> dict[str, LexborNode]:
        """The first element of each link."""
        return self.elements_within("html")

    def elements_within(self, css: str) -> dict[str, LexborNode]:
        """Like `elements`, for the parts of the page that a selector matches."""
        found: dict[str, LexborNode] = {}
        for region in self.css(css):
            roots = [region, *(_shadow_roots(region) if self._shadow_roots else ())]
            nodes = [node for root in roots for node in root.css(_LINK_ELEMENTS)]
            # An anchor goes before a `link` to the same page, because it has a text.
            for node in sorted(nodes, key=lambda node: node.tag == "link"):
                href = _href_of(node)
                if href and (url := self.target_of(href)):
                    found.setdefault(url, node)
        return found

    def anchors(self) -> list[str]:
        """Return the names that a fragment can point at."""
        names = [node.attrs.get("id") for node in self.tree.css("[id]")]
        names += [node.attrs.get("name") for node in self.tree.css("a[name]")]
        return [name for name in dict.fromkeys(names) if name]

    def select(self, selection: Selection) -> str | list[str] | None:
        found = []
        text = VisibleText(self.tree)
        for node in self.tree.css(selection.css):
            if selection.attribute is None:
                found.append(text.of(node, MAX_FIELD_LENGTH))
            elif (value := node.attrs.get(selection.attribute)) is not None:
                found.append(value[:MAX_FIELD_LENGTH])
            if len(found) == (MAX_MATCHES if selection.every_match else 1):
                break
        return found if selection.every_match else next(iter(found), None)


def _shadow_roots(node: LexborNode | None) -> list[LexborNode]:
    """Return the open declarative shadow roots below a node, the nested ones too."""
    roots = [node] if node else []
    for root in roots:
        for template in root.css("template[shadowrootmode=open i]"):
            roots += template.template_fragments()[:1]
    return roots[1:]


def _add_link(declared: Declared, node: LexborNode) -> None:
    attrs = node.attrs
    if (relation := page_relation(attrs.get("rel") or "")) and (href := attrs.get("href")):
        declared.add_link(href, relation, relation == "alternate" and bool(attrs.get("hreflang")))


def _href_of(node: LexborNode) -> str | None:
    if node.tag == "link":
        _add_link(declared := Declared(), node)
        return next(iter(declared.hrefs), None)
    return node.attrs.get(_LINK_ATTRIBUTES[node.tag or ""]) or _svg_href(node)


def _svg_href(node: LexborNode) -> str | None:
    """Return the older form of a link in SVG. In HTML it means nothing."""
    href = node.attrs.get("xlink:href")
    parent = node.parent if href else None
    while parent and parent.tag != "svg":
        parent = parent.parent
    return href if parent else None
