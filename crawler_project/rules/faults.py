"""Which failures may be the worker's own, and not the host's."""

from crawler_project.errors import printable
from crawler_project.model.http import FetchError, Reply
from crawler_project.rules import urls

_NETWORK_CODES = frozenset({"connection", "dns", "timeout", "tls", "truncated"})
# A proxy answers with these when it cannot reach the host.
_GATEWAY_STATUSES = frozenset({502, 503, 504})


def may_be_ours(reply: Reply, proxy: str | None) -> bool:
    """Whether a dead proxy, resolver or network would give this reply too."""
    if reply.error:
        return reply.error.code in _NETWORK_CODES
    return bool(proxy) and reply.status in _GATEWAY_STATUSES


def proxy_name(proxy: str) -> str:
    """Return a proxy's host and port, without its password."""
    url = urls.resolve(proxy if "://" in proxy else "http://" + proxy)
    return urls.host_of(url) if url else printable(proxy)


def proxy_error(proxy: str, why: str) -> FetchError:
    details = f"the proxy {proxy_name(proxy)} cannot be used ({why})"
    return FetchError("connection", details, transient=True, source="proxy")


def offline_message(seconds: float, why: str) -> str:
    cause = f" ({why})" if why else ""
    return (
        f"No host could be reached for {seconds:.0f} s{cause}. "
        "Check the proxy, the resolver and the network, or raise --give-up-after."
    )
