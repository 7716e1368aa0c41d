"""What the HTTP client takes and gives, and what the rules read.

Threads use these directly. A Scrapy worker has `Request` and `Response`, and converts
them in `worker/handler.py` and `worker/replies.py` only.
"""

from dataclasses import dataclass, field

# Header text is Latin-1, so that every byte survives.
Headers = list[tuple[str, str]]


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


@dataclass(slots=True)
class Reply:
    """What came back, or as much as had come when `error` happened."""

    status: int | None = None
    headers: Headers = field(default_factory=list)
    # As it was sent, with only the chunked transfer coding removed.
    payload: bytes = b""
    # With the content codings removed too.
    body: bytes = b""
    error: FetchError | None = None
    reason: str = ""
    protocol: str = "HTTP/1.1"
    address: str | None = None
    # The server's TLS certificate, in DER.
    certificate: bytes | None = None
    _by_name: dict[str, list[str]] | None = None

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
