"""Scrapy's responses and exceptions as the `Reply` that the rules read, and back."""

import os
import re
from dataclasses import replace

from scrapy import exceptions
from scrapy.http import Response

from crawler_project.errors import printable
from crawler_project.fetch.failures import SHORTAGES, shortage
from crawler_project.model.http import FetchError, Reply
from crawler_project.rules.faults import tunnel_error

# The first that fits gives the code, and whether another try may help.
_CODES: tuple[tuple[type[BaseException], str, bool], ...] = (
    (exceptions.IgnoreRequest, "ignored", False),
    (exceptions.DownloadTimeoutError, "timeout", True),
    (exceptions.CannotResolveHostError, "dns", True),
    (exceptions.ResponseDataLossError, "truncated", True),
    (exceptions.DownloadCancelledError, "too-large", False),
    (exceptions.DownloadConnectionRefusedError, "connection", True),
    (exceptions.DownloadFailedError, "connection", True),
    (OSError, "connection", True),
)
_EXCEPTIONS: dict[str, type[Exception]] = {
    "timeout": exceptions.DownloadTimeoutError,
    "dns": exceptions.CannotResolveHostError,
    "truncated": exceptions.ResponseDataLossError,
    "too-large": exceptions.DownloadCancelledError,
    **dict.fromkeys(("connection", "tls", "decode"), exceptions.DownloadFailedError),
}


def exception_for(reply: Reply, is_from_decoding: bool = False) -> Exception:
    """Return the exception that errbacks know for the reply's error. It carries the reply."""
    assert reply.error
    kind = _EXCEPTIONS.get(reply.error.code, exceptions.IgnoreRequest)
    if "Connection refused" in reply.error.details:
        kind = exceptions.DownloadConnectionRefusedError
    elif reply.error.code == "too-large" and is_from_decoding:
        kind = exceptions.IgnoreRequest  # as HttpCompressionMiddleware raises it
    error = kind(str(reply.error))
    vars(error)["crawl_reply"] = replace(reply, body=b"")
    return error


def own_reply(error: BaseException) -> Reply | None:
    """Return the reply of an exception that `exception_for` made."""
    reply: Reply | None = vars(error).get("crawl_reply")
    return reply


def reply_of(result: Response | BaseException) -> Reply:
    if isinstance(result, Response):
        headers = [
            (name.decode("latin-1"), value.decode("latin-1"))
            for name, values in dict.items(result.headers)
            for value in values
        ]
        address = str(result.ip_address) if result.ip_address else None
        return Reply(result.status, headers, result.body, result.body, address=address)
    if isinstance(result, exceptions.StopDownload):
        stopped = FetchError("ignored", "a signal handler stopped the download")
        return Reply(result.response.status if result.response else None, error=stopped)
    return own_reply(result) or Reply(error=_error_of(result))


def _error_of(error: BaseException) -> FetchError:
    details = printable(str(error)) or type(error).__name__
    for number in SHORTAGES:
        if os.strerror(number) in details:  # Twisted keeps only the text
            return shortage(number)
    for kind, code, transient in _CODES:
        if isinstance(error, kind):
            return FetchError(code, details, transient=transient)
    if type(error).__name__ == "TunnelError":  # importing it would load Twisted's HTTP client
        status = re.search(r"'status': (\d+)", details)
        return tunnel_error(f"HTTP {status[1]}" if status else "not HTTP")
    if type(error).__module__.startswith("twisted."):
        return FetchError("connection", details, transient=True)
    return FetchError("crashed", describe(error))


def describe(error: BaseException) -> str:
    return printable(f"{type(error).__name__}: {error}".removesuffix(": "))
