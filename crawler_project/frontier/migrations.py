"""Opening a crawl that an earlier release stored. docs/storage.md lists the formats."""

import logging
import time

from crawler_project.errors import CrawlError
from crawler_project.frontier import codec
from crawler_project.frontier.scripts import source
from crawler_project.frontier.shard import Shard

logger = logging.getLogger(__name__)

_UNCHANGED = (
    "seen queue hosts ready leases deadlines delayed robots records replaced failed found held "
    "answers transit options cookies workers refused feeds budget producer bloom"
)
# The keys of format 1, each with its name in format 2.
_KEYS = {name: name for name in _UNCHANGED.split()} | {"tally": "counters", "roots": "scope"}
# Every second, a worker of format 1 sends a heartbeat, and a producer renews its term.
_SILENT_AFTER_MS = 3000
_PRODUCER_TERM_MS = 5000
_HOSTS_AT_ONCE = 100


def from_format_1(name: str, shards: list[Shard]) -> None:
    """Migrate a crawl, or finish migrating it. Several processes may do this at once.

    Each shard is migrated in one step. The home shard goes first, so that the old release
    refuses the crawl from then on, and stays marked as `migrating` until all are done.
    """
    home = shards[0]
    _wait_for_old_processes(name, home)
    for shard in shards:
        keys = [shard.key("meta"), shard.key("absent"), shard.key("producer")]
        for old, new in _KEYS.items():
            keys += shard.key(old, 1), shard.key(new)
        shard.commands([("EVAL", source("migrate"), len(keys), *keys, int(shard is home))])
        if shard.server.has_replica(shard.key("meta")):
            # Once `migrating` is gone, nothing would migrate a shard that a failover set back.
            shard.run("mark", durable=True)
    if home.command("HDEL", "meta", "migrating"):
        logger.info("Migrated the crawl %r from format 1 to format 2.", name)


def add_domains(shards: list[Shard]) -> None:
    """Store the domain of each host that lacks one. Workers may run meanwhile, and do the same."""
    if shards[0].command("HEXISTS", "meta", "has_domains"):
        return
    for shard in shards:
        cursor = None
        while cursor != b"0":
            cursor, flat = shard.command("HSCAN", "hosts", cursor or 0, "COUNT", _HOSTS_AT_ONCE)
            shard.run("set_domains", *(codec.with_domain(name.decode()) for name in flat[::2]))
    shards[0].run("set", "has_domains", 1)


def has_unknown_spider(home: Shard) -> bool:
    """Whether only workers of format 1 have joined the crawl. They did not name their spider."""
    fields = "migrated_from", "seed_key", "has_domains"
    is_migrated, had_worker, had_new_worker = home.command("HMGET", "meta", *fields)
    return bool(is_migrated and had_worker and not had_new_worker)


def _wait_for_old_processes(name: str, home: Shard) -> None:
    """Raise CrawlError if a worker or a producer still runs. One that was just killed does not."""
    first, silence = _last_heartbeat(home)
    # A heartbeat lies in the future if a --state folder came from a machine with another clock.
    deadline = time.monotonic() + (_SILENT_AFTER_MS - max(silence, 0)) / 1000
    while time.monotonic() < deadline:
        time.sleep(0.1)
        if _last_heartbeat(home)[0] > first:
            raise CrawlError(
                f"The crawl {name!r} is stored in format 1, and workers or a producer of the "
                "earlier release are working on it. Stop them, then repeat this command to "
                "migrate it. The crawl is untouched."
            )


def _last_heartbeat(home: Shard) -> tuple[int, int]:
    """Return when a process of format 1 was last heard, and how long ago that is, in ms."""
    (seconds, micros), workers, (stored_format, producer_ends) = home.commands(
        [
            ("TIME",),
            ("HVALS", home.key("workers", 1)),
            ("HMGET", home.key("meta"), "format", "producer:ends"),
        ]
    )
    times = [int(entry.split(b" ", 1)[0]) for entry in workers]
    if stored_format == b"1" and producer_ends:  # in format 2, it is a new producer's
        times.append(int(producer_ends) - _PRODUCER_TERM_MS)
    latest = max(times, default=0)
    return latest, int(seconds) * 1000 + int(micros) // 1000 - latest
