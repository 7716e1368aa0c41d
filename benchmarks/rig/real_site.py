"""A site made of real pages, with an index that links to each."""

import html
import re
from itertools import islice
from pathlib import Path

from benchmarks.rig.labelled_pages import labelled_pages
from benchmarks.rig.nginx import Load

REAL = "real"

_DOCTYPE = re.compile(r"<!doctype[^>]*>", re.IGNORECASE)


def real_site(site: Path, pages: Path, most: int | None = None) -> Load:
    """Write the pages of a folder into `site`, as `page-N.html`.

    Each page gets a `base` with its own address. So its links are resolved as on its own site,
    and all are out of the crawl's scope: few are shared with other pages, and none is fetched.
    """
    site.mkdir()
    names = []
    for number, page in enumerate(islice(labelled_pages(pages), most)):
        start = _DOCTYPE.search(page.html, 0, 1000)
        at, base = start.end() if start else 0, f'<base href="{html.escape(page.url)}">'
        names.append(f"page-{number}.html")
        text = page.html[:at] + base + page.html[at:]
        (site / names[-1]).write_bytes(text.encode(errors="replace"))
    links = "".join(f'<a href="{name}">{name}</a>\n' for name in names)
    (site / "index.html").write_text(f"<title>Index</title>\n{links}")
    return Load("Real pages", "", site, directives="charset utf-8;")
