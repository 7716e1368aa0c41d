"""The workers of a crawl: their names, and which of them are alive."""

import json
import os
import secrets
import socket
from typing import Any

from crawler_project.errors import printable
from crawler_project.frontier.crawl import Crawl, pairs

_SILENT_AFTER_MS = 5000
_FORGOTTEN_AFTER_MS = 3_600_000


def worker_name() -> str:
    return printable(f"{socket.gethostname()[:24]}-{os.getpid()}-{secrets.token_hex(2)}")


def live_workers(crawl: Crawl, now: int) -> dict[str, dict[str, Any]]:
    """Return each worker's description from its latest heartbeat."""
    workers = {}
    for name, entry in pairs(crawl.home.command("HGETALL", "workers")):
        heard_at, description = entry.split(b" ", 1)
        if now - int(heard_at) < _SILENT_AFTER_MS:
            workers[name.decode()] = json.loads(description)
        elif now - int(heard_at) > _FORGOTTEN_AFTER_MS:
            crawl.home.command("HDEL", "workers", name)
    return workers


def offline_for(workers: dict[str, dict[str, Any]]) -> float:
    """Return for how many seconds all of these workers have reached no host."""
    return float(min((about.get("offline", 0) for about in workers.values()), default=0))
