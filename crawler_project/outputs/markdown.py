"""`--markdown DIR`: a folder that mirrors the site, with one file for each page that has text.

A file is written or deleted before its page is committed, and a worker may die in between.
So each decision rests on the file as it is found, and not on the last record alone.
"""

import contextlib
import hashlib
import json
import re
import secrets
import stat
from base64 import b32encode
from pathlib import Path
from urllib.parse import unquote

from crawler_project.model.record import Record
from crawler_project.model.text import Extracted
from crawler_project.rules import rounds, urls
from crawler_project.rules.changes import same_mark

_MAX_FOLDERS = 8
_MAX_NAME_BYTES = 80
_START, _END = b"---\nurl: ", b"\n---\n"
_URL_LINE = re.compile(rb'---\r?\nurl: (".*")\r?\ntitle: ')
# An earlier release wrote only this, and kept no digest.
_FIRST_FRONT_MATTER = re.compile(rb"---\nurl: .*\ntitle: .*\n---\n")
# Some pages give the time of the request as their date.
_PUBLISHED_LINE = re.compile(rb"\npublished: .*")


class ForeignFile(Exception):
    """Something that no crawl wrote for this page has its file's name."""


class MarkdownFile:
    """One page's file. Only the disk can make a method fail, with OSError.

    Threads and workers may share a folder: a file appears whole, by rename.
    """

    def __init__(self, folder: Path, url: str) -> None:
        self._url = url
        self.name = path_for(url).as_posix()
        self._path = folder / self.name

    def _read(self) -> bytes | None:
        """Return None if there is no file. Raise ForeignFile unless it is this page's."""
        try:
            if not stat.S_ISREG(self._path.lstat().st_mode):
                raise ForeignFile
            data = self._path.read_bytes()
        except FileNotFoundError:
            return None
        except NotADirectoryError:
            raise ForeignFile from None
        # A power cut can leave a file empty.
        if data.strip(b"\0") and not self._is_own(data):
            raise ForeignFile
        return data

    def _is_own(self, data: bytes) -> bool:
        if (_START + _yaml(self._url).encode() + b"\ntitle: ").startswith(data):
            return True
        line = _URL_LINE.match(data)
        try:
            return bool(line and urls.identity(json.loads(line[1])) == urls.identity(self._url))
        except ValueError:
            return False

    def _read_own(self) -> bytes | None:
        with contextlib.suppress(ForeignFile):
            return self._read()
        return None

    def is_as_recorded(self, record: Record) -> bool:
        return _is_as_recorded(self._read_own(), record)

    def text(self) -> str:
        """Return what follows the front matter; without a file, an empty text."""
        return (self._read_own() or b"").partition(_END)[2].decode(errors="replace").strip()

    def keep(self, record: Record, before: Record) -> None:
        """Let `record` name the file that `before` left, if that is still there."""
        if self._read_own() is None:
            record.markdown = record.markdown_digest = None
        else:
            record.markdown, record.markdown_digest = self.name, before.markdown_digest

    def write(self, record: Record, extracted: Extracted, before: Record | None = None) -> None:
        """Write the file unless a reader would see no change, and name it in `record`.

        Raise ForeignFile if its name is taken.
        """
        old, mark = self._read(), extracted.mark
        new = _front_matter(record, extracted) + f"\n{extracted.text}\n".encode(errors="replace")
        if old and before and old != new and _is_as_recorded(old, before):
            old_mark = (before.markdown_digest or "").partition(" ")[2]
            if old_mark:
                is_same = same_mark(old_mark, mark or "")
            else:  # it is an earlier release's
                is_same = rounds.has_same_body(before, record) and not before.text_error
                is_same = is_same or bool(extracted.is_like_earlier)
            if is_same and _has_same_metadata(old, new):
                new, mark = old, old_mark or mark
        if new != old:
            self._replace(new)
        record.markdown, record.markdown_digest = self.name, f"{_digest(new)} {mark or ''}"

    def _replace(self, data: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # Not `atomic.replacing`: its two syncs a page would set the pace of the crawl.
        temporary = self._path.with_name(f".{self._path.name}.{secrets.token_hex(8)}.tmp")
        try:
            temporary.write_bytes(data)
            # A worker that has taken the page over from this one may have removed it.
            with contextlib.suppress(FileNotFoundError):
                temporary.replace(self._path)
        finally:
            temporary.unlink(missing_ok=True)

    def delete(self) -> None:
        if self._read_own() is not None:
            self._path.unlink(missing_ok=True)

    def remove_leftovers(self) -> None:
        """Remove what a worker that died while writing this file has left of it."""
        for path in self._path.parent.glob(f".{self._path.name}.{'[0-9a-f]' * 16}.tmp"):
            path.unlink(missing_ok=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _is_as_recorded(data: bytes | None, record: Record) -> bool:
    """A record's `markdown_digest` is the file's digest, a space, and the mark of its text."""
    if data and record.markdown_digest:
        return record.markdown_digest.startswith(_digest(data))
    return bool(data and _FIRST_FRONT_MATTER.match(data))


def _front_matter(record: Record, extracted: Extracted) -> bytes:
    fields = {
        "url": record.url,
        "title": record.title,
        "description": extracted.description,
        "language": extracted.language,
        "canonical": record.canonical,
        "author": extracted.author,
        "published": extracted.published,
        "noindex": bool(record.noindex),
    }
    lines = (f"{name}: {_yaml(value)}\n" for name, value in fields.items())
    return f"---\n{''.join(lines)}---\n".encode()


def _has_same_metadata(old: bytes, new: bytes) -> bool:
    """An earlier release wrote only the first lines."""
    old, new = (_PUBLISHED_LINE.sub(b"", each.partition(_END)[0]) + b"\n" for each in (old, new))
    return new.startswith(old)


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


def _yaml(value: str | bool | None) -> str:
    """JSON is YAML, once the characters that YAML forbids are escaped as well."""
    quoted = json.dumps(value, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)
