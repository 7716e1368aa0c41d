"""A response's payload, taken in within the size limit."""

import contextlib
from collections.abc import Callable, Iterator

from crawler_project.fetch.decoding import too_large
from crawler_project.model.http import Fetch, Reply

# Of a body that broke off, only the start is of use.
KEPT_OF_BROKEN = 2 * 2**20


@contextlib.contextmanager
def receiving(fetch: Fetch, reply: Reply) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that takes each part. Set the reply's payload, however the block ends."""
    length = reply.header("content-length").strip()
    has_body = fetch.method != "HEAD" and reply.status != 304
    if has_body and length.isdecimal() and float(length) > fetch.max_size:
        raise too_large(fetch.max_size)

    parts: list[bytes] = []
    size = 0

    def take(part: bytes) -> None:
        nonlocal size
        parts.append(part)
        size += len(part)
        if size > fetch.max_size:
            raise too_large(fetch.max_size)

    try:
        yield take
    except BaseException:
        while not fetch.keep_partial and sum(map(len, parts[:-1])) > KEPT_OF_BROKEN:
            del parts[max(1, len(parts) // 2) :]
        raise
    finally:
        reply.payload = b"".join(parts)
        parts.clear()
