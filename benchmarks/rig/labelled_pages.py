"""Read a folder of real pages that are labelled with their main text.

Each set is a file `NAME.jsonl.xz`. A line has `id`, `type`, `html` and `text`, and may have
`url`, `title` and `published`.
"""

import json
import lzma
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser
from tldextract import TLDExtract

from benchmarks.plan import BenchError

FOLDS = 5
_SUFFIX = ".jsonl.xz"
_split_host = TLDExtract(suffix_list_urls=(), cache_dir=None)


@dataclass(frozen=True)
class LabelledPage:
    dataset: str
    id: str
    type: str
    url: str
    html: str
    text: str
    title: str | None
    published: str | None

    @property
    def site(self) -> str:
        return _split_host(self.url).domain

    @property
    def fold(self) -> int:
        """Pages of one site share a template, so they are always in the same fold."""
        return zlib.crc32(self.site.encode()) % FOLDS

    @property
    def held_out(self) -> bool:
        """Whether the page is kept for scoring: nothing may be tuned or trained on it."""
        return self.fold == 0


def labelled_pages(folder: Path) -> Iterator[LabelledPage]:
    """Yield the pages of every set in `folder`, one at a time, in a fixed order."""
    paths = sorted(folder.glob(f"*{_SUFFIX}"))
    if not paths:
        raise BenchError(f"{folder} has no labelled pages: no file there ends in {_SUFFIX}.")
    for path in paths:
        with lzma.open(path, "rt", encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                yield LabelledPage(
                    path.name.removesuffix(_SUFFIX),
                    row["id"],
                    row["type"],
                    row.get("url") or _own_url(row["html"]) or f"https://{row['id']}.test/",
                    row["html"],
                    row["text"],
                    row.get("title"),
                    row.get("published"),
                )


def _own_url(html: str) -> str | None:
    tags = LexborHTMLParser(html).css('link[rel=canonical], meta[property="og:url"]')
    urls = (tag.attributes.get("href") or tag.attributes.get("content") or "" for tag in tags)
    return next((url for url in urls if url.startswith("http")), None)
