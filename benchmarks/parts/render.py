"""What `--render` costs, the browser included, beside Crawlee's adaptive crawler."""

import json
import sys
from pathlib import Path

from benchmarks.markdown import spread, table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.app_site import write_site
from benchmarks.rig.nginx import LOADS, Load, serving
from benchmarks.rig.processes import Process, finish
from benchmarks.rig.software import PROGRAMS, program, python_of

_LONGEST_CRAWL = 1800
_AT_ONCE = 4
_TITLES = {
    "never": "`--render never`",
    "auto": "`--render auto`",
    "always": "`--render always`",
    "crawlee": "Crawlee's adaptive crawler",
}


def measure(plan: Plan) -> Result:
    python_of("crawlee-adaptive")
    pages = plan.size(1000, 100)
    write_site(plan.scratch / "site", pages, one_in=20)
    loads = {"mixed": Load("", "", plan.scratch / "site"), "manual": LOADS["postgresql"]}
    rows: dict[str, list[Result]] = {name: [] for name in _TITLES}
    with serving(plan.scratch, loads) as (origins, _):
        for round_number in range(plan.repeats):
            for name in list(_TITLES)[:: -1 if round_number % 2 else 1]:
                rows[name].append(_crawl(name, origins["mixed"], plan.scratch))
                say(f"render, round {round_number + 1}: {name}: {rows[name][-1]['cpu']:.1f} s")
        manual = _crawl("auto", origins["manual"], plan.scratch)
    wanted = rows["always"][0]["found"]
    for run in (run for runs in rows.values() for run in runs):
        run["found"] = len(run["found"] & wanted)
    return {"pages": pages, "rows": rows, "manual": manual | {"found": len(manual["found"])}}


def _crawl(name: str, origin: str, folder: Path) -> Result:
    browser, output, seed = program("chromium-headless-shell"), folder / "out.jsonl", "/index.html"
    command: list[object] = [sys.executable, PROGRAMS / "with_descendants.py"]
    if name == "crawlee":
        command += python_of("crawlee-adaptive"), PROGRAMS / "crawlee_adaptive.py", browser
        command += _AT_ONCE, output, origin + seed
    else:
        command += sys.executable, "-m", "crawler_project", "run", origin + seed, "-o", output
        command += "--render", name, "--per-host", _AT_ONCE
    with Process(name, command, folder, CRAWL_BROWSER=browser) as process:
        finish([process], _LONGEST_CRAWL)
    records = [json.loads(line) for line in output.read_text().splitlines()]
    output.unlink()
    return {
        "cpu": process.cpu(),
        "found": {(record["url"], record["title"]) for record in records},
        "rendered": None if name == "crawlee" else sum(bool(r.get("rendered")) for r in records),
    }


def render(result: Result) -> str:
    rows = [
        [
            _TITLES[name],
            min(run["found"] for run in runs),
            None if name == "crawlee" else max(run["rendered"] for run in runs),
            spread([run["cpu"] for run in runs]),
        ]
        for name, runs in result["rows"].items()
    ]
    head = [f"{result['pages']:,} pages", "found with their titles", "rendered", "CPU seconds"]
    manual = "On the PostgreSQL manual, `auto` rendered {rendered} of {found:,} pages."
    return f"{table(head, rows)}\n\n{manual.format(**result['manual'])}"
