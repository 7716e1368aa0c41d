"""`--warc DIR`: every request and response, as WARC 1.1."""

import os
import re
import secrets
import tempfile
import threading
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from io import BytesIO, FileIO
from itertools import chain
from pathlib import Path
from typing import Any

from crawler_project.errors import require
from crawler_project.model.http import Fetch, Headers, Reply
from crawler_project.rules import urls
from crawler_project.version import VERSION

_CREDENTIALS = ("authorization", "proxy-authorization", "cookie")
_TRUNCATED_BY = {
    "too-large": "length",
    "timeout": "time",
    "truncated": "disconnect",
    "connection": "disconnect",
}
_PART_SIZE = 2**20
_RECORD_END = b"\r\n\r\n"
_WARCINFO = {
    "software": f"crawler-project/{VERSION}",
    "format": "WARC File Format 1.1",
    "conformsTo": "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/",
}


class Archive:
    """One worker's WARC files, named `WORKER-STARTED-RANDOM-SERIAL.warc.gz`.

    Each record is a gzip member of its own, so a file cut short by a kill is readable up to
    its last whole record. A file ends with the exchange that takes it to `rotate_at` bytes.
    """

    def __init__(
        self, folder: Path, worker: str, rotate_at: int, *, secret_headers: Collection[str] = ()
    ) -> None:
        require("warcio", "warc", "--warc")
        from warcio.recordbuilder import RecordBuilder

        self._builder = RecordBuilder(warc_version="1.1")
        self._folder = folder
        self._rotate_at = rotate_at
        self._secret = {*_CREDENTIALS, *(name.lower() for name in secret_headers)}
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", worker).strip("-")[:80] or "worker"
        self._prefix = f"{name}-{datetime.now(UTC):%Y%m%d%H%M%S}-{secrets.token_hex(4)}"
        self._serial = 0
        self._file: FileIO | None = None
        self._lock = threading.Lock()

    def write(self, fetch: Fetch, reply: Reply) -> None:
        """Hand an exchange to the operating system, whole or not at all."""
        if reply.status is None:
            return
        records = self._records(fetch, reply)
        if reply.payload_size <= _PART_SIZE:
            self._write([b"".join(records)])
            return
        # Compressed beside the archive first, so that other records need not wait for that.
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self._folder) as packed:
            packed.writelines(records)
            packed.seek(0)
            self._write(iter(partial(packed.read, _PART_SIZE), b""))

    def _write(self, records: Iterable[bytes]) -> None:
        with self._lock:
            file = self._file or self._start_file()
            self._append(file, records)
            if file.tell() >= self._rotate_at:
                self._end_file()

    def close(self) -> None:
        with self._lock:
            self._end_file()

    def _records(self, fetch: Fetch, reply: Reply) -> Iterator[bytes]:
        url = urls.split_userinfo(fetch.url)[0]
        fields = {"WARC-Date": self._builder.curr_warc_date()}
        if reply.address:
            fields["WARC-IP-Address"] = reply.address
        head = _response_head(fetch, reply)
        response = self._header(url, "response", head, reply.payload_parts(), fields)
        if reply.error:
            response["WARC-Truncated"] = _TRUNCATED_BY.get(reply.error.code, "unspecified")
        fields["WARC-Concurrent-To"] = response["WARC-Record-ID"]
        asked = _request_head(fetch, url, self._secret)
        request = self._header(url, "request", asked, [fetch.body], fields)
        yield from _member([request.to_bytes(encoding="utf-8"), asked, fetch.body, _RECORD_END])
        start = [response.to_bytes(encoding="utf-8"), head]
        yield from _member(chain(start, reply.payload_parts(), [_RECORD_END]))

    def _header(
        self, url: str, kind: str, head: bytes, body: Iterable[bytes], fields: dict[str, str]
    ) -> Any:
        """Return the WARC header for an HTTP message.

        warcio is not given the message: it would percent-encode header bytes beyond ASCII.
        """
        from warcio.utils import Digester

        block, payload, length = Digester("sha1"), Digester("sha1"), len(head)
        block.update(head)
        for part in body:
            block.update(part)
            payload.update(part)
            length += len(part)
        digests = {"WARC-Payload-Digest": str(payload), "WARC-Block-Digest": str(block)}
        record = self._builder.create_warc_record(url, kind, warc_headers_dict=fields | digests)
        record.rec_headers["Content-Type"] = record.content_type
        record.rec_headers["Content-Length"] = str(length)
        return record.rec_headers

    def _start_file(self) -> FileIO:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._serial += 1
        path = self._folder / f"{self._prefix}-{self._serial:05}.warc.gz"
        self._file = file = FileIO(path, "x")
        try:
            self._append(file, _pack(self._builder.create_warcinfo_record(path.name, _WARCINFO)))
        except OSError:
            self._end_file()
            path.unlink(missing_ok=True)
            raise
        return file

    def _append(self, file: FileIO, parts: Iterable[bytes]) -> None:
        start = file.tell()
        try:
            for part in parts:
                rest = memoryview(part)
                while rest:
                    rest = rest[os.write(file.fileno(), rest) :]
        except BaseException:
            # Readers stop at half a record: cut it off, or else write nothing behind it.
            try:
                file.truncate(file.seek(start))
            except OSError:
                with suppress(OSError):
                    self._end_file()
            raise

    def _end_file(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()


def _pack(record: Any) -> list[bytes]:
    from warcio.warcwriter import WARCWriter

    buffer = BytesIO()
    WARCWriter(buffer, gzip=False).write_record(record)
    return [b"".join(_member([buffer.getvalue()]))]


def _member(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Yield one gzip member. warcio's own is fixed at level 9, which is slow and saves little."""
    stream = zlib.compressobj(6, wbits=31)
    yield from map(stream.compress, parts)
    yield stream.flush()


def _request_head(fetch: Fetch, url: str, secret: set[str]) -> bytes:
    headers = [(name, "***" if name.lower() in secret else value) for name, value in fetch.headers]
    names = {name.lower() for name, _ in headers}
    if "host" not in names:
        headers.insert(0, ("Host", urls.host_of(url)))
    if fetch.body and "content-length" not in names:
        headers.append(("Content-Length", str(len(fetch.body))))
    return _head(f"{fetch.method} {url.removeprefix(urls.origin_of(url))} HTTP/1.1", headers)


def _response_head(fetch: Fetch, reply: Reply) -> bytes:
    has_body = fetch.method != "HEAD" and reply.status not in (204, 304)
    headers = _describing(reply.headers, reply.payload_size) if has_body else reply.headers
    return _head(f"{reply.protocol} {reply.status} {reply.reason}", headers)


def _describing(headers: Headers, length: int) -> Headers:
    """Make the framing true of the stored payload; what was sent stays, under `X-Crawler-`."""
    kept: Headers = []
    renamed = False
    for name, value in headers:
        is_chunked = name.lower() == "transfer-encoding" and "chunked" in value.lower()
        is_wrong = name.lower() == "content-length" and value.strip() != str(length)
        kept.append((f"X-Crawler-{name}" if is_chunked or is_wrong else name, value))
        renamed = renamed or is_chunked or is_wrong
    if renamed and all(name.lower() != "content-length" for name, _ in kept):
        kept.append(("Content-Length", str(length)))
    return kept


def _head(first_line: str, headers: Headers) -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers), ""]
    text = "".join(re.sub(r"[\r\n]+", " ", line) + "\r\n" for line in lines)
    return text.encode("latin-1", "replace")
