"""From a reply's payload to its body, within the memory budget."""

import asyncio
import contextlib
import hashlib
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

from crawler_project.fetch import decoding
from crawler_project.fetch.budget import Budget
from crawler_project.model.http import START_SIZE, Capture, Digest, Fetch, FetchError, Reply
from crawler_project.rules import archive
from crawler_project.rules.memory import LARGE_BODY, PARSED_FACTOR, Share

T = TypeVar("T")
# Whether the content codings are undone: strictly, as far as that goes, or not at all.
Decoding = Literal["whole", "partial", "none"]

# Work on more bytes than this leaves the event loop, or other downloads would time out.
_QUICK_SIZE = 2**20
_REDIRECTS = (301, 302, 303, 307, 308)


class BodyLoader:
    """Archives one reply and loads its body. The body counts in the budget until `release`.

    It waits for room only when the download is over, so the wait is no part of the timeout,
    and it holds nothing that another body could be waiting for.
    `waiting` gives the block in which it waits.
    """

    def __init__(
        self,
        budget: Budget,
        fetch: Fetch,
        reply: Reply,
        waiting: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext,
    ) -> None:
        self._budget = budget
        self._fetch = fetch
        self._reply = reply
        self._waiting = waiting
        self._taken: tuple[Share, int] | None = None

    async def archive(self, write: Callable[[Fetch, Reply], Capture | None]) -> None:
        if self._fetch.is_archived:
            # If this is cancelled, the thread's copy must fail to read the spool, and not lack it.
            reply = replace(self._reply)
            codings = ",".join(decoding.codings_of(reply))
            # Other codings are undone for the archive, and a small payload may then be large.
            size = reply.payload_size if codings in ("", *archive.CODINGS) else self._fetch.max_size
            self._reply.capture = await self._run(partial(write, self._fetch, reply), size)

    async def load(self, mode: Decoding = "whole") -> None:
        """Fill in the reply's body, or else its error. A large one that nobody reads is hashed."""
        reply = self._reply
        if reply.digest:
            reply.body = reply.payload
        elif reply.error is None:
            try:
                await self._load(mode)
            except FetchError as error:
                reply.error = error.bare()
        if reply.error:
            reply.body, reply.digest = b"", None
            if reply.error.code == "too-large" and reply.spool:  # robots.txt is read in part
                reply.payload = decoding.first_bytes(reply.payload_parts(), _QUICK_SIZE)
            if reply.status in _REDIRECTS and reply.header("location"):
                reply.error = None  # a redirect's body is of no account

    async def _load(self, mode: Decoding) -> None:
        fetch, reply = self._fetch, self._reply
        is_plain = not (reply.spool or reply.values("content-encoding"))
        if is_plain and self._try_take(len(reply.payload), reply.payload):  # as for most pages
            reply.body = reply.payload
            return
        is_coded = mode != "none" and bool(decoding.codings_of(reply))
        parts: Callable[[], Iterator[bytes]] = reply.payload_parts
        if is_coded:
            undo = decoding.decoded if mode == "whole" else decoding.decoded_in_part
            parts = partial(undo, reply, fetch.max_size)

        body = decoding.first_bytes(parts(), _QUICK_SIZE + 1)
        size, is_whole, start = len(body), len(body) <= _QUICK_SIZE, body[:START_SIZE]
        if is_whole and self._try_take(size, start):
            reply.body = body
            return
        del body
        if size > START_SIZE and not fetch.is_read(reply, start):
            reply.body, reply.digest = start, await self._run(lambda: _digest(parts()), size)
            return
        if not is_whole and is_coded:
            size = await self._run(lambda: sum(map(len, parts())), size)
        elif not is_whole:
            size = reply.payload_size
        if not self._try_take(size, start):
            claim = self._claim(size, start)
            with self._waiting():
                await self._budget.take(*claim, fetch.memory)
            self._taken = claim
        reply.body = await self._run(lambda: _joined(parts()), size)

    def _claim(self, size: int, start: bytes) -> tuple[Share, int]:
        is_parsed = self._fetch.is_parsed
        if is_parsed is None:
            return Share.OTHER_BODIES, size
        cost = size * PARSED_FACTOR if is_parsed(self._reply, start) else size
        return Share.SMALL_BODIES if cost < LARGE_BODY else Share.LARGE_BODIES, cost

    def _try_take(self, size: int, start: bytes) -> bool:
        claim = self._claim(size, start)
        if size and not self._budget.try_take(*claim, self._fetch.memory):
            return False
        self._taken = claim
        return True

    def release(self) -> None:
        taken, self._taken = self._taken, None
        if taken:
            self._budget.give_back(*taken)

    async def _run(self, work: Callable[[], T], size: int) -> T:
        if size <= _QUICK_SIZE:
            return work()
        return await asyncio.get_running_loop().run_in_executor(self._budget.threads, work)


def _digest(parts: Iterable[bytes]) -> Digest:
    size, sha256 = 0, hashlib.sha256()
    for part in parts:
        size += len(part)
        sha256.update(part)
    return Digest(size, sha256.hexdigest())


def _joined(parts: Iterable[bytes]) -> bytes:
    """Unlike `bytes.join`, this does not hold the body twice."""
    buffer = io.BytesIO()
    buffer.writelines(parts)
    return buffer.getvalue()
