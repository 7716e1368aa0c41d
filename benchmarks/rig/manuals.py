"""Debian's manuals, and a count of their parts that shares no code with the extractor."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from lxml.html import HtmlElement, HTMLParser, document_fromstring

from benchmarks.rig.software import missing

_DOC = Path("/usr/share/doc")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PARSER = HTMLParser(encoding="utf-8")


class Manual(NamedTuple):
    package: str
    folder: Path
    navigation: str
    """A CSS selector for all that is not content."""

    def paths(self) -> list[Path]:
        if not self.folder.is_dir():
            raise missing(self.folder, self.package)
        return sorted(self.folder.rglob("*.html"))

    def split(self, html: str) -> tuple[HtmlElement, list[HtmlElement]]:
        """Return a page's content, and its navigation."""
        body = document_fromstring(html.encode(), parser=_PARSER).body
        for unseen in body.cssselect("script, style, svg, noscript, .headerlink"):
            unseen.drop_tree()
        navigation = body.cssselect(self.navigation)
        for element in navigation:
            element.drop_tree()
        return body, navigation


MANUALS = {
    "PostgreSQL": Manual(
        "postgresql-doc-15", _DOC / "postgresql-doc-15/html", ".navheader, .navfooter"
    ),
    "Django": Manual("python-django-doc", _DOC / "python-django-doc/html", "#hd, #sidebar, #ft"),
    "Python": Manual(
        "python3.11-doc",
        _DOC / "python3.11/html",
        ".mobile-nav, div.related, .sphinxsidebar, div.footer",
    ),
    "git": Manual("git-doc", _DOC / "git-doc", "#footer"),
    "SQLite": Manual("sqlite3-doc", _DOC / "sqlite3", ".tagline, .menu, .searchmenu"),
}


def losses(manual: Manual, html: str, text: str) -> Counter[str]:
    """Count a page's parts, and those that `text` has lost. Only letters and digits count."""
    content, navigation = manual.split(html)
    whole = _letters(text)
    lines = Counter(_letters(line) for line in re.split(r"\n|(?<=\s)\|", text))
    count = Counter[str]()
    for heading in filter(None, map(_text, content.cssselect("h1, h2, h3, h4, h5, h6"))):
        count.update(headings=1, headings_lost=lines[heading] < 1)
        lines[heading] -= 1
    for listing in filter(None, map(_text, content.cssselect("pre"))):
        count.update(listings=1, listings_lost=listing not in whole)
    for table in filter(_text, content.cssselect("table")):
        pieces = map(_letters, table.itertext())
        count.update(tables=1, tables_lost=any(piece not in whole for piece in pieces))
    own = _text(content)
    labels = {_letters(piece) for bar in navigation for piece in bar.itertext()}
    bars = {_text(part) for bar in navigation for part in bar.iter("div", "li", "p", "tr")}
    kept = any(lines[label] > 0 and label not in own for label in labels | bars)
    count.update(pages=1, pages_with_navigation=kept)
    return count


def _text(element: HtmlElement) -> str:
    return _letters(element.text_content())


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text)
