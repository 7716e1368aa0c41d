"""Links that are written in a small syntax of their own: `Link`, `Refresh`, and `rel` lists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from crawler_project.model.http import Reply
from crawler_project.rules import urls
from crawler_project.rules.redirects import escape_bytes

_PAGE_RELATIONS = ("canonical", "next", "prev", "previous", "alternate")
_REFRESH = re.compile(
    r"""\s*([\d.]+)\s*[;,\s]\s*(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*))""",
    re.IGNORECASE | re.DOTALL,
)
# RFC 8288, 3. A comma or semicolon in a URL or in quotes separates nothing.
_LINK_VALUE = re.compile(r'<([^<>]*+)>((?:[^,"<]++|"(?:[^"\\]++|\\.)*+"?)*+)')
_PARAMETER = re.compile(r';\s*+([^\s;=]++)\s*+(?:=\s*+(?:"((?:[^"\\]++|\\.)*+)"?|([^;]*+)))?')


@dataclass(slots=True)
class Declared:
    """What a response's headers, or a page's `link` and `meta` tags, say about other pages."""

    hrefs: list[str] = field(default_factory=list)
    canonical: str | None = None
    # The target of a refresh without a delay, which is a redirect to a reader.
    refresh_to: str | None = None

    def add_link(self, href: str, relation: str, has_language: bool) -> None:
        """`relation` is from `page_relation`. An `alternate` without a language is a feed."""
        if relation and (has_language or relation != "alternate"):
            self.hrefs.append(href)
            if self.canonical is None and relation == "canonical":
                self.canonical = href

    def add_refresh(self, content: str, may_redirect: bool = True) -> None:
        if (match := _REFRESH.match(content)) and (href := match[2] or match[3] or match[4]):
            self.hrefs.append(href)
            if may_redirect and not match[1].partition(".")[0].strip("0"):
                self.refresh_to = self.refresh_to or href


@lru_cache(maxsize=256)
def _page_relation(rel: str) -> str:
    relations = rel.lower().split()
    return next((each for each in _PAGE_RELATIONS if each in relations), "")


def page_relation(rel: str) -> str:
    """Return the relation in a `rel` list that can name a page, or an empty text."""
    return _page_relation(rel[:200])


def in_headers(url: str, reply: Reply) -> Declared:
    """Read `Link` and `Refresh`. The URLs are absolute, since a page's `base` is not theirs."""
    found = Declared()
    for header in reply.values("link"):
        for href, parameters in _link_values(header):
            if target := urls.parse(escape_bytes(href), url):
                relation, earlier = page_relation(parameters.get("rel", "")), found.canonical
                found.add_link(target, relation, bool(parameters.get("hreflang")))
                if parameters.get("anchor"):  # the link is about another resource
                    found.canonical = earlier
    for header in reply.values("refresh"):
        found.add_refresh(escape_bytes(header))
    if found.hrefs:
        found.hrefs = list(filter(None, (urls.parse(href, url) for href in found.hrefs)))
        found.refresh_to = found.refresh_to and urls.parse(found.refresh_to, url)
    return found


def _link_values(header: str) -> Iterator[tuple[str, dict[str, str]]]:
    for href, rest in _LINK_VALUE.findall(header):
        parameters: dict[str, str] = {}
        for name, quoted, plain in _PARAMETER.findall(rest):
            parameters.setdefault(name.lower(), quoted or plain.strip(" \t'"))
        yield href, parameters
