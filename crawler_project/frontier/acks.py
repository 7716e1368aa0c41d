"""Acknowledgements (acks): a lease's outcome, as the arguments of the script that ends it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from crawler_project.errors import printable
from crawler_project.frontier import codec, revisits, traps
from crawler_project.frontier.cache import pack_robots
from crawler_project.frontier.codec import Group
from crawler_project.frontier.shard import Argument, Call
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Cut, Defer, Done, HostChecked, Outcome, Retry
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.traps import Hold
from crawler_project.rules import duplicates, pace, rounds, tasks

LEASE_WEIGHT = 8
# The counters of a failed page that `retry-failed` takes back.
_TAKEN_BACK = ("failed:", "change:", "status:", "warning:", "items", "simplified", "browser:")


def age_of(sent_at: float | None) -> int:
    """Return the ms since a request went out, or -1 if none did."""
    return -1 if sent_at is None else int((time.monotonic() - sent_at) * 1000)


@dataclass(slots=True)
class Ack:
    lease: Lease
    outcome: Outcome
    script: str
    own_arguments: list[Argument]
    weight: int = LEASE_WEIGHT
    # Whether a commit needs commit_detailed.lua.
    has_details: bool = False
    # The local strategy claims these in the same round trip, before the ack.
    to_claim: list[Group] = field(default_factory=list)
    # The tasks that wait for their level. `outcome` has only the others.
    deeper: list[Task] = field(default_factory=list)

    def arguments(self) -> list[Argument]:
        """Return what `read_ack` in leases.lua reads, then the script's own part."""
        outcome, health = self.outcome, self.outcome.health
        arguments: list[Argument] = [
            self.lease.token,
            age_of(outcome.sent_at),
            "1" if outcome.reached else "0",
            pace.state_of(self.lease, outcome),
            health.good_url and codec.plain_line(health.good_url),
            "0",
        ]
        if health.new_page or health.probe_at or health.hold or health.why:
            why = health.why and printable(health.why)
            arguments[-1:] = 1, int(health.new_page), health.probe_at, int(health.hold * 1000), why
        return arguments + self.own_arguments


def commit(lease: Lease, outcome: Outcome, groups: list[Group], found: bytes, keep: bool) -> Ack:
    """leased -> done, with `groups` to queue and `found` for the producer."""
    task, done = lease.task, outcome.step
    visit = revisits.pack_visit(outcome.next_visit) if outcome.next_visit else ""
    details: list[Argument]
    if isinstance(done, Done):
        counters = codec.pack_counters(done.counters)
        was_not_requested = done.record.attempts == 0 and not (lease.deaths or task.history)
        if was_not_requested or done.is_refunded:
            counters += " refunded=1"
        record = codec.pack_record(done.record) if keep and done.is_recorded else b""
        items = codec.pack(done.items) if done.items else b""
        own: list[Argument] = [record, counters, done.access, found]
        own.append(b"" if done.failed_task else items)
        details = [
            done.record.url if task.replaces else "",
            _failure(done),
            tasks.id_of(task) if task.replaces or done.failed_task else "",
            items if done.failed_task else b"",
            "\n".join(_examples(done)) if done.warnings else "",
            tasks.repeat_key(task) if keep and task.replaces and not visit else "",
            _claim(done.record, task.before) if record else "",
            visit,
        ]
    else:  # it is cut, or the task that replaces it is counted in its place
        # That task has another id, so the items of an earlier, failed try must go now.
        url, task_id = (task.url, tasks.id_of(task)) if task.replaces else ("", "")
        counters = "discovered=-1"
        if not (visit and isinstance(done, Cut)):  # that page stays in the crawl
            counters += " refunded=1" + (f" cut:{done.limit}=1" if isinstance(done, Cut) else "")
        own, details = [b"", counters, "", found, b""], [url, "", task_id, b"", "", "", "", visit]
    details = details if any(details) else []
    own += len(details), *details, *codec.group_arguments(groups)
    weight = LEASE_WEIGHT * (2 if visit else 1) + sum([group.weight for group in groups])
    return Ack(lease, outcome, "commit", own, weight, has_details=bool(details))


def _claim(record: Record, before: Record | None) -> str:
    """Return what `claim_text` in lua/includes/originals.lua reads."""
    is_answer = record.ok or rounds.is_gone(record)
    earlier = rounds.last_good(before).text_digest if before and is_answer else None
    if not (earlier or record.text_digest):
        return ""
    return f"{earlier or ''} {record.text_digest or ''} {duplicates.claim(record)}"


def _examples(done: Done) -> list[str]:
    return [f"{code} {printable(text)}" for code, text in done.warnings.items()]


def _failure(done: Done) -> str:
    """Return the entry for `retry-failed`: what to take back, the reason, the task."""
    if (task := done.failed_task) is None:
        return ""
    counts = {name: n for name, n in done.counters.items() if name.startswith(_TAKEN_BACK)}
    reason = printable(done.record.error or f"HTTP {done.record.status}")
    taken_back = "\t".join([codec.pack_counters(counts), *_examples(done)])
    return "\n".join((taken_back, reason, codec.host_of(task), *codec.pack_task(task)))


def other(lease: Lease, outcome: Outcome) -> Ack:
    """Return the `Ack` for an outcome that is not a commit, and so leaves no record."""
    match outcome.step:
        case Retry(task, delay):
            return Ack(lease, outcome, "retry", [int(delay * 1000), *codec.pack_task(task)])
        case Defer():
            return Ack(lease, outcome, "retry", [-1, *codec.pack_task(lease.task)])
        case Hold() as hold:
            return Ack(lease, outcome, "hold", traps.hold_arguments(lease.task, hold))
        case HostChecked(result, text, crawl_delay):
            content = pack_robots(text) if result == "answered" else printable(text)
            return Ack(lease, outcome, "host_checked", [result, content, int(crawl_delay * 1000)])
    return Ack(lease, outcome, "release", [])


def calls(acks: list[Ack]) -> Iterator[Call]:
    """Batch acks into as few script calls as `codec.MAX_WEIGHT` allows."""
    by_script: dict[str, list[Ack]] = {}
    for ack in acks:
        by_script.setdefault(ack.script, []).append(ack)
    for script, some in sorted(by_script.items()):
        if any(ack.has_details for ack in some):
            script = "commit_detailed"
        arguments: list[Argument] = []
        weight = 0
        for ack in some:
            if arguments and weight + ack.weight > codec.MAX_WEIGHT:
                yield script, arguments
                arguments, weight = [], 0
            arguments += ack.arguments()
            weight += ack.weight
        yield script, arguments
