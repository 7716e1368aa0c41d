"""The instructions that a worker runs for a page, for differences too small for a clock.

Valgrind counts them. It sees neither the kernel nor Redis, and no time lost to the caches.
"""

import re
from dataclasses import replace

from benchmarks.markdown import paired, spread, table
from benchmarks.parts.peers import crawl, sites_of, tiny_and_whole
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS, STRATEGIES, Job
from benchmarks.rig.nginx import serving
from benchmarks.rig.redis_server import redis_server
from benchmarks.rig.software import program

_ROUNDS = 2


def measure(plan: Plan) -> Result:
    counts = plan.scratch / "counts"
    valgrind = program("valgrind"), "--tool=cachegrind", "--cache-sim=no"
    sites = sites_of(plan)
    # The first site has all strategies, so that each row differs from the first in one way.
    others = [name for name in (*STRATEGIES[1:], "tracked") if name in plan.crawlers]
    cases = [(load, "shared") for load in sites] + [(next(iter(sites)), name) for name in others]
    rows: dict[str, list[float]] = {}
    with serving(plan.scratch, sites) as (origins, log), redis_server(plan.scratch) as redis:
        job = Job(plan.scratch, redis, [], wrapper=(*valgrind, f"--cachegrind-out-file={counts}"))

        def count(name: str, seeds: list[str]) -> tuple[int, int]:
            pages = len(crawl(name, replace(job, seeds=seeds), log)["paths"])
            return pages, int(re.findall(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[0])

        for _ in range(min(plan.repeats, _ROUNDS)):
            for load, name in cases:
                title = f"{sites[load].title}: {CRAWLERS[name].title}"
                say(f"instructions: {title}")
                tiny, whole = (count(name, j.seeds) for j in tiny_and_whole(job, origins[load]))
                per_page = (whole[1] - tiny[1]) / (whole[0] - tiny[0])
                rows.setdefault(title, []).append(per_page / 1e6)
    return {"rows": rows}


def render(result: Result) -> str:
    first = next(iter(result["rows"].values()))
    rows = [[title, spread(row), paired(row, first)] for title, row in result["rows"].items()]
    return table(["crawl", "million instructions per page", "times the first row"], rows)
