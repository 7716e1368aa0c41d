"""What the HTTP client takes and gives, and what the rules read.

Threads use these directly. A Scrapy worker has `Request` and `Response`, and converts
them in `worker/handler.py` and `worker/replies.py` only.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

# Header text is Latin-1, so that every byte survives.
Headers = list[tuple[str, str]]
# This much of a body tells what it is.
START_SIZE = 64 * 1024
HTML_TYPES = ("text/html", "application/xhtml+xml")
# A question about a reply, and the start of its body.
BodyTest = Callable[["Reply", bytes], bool]


class FetchError(Exception):
    """Why no whole response came. As text it is a record's `error`: a code, then the details.

    `source` is "proxy" or "machine" where the error is known not to come from the host.
    """

    def __init__(
        self, code: str, details: str, *, transient: bool = False, source: str = ""
    ) -> None:
        super().__init__(f"{code}: {details}")
        self.code = code
        self.details = details
        self.transient = transient
        self.source = source

    def bare(self) -> "FetchError":
        """Return a copy without the traceback, whose frames may hold a whole body."""
        return FetchError(self.code, self.details, transient=self.transient, source=self.source)


class Digest(NamedTuple):
    size: int
    sha256: str


class Capture(NamedTuple):
    """A response record in an archive, which a later `revisit` record refers to."""

    # A mark of the archive's folder.
    folder: str
    record_id: str
    date: str
    # Empty if the payload is.
    payload_digest: str


class LargePayload(Protocol):
    size: int

    def write(self, part: bytes) -> None: ...

    def parts(self) -> Iterator[bytes]: ...

    def close(self) -> None: ...


class Socket(Protocol):
    """An open WebSocket."""

    async def send(self, message: str | bytes) -> None: ...

    async def receive(self) -> str | bytes | None:
        """Return None once it is closed."""

    async def close(self) -> None: ...


@dataclass(slots=True)
class Fetch:
    """A request, with the limits that the HTTP client must keep."""

    url: str
    headers: Headers
    timeout: float
    max_size: int
    insecure: bool = False
    # The kinds of non-public address that it may connect to.
    allowed_networks: frozenset[str] = frozenset()
    method: str = "GET"
    body: bytes = b""
    # Whether all of a body that breaks off is of use, and not only its start.
    keep_partial: bool = False
    proxy: str | None = None
    # The address and port of this machine to connect from.
    local_address: tuple[str, int] | None = None
    # The worker's whole budget, in bytes.
    memory: int = 2**62
    is_archived: bool = False
    # The archived response that a 304 confirms.
    original: Capture | None = None
    # Whether the body will be parsed as a page. None for a download outside the queue.
    is_parsed: BodyTest | None = None
    # Whether a user's code may look at the body.
    is_observed: bool = True
    # For a link check: whether enough has come. Gets None at the head, and then each part.
    is_enough: Callable[["Reply", bytes | None], bool] | None = None
    # Makes it the handshake of a WebSocket, and gets that once it is open.
    take_socket: Callable[["Socket"], None] | None = None

    def stops_at(self, reply: "Reply", part: bytes | None) -> bool:
        """Whether the download ends here, because nobody wants the rest of the body."""
        if self.is_enough is None or self.is_observed or self.is_archived:
            return False
        return self.is_enough(reply, part)

    def is_read(self, reply: "Reply", start: bytes) -> bool:
        return self.is_observed or self.is_parsed is None or self.is_parsed(reply, start)


@dataclass(slots=True)
class Reply:
    """What came back, or as much as had come when `error` happened."""

    status: int | None = None
    headers: Headers = field(default_factory=list)
    # As it was sent, with only the chunked transfer coding removed. Of a large one, the start.
    payload: bytes = b""
    # With the content codings removed too.
    body: bytes = b""
    error: FetchError | None = None
    reason: str = ""
    protocol: str = "HTTP/1.1"
    address: str | None = None
    # The server's TLS certificate, in DER.
    certificate: bytes | None = None
    # All of a large payload, until `close`.
    spool: LargePayload | None = None
    # For a large body that nobody reads, of which `body` is only the start.
    digest: Digest | None = None
    # Where it was archived.
    capture: Capture | None = None
    _by_name: dict[str, list[str]] | None = None

    @property
    def payload_size(self) -> int:
        return self.spool.size if self.spool else len(self.payload)

    def payload_parts(self) -> Iterator[bytes]:
        return self.spool.parts() if self.spool else iter((self.payload,))

    def close(self) -> None:
        spool, self.spool = self.spool, None
        if spool:
            spool.close()

    def values(self, name: str) -> list[str]:
        """Return every value of a header, named in lower case."""
        if self._by_name is None:
            self._by_name = {}
            for key, value in self.headers:
                self._by_name.setdefault(key.lower(), []).append(value)
        return self._by_name.get(name, [])

    def header(self, name: str) -> str:
        """Return the last value of a header, or an empty text."""
        values = self.values(name)
        return values[-1] if values else ""
