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


def is_in_this_process(name: str) -> bool:
    return name.rpartition("-")[0] == worker_name().rpartition("-")[0]


def live_workers(crawl: Crawl, now: int) -> dict[str, dict[str, Any]]:
    """Return each worker's description from its latest heartbeat."""
    flat = crawl.home.command("HGETALL", "workers")
    for name, entry in pairs(flat):
        if now - int(entry.split(b" ", 1)[0]) > _FORGOTTEN_AFTER_MS:
            crawl.home.command("HDEL", "workers", name)
    return alive(flat, now)


def alive(flat: list[bytes], now: int) -> dict[str, dict[str, Any]]:
    """Return the same from the contents of the key `workers`."""
    entries = ((name, *entry.split(b" ", 1)) for name, entry in pairs(flat))
    return {
        name.decode(): json.loads(description)
        for name, heard_at, description in entries
        if now - int(heard_at) < _SILENT_AFTER_MS
    }


def offline_for(workers: dict[str, dict[str, Any]]) -> float:
    """Return for how many seconds all of these workers have reached no host."""
    return float(min((about.get("offline", 0) for about in workers.values()), default=0))
