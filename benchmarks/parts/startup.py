"""How long a one-page `crawler run` takes, beside importing Scrapy and nothing else."""

import sys
import time
from pathlib import Path

from benchmarks.markdown import spread, table
from benchmarks.plan import BenchError, Plan, Result, say
from benchmarks.rig.nginx import Load, serving
from benchmarks.rig.processes import Process

_IMPORT = "import scrapy.crawler, scrapy_redis.spiders"
_LONGEST_RUN = 60
_POLL = 0.002


def measure(plan: Plan) -> Result:
    site, output = plan.scratch / "site", plan.scratch / "out.jsonl"
    site.mkdir()
    (site / "index.html").write_text("<title>One page</title><p>It has no link.")
    pairs = []
    with serving(plan.scratch, {"site": Load("", "", site)}) as (origins, _):
        commands = {
            "import": ["-c", _IMPORT],
            "run": ["-m", "crawler_project", "run", origins["site"], "-o", output],
        }
        for number in range(1 + plan.size(7, 2) * plan.repeats):
            order = list(commands)[:: -1 if number % 2 else 1]
            pairs.append({name: _seconds(name, commands[name], plan.scratch) for name in order})
            if len(output.read_bytes().splitlines()) != 1:
                raise BenchError(f"The crawl did not record just its one page. See {output}.")
            output.unlink()
            say("startup: {run:.2f} s against {import:.2f} s".format_map(pairs[-1]))
    return {"pairs": pairs[1:]}  # the first pair compiles the modules and fills the caches


def _seconds(name: str, arguments: list[object], folder: Path) -> float:
    began = time.monotonic()
    with Process(name, [sys.executable, *arguments], folder) as process:
        while process.is_running():  # `finish` polls too seldom for this
            if time.monotonic() - began > _LONGEST_RUN:
                raise process.failure(f"did not finish in {_LONGEST_RUN} s")
            time.sleep(_POLL)
        seconds = time.monotonic() - began
        process.check()
    return seconds


def render(result: Result) -> str:
    pairs = result["pairs"]
    ratios = spread([pair["run"] / pair["import"] for pair in pairs])
    rows = [
        [f'`python -c "{_IMPORT}"`', spread([pair["import"] for pair in pairs]), None],
        ["`crawler run`, one page", spread([pair["run"] for pair in pairs]), ratios],
    ]
    return table([f"{len(pairs)} pairs", "seconds to exit", "ratio in each pair"], rows)
