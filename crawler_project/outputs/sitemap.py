"""The indexable pages of a crawl as a sitemap (https://www.sitemaps.org/protocol.html)."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from html import escape
from itertools import chain
from pathlib import Path
from string import punctuation
from urllib.parse import quote, urljoin

from crawler_project.errors import CrawlError, printable
from crawler_project.model.record import Record
from crawler_project.outputs.atomic import is_stream, open_output, replacing
from crawler_project.outputs.jsonfiles import encodable
from crawler_project.rules import indexing
from crawler_project.rules.scope import Scope

MAX_URLS = 50_000
MAX_FILE_SIZE = 50_000_000
MAX_URL_LENGTH = 2047

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<{} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
)
_TAIL = "</{}>\n"


def write_sitemap(
    path: Path, records: Iterable[Record], scope: Scope, left_out: Counter[str]
) -> int:
    """Write one sitemap, or if that would be too large, `NAME-1.xml`... and an index at `path`.

    The index expects those files to be served from the root of the first page's site.
    `left_out` gets the number of pages that are not listed, by reason.
    """
    with replacing(path) as main, ExitStack() as numbered:
        parts = _parts(_pages(records, scope, left_out))
        first, second = next(parts), next(parts, None)
        if second is None:
            _write(main, "urlset", "url", first)
            return len(first)
        if is_stream(path):
            raise CrawlError(
                f"This sitemap needs several files, and {printable(str(path))} is a pipe or "
                "device. Name a regular file."
            )
        count = 0
        index = []
        for number, part in enumerate(chain([first, second], parts), 1):
            file = path.with_stem(f"{path.stem}-{number}")
            _write(numbered.enter_context(replacing(file)), "urlset", "url", part)
            index.append(urljoin(first[0], "/" + quote(encodable(file.name))))
            count += len(part)
        _write(main, "sitemapindex", "sitemap", index)
        return count


def _pages(records: Iterable[Record], scope: Scope, left_out: Counter[str]) -> Iterator[str]:
    for record in filter(indexing.is_page, records):
        url = quote(encodable(record.url), safe=punctuation)
        too_long = "with an overlong URL" if len(url) > MAX_URL_LENGTH else ""
        if reason := indexing.why_not_indexable(record, scope) or too_long:
            left_out[reason] += 1
        else:
            yield url


def _parts(pages: Iterable[str]) -> Iterator[list[str]]:
    """Yield as many pages at a time as one file may hold; at least one list."""
    room = MAX_FILE_SIZE - len(_HEAD.format("urlset") + _TAIL.format("urlset"))
    part: list[str] = []
    size = 0
    for url in pages:
        length = len(_entry("url", url))
        if len(part) == MAX_URLS or size + length > room:
            yield part
            part, size = [], 0
        part.append(url)
        size += length
    yield part


def _entry(tag: str, url: str) -> bytes:
    return f"<{tag}><loc>{escape(url)}</loc></{tag}>\n".encode()


def _write(path: Path, root: str, tag: str, urls: list[str]) -> None:
    with open_output(path) as file:
        file.write(_HEAD.format(root).encode())
        file.writelines(_entry(tag, url) for url in urls)
        file.write(_TAIL.format(root).encode())
