"""From what aiohttp and the sockets raise to a record's `error`."""

import os
import socket
import ssl
from collections.abc import Iterator

from crawler_project.errors import printable
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.rules import urls
from crawler_project.rules.addresses import check_address


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        wrapped = (each for each in error.args if isinstance(each, BaseException))
        error = error.__cause__ or next(wrapped, None)


def explain(error: BaseException, fetch: Fetch, reply: Reply | None = None) -> FetchError:
    """`reply` is as much as had come when the client raised `error`."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, FetchError):
            return cause.bare()
        if isinstance(cause, TimeoutError):
            return timed_out(fetch)
    if reply and reply.status:
        return FetchError("truncated", "the body ended early", transient=True)
    for cause in reversed(causes):
        if isinstance(cause, socket.gaierror | UnicodeError):
            passing = getattr(cause, "errno", None) == socket.EAI_AGAIN
            return FetchError(
                "dns", f"{urls.hostname_of(fetch.url)} has no address", transient=passing
            )
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = getattr(cause, "verify_message", "the certificate is not valid")
            return FetchError("tls", f"{printable(why)} (--insecure accepts it)")
        if isinstance(cause, ssl.SSLError):
            cut_off = isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError)
            why = getattr(cause, "reason", None) or "the handshake failed"
            return FetchError("tls", why.lower().replace("_", " "), transient=cut_off)
    last = causes[-1]
    number = last.errno if isinstance(last, OSError) else None
    why = os.strerror(number) if number else getattr(last, "message", None) or last
    details = printable(" ".join(str(why).split()), 120) or type(last).__name__
    return FetchError("connection", details, transient=True)


def timed_out(fetch: Fetch) -> FetchError:
    return FetchError("timeout", f"no whole response in {fetch.timeout:g} s", transient=True)


def check_literal_address(fetch: Fetch) -> None:
    """Behind a proxy, which resolves the names, only an address in the URL can be judged."""
    name = urls.hostname_of(fetch.url)
    check_address(name, name, fetch.allowed_networks)
