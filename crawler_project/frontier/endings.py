"""A lease's outcome as the arguments of the script that ends it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from crawler_project.errors import printable
from crawler_project.frontier import packing
from crawler_project.frontier.knowledge import pack_robots
from crawler_project.frontier.packing import Group
from crawler_project.frontier.shard import Argument, Call
from crawler_project.web.task import Done, Lease, Outcome, Report, Retry

_LEASE_WEIGHT = 8


def age_of(sent_at: float | None) -> int:
    return -1 if sent_at is None else int((time.monotonic() - sent_at) * 1000)


@dataclass(slots=True)
class Ending:
    lease: Lease
    outcome: Outcome
    script: str
    details: list[Argument]
    weight: int = _LEASE_WEIGHT

    def arguments(self) -> list[Argument]:
        """Return what `read_ending` in leases.lua reads, then the script's own part."""
        news = self.outcome.news
        return [
            self.lease.token,
            age_of(self.outcome.sent_at),
            news.health,
            news.good_url and packing.plain_line(news.good_url),
            int(news.new_page),
            news.probe_at,
            int(news.hold * 1000),
            news.why and printable(news.why),
            *self.details,
        ]


def commit(lease: Lease, outcome: Outcome, groups: list[Group], found: bytes, keep: bool) -> Ending:
    """leased -> done, with `groups` to queue and `found` for the producer."""
    done = outcome.step
    assert isinstance(done, Done)
    record, tally = done.record, packing.pack_tally(done.tally)
    if record.attempts == 0 and not lease.deaths:
        tally += " refunded=1"  # nothing was requested, so max-pages gets its page back
    failure = ""
    if done.again:
        undo = {name: 1 for name in done.tally if name.startswith(("failed:", "change:"))}
        reason = printable(record.error or f"HTTP {record.status}")
        task = packing.host_of(done.again), *packing.pack_task(done.again)
        failure = "\n".join((packing.pack_tally(undo), reason, *task))
    details: list[Argument] = [
        packing.pack_record(record) if keep else b"",
        record.url if lease.task.replaces else "",
        tally,
        failure,
        found,
        *packing.group_arguments(groups),
    ]
    return Ending(lease, outcome, "commit", details, _LEASE_WEIGHT + sum(g.weight for g in groups))


def other(lease: Lease, outcome: Outcome) -> Ending:
    """Any ending that leaves no record."""
    match outcome.step:
        case Retry(task, delay):
            return Ending(lease, outcome, "retry", [int(delay * 1000), *packing.pack_task(task)])
        case Report(result, text, crawl_delay):
            content = printable(text) if result == "given-up" else pack_robots(text)
            return Ending(lease, outcome, "report", [result, content, int(crawl_delay * 1000)])
    return Ending(lease, outcome, "release", [])


def calls(endings: list[Ending]) -> Iterator[Call]:
    """Gather endings into as few calls as stay light enough."""
    for script in dict.fromkeys(ending.script for ending in endings):
        arguments: list[Argument] = []
        weight = 0
        for ending in endings:
            if ending.script != script:
                continue
            if arguments and weight + ending.weight > packing.MAX_WEIGHT:
                yield script, arguments
                arguments, weight = [], 0
            arguments += ending.arguments()
            weight += ending.weight
        yield script, arguments
