"""How soon `--revisit` notices changes, beside an even schedule with as many requests.

This simulates time. The pages change at random (a Poisson process), with mean times between
changes that lie evenly on a logarithmic scale from an hour to a year. The schedule is the
crawler's own rule, and starts knowing nothing.
"""

import random
from bisect import bisect_left
from collections.abc import Iterator
from statistics import fmean, median

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result
from crawler_project.model.visits import History
from crawler_project.options import Intervals
from crawler_project.rules.revisits import after_visit

HOUR, YEAR = 3600, 365 * 86400
_LIMITS = "1h-30d"
# Not 0, which in a history means "never".
_START = 1.0


def measure(plan: Plan) -> Result:
    return simulate(plan.size(1000, 50), YEAR)


def simulate(pages: int, seconds: float) -> Result:
    rng, limits, end = random.Random(1), Intervals.parse(_LIMITS), _START + seconds
    periods = [HOUR * (YEAR / HOUR) ** (n / (pages - 1)) for n in range(pages)]
    changes = [list(_changes(rng, period, end)) for period in periods]
    learnt = [list(_visits(times, limits, end)) for times in changes]
    requests = sum(at < end for visits in learnt for at in visits)
    gap = pages * seconds / requests
    even = [
        [_START + offset + n * gap for n in range(int(seconds / gap) + 2)]
        for offset in (rng.uniform(0, gap) for _ in periods)
    ]
    rows = {"--revisit " + _LIMITS: _score(changes, learnt), "even": _score(changes, even)}
    return {"pages": pages, "requests": requests, "gap": gap / HOUR, "rows": rows}


def _changes(rng: random.Random, period: float, end: float) -> Iterator[float]:
    now = _START
    while (now := now + rng.expovariate(1 / period)) < end:
        yield now


def _visits(changes: list[float], limits: Intervals, end: float) -> Iterator[float]:
    """Yield the times of a page's visits after its first, up to one beyond the end."""
    history, now, seen = History("", _START, 0.0), _START, 0
    while now < end:
        has_changed = bisect_left(changes, now) > seen
        seen = bisect_left(changes, now)
        history = after_visit(history, has_changed, limits, now)
        now += history.interval
        yield now


def _score(changes: list[list[float]], visits: list[list[float]]) -> dict[str, float]:
    delays = [
        [(seen[bisect_left(seen, at)] - at) / HOUR for at in times]
        for times, seen in zip(changes, visits, strict=True)
    ]
    of_all = [delay for page in delays for delay in page]
    by_page = fmean(fmean(page) for page in delays if page)
    return {"mean": fmean(of_all), "median": median(of_all), "by_page": by_page}


def render(result: Result) -> str:
    head = ["schedule", "hours until a change is seen: mean", "median", "mean of the pages' means"]
    rows = [[name, *row.values()] for name, row in result["rows"].items()]
    return (
        f"{table(head, rows)}\n\n{result['pages']:,} pages for a year, {result['requests']:,} "
        f"requests each way. The even schedule visits a page every {result['gap']:.1f} hours."
    )
