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
from crawler_project.model.http import Capture, Fetch, Headers, Reply
from crawler_project.outputs.warc_payload import Payload, replayable_payload
from crawler_project.rules import urls
from crawler_project.version import VERSION

_CREDENTIALS = ("authorization", "proxy-authorization", "cookie")
_TRUNCATED_BY = {
    "too-large": "length",
    "timeout": "time",
    "truncated": "disconnect",
    "connection": "disconnect",
}
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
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

    def write(self, fetch: Fetch, reply: Reply) -> Capture | None:
        """Hand an exchange to the operating system, whole or not at all.

        Return its response record, if it has one. The caller fills in the capture's `folder`.
        """
        if reply.status is None:
            return None
        url = urls.split_userinfo(fetch.url)[0]
        fields = {"WARC-Date": self._builder.curr_warc_date()}
        if reply.address:
            fields["WARC-IP-Address"] = reply.address
        if reply.status == 304:
            revisit = self._revisit_header(url, fetch.original, fields)
            self._write_records(self._exchange(fetch, revisit, fields, []), 0)
            return None
        payload = replayable_payload(reply, fetch.max_size)
        head = _response_head(fetch, reply, payload)
        response = self._header(url, "response", head, payload.parts(), fields)
        if payload.error:
            response["WARC-Truncated"] = _TRUNCATED_BY.get(payload.error.code, "unspecified")
        block = chain([head], payload.parts())
        self._write_records(self._exchange(fetch, response, fields, block), payload.size)
        # pywb does not look for the original of a revisit that has the digest of no bytes.
        digest = response["WARC-Payload-Digest"] if payload.size else ""
        return Capture("", response["WARC-Record-ID"], fields["WARC-Date"], digest)

    def _write_records(self, records: Iterable[bytes], payload_size: int) -> None:
        if payload_size <= _PART_SIZE:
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

    def _exchange(
        self, fetch: Fetch, answer: Any, fields: dict[str, str], block: Iterable[bytes]
    ) -> Iterator[bytes]:
        """Yield the request's record, and then the one with the header `answer` and this block."""
        url = urls.split_userinfo(fetch.url)[0]
        fields = fields | {"WARC-Concurrent-To": answer["WARC-Record-ID"]}
        asked = _request_head(fetch, url, self._secret)
        request = self._header(url, "request", asked, [fetch.body], fields)
        yield from _member([request.to_bytes(encoding="utf-8"), asked, fetch.body, _RECORD_END])
        yield from _member(chain([answer.to_bytes(encoding="utf-8")], block, [_RECORD_END]))

    def _revisit_header(self, url: str, original: Capture | None, fields: dict[str, str]) -> Any:
        """Return the WARC header for a 304.

        The record has no block: given the 304's head, pywb would replay that and not the page.
        """
        fields = fields | {"WARC-Profile": _NOT_MODIFIED, "WARC-Refers-To-Target-URI": url}
        if original:
            fields["WARC-Refers-To"] = original.record_id
            fields["WARC-Refers-To-Date"] = original.date
            if original.payload_digest:
                fields["WARC-Payload-Digest"] = original.payload_digest
        header = self._builder.create_warc_record(url, "revisit", warc_headers_dict=fields)
        header.rec_headers["Content-Length"] = "0"
        return header.rec_headers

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


def _response_head(fetch: Fetch, reply: Reply, payload: Payload) -> bytes:
    has_body = fetch.method != "HEAD" and reply.status != 204
    headers = _describing(reply.headers, payload) if has_body else reply.headers
    return _head(f"{reply.protocol} {reply.status} {reply.reason}", headers)


def _describing(headers: Headers, payload: Payload) -> Headers:
    """Make the headers true of the stored payload; what was sent stays, under `X-Crawler-`."""
    kept: Headers = []
    length, renamed = payload.size, False
    for name, value in headers:
        is_chunked = name.lower() == "transfer-encoding" and "chunked" in value.lower()
        is_wrong = name.lower() == "content-length" and value.strip() != str(length)
        is_undone = name.lower() == "content-encoding" and payload.is_decoded
        is_untrue = is_chunked or is_wrong or is_undone
        kept.append((f"X-Crawler-{name}" if is_untrue else name, value))
        renamed = renamed or is_untrue
    if renamed and all(name.lower() != "content-length" for name, _ in kept):
        kept.append(("Content-Length", str(length)))
    return kept


def _head(first_line: str, headers: Headers) -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers), ""]
    text = "".join(re.sub(r"[\r\n]+", " ", line) + "\r\n" for line in lines)
    return text.encode("latin-1", "replace")
