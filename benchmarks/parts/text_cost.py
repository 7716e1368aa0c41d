"""What `--text` costs on real pages, crawl and Redis included, beside trafilatura alone."""

import json
import sys
from pathlib import Path
from statistics import median

from benchmarks.markdown import spread, table
from benchmarks.plan import BenchError, Plan, Result, say
from benchmarks.rig.nginx import serving
from benchmarks.rig.processes import Process, finish
from benchmarks.rig.real_site import real_site
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.software import PROGRAMS, python_of

_LONGEST_RUN = 1800
_TITLES = {
    "trafilatura": "trafilatura alone",
    "text": "`crawler run --text`",
    "plain": "`crawler run`",
}


def measure(plan: Plan) -> Result:
    if not plan.pages:
        return {}
    python_of("trafilatura")
    site = plan.scratch / "site"
    load = real_site(site, plan.pages, plan.size(None, 50))
    names = [path.name for path in sorted(site.glob("page-*"))]
    rows: dict[str, list[Result]] = {name: [] for name in _TITLES}
    with serving(plan.scratch, {"site": load}) as (origins, _), redis_server(plan.scratch) as redis:
        (plan.scratch / "seeds.txt").write_text("".join(f"{origins['site']}/{n}\n" for n in names))
        for round_number in range(plan.repeats):
            for name in list(_TITLES)[:: -1 if round_number % 2 else 1]:
                if name == "trafilatura":
                    run = _trafilatura(site, plan.scratch)
                else:
                    run = _crawl(["--text"] if name == "text" else [], redis, plan, len(names))
                rows[name].append(run)
                say(f"text_cost, round {round_number + 1}: {name}: {run['cpu']:.1f} s")
    size = sum((site / name).stat().st_size for name in names)
    return {"pages": len(names), "size": size, "rows": rows}


def _trafilatura(site: Path, folder: Path) -> Result:
    command = [python_of("trafilatura"), PROGRAMS / "trafilatura_alone.py", site]
    with Process("trafilatura", command, folder) as process:
        finish([process], _LONGEST_RUN)
    result: Result = json.loads(process.log.read_text().splitlines()[-1])
    return result


def _crawl(flags: list[str], redis: RedisServer, plan: Plan, pages: int) -> Result:
    """Every page is a seed, and no link is followed: they lead to the pages' real sites."""
    redis.client.flushall()
    work, empty, output = redis.work(), redis.used_memory(), plan.scratch / "out.jsonl"
    command: list[object] = [sys.executable, PROGRAMS / "with_descendants.py", sys.executable]
    command += "-m", "crawler_project", "run", "--seeds", "seeds.txt", "--max-depth", 0
    command += "--redis", redis.url, "--workers", 1, "-o", output, *flags
    with Process("crawler", command, plan.scratch) as process:
        finish([process], _LONGEST_RUN)
    records = [json.loads(line) for line in output.read_bytes().splitlines()]
    output.unlink()
    if [record["status"] for record in records] != [200] * pages:
        raise BenchError(f"The crawl did not fetch just its {pages} pages. See {process.log}.")
    return {
        "cpu": process.cpu() + (redis.work() - work)["cpu_us"] / 1e6,
        "with_text": sum(bool(record.get("text")) for record in records),
        "text_size": sum(len((record.get("text") or "").encode()) for record in records),
        "redis": redis.used_memory() - empty,
    }


def render(result: Result) -> str:
    if "rows" not in result:
        return "Not measured: this part needs `--pages FOLDER`."
    pages, runs = result["pages"], result["rows"]
    rows = [
        [
            title,
            runs[name][0]["with_text"],
            spread([run["cpu"] / pages * 1000 for run in runs[name]]),
            median(
                a["cpu"] / b["cpu"] for a, b in zip(runs[name], runs["trafilatura"], strict=True)
            ),
            # The first crawl also loads the scripts.
            None if name == "trafilatura" else min(run["redis"] for run in runs[name]) // pages,
        ]
        for name, title in _TITLES.items()
    ]
    head = [f"{pages:,} pages", "with text", "CPU ms per page", "ratio", "Redis bytes per page"]
    sizes = result["size"] // pages, runs["text"][0]["text_size"] // pages
    note = "On average, a page has {:,} bytes of HTML and {:,} of text.".format(*sizes)
    return f"{table(head, rows)}\n\n{note}"
