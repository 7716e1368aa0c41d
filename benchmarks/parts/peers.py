"""What a page costs, for each crawler on each site.

In a round, the crawlers take a site one after another, and the next round reverses their order.
A ratio is only ever taken within a round, so that a slow spell of the machine hits both its
sides. Start-up is left out by subtracting the median crawl of a two-page site.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.chart import Bar
from benchmarks.markdown import paired, spread, table
from benchmarks.plan import BenchError, Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS, Job
from benchmarks.rig.nginx import LOADS, TINY_SITE, Load, serving
from benchmarks.rig.processes import finish
from benchmarks.rig.real_site import REAL, real_site
from benchmarks.rig.redis_server import redis_server
from benchmarks.rig.requestlog import RequestLog

_LONGEST_CRAWL = 300
_COMPARED_WITH = ("stock", "crawlee")


def measure(plan: Plan) -> Result:
    for name in plan.crawlers:
        CRAWLERS[name].prepare()
    runs: list[Result] = []
    sites = sites_of(plan)
    with serving(plan.scratch, sites) as (origins, log), redis_server(plan.scratch) as redis:
        job = Job(plan.scratch, redis, [])
        for round_number in range(plan.repeats):
            for load, origin in origins.items():
                for name in plan.crawlers[:: -1 if round_number % 2 else 1]:
                    tiny, whole = (crawl(name, each, log) for each in tiny_and_whole(job, origin))
                    runs.append({"load": load, "crawler": name, "tiny": tiny, "whole": whole})
                    say(f"peers, round {round_number + 1}: {name} on {load}: {whole['cpu']:.1f} s")
        loads = {}
        for load, origin in origins.items():
            rows = {}
            for name in plan.crawlers:
                own = [run for run in runs if (run["load"], run["crawler"]) == (load, name)]
                rows[name] = _summary(own)
                if any(run["whole"]["scripts"] for run in own):
                    rows[name] |= _count_commands(name, tiny_and_whole(job, origin), log)
            differences = _compare([run for run in runs if run["load"] == load])
            loads[load] = {"title": sites[load].title, "crawlers": rows, **differences}
    return {"loads": loads, "repeats": plan.repeats}


def sites_of(plan: Plan) -> dict[str, Load]:
    sites = {name: LOADS[name] for name in plan.loads if name != REAL}
    if plan.pages and REAL in plan.loads:
        sites[REAL] = real_site(plan.scratch / REAL, plan.pages, plan.size(None, 200))
    return sites


def tiny_and_whole(job: Job, origin: str) -> list[Job]:
    return [replace(job, seeds=[origin + path]) for path in (TINY_SITE, "/index.html")]


def crawl(name: str, job: Job, log_path: Path) -> Result:
    crawler = CRAWLERS[name]
    job.redis.client.flushall()  # now, so that this crawler does not pay for the last one's keys
    log, before = RequestLog(log_path), job.redis.work()
    with crawler.running(job) as processes:
        finish(processes, _LONGEST_CRAWL, crawler.good_exits)
    work = job.redis.work() - before if crawler.uses_redis else Counter()
    hits = log.hits()
    if len(hits) < 2:
        raise processes[0].failure(f"followed no link from {job.seeds[0]}")
    return {
        "cpu": sum(process.cpu() for process in processes) + work["cpu_us"] / 1e6,
        "seconds": hits[-1].at - hits[0].at,
        "memory": sum(process.peak_memory for process in processes),
        "paths": Counter(hit.path for hit in hits),
        **{key: work[key] for key in ("cpu_us", "commands", "scripts", "bytes")},
    }


def _summary(runs: list[Result]) -> Result:
    wholes, tinies = [run["whole"] for run in runs], [run["tiny"] for run in runs]
    extra_pages = [len(run["whole"]["paths"]) - len(run["tiny"]["paths"]) for run in runs]
    if min(extra_pages) <= 0:
        raise BenchError("{crawler} did not get past the first pages of {load}.".format(**runs[0]))

    def per_page(key: str, factor: float = 1) -> list[float]:
        start_up = median(tiny[key] for tiny in tinies)
        pairs = zip(wholes, extra_pages, strict=True)
        return [(whole[key] - start_up) / pages * factor for whole, pages in pairs]

    return {
        "cpu_ms": per_page("cpu", 1000),
        "pages_per_second": [(len(whole["paths"]) - 1) / whole["seconds"] for whole in wholes],
        "memory_mib": [whole["memory"] / 2**20 for whole in wholes],
        "start_up_cpu": [tiny["cpu"] for tiny in tinies],
        "redis_cpu_ms": per_page("cpu_us", 1 / 1000),
        "redis_bytes": per_page("bytes"),
        "sent": median(per_page("commands")),
        "scripted": 0.0,
    }


def _count_commands(name: str, jobs: list[Job], log: Path) -> Result:
    """Crawl once more, untimed, to tell the commands of clients from those of scripts."""
    counts, pages = [], []
    for job in jobs:
        with job.redis.monitored() as count:
            pages.append(len(crawl(name, job, log)["paths"]))
        counts.append(count)
    extra = counts[1] - counts[0]
    return {kind: extra[kind] / (pages[1] - pages[0]) for kind in ("sent", "scripted")}


def _compare(runs: list[Result]) -> Result:
    """Hold every run against the pages that most runs fetched."""
    votes = Counter(path for run in runs for path in run["whole"]["paths"])
    usual = {path for path, count in votes.items() if count * 2 > len(runs)}
    notes = []
    for run in runs:
        paths = run["whole"]["paths"]
        oddities = {
            "missed": usual - paths.keys(),
            "also fetched": paths.keys() - usual,
            "fetched more than once": {path for path, count in paths.items() if count > 1},
        }
        title = CRAWLERS[run["crawler"]].title
        notes += [f"{title} {what}: {_some(odd)}" for what, odd in oddities.items() if odd]
    return {"pages": len(usual), "differences": list(dict.fromkeys(notes))}


def _some(paths: Iterable[str]) -> str:
    quoted = [f"`{path}`" for path in sorted(paths)]
    return ", ".join(quoted[:3]) + (f" and {len(quoted) - 3} more" if quoted[3:] else "")


def _heading(figures: Result) -> str:
    return f"{figures['title']} ({figures['pages']:,} pages)"


def render(result: Result) -> str:
    blocks = [f"Medians, with ranges in brackets. Rounds: {result['repeats']}."]
    for figures in result["loads"].values():
        blocks += f"### {_heading(figures)}", *_tables(figures["crawlers"])
        notes = "\n".join(f"- {note}" for note in figures["differences"])
        blocks.append(
            f"Differences in nginx's log:\n\n{notes}"
            if notes
            else "By nginx's log, every run fetched the same pages, each once."
        )
    return "\n\n".join(blocks)


def _tables(rows: Result) -> Iterator[str]:
    peers = [name for name in _COMPARED_WITH if name in rows]
    ratios = [f"times less than {name}" for name in peers]
    yield table(
        ["crawler", "CPU ms per page", *ratios, "pages per second", "peak MiB"],
        (
            [
                CRAWLERS[name].title,
                spread(row["cpu_ms"]),
                *(paired(rows[peer]["cpu_ms"], row["cpu_ms"]) for peer in peers),
                spread(row["pages_per_second"]),
                spread(row["memory_mib"]),
            ]
            for name, row in rows.items()
        ),
    )
    redis_rows = [
        [
            CRAWLERS[name].title,
            spread(row["redis_cpu_ms"]),
            row["sent"],
            row["scripted"],
            median(row["redis_bytes"]),
        ]
        for name, row in rows.items()
        if CRAWLERS[name].uses_redis
    ]
    if redis_rows:
        head = ["Redis, per page", "CPU ms", "commands sent", "inside scripts", "network bytes"]
        yield table(head, redis_rows)


def panels(result: Result) -> dict[str, list[Bar]]:
    return {
        _heading(figures): [
            Bar(CRAWLERS[name].title, row["cpu_ms"], CRAWLERS[name].ours)
            for name, row in figures["crawlers"].items()
        ]
        for figures in result["loads"].values()
    }
