"""Reads a host's entry, for `status`. lua/includes/hosts.lua has the layout."""

from dataclasses import dataclass
from typing import Any

from crawler_project.rules.pace import Pace


@dataclass(frozen=True)
class StoredHost:
    busy: int
    queued: int
    is_full: bool
    waits_for_domain: bool
    # No request starts before this time, in ms on Redis's clock.
    next_at: int
    crawl_delay: float
    domain: str
    learnt: Pace
    why_held: str


def read_host(entry: bytes) -> StoredHost:
    line, *health = (entry or b"0 0 0 0 0 0 0").decode().split("\n")
    busy, queued, full, next_at, _, _, crawl_delay = map(int, line.split(" ")[:7])
    domain, learnt = [*line.split("\t"), "", ""][1:3]
    numbers: list[Any] = [int(word) for word in learnt.split()]
    return StoredHost(
        busy,
        queued,
        is_full=full == 1,
        waits_for_domain=full == 2,
        next_at=next_at,
        crawl_delay=crawl_delay / 1000,
        domain=domain,
        learnt=Pace(*numbers),
        why_held=health[1] if health else "",
    )
