"""From what aiohttp and the sockets raise to a record's `error`."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator

import aiohttp

from crawler_project.errors import printable
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.proxy_list import SCHEMES
from crawler_project.rules import faults, urls
from crawler_project.rules.addresses import check_address

# This machine is out of file descriptors or of memory for sockets.
SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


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
        if isinstance(cause, OSError) and cause.errno in SHORTAGES:
            return shortage(cause.errno)
    if fetch.proxy and (why := _proxy_failure(causes)):
        return faults.proxy_error(fetch.proxy, why)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return faults.tunnel_error(f"HTTP {error.status}")
    if reply and reply.status:
        return FetchError("truncated", "the body ended early", transient=True)
    for cause in reversed(causes):
        if isinstance(cause, socket.gaierror | UnicodeError):
            passing = getattr(cause, "errno", None) == socket.EAI_AGAIN
            details = f"{urls.hostname_of(fetch.url)} has no address"
            details += " (the resolver does not answer)" if passing else ""
            return FetchError("dns", details, transient=passing)
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = getattr(cause, "verify_message", "the certificate is not valid")
            return FetchError("tls", f"{printable(why)} (--insecure accepts it)")
        if isinstance(cause, ssl.SSLError):
            cut_off = isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError)
            why = getattr(cause, "reason", None) or "the handshake failed"
            return FetchError("tls", why.lower().replace("_", " "), transient=cut_off)
    return FetchError("connection", _in_words(causes[-1]), transient=True)


def _in_words(error: BaseException) -> str:
    number = error.errno if isinstance(error, OSError) else None
    why = os.strerror(number) if number else getattr(error, "message", None) or error
    return printable(" ".join(str(why).split()), 120) or type(error).__name__


def _proxy_failure(causes: list[BaseException]) -> str:
    """Return why the proxy itself failed, if it did."""
    if any(isinstance(cause, socket.gaierror) for cause in causes):
        return "its name has no address"  # it resolves all other names itself
    if isinstance(causes[0], aiohttp.ClientProxyConnectionError):
        return _in_words(causes[-1])
    refused = isinstance(causes[0], aiohttp.ClientHttpProxyError) and causes[0].status == 407
    return "HTTP 407" if refused else ""


def shortage(number: int) -> FetchError:
    return FetchError("connection", os.strerror(number), transient=True, source="machine")


def timed_out(fetch: Fetch) -> FetchError:
    return FetchError("timeout", f"no whole response in {fetch.timeout:g} s", transient=True)


def check_proxy_scheme(proxy: str) -> None:
    """aiohttp would speak HTTP to any kind of proxy."""
    scheme = proxy.partition(":")[0].lower()
    if scheme not in SCHEMES:
        details = f"the proxy cannot be used ({printable(scheme)} proxies are not supported)"
        raise FetchError("connection", details)


def check_literal_address(fetch: Fetch) -> None:
    """Behind a proxy, which resolves the names, only an address in the URL can be judged."""
    name = urls.hostname_of(fetch.url)
    check_address(name, name, fetch.allowed_networks)
