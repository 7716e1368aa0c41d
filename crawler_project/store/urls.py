"""Parse the URL of a Sentinel group or a Cluster, which redis-py does not read."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from crawler_project.errors import UsageError, printable

Address = tuple[str, int]

CLUSTER_SHARDS = 16
MAX_SHARDS = 1024

_GROUP_URL = re.compile(r"(rediss?)\+(sentinel|cluster)://")


@dataclass(frozen=True)
class GroupUrl:
    """The parts of a `redis[s]+sentinel://` or `redis[s]+cluster://` URL."""

    is_cluster: bool
    uses_tls: bool
    nodes: list[Address]  # the Sentinels, or the Cluster's startup nodes
    master_name: str
    shards: int
    sentinel_login: dict[str, str] = field(repr=False)
    # A plain URL with the login, database and options of every data node. Its host is a dummy.
    node_url: str = field(repr=False)


def names_a_group(url: str) -> bool:
    """Whether the URL has the scheme of a Sentinel group or a Cluster."""
    return bool(_GROUP_URL.match(url))


def parse_group_url(url: str) -> GroupUrl | None:
    """Return None for any other scheme. Raise ValueError if the URL is malformed."""
    match = _GROUP_URL.match(url)
    if not match:
        return None
    scheme, is_cluster = match[1], match[2] == "cluster"
    # urlsplit refuses the brackets of IPv6 addresses in a list of hosts.
    parts = urlsplit(url.replace("[", "%5B").replace("]", "%5D"))
    userinfo, at, hosts = parts.netloc.rpartition("@")
    nodes = [_address(unquote(host), 6379 if is_cluster else 26379) for host in hosts.split(",")]
    master_name, _, database = parts.path.strip("/").partition("/")
    query = dict(parse_qsl(parts.query))
    shards = int(query.pop("shards", CLUSTER_SHARDS if is_cluster else 1))
    if not 1 <= shards <= MAX_SHARDS:
        raise ValueError(f"shards must be from 1 to {MAX_SHARDS}")
    if not (is_cluster or master_name):
        raise ValueError("it must name the master, as in redis+sentinel://host:26379/mymaster")
    login = {
        name: query.pop(f"sentinel_{name}")
        for name in ("username", "password")
        if f"sentinel_{name}" in query and not is_cluster
    }
    node_url = f"{scheme}://{userinfo}{at}localhost/{database or 0}?{urlencode(query)}"
    return GroupUrl(is_cluster, scheme == "rediss", nodes, master_name, shards, login, node_url)


def invalid_url(url: str, error: Exception) -> UsageError:
    """Return the one-line error for a malformed Redis URL, without its password."""
    # The error's own text may quote a password that holds a "/" or a "#".
    why = "" if "@" in url else f" ({error})"
    return UsageError(
        f"{printable(url)} is not a Redis URL{why}. It looks like "
        "redis://:password@host:6379/0, with special characters percent-encoded."
    )


def _address(text: str, default_port: int) -> Address:
    parts = urlsplit("//" + text)
    if not parts.hostname:
        raise ValueError("a host name is missing")
    return parts.hostname, parts.port or default_port
