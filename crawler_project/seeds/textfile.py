"""Read the lines of a text file whose encoding and line ending nobody has stated."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from crawler_project.errors import CrawlError

GZIP_MAGIC = b"\x1f\x8b"

_HEAD_SIZE = 4096
# UTF-32 first: its little-endian byte order mark begins with that of UTF-16.
_WIDE_ENCODINGS = {"utf-32-le": 4, "utf-32-be": 4, "utf-16-le": 2, "utf-16-be": 2}
_MIN_ASCII_SHARE = 0.1
_MAX_CONTROL_SHARE = 0.05
_STRAY_CONTROLS = 8
_ASCII = re.compile(r"[ -~\t\r\n]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive. Save the sheet as CSV, or unpack the archive.",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file. Save it as CSV or plain text.",
    b"%PDF-": "a PDF. Save it as plain text.",
    b"{\\rtf": "rich text. Save it as plain text.",
    b"BZh91AY": "compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first.",
}


def read_lines(stream: BinaryIO, name: str, max_length: int) -> Iterator[str]:
    """Yield each line without its ending; of a longer one, `max_length` + 1 characters.

    The stream may be gzipped, need not be seekable, and is left open.
    """
    try:
        text = _open_text(stream, name)
        while line := text.readline(max_length + 1):
            rest = line
            while len(rest) > max_length and not rest.endswith("\n"):
                rest = text.readline(max_length + 1)
            if not line.isascii() and _UNDECODED.search(line):
                # Line by line, because files get joined from sources that disagree.
                line = line.encode(errors="surrogateescape").decode("cp1252", "replace")
            yield line.lstrip("\ufeff").rstrip("\n\x1a")  # DOS ends a file with Ctrl-Z
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CrawlError(f"{name} is a damaged gzip file ({error}). Get a whole copy.") from error
    except OSError as error:
        raise CrawlError(f"Cannot read {name} ({error.strerror or error}).") from error


def wide_encoding(data: bytes) -> str | None:
    """Tell UTF-16 and UTF-32 by their byte order mark, or by the zeros in their ASCII."""
    head = data[:_HEAD_SIZE]
    for encoding in _WIDE_ENCODINGS:
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    if b"\0" not in head:
        return None
    ascii_bytes = {
        encoding: width * len(_ASCII.findall(head.decode(encoding, "replace")))
        for encoding, width in _WIDE_ENCODINGS.items()
    }
    best = max(ascii_bytes, key=ascii_bytes.__getitem__)
    narrow = len(_ASCII.findall(head.decode("latin-1")))
    # Every ASCII character of a wide text also counts once among the narrow ones.
    is_wide = ascii_bytes[best] > max(len(head) * _MIN_ASCII_SHARE, narrow / 4)
    return best if is_wide else None


def _open_text(stream: BinaryIO, name: str) -> io.TextIOWrapper:
    source = _Peeked(stream)
    if source.head.startswith(GZIP_MAGIC):
        source = _Peeked(gzip.GzipFile(fileobj=io.BufferedReader(source)))
    for magic, description in _OTHER_FORMATS.items():
        if source.head.startswith(magic):
            raise CrawlError(f"{name} is {description}")
    encoding = wide_encoding(source.head)
    head = source.head.decode(encoding or "latin-1", "replace")
    if len(_CONTROL.findall(head)) > max(len(head) * _MAX_CONTROL_SHARE, _STRAY_CONTROLS):
        raise CrawlError(f"{name} is a binary file. Save it as plain text or CSV.")
    errors = "replace" if encoding else "surrogateescape"
    return io.TextIOWrapper(io.BufferedReader(source), encoding or "utf-8", errors)


class _Peeked(io.RawIOBase):
    """A stream whose first bytes can be looked at before it is read, even if it is a pipe."""

    def __init__(self, stream: BinaryIO | gzip.GzipFile) -> None:
        self._stream = stream
        self.head = b""
        while len(self.head) < _HEAD_SIZE and (more := stream.read(_HEAD_SIZE)):
            self.head += more
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread.read(len(buffer))
        # A terminal gives its end only once, and would wait if it were asked again.
        if not data and len(self.head) >= _HEAD_SIZE:
            data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
