"""The names of all crawls in one Redis.

A Redis user who may not touch this key can still crawl. Such a crawl is only missing from
the list, and pools do not find it by themselves.
"""

from crawler_project.errors import CrawlError
from crawler_project.frontier.permissions import call_if_allowed
from crawler_project.store.server import Server

KEY = "crawler-project:crawls"
_NAMES_SHOWN = 20
# A full Redis lets a script go on that has begun with a deletion.
_ADD = "redis.call('SREM', KEYS[1], ARGV[1]) return redis.call('SADD', KEYS[1], ARGV[1])"


def add(server: Server, name: str) -> None:
    call_if_allowed(server, KEY, "EVAL", _ADD, "1", KEY, name)


def remove(server: Server, name: str) -> None:
    call_if_allowed(server, KEY, "SREM", KEY, name)


def names(server: Server) -> list[str]:
    return sorted(name.decode() for name in call_if_allowed(server, KEY, "SMEMBERS", KEY) or ())


def all_names(server: Server) -> list[str]:
    """Like `names`, but raise CrawlError if they cannot be read."""
    if (found := call_if_allowed(server, KEY, "SMEMBERS", KEY)) is None:
        raise CrawlError(
            f"The user of {server.name} may not read the list of crawls, or its key {KEY} is not "
            f"a set. Allow it (ACL SETUSER NAME '~{KEY}'), or use `crawler status --name NAME`."
        )
    return sorted(name.decode(errors="replace") for name in found)


def scan(server: Server, cursor: bytes, count: int) -> tuple[bytes, list[str]]:
    """Return the next cursor, and some names. Raise CrawlError if the user may not read them."""
    cursor, found = server.call(KEY, "SSCAN", KEY, cursor, "COUNT", count)
    return cursor, [name.decode(errors="replace") for name in found]


def is_empty(server: Server) -> bool:
    return not call_if_allowed(server, KEY, "SCARD", KEY)


def choices(server: Server, but: str = "") -> str:
    """Return a sentence, after a space, that lists the crawls in this Redis; or an empty text."""
    if not (found := [name for name in names(server) if name != but]):
        return ""
    listed = ", ".join(repr(name) for name in found[:_NAMES_SHOWN])
    more = f" and {len(found) - _NAMES_SHOWN} more" if found[_NAMES_SHOWN:] else ""
    return f" Choose one with --name: {listed}{more}."
