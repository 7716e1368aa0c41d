"""What the trap guard adds to the CPU of a page, from pairs of runs with it and without.

The difference is small beside the drift of a machine's speed. So the two workers of a pair run
at the same time on one core, where that drift is the same for both.
"""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.markdown import spread, table
from benchmarks.parts.peers import crawl, tiny_and_whole
from benchmarks.plan import BenchError, Plan, Result, say
from benchmarks.rig.crawlers import Job
from benchmarks.rig.nginx import ALL_LOADS, nginx
from benchmarks.rig.redis_server import redis_server

_LOADS = ["postgresql", "python", "queries"]


class _Side(NamedTuple):
    """One of a pair, with a web server and a Redis of its own."""

    job: Job
    origins: dict[str, str]
    log: Path


def measure(plan: Plan) -> Result:
    rows: dict[str, dict[str, list[float]]] = {}
    loads = plan.size(_LOADS, _LOADS[:1])
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        sides = []
        for name in ("off", "on"):
            (folder := plan.scratch / name).mkdir()
            redis = stack.enter_context(redis_server(folder))
            job = Job(folder, redis, [], options={"trap_guard": name == "on"})
            sides.append(_Side(job, *stack.enter_context(nginx(folder, loads))))
        for load in loads:
            row = rows[load] = {"off": [], "on": []}
            for pair in range(plan.repeats):
                say(f"traps, pair {pair + 1}: {load}")
                (off, paths), (on, guarded_paths) = pool.map(partial(_cpu_per_page, load), sides)
                if guarded_paths != paths:
                    raise BenchError(f"The guard changed which pages of {load} were fetched.")
                row["off"].append(off)
                row["on"].append(on)
    return {"rows": rows}


def _cpu_per_page(load: str, side: _Side) -> tuple[float, Result]:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # of this thread and what it starts
    jobs = tiny_and_whole(side.job, side.origins[load])
    tiny, whole = (crawl("shared", job, side.log) for job in jobs)
    return (whole["cpu"] - tiny["cpu"]) / len(whole["paths"]) * 1000, whole["paths"]


def render(result: Result) -> str:
    rows = []
    for load, row in result["rows"].items():
        added = [100 * (on / off - 1) for off, on in zip(row["off"], row["on"], strict=True)]
        shown = f"{median(added):.1f} ({min(added):.0f} to {max(added):.0f})"
        rows.append([ALL_LOADS[load].title, spread(row["off"]), spread(row["on"]), shown])
    return table(["site", "CPU ms per page without", "with the guard", "% added in a pair"], rows)
