import gzip
import random
import zlib

import brotli
import pytest

from crawler_project.fetch.budget import Budget
from crawler_project.fetch.decoding import decoded, zstd
from crawler_project.fetch.spool import Spool
from crawler_project.model.http import FetchError, Reply

BODY = random.Random(1).randbytes(3000) + bytes(3_000_000) + b"end"
PAYLOADS = [
    ("gzip", gzip.compress(BODY[:99]) + gzip.compress(BODY[99:]) + b"junk"),
    ("deflate", zlib.compress(BODY)),
    ("deflate", zlib.compress(BODY, wbits=-15)),
    ("br", brotli.compress(BODY, quality=4)),
    ("zstd", zstd.compress(BODY[:99]) + zstd.compress(BODY[99:])),
    ("br, gzip", gzip.compress(brotli.compress(BODY, quality=4))),
]
each_coding = pytest.mark.parametrize(("coding", "payload"), PAYLOADS, ids=range(len(PAYLOADS)))


def reply_in_parts(coding, payload, size):
    spool = Spool(Budget(), 2**30)
    for at in range(0, len(payload), size):
        spool.write(payload[at : at + size])
    return Reply(200, [("Content-Encoding", coding)], payload[:size], spool=spool)


@each_coding
@pytest.mark.parametrize("size", [1, 100, 10**6])
def test_a_body_is_decoded_in_small_parts_however_it_arrives(coding, payload, size):
    parts = list(decoded(reply_in_parts(coding, payload, size), len(BODY)))
    assert b"".join(parts) == BODY
    assert max(map(len, parts)) < 2**20


@each_coding
def test_a_body_that_is_cut_or_too_large_is_an_error(coding, payload):
    with pytest.raises(FetchError, match="truncated"):
        list(decoded(reply_in_parts(coding, payload[:-16], 100), len(BODY)))
    with pytest.raises(FetchError, match="too-large"):
        list(decoded(reply_in_parts(coding, payload, 100), len(BODY) - 1))


TEXT = b"<p>" + random.Random(2).randbytes(200).hex().encode() * 3
WITH_TRAILERS = [
    ("gzip", gzip.compress(TEXT), 8),
    ("gzip", gzip.compress(TEXT, 0), 8),
    ("x-gzip", gzip.compress(TEXT[:99]) + gzip.compress(TEXT[99:]), 8),
    ("br, gzip", gzip.compress(brotli.compress(TEXT)), 8),
    ("deflate", zlib.compress(TEXT), 4),
]


@pytest.mark.parametrize(("coding", "payload", "trailer"), WITH_TRAILERS, ids=range(5))
@pytest.mark.parametrize("size", [1, 10**6])
def test_a_body_may_lack_its_trailer_but_no_data(coding, payload, trailer, size):
    for missing in range(1, trailer + 1):
        assert b"".join(decoded(reply_in_parts(coding, payload[:-missing], size), 9999)) == TEXT
    for missing in range(trailer + 2, 100):
        with pytest.raises(FetchError, match="truncated"):
            list(decoded(reply_in_parts(coding, payload[:-missing], size), 9999))


@pytest.mark.parametrize("missing", [0, 2, 6])
def test_a_wrong_checksum_is_an_error_even_in_a_cut_trailer(missing):
    payload = bytearray(gzip.compress(TEXT))
    payload[-8] ^= 1
    with pytest.raises(FetchError):
        list(decoded(reply_in_parts("gzip", bytes(payload[: len(payload) - missing]), 99), 9999))
