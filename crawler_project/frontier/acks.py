"""A lease's outcome as the arguments of the script that ends it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from crawler_project.errors import printable
from crawler_project.frontier import codec
from crawler_project.frontier.cache import pack_robots
from crawler_project.frontier.codec import Group
from crawler_project.frontier.shard import Argument, Call
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done, Outcome, Report, Retry

_LEASE_WEIGHT = 8


def age_of(sent_at: float | None) -> int:
    return -1 if sent_at is None else int((time.monotonic() - sent_at) * 1000)


@dataclass(slots=True)
class Ack:
    lease: Lease
    outcome: Outcome
    script: str
    details: list[Argument]
    weight: int = _LEASE_WEIGHT

    def arguments(self) -> list[Argument]:
        """Return what `read_ack` in leases.lua reads, then the script's own part."""
        news = self.outcome.news
        return [
            self.lease.token,
            age_of(self.outcome.sent_at),
            news.health,
            news.good_url and codec.plain_line(news.good_url),
            int(news.new_page),
            news.probe_at,
            int(news.hold * 1000),
            news.why and printable(news.why),
            *self.details,
        ]


def commit(lease: Lease, outcome: Outcome, groups: list[Group], found: bytes, keep: bool) -> Ack:
    """leased -> done, with `groups` to queue and `found` for the producer."""
    done = outcome.step
    assert isinstance(done, Done)
    record, counters = done.record, codec.pack_counters(done.counters)
    if record.attempts == 0 and not lease.deaths:
        counters += " refunded=1"  # nothing was requested, so max-pages gets its page back
    failure = ""
    if done.again:
        undo = {name: 1 for name in done.counters if name.startswith(("failed:", "change:"))}
        reason = printable(record.error or f"HTTP {record.status}")
        task = codec.host_of(done.again), *codec.pack_task(done.again)
        failure = "\n".join((codec.pack_counters(undo), reason, *task))
    details: list[Argument] = [
        codec.pack_record(record) if keep else b"",
        record.url if lease.task.replaces else "",
        counters,
        failure,
        found,
        *codec.group_arguments(groups),
    ]
    return Ack(lease, outcome, "commit", details, _LEASE_WEIGHT + sum(g.weight for g in groups))


def other(lease: Lease, outcome: Outcome) -> Ack:
    """Any ack that leaves no record."""
    match outcome.step:
        case Retry(task, delay):
            return Ack(lease, outcome, "retry", [int(delay * 1000), *codec.pack_task(task)])
        case Report(result, text, crawl_delay):
            content = printable(text) if result == "given-up" else pack_robots(text)
            return Ack(lease, outcome, "report", [result, content, int(crawl_delay * 1000)])
    return Ack(lease, outcome, "release", [])


def calls(acks: list[Ack]) -> Iterator[Call]:
    """Gather acks into as few calls as stay light enough."""
    for script in dict.fromkeys(ack.script for ack in acks):
        arguments: list[Argument] = []
        weight = 0
        for ack in acks:
            if ack.script != script:
                continue
            if arguments and weight + ack.weight > codec.MAX_WEIGHT:
                yield script, arguments
                arguments, weight = [], 0
            arguments += ack.arguments()
            weight += ack.weight
        yield script, arguments
