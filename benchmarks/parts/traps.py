"""What the trap guard adds to the CPU of a page, from pairs of runs with it and without."""

from dataclasses import replace
from statistics import median

from benchmarks.markdown import spread, table
from benchmarks.parts.peers import crawl, tiny_and_whole
from benchmarks.plan import BenchError, Plan, Result, say
from benchmarks.rig.crawlers import Job
from benchmarks.rig.nginx import ALL_LOADS, nginx
from benchmarks.rig.redis_server import redis_server

_LOADS = ["postgresql", "python", "queries"]
# The difference is small beside the machine's noise, so this takes more rounds than `peers`.
_PAIRS_PER_ROUND = 3


def measure(plan: Plan) -> Result:
    rows = {}
    loads = plan.size(_LOADS, _LOADS[:1])
    with nginx(plan.scratch, loads) as (origins, log), redis_server(plan.scratch) as redis:
        for load, origin in origins.items():
            tiny, whole = tiny_and_whole(Job(plan.scratch, redis, []), origin)
            start_up = median(crawl("shared", tiny, log)["cpu"] for _ in range(3))
            cpu_ms: dict[bool, list[float]] = {False: [], True: []}
            for pair in range(plan.repeats * _PAIRS_PER_ROUND):
                say(f"traps, pair {pair + 1}: {load}")
                paths = {}
                for is_on in (False, True)[:: -1 if pair % 2 else 1]:
                    run = crawl("shared", replace(whole, trap_guard=is_on), log)
                    paths[is_on] = run["paths"]
                    cpu_ms[is_on].append((run["cpu"] - start_up) / len(run["paths"]) * 1000)
                if paths[True] != paths[False]:
                    raise BenchError(f"The guard changed which pages of {load} were fetched.")
            rows[load] = {"off": cpu_ms[False], "on": cpu_ms[True]}
    return {"rows": rows}


def render(result: Result) -> str:
    rows = []
    for load, row in result["rows"].items():
        added = [100 * (on / off - 1) for off, on in zip(row["off"], row["on"], strict=True)]
        shown = f"{median(added):.1f} ({min(added):.0f} to {max(added):.0f})"
        rows.append([ALL_LOADS[load].title, spread(row["off"]), spread(row["on"]), shown])
    return table(["site", "CPU ms per page without", "with the guard", "% added in a pair"], rows)
