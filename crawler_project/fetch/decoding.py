"""Content codings, undone within a limit on the result."""

import sys
import zlib
from collections.abc import Callable

import brotli

from crawler_project.model.http import FetchError, Reply

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 4

_REDIRECTS = (301, 302, 303, 307, 308)
_DECODER_ERRORS = (zlib.error, brotli.error, zstd.ZstdError)
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Joining members costs a copy of what is left each time.
_MAX_MEMBERS = 1000

# Takes the data and the most bytes wanted; returns them, and whether the stream had ended.
Decoder = Callable[[bytes, int], tuple[bytes, bool]]


def too_large(max_size: int) -> FetchError:
    return FetchError("too-large", f"the body is over {max_size} bytes (--max-size)")


def _members(data: bytes, room: int, magic: bytes) -> tuple[bytes, bool]:
    """Undo gzip or zstd, either of which may be several streams in a row."""
    parts = []
    for _ in range(_MAX_MEMBERS):
        stream = zlib.decompressobj(31) if magic == _GZIP_MAGIC else zstd.ZstdDecompressor()
        parts.append(stream.decompress(data, room))
        room -= len(parts[-1])
        data = stream.unused_data
        if not (room and stream.eof and data.startswith(magic)):
            return b"".join(parts), stream.eof
    raise zlib.error(f"more than {_MAX_MEMBERS} streams in a row")


def _gzip(data: bytes, room: int) -> tuple[bytes, bool]:
    # Servers do label plain bodies as gzip.
    return _members(data, room, _GZIP_MAGIC) if data.startswith(_GZIP_MAGIC) else (data, True)


def _deflate(data: bytes, room: int) -> tuple[bytes, bool]:
    try:
        stream = zlib.decompressobj()
        return stream.decompress(data, room), stream.eof
    except zlib.error:  # many servers leave out the zlib wrapper
        stream = zlib.decompressobj(-15)
        return stream.decompress(data, room), stream.eof


def _brotli(data: bytes, room: int) -> tuple[bytes, bool]:
    stream = brotli.Decompressor()
    return stream.process(data, output_buffer_limit=room), stream.is_finished()


_DECODERS: dict[str, Decoder] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": lambda data, room: _members(data, room, _ZSTD_MAGIC),
}


def decode(reply: Reply, max_size: int) -> None:
    """Fill in the reply's body from its payload, or else its error."""
    if reply.error is None:
        try:
            reply.body = _decoded(reply.payload, reply.values("content-encoding"), max_size)
        except FetchError as error:
            reply.error = error.bare()
    if reply.error and reply.status in _REDIRECTS and reply.header("location"):
        reply.error = None  # a redirect's body is of no account


def start_of(reply: Reply, size: int) -> bytes:
    """Return up to `size` bytes from the start of a body that is too large to have whole."""
    body = reply.payload
    try:
        for coding in reversed(_codings(reply.values("content-encoding"))):
            body = _DECODERS[coding](body, size)[0]
    except _DECODER_ERRORS:
        return b""
    return body[:size]


def _codings(labels: list[str]) -> list[str]:
    # Like browsers, pass over labels that are no coding, such as "none" and "UTF-8".
    return [c for c in ",".join(labels).lower().replace(" ", "").split(",") if c in _DECODERS]


def _decoded(body: bytes, labels: list[str], max_size: int) -> bytes:
    if not (body and labels):
        return body
    codings = _codings(labels)
    if len(codings) > MAX_CODINGS:
        raise FetchError("decode", f"more than {MAX_CODINGS} content codings")
    for coding in reversed(codings):
        try:
            body, ended = _DECODERS[coding](body, max_size + 1)
        except _DECODER_ERRORS as error:
            raise FetchError("decode", f"the body is not valid {coding} ({error})") from None
        if len(body) > max_size:
            raise too_large(max_size)
        if not ended:
            raise FetchError("truncated", f"the {coding} stream ends early", transient=True)
    return body
