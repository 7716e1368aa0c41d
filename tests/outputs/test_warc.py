import errno
import gzip
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from io import BytesIO

import brotli
import pytest
from warcio import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from crawler_project.fetch.decoding import zstd
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.outputs.warc import Archive


@pytest.fixture
def archive(tmp_path):
    with closing(Archive(tmp_path, "host/1", 2**30, secret_headers=["X-Key"])) as archive:
        yield archive


def fetch(path="", headers=(), **more):
    return Fetch(f"https://a.test/{path}", list(headers), 30, 2**20, **more)


def page(payload=b"hello", headers=(), **more):
    return Reply(200, list(headers), payload, reason="OK", **more)


def read(folder, kind):
    """Return each record of a kind with its decoded content, checking all digests."""
    found = []
    for path in sorted(folder.iterdir()):
        for record in ArchiveIterator(BytesIO(path.read_bytes()), check_digests="raise"):
            content = record.content_stream().read()
            if record.rec_type == kind:
                found.append((record, content))
    return found


def payloads(folder):
    return [content for _, content in read(folder, "response")]


def raw(folder):
    return b"".join(gzip.decompress(path.read_bytes()) for path in folder.iterdir())


def test_an_exchange_is_readable_as_soon_as_it_is_written(archive, tmp_path):
    archive.write(fetch("p?q=1", method="POST", body=b"a=1"), page(address="192.0.2.1"))
    [(request, sent)] = read(tmp_path, "request")
    [(response, received)] = read(tmp_path, "response")
    assert (sent, received) == (b"a=1", b"hello")
    assert b"POST /p?q=1 HTTP/1.1\r\nHost: a.test\r\n" in raw(tmp_path)
    assert response.rec_headers.protocol == "WARC/1.1"
    assert response.rec_headers["WARC-Target-URI"] == "https://a.test/p?q=1"
    assert response.rec_headers["WARC-IP-Address"] == "192.0.2.1"
    assert request.rec_headers["WARC-Concurrent-To"] == response.rec_headers["WARC-Record-ID"]


def test_warcio_check_passes(archive, tmp_path):
    archive.write(fetch(), page(headers=[("X-Name", "caf\xe9"), ("X-Folded", "a\r\n\r\nb")]))
    archive.write(fetch(), Reply(304, [("Content-Length", "99")]))
    archive.write(fetch(), page(error=FetchError("timeout", "slow")))
    command = [sys.executable, "-m", "warcio.cli", "check", "-v", *tmp_path.iterdir()]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.count("digest pass") == 6


def test_a_chunked_reply_is_described_as_it_is_stored(archive, tmp_path):
    payload = gzip.compress(b"hello")
    headers = [("Transfer-Encoding", "chunked"), ("Content-Encoding", "gzip")]
    archive.write(fetch(), page(payload, headers))
    [(response, content)] = read(tmp_path, "response")
    assert content == b"hello"
    assert payload in raw(tmp_path)
    assert response.http_headers.headers == [
        ("X-Crawler-Transfer-Encoding", "chunked"),
        ("Content-Encoding", "gzip"),
        ("Content-Length", str(len(payload))),
    ]


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("too-large", "length"),
        ("timeout", "time"),
        ("truncated", "disconnect"),
        ("decode", "unspecified"),
    ],
)
def test_a_partial_reply_is_marked(archive, tmp_path, code, why):
    archive.write(fetch(), page(b"hel", [("Content-Length", "5")], error=FetchError(code, "")))
    [(response, _)] = read(tmp_path, "response")
    assert response.rec_headers["WARC-Truncated"] == why
    assert response.http_headers["Content-Length"] == "3"
    assert response.http_headers["X-Crawler-Content-Length"] == "5"


def test_no_answer_is_no_record(archive, tmp_path):
    archive.write(fetch(), Reply(error=FetchError("dns", "no such host")))
    assert not list(tmp_path.iterdir())


def test_credentials_are_masked(archive, tmp_path):
    names = ["authorization", "Proxy-Authorization", "COOKIE", "x-key"]
    request = fetch(headers=[(name, "hunter2") for name in names] + [("Accept", "text/html")])
    request.url = "https://me:hunter2@a.test/"
    archive.write(request, page())
    assert b"hunter2" not in raw(tmp_path)
    assert b"x-key: ***\r\nAccept: text/html" in raw(tmp_path)


def test_header_bytes_survive(archive, tmp_path):
    value = b'attachment; filename="caf\xe9 \xc3\xa9\x85\xff"'
    archive.write(fetch(), page(headers=[("Content-Disposition", value.decode("latin-1"))]))
    assert b"Content-Disposition: " + value + b"\r\n" in raw(tmp_path)


def test_threads_and_namesakes_rotate_without_losing_a_record(tmp_path):
    archives = [Archive(tmp_path, "same", 5000) for _ in range(2)]
    bodies = [os.urandom(1000) for _ in range(60)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: archives[n % 2].write(fetch(n), page(bodies[n])), range(60)))
    for archive in archives:
        archive.close()
    assert sorted(payloads(tmp_path)) == sorted(bodies)
    files = sorted(tmp_path.iterdir())
    assert max(file.stat().st_size for file in files) < 5000 + 2500
    named = [info.rec_headers["WARC-Filename"] for info, _ in read(tmp_path, "warcinfo")]
    assert named == [file.name for file in files]


def test_a_file_cut_anywhere_keeps_its_whole_records(archive, tmp_path):
    bodies, ends = [os.urandom(100) for _ in range(3)], []
    for body in bodies:
        archive.write(fetch(), page(body))
        [file] = tmp_path.iterdir()
        ends.append(file.stat().st_size)
    data = file.read_bytes()
    for cut in [*range(0, len(data), 3), *ends]:
        found = []
        with suppress(ArchiveLoadFailed, EOFError, AttributeError):  # How warcio meets the cut.
            for record in ArchiveIterator(BytesIO(data[:cut])):
                if record.rec_type == "response":
                    found.append(record.content_stream().read())
        whole = sum(end <= cut for end in ends)
        assert found[:whole] == bodies[:whole]


@pytest.mark.parametrize("before", [[], [b"before"]])
def test_a_full_disk_leaves_no_half_record(archive, tmp_path, monkeypatch, before):
    def write_some_then_fail(descriptor, data, write=os.write):
        write(descriptor, data[:50])
        raise OSError(errno.ENOSPC, "No space left on device")

    for body in before:
        archive.write(fetch(), page(body))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "write", write_some_then_fail)
        archive.write(fetch(), page(b"lost"))
    archive.write(fetch(), page(b"after"))
    assert payloads(tmp_path) == [*before, b"after"]
    assert len(read(tmp_path, "warcinfo")) == len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("labels", "payload"),
    [
        (["br"], brotli.compress(b"hello")),
        (["zstd"], zstd.compress(b"hello")),
        (["x-gzip"], gzip.compress(b"hello")),
        (["gzip, br"], brotli.compress(gzip.compress(b"hello"))),
        (["gzip", "gzip"], gzip.compress(gzip.compress(b"hello"))),
        (["UTF-8", "gzip"], gzip.compress(b"hello")),
        (["gzip"], gzip.compress(b"hel") + gzip.compress(b"lo")),
        (["gzip"], b"hello"),
    ],
    ids=range(8),
)
def test_a_coding_that_replay_tools_cannot_read_is_undone(archive, tmp_path, labels, payload):
    archive.write(fetch(), page(payload, [("Content-Encoding", label) for label in labels]))
    [(response, content)] = read(tmp_path, "response")
    assert content == b"hello"
    renamed = [("X-Crawler-Content-Encoding", label) for label in labels]
    assert response.http_headers.headers == [*renamed, ("Content-Length", "5")]


def test_a_payload_is_decoded_only_up_to_the_size_limit(archive, tmp_path):
    archive.write(fetch(), page(zstd.compress(bytes(2**22)), [("Content-Encoding", "zstd")]))
    [(response, content)] = read(tmp_path, "response")
    assert (len(content), response.rec_headers["WARC-Truncated"]) == (2**20, "length")


def test_a_payload_that_nobody_can_decode_is_kept_as_it_came(archive, tmp_path):
    archive.write(fetch(), page(b"garbled", [("Content-Encoding", "zstd")]))
    assert b"\r\nContent-Encoding: zstd\r\n\r\ngarbled" in raw(tmp_path)


def test_the_revisit_of_an_empty_file_has_no_digest(archive, tmp_path):
    archive.write(fetch(original=archive.write(fetch(), page(b""))), Reply(304))
    [(revisit, _)] = read(tmp_path, "revisit")
    assert revisit.rec_headers["WARC-Refers-To-Date"]
    assert "WARC-Payload-Digest" not in revisit.rec_headers
