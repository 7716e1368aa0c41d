"""`--markdown DIR`: the main content of each page, one file a page."""

import json
import logging
import re
import secrets
from base64 import b32encode
from collections.abc import Callable
from html import unescape
from pathlib import Path
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from crawler_project.errors import printable, require
from crawler_project.extract.markdown import page_markdown
from crawler_project.options import Options
from crawler_project.rules import urls

logger = logging.getLogger(__name__)

# The converter takes about this many bytes for each tag.
_TAG_SIZE = 1280
_MARKUP = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|template)\b.*?(?:</\1[^>]*>|\Z)|[a-z/!][^>]*+>?)",
    re.IGNORECASE | re.DOTALL,
)
_SPACES = re.compile(r"\s{2,}")
_MAX_FOLDERS = 8
_MAX_NAME_BYTES = 80


class MarkdownFolder:
    """Writes pages as Markdown, with their URL and title as YAML front matter.

    Threads and workers may share a folder: a file appears whole, by rename.
    """

    def __init__(self, folder: Path) -> None:
        require("markdownify", "markdown", "--markdown")
        self.folder = folder

    def write(self, url: str, html: str, title: str | None, memory: int = 0) -> str | None:
        """Write a page's file, or replace it. Only the disk can make this fail, with OSError.

        If the page was too heavy to convert in full, return what was done instead.
        A `memory` budget above the default lets larger pages be converted.
        """
        front_matter = f"---\nurl: {_yaml(url)}\ntitle: {_yaml(title)}\n---\n"
        notes: list[str] = []
        most_tags = max(memory, Options.memory) // _TAG_SIZE
        if html.count("<") > most_tags:
            notes.append(
                f"its Markdown is plain text, as it has over {most_tags:,} tags (--memory)"
            )
            content = _plain_text(html)
        else:
            content = _convert(url, html, title, notes.append)
        text = f"{front_matter}\n{content}\n"
        path = self.folder / path_for(url)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not `atomic.replacing`: its two syncs a page would set the pace of the crawl.
        temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            temporary.write_bytes(text.encode(errors="replace"))
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        return "; ".join(notes) or None


def path_for(url: str) -> Path:
    """Return where a page goes, such as `example.com/docs/intro-mfrggzdfmztwq2lk.md`.

    The readable part may lose anything: the page's fingerprint at the end keeps files apart,
    on disks that ignore letter case too. No folder's name ends in `.md`, so none is a file's.
    """
    page = urls.identity(url)
    location, _, query = page.partition("?")
    *folders, name = location.split("/")[2:]
    name = re.sub(r"\.[sx]?html?$", "", name) or "index"
    name = _readable(f"{name}_{query}" if query else name)
    mark = b32encode(urls.fingerprint(page)).decode().lower()
    return Path(*map(_readable, filter(None, folders[:_MAX_FOLDERS])), f"{name}-{mark}.md")


def _readable(segment: str) -> str:
    name = re.sub(r"[^\w.=-]+", "_", unquote(segment))
    name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(".-")
    return re.sub(r"\.(?=md$)", "_", name, flags=re.IGNORECASE) or "_"


def _yaml(text: str | None) -> str:
    """JSON is YAML, once the characters that YAML forbids are escaped as well."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)


def _convert(url: str, html: str, title: str | None, note: Callable[[str], None]) -> str:
    try:
        return page_markdown(LexborHTMLParser(html.encode(errors="replace")), url, title, note)
    except Exception as error:  # The web is endlessly odd, and one page must not stop a worker.
        logger.warning("Wrote %s as plain text: %s", printable(url), printable(repr(error)))
        return _plain_text(html)


def _plain_text(html: str) -> str:
    lines = (_SPACES.sub(" ", line).strip() for line in _MARKUP.sub(" ", html).splitlines())
    return unescape("\n".join(filter(None, lines)))
