"""Content codings, undone part by part, within a limit on the result."""

import contextlib
import struct
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import brotli

from crawler_project.model.http import FetchError, Reply

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 4

_DECODER_ERRORS = (zlib.error, brotli.error, zstd.ZstdError)
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Each member costs a copy of the rest of its part.
_MAX_MEMBERS = 1000
# About the most that a decoder yields at once.
_STEP = 256 * 1024

Parts = Iterator[bytes]


def too_large(max_size: int) -> FetchError:
    return FetchError("too-large", f"the body is over {max_size} bytes (--max-size)")


def _filled(data: bytes, parts: Parts, size: int) -> bytes:
    """Return `data` and as many further parts as it takes to have `size` bytes."""
    while len(data) < size and (part := next(parts, None)) is not None:
        data += part
    return data


def _stream(stream: Any, data: bytes, parts: Parts) -> Parts:
    """Undo one stream of zlib or zstd. Raise EOFError if its data ends early."""
    while True:
        yield (result := stream.decompress(data, _STEP))
        if stream.eof:
            return
        data = getattr(stream, "unconsumed_tail", b"")  # zstd keeps that to itself
        if not (data or result or (data := _filled(b"", parts, 1))):
            if isinstance(stream, _Inflater) and stream.has_all_data():
                return  # as browsers do
            raise EOFError


class _Inflater:
    """A gzip or zlib stream that can tell whether only its trailer is missing."""

    def __init__(self, is_gzip: bool) -> None:
        self._stream = zlib.decompressobj(31 if is_gzip else 15)
        self._is_gzip = is_gzip
        self._add = zlib.crc32 if is_gzip else zlib.adler32
        self._checksum, self._size = self._add(b""), 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def decompress(self, data: bytes, limit: int) -> bytes:
        result = self._stream.decompress(data, limit)
        if not self._stream.eof:
            self._checksum = self._add(result, self._checksum)
            self._size += len(result)
        return result

    def has_all_data(self) -> bool:
        """zlib does not say where it is, so see whether the rest of the right trailer ends it."""
        trailer = struct.pack(">I", self._checksum)
        if self._is_gzip:
            trailer = struct.pack("<II", self._checksum, self._size % 2**32)
        for received in range(len(trailer)):
            trial = self._stream.copy()
            with contextlib.suppress(zlib.error):
                if not trial.decompress(trailer[received:], 1) and trial.eof:
                    return True
        return False


def _members(new_stream: Callable[[], Any], magic: bytes, parts: Parts) -> Parts:
    """Undo gzip or zstd, either of which may be several streams in a row."""
    data = b""
    for _ in range(_MAX_MEMBERS):
        stream = new_stream()
        yield from _stream(stream, data or _filled(b"", parts, 1), parts)
        data = _filled(stream.unused_data, parts, len(magic))
        if not data.startswith(magic):
            return
    raise zlib.error(f"more than {_MAX_MEMBERS} streams in a row")


def _gzip(parts: Parts) -> Parts:
    start = _filled(b"", parts, len(_GZIP_MAGIC))
    parts = chain([start], parts)
    if start.startswith(_GZIP_MAGIC):  # servers do label plain bodies as gzip
        parts = _members(partial(_Inflater, is_gzip=True), _GZIP_MAGIC, parts)
    yield from parts


def _deflate(parts: Parts) -> Parts:
    start = _filled(b"", parts, 2)
    stream: Any = _Inflater(is_gzip=False)
    try:
        zlib.decompressobj().decompress(start[:2])
    except zlib.error:  # many servers leave out the zlib wrapper
        stream = zlib.decompressobj(-zlib.MAX_WBITS)
    yield from _stream(stream, start, parts)


def _brotli(parts: Parts) -> Parts:
    stream = brotli.Decompressor()
    for part in parts:
        result = stream.process(part, output_buffer_limit=_STEP)
        while result or not stream.can_accept_more_data():
            yield result
            if stream.is_finished():
                return
            result = stream.process(b"", output_buffer_limit=_STEP)
    if not stream.is_finished():
        raise EOFError


_DECODERS: dict[str, Callable[[Parts], Parts]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": partial(_members, zstd.ZstdDecompressor, _ZSTD_MAGIC),
}


def codings_of(reply: Reply) -> list[str]:
    if not (labels := reply.values("content-encoding")):
        return []
    # Like browsers, pass over labels that are no coding, such as "none" and "UTF-8".
    return [c for c in ",".join(labels).lower().replace(" ", "").split(",") if c in _DECODERS]


def decoded(reply: Reply, max_size: int) -> Parts:
    """Yield the parts of the reply's body. Raise FetchError if it is broken or too large."""
    parts, codings = reply.payload_parts(), codings_of(reply) if reply.payload else []
    if len(codings) > MAX_CODINGS:
        raise FetchError("decode", f"more than {MAX_CODINGS} content codings")
    for coding in reversed(codings):
        parts = _without(coding, parts, max_size)
    yield from parts


def _without(coding: str, parts: Parts, max_size: int) -> Parts:
    room = max_size
    try:
        for part in _DECODERS[coding](parts):
            yield part[:room]
            if (room := room - len(part)) < 0:
                raise too_large(max_size)
    except _DECODER_ERRORS as error:
        raise FetchError("decode", f"the body is not valid {coding} ({error})") from None
    except EOFError:
        raise FetchError("truncated", f"the {coding} stream ends early", transient=True) from None
    for _ in parts:  # an outer coding may yet turn out to be broken
        pass


def decoded_in_part(reply: Reply, max_size: int) -> Parts:
    """Yield as much of the body as can be decoded, up to `max_size`."""
    with contextlib.suppress(FetchError):
        yield from decoded(reply, max_size)


def is_one_gzip_member(reply: Reply, max_size: int) -> bool:
    """Whether the payload is gzip, and no second member follows the first."""
    if not reply.payload.startswith(_GZIP_MAGIC):
        return False
    if not reply.spool and reply.payload.find(_GZIP_MAGIC + b"\x08", 1) < 0:
        return True
    stream, parts, size = zlib.decompressobj(31), reply.payload_parts(), 0
    with contextlib.suppress(zlib.error, EOFError):
        for part in _stream(stream, b"", parts):
            if (size := size + len(part)) > max_size:
                return True
        return not _filled(stream.unused_data, parts, len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
    return True


def start_of(reply: Reply, size: int) -> bytes:
    """Return up to `size` bytes from the start of a body that is too large to have whole."""
    return first_bytes(decoded_in_part(reply, size), size)


def first_bytes(parts: Iterable[bytes], size: int) -> bytes:
    taken, room = [], size
    for part in parts:
        taken.append(part[:room])
        if (room := room - len(part)) <= 0:
            break
    return b"".join(taken)
