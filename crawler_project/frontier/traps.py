"""The trap guard's store in Redis. lua/includes/traps.lua outlines it."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace

from crawler_project.frontier import codec
from crawler_project.frontier.shard import Argument, Call, Shard
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome
from crawler_project.model.task import Task
from crawler_project.model.traps import HeldPattern, Hold
from crawler_project.rules.traps import Score, Scores

_ENTRY = re.compile(r"(\w+) (\d+) (\d+) (\d+)")
_MARK = struct.Struct(">IB")
_OBSERVED_AT_ONCE = 8
_RELEASED_AT_ONCE = 100


def observe_calls(ended: list[tuple[Lease, Outcome]]) -> Iterator[Call]:
    """Yield the calls that go before the acks of these leases. The last asks for the scores."""
    observed: list[list[Argument]] = []
    hosts: dict[str, None] = {}
    for lease, outcome in ended:
        if not (outcome.observation or outcome.wants_scores):
            continue
        hosts[host := codec.host_of(lease.task)] = None
        if seen := outcome.observation:
            marks = b"".join(map(_MARK.pack, seen.marks, seen.marks.values()))
            head = lease.token, host, seen.pattern, marks, " ".join(map(str, seen.names))
            costs = seen.cost, seen.sibling_cost, seen.sibling_mark
            credits = " ".join(seen.credits), seen.credit_mark
            observed.append([*head, seen.own_mark, seen.parent_mark, *credits, *costs])
    while hosts:
        some, observed = observed[:_OBSERVED_AT_ONCE], observed[_OBSERVED_AT_ONCE:]
        arguments = [len(some), *(part for each in some for part in each)]
        if not observed:
            arguments, hosts = [*arguments, *hosts], {}
        yield "observe", arguments


def read_scores(result: list[bytes]) -> Iterator[tuple[str, Scores]]:
    for host, text in zip(result[::2], result[1::2], strict=True):
        entries = _ENTRY.findall(text.decode())
        yield host.decode(), {key: Score(int(a), int(b), int(c)) for key, a, b, c in entries}


def hold_arguments(task: Task, hold: Hold) -> list[Argument]:
    _, passed = codec.pack_task(replace(task, guard="passed"))
    names = " ".join(map(str, hold.names))
    why = hold.pattern, hold.name, hold.judged_by, hold.score
    return [*why, names, hold.parent_mark, hold.version, passed]


def release_all(shard: Shard) -> None:
    # Only those that are held by now: with workers running, some will be held again.
    left = shard.command("ZCARD", "trap_links")
    while left > 0 and (count := shard.run("unhold", min(left, _RELEASED_AT_ONCE))):
        left -= count


def count_held(shard: Shard) -> tuple[int, int]:
    """Return how many links are held back, and how many of those are kept."""
    held, kept = shard.commands(
        [("HGET", shard.key("meta"), "trap_held"), ("ZCARD", shard.key("trap_links"))]
    )
    return int(held or 0), kept


def held_patterns(shard: Shard, most: int) -> list[HeldPattern]:
    """Return the patterns that have the most held links."""
    counts = shard.command("ZREVRANGE", "trap_counts", 0, most - 1, "WITHSCORES")
    entries = [entry.decode().split("\n", 2) for entry in counts[::2]]
    examples = entries and shard.commands(
        [
            ("ZRANGEBYLEX", shard.key("trap_links"), f"[{h}\n{i}\n", f"({h}\n{i}\n~", "LIMIT", 0, 1)
            for h, i, _ in entries
        ]
    )
    return [
        HeldPattern(host + name, int(count), _task_in(found[0]) if found else None)
        for (host, _, name), count, found in zip(entries, counts[1::2], examples, strict=True)
    ]


def _task_in(entry: bytes) -> Task:
    host, _, _, context, line = entry.decode().split("\n")
    return codec.unpack_task(host, context, line)
