"""Read a text file or a pipe line by line, gzipped or not."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import charset_normalizer

from crawler_project.errors import CrawlError
from crawler_project.startup import lazy_pattern

_HEAD_SIZE = 4096
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# File signatures: zip and xlsx, xls, PDF, RTF, bzip2, xz, zstd and tar.
_NOT_TEXT = lazy_pattern(
    rb"PK\x03\x04|\xd0\xcf\x11\xe0|%PDF-|\{\\rtf|BZh.1AY|\xfd7zXZ|\(\xb5/\xfd|.{257}ustar[\0 ]",
    re.DOTALL,
)
# charset-normalizer rejects a sample that ends in the middle of a UTF-16 surrogate pair.
_WHOLE_CHARACTERS = lazy_pattern(rb"(?:.{4})*..[^\xd8-\xdb]{2}", re.DOTALL)
_UNDECODED = lazy_pattern("[\udc80-\udcff]")


class BinaryFile(CrawlError):
    """The file is not text."""


def read_lines(stream: BinaryIO, name: str, max_length: int) -> Iterator[str]:
    """Yield each line without its ending. A longer line is cut to `max_length` + 1 characters.

    The stream need not be seekable, and is left open.
    """
    try:
        text = _open_text(stream, name)
        while line := text.readline(max_length + 1):
            rest = line
            while len(rest) > max_length and not rest.endswith("\n"):
                rest = text.readline(max_length + 1)
            if not line.isascii() and _UNDECODED.search(line):
                # The first byte that shows Windows-1252 can come long after the sample.
                line = line.encode(errors="surrogateescape").decode("cp1252", "replace")
            yield line.lstrip("\ufeff").rstrip("\n\x1a")  # DOS ends a file with Ctrl-Z
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CrawlError(f"{name} is a damaged gzip file ({error}). Get a whole copy.") from error
    except OSError as error:
        raise CrawlError(f"Cannot read {name} ({error.strerror or error}).") from error


def _open_text(stream: BinaryIO, name: str) -> io.TextIOWrapper:
    source = _PeekableStream(stream)
    if source.head.startswith(b"\x1f\x8b"):
        source = _PeekableStream(gzip.GzipFile(fileobj=io.BufferedReader(source)))
    encoding = _encoding_of(source.head)
    if encoding is None or _NOT_TEXT.match(source.head):
        raise BinaryFile(
            f"{name} is a spreadsheet, an archive or another binary file. "
            "Save it as CSV or plain text, or unpack it."
        )
    errors = "surrogateescape" if encoding == "utf_8" else "replace"
    return io.TextIOWrapper(io.BufferedReader(source), encoding, errors)


def _encoding_of(head: bytes) -> str | None:
    # URLs in UTF-16 or UTF-32 always have zero bytes. Asked about other text, the library
    # can reject a whole file for one bad byte.
    if b"\0" not in head:
        return "utf_8"
    whole = _WHOLE_CHARACTERS.match(head)
    # The default threshold is made for prose, and rejects some lists of URLs.
    found = charset_normalizer.from_bytes(
        whole[0] if whole else head, cp_isolation=_ENCODINGS, threshold=5.0
    ).best()
    return found.encoding if found else None


class _PeekableStream(io.RawIOBase):
    """A stream whose first bytes are in `head`. BufferedReader.peek may give only one byte."""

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
        # A terminal signals end of file only once, and would block on another read.
        if not data and len(self.head) >= _HEAD_SIZE:
            data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
