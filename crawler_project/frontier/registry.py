"""The names of all crawls in one Redis.

This is the one key outside a crawl's own. A Redis user who may not touch it can still
crawl; such a crawl is only missing from the list.
"""

from typing import Any

from crawler_project.errors import CrawlError
from crawler_project.store.server import Server, Unavailable

KEY = "crawler-project:crawls"
# Redis 7 can be asked first, which keeps a refusal out of the administrator's ACL log.
_MAY_USE = "return not rawget(redis, 'acl_check_cmd') or redis.acl_check_cmd(unpack(ARGV))"


def add(server: Server, name: str) -> None:
    _call(server, "SADD", name)


def remove(server: Server, name: str) -> None:
    _call(server, "SREM", name)


def names(server: Server) -> list[str]:
    return sorted(name.decode() for name in _call(server, "SMEMBERS") or ())


def _call(server: Server, command: str, *arguments: str) -> Any:
    try:
        if server.call(KEY, "EVAL", _MAY_USE, 0, command, KEY, *arguments):
            return server.call(KEY, command, KEY, *arguments)
    except Unavailable:
        raise
    except CrawlError:
        pass
    return None
