"""Keys that all crawls share, which a Redis user may be forbidden to touch."""

from typing import Any

from crawler_project.errors import CrawlError
from crawler_project.store.server import Server, Unavailable


def call_if_allowed(server: Server, key: str, *command: str, needs: tuple[str, ...] = ()) -> Any:
    """Return the reply, or None if Redis refuses the command or would refuse that in `needs`."""
    try:
        if server.allows(key, *(needs or command)):
            return server.call(key, *command)
    except Unavailable:
        raise
    except CrawlError:
        pass  # Redis 6.2 cannot be asked beforehand, and refuses here
    return None
