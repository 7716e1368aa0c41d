"""Opening a crawl that an earlier release stored. docs/storage.md lists the formats."""

import logging
import time

from crawler_project.errors import CrawlError
from crawler_project.frontier.scripts import source
from crawler_project.frontier.shard import Shard

logger = logging.getLogger(__name__)

_UNCHANGED = (
    "seen queue hosts ready leases deadlines delayed robots records replaced failed found held "
    "answers transit options cookies workers refused feeds budget producer bloom"
)
# The keys of format 1, each with its name in format 2.
_KEYS = {name: name for name in _UNCHANGED.split()} | {"tally": "counters", "roots": "scope"}
# A worker sends a heartbeat every second.
_SILENT_AFTER_MS = 3000


def from_format_1(name: str, shards: list[Shard]) -> None:
    """Migrate a crawl, or finish migrating it. Several processes may do this at once.

    Each shard is migrated in one step. The home shard goes first, so that the old release
    refuses the crawl from then on, and stays marked as `migrating` until all are done.
    """
    home = shards[0]
    _wait_for_old_workers(name, home)
    for shard in shards:
        keys = [shard.key("meta"), shard.key("absent"), shard.key("producer")]
        for old, new in _KEYS.items():
            keys += shard.key(old, 1), shard.key(new)
        shard.commands([("EVAL", source("migrate"), len(keys), *keys, int(shard is home))])
    if home.command("HDEL", "meta", "migrating"):
        logger.info("Migrated the crawl %r from format 1 to format 2.", name)


def _wait_for_old_workers(name: str, home: Shard) -> None:
    """Raise CrawlError if one still sends heartbeats. One that was just killed does not."""
    first = None
    while True:
        (seconds, micros), entries = home.commands([("TIME",), ("HVALS", home.key("workers", 1))])
        latest = max((int(entry.split(b" ", 1)[0]) for entry in entries), default=0)
        if int(seconds) * 1000 + int(micros) // 1000 - latest > _SILENT_AFTER_MS:
            return
        if latest != (first := first or latest):
            raise CrawlError(
                f"The crawl {name!r} is stored in format 1, and workers of the earlier release "
                "are working on it. Stop them, then repeat this command to migrate it. "
                "The crawl is untouched."
            )
        time.sleep(0.2)
