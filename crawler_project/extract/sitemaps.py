"""Read the URLs of a sitemap (XML or text), a sitemap index, or an RSS or Atom feed.

lxml's `recover` mode parses broken XML. The text is prepared only where that mode would lose
or change URLs.
"""

import gzip
import html
import io
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from lxml import etree
from w3lib.encoding import html_to_unicode

from crawler_project.rules import urls
from crawler_project.startup import lazy_pattern

USUAL_NAME = "sitemap.xml"
GZIP_MAGIC = b"\x1f\x8b"
MAX_ENTRIES = 50_000
MAX_GZIP_LAYERS = 4
# Tags and ampersands in one file. This limits the parsing time of a gzip bomb.
MAX_MARKUP = 3_000_000
# The root element must start within HEAD_SIZE, after no more than MAX_JUNK characters
# that are neither comments nor white space.
HEAD_SIZE = 2**16
MAX_JUNK = 4096

_SITEMAP_ROOTS = ("urlset", "sitemapindex")
_ROOT_OR_COMMENT = lazy_pattern(
    r"<!--.*?(?:-->|\Z)"
    r"|<(?:[\w.-]+:)?(?P<root>urlset|sitemapindex|rss|feed|rdf)[\s/>]"
    r"|<(?P<html>!doctype\s+html|html|head|body)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_COMMENT_CDATA_OR_AMPERSAND = lazy_pattern(
    r"<!--.*?(?:-->|\Z)"
    r"|<!\[CDATA\[(?:(?P<cdata>.*?)\]\]>|.*)"
    r"|(?P<reference>&(?:(?:amp|lt|gt|quot|apos|#[0-9]{1,8}|#x[0-9a-fA-F]{1,8});)?)",
    re.DOTALL,
)
_NUMERIC_REFERENCES = {ord(char): f"&#{ord(char)};" for char in "&<>\"'"}
_ILLEGAL = lazy_pattern("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITY = lazy_pattern(r"&[\w.-]+;")
_URL_LINE = lazy_pattern(r"(?<![^\r\n])[ \t]*(https?://[^\r\n]+)", re.IGNORECASE)
# For each kind of entry, the children that can hold its URL, the preferred one first.
# The empty name is the entry's own text, where some generators put it.
_URL_ELEMENTS = {
    "url": ("loc", ""),
    "sitemap": ("loc", ""),
    "item": ("link", "guid"),
    "entry": ("link",),
}


@dataclass(slots=True)
class Sitemap:
    """URLs as they were written, and the number of entries beyond MAX_ENTRIES."""

    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    cut: int = 0
    # When each URL was last modified, as it was written, where that is stated.
    lastmods: dict[str, str] = field(default_factory=dict)

    def add(self, url: str, *, is_sitemap: bool = False, lastmod: str = "") -> None:
        if len(self.pages) + len(self.sitemaps) >= MAX_ENTRIES:
            self.cut += 1
        else:
            (self.sitemaps if is_sitemap else self.pages).append(url)
            if lastmod:
                self.lastmods[url] = lastmod


def read_sitemap(body: bytes, max_size: int) -> Sitemap:
    """Return the complete entries in the first `max_size` bytes, counted after unpacking."""
    data, is_whole = _unpack(body, max_size)
    text = _decode(data)
    sitemap = Sitemap()
    root, start = _find_root(text)
    if root and root != "html":
        _read_xml(text[start:], _EntryCollector(sitemap, has_entities="<!ENTITY" in text[:start]))
    elif not root and not text.startswith("<"):
        for line in _URL_LINE.finditer(text):
            if is_whole or line.end() < len(text):
                sitemap.add(line[1].strip())
    return sitemap


def guess_for_seed(seed: str, redirect_to: str | None) -> str | None:
    """Return where the seed's folder may have a sitemap. The root's is left to robots.txt."""
    folder, origin = urls.folder_of(seed), urls.origin_of(seed)
    if redirect_to:
        path = seed.partition("?")[0].removeprefix(origin)
        target = redirect_to.partition("?")[0].removeprefix(urls.origin_of(redirect_to))
        if target in (path, path + "/"):  # the target is the same seed, and is asked in turn
            return None
    return None if folder == origin + "/" else folder + USUAL_NAME


def looks_like_sitemap(body: bytes) -> bool:
    """Whether this is an XML sitemap or index. Only its beginning is looked at."""
    return _find_root(_decode(_unpack(body, HEAD_SIZE)[0]))[0] in _SITEMAP_ROOTS


def _unpack(data: bytes, max_size: int) -> tuple[bytes, bool]:
    """Undo any layers of gzip. Return the data, and whether it is complete."""
    is_whole = True
    for _ in range(MAX_GZIP_LAYERS):
        if not data.startswith(GZIP_MAGIC):
            break
        unpacked = bytearray()
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
                while len(unpacked) <= max_size and (chunk := file.read1(HEAD_SIZE)):
                    unpacked += chunk
        except gzip.BadGzipFile:
            pass  # a wrong checksum, or something that the server has appended
        except (EOFError, zlib.error):
            is_whole = False
        data = bytes(unpacked)
    if data.startswith(GZIP_MAGIC):
        return b"", False
    return data[:max_size], is_whole and len(data) <= max_size


def _decode(data: bytes) -> str:
    """Decode the bytes, and drop the characters that XML forbids."""
    # w3lib reads UTF-32 as UTF-16 with a NUL beside each character, which this also drops.
    return _ILLEGAL.sub("", html_to_unicode(None, data)[1]).lstrip()


def _find_root(text: str) -> tuple[str | None, int]:
    """Return the name of the root element, and where it starts."""
    junk = position = 0
    for match in _ROOT_OR_COMMENT.finditer(text, 0, HEAD_SIZE):
        junk += len(text[position : match.start()].strip())
        position = match.end()
        if match["html"]:
            return "html", match.start()
        if match["root"] and junk <= MAX_JUNK:
            return match["root"].lower(), match.start()
    return None, 0


def _read_xml(text: str, entries: "_EntryCollector") -> None:
    """Parse from the root element on. The DTD is left out, so no entity can be expanded."""
    if text.count("<") + text.count("&") > MAX_MARKUP:
        text = text[: next(islice(re.finditer("[<&]", text), MAX_MARKUP, None)).start()]
    text = text[: text.rfind(">") + 1]  # lxml would return the first half of a cut-off URL
    text = _COMMENT_CDATA_OR_AMPERSAND.sub(_escape, text)
    target: Any = entries  # lxml's stubs require methods that lxml does not
    parser = etree.XMLParser(target=target, recover=True, resolve_entities=False, no_network=True)
    with suppress(etree.XMLSyntaxError, UnicodeDecodeError):
        etree.fromstring(text.encode(), parser)


def _escape(match: re.Match[str]) -> str:
    """Use numeric references: libxml2 drops a bare "&name", and "&amp;" after any error."""
    return (match["cdata"] or html.unescape(match["reference"] or "")).translate(
        _NUMERIC_REFERENCES
    )


class _EntryCollector:
    """A parser target that keeps one URL of each entry, and builds no tree."""

    def __init__(self, sitemap: Sitemap, *, has_entities: bool) -> None:
        self._sitemap = sitemap
        self._has_entities = has_entities
        self._depth = 0
        self._entry = ""
        self._entry_depth = 0
        self._prefix = ""
        self._found: dict[str, list[str]] = {}
        self._text: list[str] | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        self._text = None
        cut = max(tag.rfind("}"), tag.rfind(":")) + 1
        prefix, name = tag[:cut], tag[cut:].lower()
        # An entry may open inside one that was never closed, but <image><url> is no entry.
        is_next = (prefix, name) == (self._prefix, self._entry)
        if name in _URL_ELEMENTS and (self._depth == 2 or name == "item" or is_next):
            self._finish_entry()
            self._entry, self._entry_depth, self._prefix = name, self._depth, prefix
            self._text = self._found[""] = []
        elif self._depth == self._entry_depth + 1 and prefix in (self._prefix, ""):
            self._start_child(name, attributes)

    def _start_child(self, name: str, attributes: Mapping[str, str]) -> None:
        if name in ("lastmod", "updated"):
            self._text = self._found["lastmod"] = []
        if name in self._found or name not in _URL_ELEMENTS.get(self._entry, ()):
            return
        if "href" in attributes:
            if attributes.get("rel", "alternate") == "alternate":
                self._found[name] = [attributes["href"]]
        elif attributes.get("isPermaLink") != "false":
            self._text = self._found[name] = []

    def data(self, text: str) -> None:
        if self._text is not None:
            self._text.append(text)

    def end(self, tag: str) -> None:
        self._text = None
        if self._depth == self._entry_depth:
            self._finish_entry()
        self._depth -= 1

    def close(self) -> None:
        self._finish_entry()

    def _finish_entry(self) -> None:
        for source in _URL_ELEMENTS.get(self._entry, ()):
            url = "".join(self._found.get(source, ())).strip()
            if url and (source in ("loc", "link") or _URL_LINE.match(url)):
                if not (self._has_entities and _ENTITY.search(url)):
                    lastmod = "".join(self._found.get("lastmod", ())).strip()
                    self._sitemap.add(url, is_sitemap=self._entry == "sitemap", lastmod=lastmod)
                break
        self._found = {}
        self._entry_depth = -1
