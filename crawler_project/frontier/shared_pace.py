"""The keys through which all crawls keep one pace for each host.

`lua/includes/shared_pace.lua` has the rule. A crawl that cannot reach these keys uses two of its
own in their place.
"""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from crawler_project.frontier.permissions import call_if_allowed
from crawler_project.store.server import Server

NAMES = ("pace", "old_pace")

_is_allowed: WeakKeyDictionary[Server, bool] = WeakKeyDictionary()


def shared_key(server: Server, name: str, common_tag: str) -> str | None:
    """Return the key that all crawls use, if this one can.

    A script on a Cluster reaches one slot, so there the crawls need a tag in common.
    """
    if server.is_cluster and not common_tag:
        return None
    key = (
        f"crawler-project:{{{common_tag}}}:{name}"
        if server.is_cluster
        else f"crawler-project:{name}"
    )
    if server not in _is_allowed:
        write = "HSET", key, "a", "b"
        _is_allowed[server] = call_if_allowed(server, key, "HLEN", key, needs=write) is not None
    return key if _is_allowed[server] else None


def leave(server: Server, keys: Iterable[str], crawl_id: str, is_last: bool) -> None:
    """Free the slots of a crawl that was deleted. The last crawl deletes the keys."""
    for key in keys:
        server.call(key, *(("UNLINK", key) if is_last else ("HDEL", key, f" {crawl_id}")))


def other_crawls(field: bytes | None, crawl_id: str) -> int:
    """Return how many other crawls use a host or wait for it, by its field in `pace`."""
    parts = (part.split() for part in (field or b"").decode().split(";") if part)
    return sum(part[0] != crawl_id and (part[1], part[4]) != ("0", "0") for part in parts)
