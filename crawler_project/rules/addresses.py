"""The guard that keeps a crawl of the public web out of the networks that it runs in."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from crawler_project.model.http import FetchError

ALL_NETWORKS = frozenset({"loopback", "private", "link-local"})

_NAT64 = IPv6Network("64:ff9b::/96")


@lru_cache(maxsize=4096)
def kind_of(address: str) -> str | None:
    """Return the kind of a non-public address; None for a public one, or for a name."""
    if address.rstrip(".").rpartition(".")[2] == "localhost":
        return "loopback"
    try:
        ip = ip_address(address)
    except ValueError:
        return None
    if isinstance(ip, IPv6Address):
        translated = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    if ip.is_loopback or ip.is_unspecified:
        return "loopback"
    if ip.is_link_local:
        return "link-local"
    return None if ip.is_global and not ip.is_multicast else "private"


def check_address(name: str, address: str, allowed_networks: frozenset[str]) -> None:
    """Raise FetchError unless the host `name` may be reached at `address`."""
    kind = kind_of(address)
    if kind and kind not in allowed_networks:
        raise FetchError(
            "blocked-address",
            f"{name} is at the {kind} address {address} (--allow-private permits it)",
        )
