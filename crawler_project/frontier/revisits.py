"""The schedule of `--revisit` in Redis. `rules/revisits.py` has the rules."""

import time
import zlib
from collections.abc import Iterator, Mapping

from crawler_project.errors import printable
from crawler_project.frontier import codec, records, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Argument, Call, Shard
from crawler_project.model.task import Task
from crawler_project.model.visits import NextVisit
from crawler_project.options import Intervals
from crawler_project.rules import revisits, tasks, urls

_ADOPTED_AT_ONCE = 100


def pack_visit(visit: NextVisit) -> str:
    """Return what `schedule` in lua/includes/visits.lua reads."""
    task = visit.task
    head = f"{visit.id} {int(visit.wait * 1000)} {int(visit.least_wait * 1000)} {task.url}"
    return "\n".join((head, printable(visit.problem), codec.host_of(task), *codec.pack_task(task)))


def adopt_some(shard: Shard, revisit: str) -> bool:
    """Schedule the next few pages that were recorded without `--revisit`.

    Return whether there may be more. Any worker may do this, and it is safe to repeat.
    """
    round_number, after = shard.command("HMGET", "meta", "round", "adopted")
    page = records.read_page(shard, after.decode() if after else streams.START)
    limits, calls = Intervals.parse(revisit), list[Call]()
    for at in range(0, len(page), _ADOPTED_AT_ONCE):
        some = page[at : at + _ADOPTED_AT_ONCE]
        arguments: list[Argument] = [round_number, some[-1][0]]
        for position, record in some:
            if visit := revisits.first_visit(record, limits, time.time()):
                arguments += position, pack_visit(visit)
        calls.append(("adopt", arguments))
    if calls:
        list(shard.run_all(calls))
    return len(calls) > 1


def mark_former_duplicates(shard: Shard, leased: list[Task]) -> None:
    """Find the visits of pages that were duplicates of a page that has changed or gone."""
    visits = [(t, t.before) for t in leased if t.history and t.before and t.before.text_digest]
    if visits:
        digests = (str(before.text_digest) for _, before in visits)
        claims = shard.command("HMGET", "originals", *digests)
        for (task, before), claim in zip(visits, claims, strict=True):
            if not claim:
                task.before = revisits.as_former_duplicate(before)


def note_lastmods(crawl: Crawl, lastmods: Mapping[str, str]) -> None:
    by_shard: dict[Shard, list[Argument]] = {}
    for url, lastmod in lastmods.items():
        entry = tasks.id_of(Task(url)), zlib.crc32(lastmod.encode(errors="replace"))
        by_shard.setdefault(crawl.shard_of(urls.host_of(url)), []).extend(entry)
    for shard, flat in by_shard.items():
        step = 2 * codec.MAX_WEIGHT
        list(shard.run_all([("lastmod", flat[at : at + step]) for at in range(0, len(flat), step)]))


def count(shard: Shard, now: int) -> tuple[int, int, int]:
    """Return how many pages are scheduled, how many of them are due, and how many are failing."""
    later = "ZCOUNT", shard.key("due"), f"({now}", "+inf"
    sizes = [("HLEN", shard.key(name)) for name in ("visits", "failing")]
    pages, failing, not_due = shard.commands([*sizes, later])
    return pages, max(0, pages - not_due), failing


def some_problems(shard: Shard, most: int) -> Iterator[tuple[str, str]]:
    """Yield the URL and the reason for a few of the pages whose last visit failed."""
    _, flat = shard.command("HSCAN", "failing", 0, "COUNT", most)
    for entry in flat[1::2][:most]:
        url, _, reason = entry.decode().partition("\n")
        yield url, reason
