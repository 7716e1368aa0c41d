"""A broad crawl: many slow hosts, each with a delay between requests.

wget2 has no delay per host, and WebCrawler takes one seed, so neither takes part.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS, Job
from benchmarks.rig.generated import generated_web
from benchmarks.rig.processes import keep_running, wait_until
from benchmarks.rig.redis_server import redis_server
from benchmarks.rig.requestlog import Hit

HOSTS = 1000
LATENCY = 0.1
DELAY = 2
# So few that four workers together stay below what politeness allows.
SMALL_CONCURRENCY = 8
# Stock counts a request that waits out its host's delay as under way, so it needs one per host.
CONCURRENCY = {"shared": 128, "stock": HOSTS, "crawlee": 128}


def measure(plan: Plan) -> Result:
    names = [name for name in CONCURRENCY if name in plan.crawlers]
    for name in names:
        CRAWLERS[name].prepare()
    with redis_server(plan.scratch) as redis:
        job = Job(plan.scratch, redis, [], delay=DELAY, concurrency=SMALL_CONCURRENCY)
        alone = {
            name: _steady_state(plan, name, replace(job, concurrency=CONCURRENCY[name]))
            for name in names
        }
        counts = plan.size((1, 2, 4), (1, 2)) if "shared" in names else ()
        scaling = [_steady_state(plan, "shared", replace(job, workers=count)) for count in counts]
    return {"hosts": HOSTS, "latency": LATENCY, "delay": DELAY, "alone": alone, "scaling": scaling}


def _steady_state(plan: Plan, name: str, job: Job) -> Result:
    say(f"web: {job.workers} x {name}, {job.concurrency} requests at once")
    # Whole delays, because hosts that start together come due together.
    warm_up, window = plan.size((4 * DELAY, 5 * DELAY), (2 * DELAY, 2 * DELAY))
    if not CRAWLERS[name].ours:
        window *= 3  # stock fetches in bursts, with long pauses in which it parses
    with (
        generated_web(plan.scratch, HOSTS, LATENCY) as (seeds, log),
        CRAWLERS[name].running(replace(job, seeds=seeds)) as processes,
    ):
        wait_until(log.hits, processes, 120)
        keep_running(processes, warm_up)
        began, cpu = time.monotonic(), sum(process.cpu() for process in processes)
        keep_running(processes, window)
        ended, cpu = time.monotonic(), sum(process.cpu() for process in processes) - cpu
        keep_running(processes, 0.1)  # for the log to catch up
        hits = log.hits()
    return {
        "workers": job.workers,
        "concurrency": job.concurrency,
        "pages_per_second": sum(began <= hit.at < ended for hit in hits) / (ended - began),
        "cores": cpu / (ended - began),
        "smallest_gap": min(_gaps(hits), default=None),
    }


def _gaps(hits: list[Hit]) -> Iterator[float]:
    for first, second in pairwise(sorted(hits, key=lambda hit: (hit.host, hit.at))):
        if first.host == second.host:
            yield second.at - first.at


def _gap(row: Result) -> str:
    return "no host asked twice" if row["smallest_gap"] is None else f"{row['smallest_gap']:.3f} s"


def render(result: Result) -> str:
    allowed, scaling = result["hosts"] / result["delay"], result["scaling"]
    setting = (
        f"{result['hosts']:,} hosts that answer in {result['latency'] * 1000:g} ms, with a delay "
        f"of {result['delay']} s each: politeness allows {allowed:g} pages a second."
    )
    alone = table(
        ["one worker", "at once", "pages per second", "of the allowance", "CPU", "smallest gap"],
        (
            [
                CRAWLERS[name].title,
                row["concurrency"],
                row["pages_per_second"],
                f"{row['pages_per_second'] / allowed:.0%}",
                f"{row['cores']:.0%} of a core",
                _gap(row),
            ]
            for name, row in result["alone"].items()
        ),
    )
    together = table(
        ["workers", "at once, each", "pages per second", "of linear", "smallest gap"],
        (
            [
                row["workers"],
                row["concurrency"],
                row["pages_per_second"],
                f"{row['pages_per_second'] / row['workers'] / scaling[0]['pages_per_second']:.0%}",
                _gap(row),
            ]
            for row in scaling
        ),
    )
    return "\n\n".join([setting, alone, together] if scaling else [setting, alone])
