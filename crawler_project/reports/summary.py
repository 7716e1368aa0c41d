"""A crawl's state, counts and warnings: what `status`, `list` and the dashboard all show."""

from collections import Counter

from crawler_project.frontier import traps
from crawler_project.frontier.overview import Overview
from crawler_project.frontier.scripts import TAKEN_BACK
from crawler_project.model.status import CrawlWarning, Status, WorkerStatus
from crawler_project.reports.traps import trap_warning
from crawler_project.reports.warnings import read_warnings
from crawler_project.rules import credentials, walls

_HELD_PATTERNS = 100


def summarize(overview: Overview) -> Status:
    """Return the status without its details. This asks Redis only for the examples of warnings."""
    snapshots, workers = overview.snapshots, overview.workers
    counters: Counter[str] = Counter()
    for snapshot in snapshots:
        counters.update(snapshot.counters)
    if counters["sitemaps"]:  # their pages took the crawl past its seeds
        del counters["warning:nofollow"]
    if not (credentials.has_session(overview.options) or _is_mostly_walled(counters)):
        del counters["warning:login-wall"]
    trapped = _count_held_links(overview, counters)
    failed, skipped = under("failed:", counters), under("skipped:", counters)
    return Status(
        overview.crawl.name,
        _state(overview),
        discovered=sum(snapshot.discovered + snapshot.deeper for snapshot in snapshots),
        fetched=counters["fetched"],
        failed=sum(failed.values()),
        skipped=sum(skipped.values()),
        queued=sum(snapshot.queued + snapshot.deeper for snapshot in snapshots),
        delayed=sum(snapshot.delayed for snapshot in snapshots),
        leased=sum(snapshot.leased for snapshot in snapshots),
        seeds=overview.seeds,
        rate=round(float(sum(about["rate"] for about in workers.values())), 1),
        failed_by=failed,
        skipped_by=skipped,
        cut=under("cut:", counters),
        changes=under("change:", counters),
        workers=[
            WorkerStatus(n, w["leased"], w["pages"], w["rate"]) for n, w in sorted(workers.items())
        ],
        refused=overview.refused,
        by_status=dict(sorted(under("status:", counters).items())),
        items=counters["items"],
        simplified=counters["simplified"],
        browser=under("browser:", counters),
        warnings=[*read_warnings(overview, under("warning:", counters)), *trapped],
    )


def totals(overview: Overview) -> dict[str, int]:
    """Return the counters as if nothing had ever been taken back. These only grow."""
    sums: Counter[str] = Counter()
    for snapshot in overview.snapshots:
        for name, count in snapshot.counters.items():
            sums[name.removeprefix(TAKEN_BACK)] += count
    return dict(sums)


def _state(overview: Overview) -> str:
    if overview.is_finished:
        return "finished"
    if overview.is_paused:
        return "paused"
    if not overview.seeds and not any(snapshot.discovered for snapshot in overview.snapshots):
        return "waiting"
    return "running" if overview.workers else "idle"


def _is_mostly_walled(counters: Counter[str]) -> bool:
    count, at_seeds = counters["warning:login-wall"], counters["walled_seeds"]
    return walls.is_worth_a_warning(count, at_seeds, counters["fetched"])


def _count_held_links(overview: Overview, counters: Counter[str]) -> list[CrawlWarning]:
    """Add the links that the trap guard holds to those that are cut, and return its warning."""
    shards = overview.trapped
    held, kept = map(sum, zip((0, 0), *map(traps.count_held, shards), strict=True))
    repeats = counters["cut:trap"] if overview.options.trap_guard else 0
    counters["cut:trap"] += held
    patterns = [each for shard in shards for each in traps.held_patterns(shard, _HELD_PATTERNS)]
    return [trap_warning(patterns, held, kept, repeats)] if held or repeats else []


def under(prefix: str, counters: Counter[str]) -> dict[str, int]:
    """Return the counts whose names have the prefix, without it, the largest first."""
    counts = (each for each in counters.most_common() if each[0].startswith(prefix))
    return {name.removeprefix(prefix): count for name, count in counts if count > 0}
