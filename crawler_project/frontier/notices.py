"""A stream of the names of crawls that may have new work, which pools read.

A notice only saves time: a pool's sweep finds the same work later. So one that cannot be sent is
no error. Only a pool creates the stream, and a Redis that never had one gets no notices.
"""

import contextlib

from crawler_project.errors import CrawlError
from crawler_project.frontier.permissions import call_if_allowed
from crawler_project.store.server import Server

KEY = "crawler-project:notices"
_KEPT = 2000


def send(server: Server, name: str) -> None:
    command = "XADD", KEY, "NOMKSTREAM", "MAXLEN", "~", str(_KEPT), "*", "crawl", name
    with contextlib.suppress(CrawlError):
        call_if_allowed(server, KEY, *command)


class Reader:
    """Every reader gets every notice. Its methods raise CrawlError if Redis refuses."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._position = b""
        self._is_behind = False

    def open(self) -> bool:
        """Create the stream if need be. Return whether notices may have been missed."""
        if self._position and self._server.call(KEY, "EXISTS", KEY):
            was_behind, self._is_behind = self._is_behind, False
            return was_behind
        self._position = self._server.call(KEY, "XADD", KEY, "*", "crawl", "")
        return True

    def read(self, seconds: float) -> list[str]:
        """Return the new notices. If there are none, wait for one that long."""
        block = ("BLOCK", str(int(seconds * 1000))) if seconds >= 0.001 else ()
        reply = self._server.call(KEY, "XREAD", *block, "STREAMS", KEY, self._position or "$")
        names = []
        for position, (_, name) in reply[0][1] if reply else ():
            self._position = position
            names += [name.decode(errors="replace")] if name else []
        self._is_behind |= len(names) >= _KEPT - 1
        return names
