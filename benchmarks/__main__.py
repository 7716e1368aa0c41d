"""Measure this crawler and its peers on loopback, and print the results as Markdown."""

import argparse
import json
import os
import platform
import resource
import shutil
import signal
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import chart
from benchmarks.parts import (
    api,
    broad,
    budget,
    changes,
    cluster,
    crash,
    distant,
    growth,
    instructions,
    listing,
    main_text,
    memory,
    metadata,
    peers,
    pool,
    redis_load,
    render,
    render_growth,
    revisits,
    startup,
    text_cost,
    traps,
    web,
)
from benchmarks.plan import HOME, ROOT, BenchError, Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS
from benchmarks.rig.nginx import LOADS
from benchmarks.rig.real_site import REAL

PARTS = {
    "peers": peers,
    "startup": startup,
    "instructions": instructions,
    "traps": traps,
    "render": render,
    "render_growth": render_growth,
    "revisits": revisits,
    "main_text": main_text,
    "text_cost": text_cost,
    "web": web,
    "broad": broad,
    "distant": distant,
    "memory": memory,
    "redis": redis_load,
    "cluster": cluster,
    "listing": listing,
    "growth": growth,
    "budget": budget,
    "crash": crash,
    "api": api,
    "pool": pool,
    "changes": changes,
    "metadata": metadata,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    add("--quick", action="store_true", help="small sizes, to see that everything works")
    add(
        "--repeats",
        type=int,
        metavar="N",
        help="rounds of the parts that compare (default: 3; 1 with --quick)",
    )
    add("--crawlers", nargs="+", choices=CRAWLERS, help="those to compare in `peers` and `web`")
    add("--loads", nargs="+", choices=[*LOADS, REAL], help="the sites of `peers`")
    add("--pages", type=Path, metavar="FOLDER", help="real pages, labelled with their main text")
    add("--saved", action="store_true", help="measure nothing: print the saved results")
    add(
        "--chart",
        nargs="?",
        type=Path,
        const=ROOT / "docs" / "benchmark.svg",
        metavar="FILE",
        help="write the chart of `peers` there (default: docs/benchmark.svg)",
    )
    arguments = parser.parse_args()
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if REAL in (arguments.loads or ()) and not arguments.pages:
        parser.error(f"the load `{REAL}` needs --pages FOLDER")
    if arguments.chart and "peers" not in arguments.only:
        parser.error("--chart needs the part `peers`")
    return arguments


def measure(name: str, arguments: argparse.Namespace) -> Result:
    scratch = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=HOME))
    plan = Plan(
        scratch,
        arguments.quick,
        arguments.repeats or (1 if arguments.quick else 3),
        arguments.crawlers or list(CRAWLERS),
        arguments.loads or [*list(LOADS)[: 1 if arguments.quick else None], REAL],
        arguments.pages,
    )
    began = time.monotonic()
    result: Result = PARTS[name].measure(plan)
    shutil.rmtree(scratch)  # after a failure it stays, for its logs
    return result | {
        "seconds": round(time.monotonic() - began),
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "machine": f"{len(os.sched_getaffinity(0))} cores ({platform.machine()}), "
        f"Python {platform.python_version()}",
    }


def run(arguments: argparse.Namespace) -> None:
    # A smoke run or a selection must not replace the results of a full run.
    partial = arguments.crawlers or arguments.loads
    folder = HOME / "results" / ("quick" if arguments.quick else "partial" if partial else "full")
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        path = folder / f"{name}.json"
        if not arguments.saved:
            path.write_text(json.dumps(measure(name, arguments), indent=1))
        elif not path.exists():
            say(f"Nothing is saved for {name}: measure it with --only {name}.")
            continue
        result = json.loads(path.read_text())
        print(f"## {name}\n\n{PARTS[name].render(result)}\n")
        print("Measured on {date} in {seconds} s: {machine}.\n".format(**result), flush=True)
        if name == "peers":
            target = arguments.chart or folder / "benchmark.svg"
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(chart.draw("CPU ms per page, Redis included", peers.panels(result)))
            say(f"The chart is in {target}.")


def main() -> None:
    arguments = parse_arguments()
    if sys.platform != "linux":
        sys.exit("The benchmarks need Linux, for /proc and for all of 127.0.0.0/8 on loopback.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    # A thousand hosts take more sockets than the usual soft limit allows.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    try:
        run(arguments)
    except BenchError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
