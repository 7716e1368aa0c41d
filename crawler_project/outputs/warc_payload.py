"""A response's payload in a form that replay tools can read."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from crawler_project.fetch import decoding
from crawler_project.model.http import FetchError, Reply
from crawler_project.rules.archive import CODINGS


class Payload(NamedTuple):
    parts: Callable[[], Iterator[bytes]]
    size: int
    # Why it is not whole.
    error: FetchError | None
    is_decoded: bool = False


def replayable_payload(reply: Reply, max_size: int) -> Payload:
    """Return the payload as it was sent, or decoded if a replay tool could not undo its codings."""
    as_sent = Payload(reply.payload_parts, reply.payload_size, reply.error)
    if _is_replayable(reply, max_size):
        return as_sent
    size, error = 0, reply.error
    try:
        for part in decoding.decoded(reply, max_size):
            size += len(part)
    except FetchError as failure:
        if failure.code == "decode":  # nobody can read it, so keep what came
            return as_sent
        error = error or failure.bare()
    return Payload(partial(decoding.decoded_in_part, reply, max_size), size, error, True)


def _is_replayable(reply: Reply, max_size: int) -> bool:
    """pywb undoes one coding, only if it is the header's whole value, and only one gzip member."""
    if not (reply.payload and decoding.codings_of(reply)):
        return True
    label = ",".join(reply.values("content-encoding")).strip().lower()
    return label in CODINGS and (label != "gzip" or decoding.is_one_gzip_member(reply, max_size))
