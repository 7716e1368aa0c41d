"""A response's payload, taken in within the size limit and the memory budget."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator

from crawler_project.fetch.budget import Budget
from crawler_project.fetch.decoding import codings_of, too_large
from crawler_project.fetch.spool import Spool
from crawler_project.model.http import START_SIZE, Digest, Fetch, Reply


@contextlib.contextmanager
def receiving(fetch: Fetch, reply: Reply, budget: Budget) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that takes each part. Set the reply's payload, however the block ends.

    A payload over START_SIZE goes to the reply's spool. If nothing will read, decode or
    archive it, it is only hashed.
    """
    length = reply.header("content-length").strip()
    has_body = fetch.method != "HEAD" and reply.status != 304
    if has_body and length.isdecimal() and float(length) > fetch.max_size:
        raise too_large(fetch.max_size)

    start: list[bytes] = []
    size = 0
    sha256 = None

    def take(part: bytes) -> None:
        nonlocal size, sha256
        size += len(part)
        if reply.spool:
            reply.spool.write(part)
        elif sha256:
            sha256.update(part)
        else:
            start.append(part)
            if size > START_SIZE:
                part = b"".join(start)
                start[:] = [part[:START_SIZE]]
                if fetch.is_archived or codings_of(reply) or fetch.is_read(reply, start[0]):
                    reply.spool = Spool(budget, fetch.memory)
                    reply.spool.write(part)
                else:
                    sha256 = hashlib.sha256(part)
        if size > fetch.max_size:
            raise too_large(fetch.max_size)

    try:
        yield take
    finally:
        reply.payload = b"".join(start)
        start.clear()
        if sha256:
            reply.digest = Digest(size, sha256.hexdigest())
