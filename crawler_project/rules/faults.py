"""Which failures may be the worker's own, and not the host's."""

from crawler_project.errors import printable
from crawler_project.model.http import FetchError, Reply
from crawler_project.rules import urls

_NETWORK_CODES = frozenset({"connection", "dns", "timeout", "tls", "truncated"})
# A proxy answers with these when it cannot reach the host. Tinyproxy uses 500.
_GATEWAY_STATUSES = frozenset({500, 502, 503, 504})


def may_be_ours(reply: Reply, is_relayed: bool) -> bool:
    """Whether a dead proxy, resolver or network would give this reply too.

    `is_relayed` says that a proxy read the request, and so may have made up the response.
    """
    if reply.error:
        return reply.error.code in _NETWORK_CODES
    return is_relayed and reply.status in _GATEWAY_STATUSES and not reply.header("retry-after")


def proxy_name(proxy: str) -> str:
    """Return a proxy's host and port, without its password."""
    url = urls.resolve(proxy if "://" in proxy else "http://" + proxy)
    return urls.host_of(url) if url else printable(proxy)


def proxy_error(proxy: str, why: str) -> FetchError:
    """A 407 may have come from the host, so only a check of other hosts can judge it."""
    details = f"the proxy {proxy_name(proxy)} cannot be used ({why})"
    return FetchError("connection", details, transient=True, source="" if "407" in why else "proxy")


def tunnel_error(answer: str) -> FetchError:
    return FetchError("connection", f"the answer to CONNECT was {answer}", transient=True)


def offline_message(seconds: float, why: str) -> str:
    cause = f" ({why})" if why else ""
    return (
        f"No host could be reached for {seconds:.0f} s{cause}. "
        "Check the proxy, the resolver and the network, or raise --give-up-after."
    )
