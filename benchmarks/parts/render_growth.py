"""Whether a worker and its browser grow, and what killing the browser twice costs."""

import contextlib
from collections import Counter
from statistics import mean

import psutil

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.app_site import write_site
from benchmarks.rig.crawlers import Job, start_worker
from benchmarks.rig.nginx import Load, serving
from benchmarks.rig.processes import Process, finish, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.requestlog import RequestLog
from crawler_project.frontier.records import read_records

_PATIENCE = 1800
_SAMPLE_EVERY = 10


def measure(plan: Plan) -> Result:
    pages, width = plan.size((2000, 200), (300, 50))
    write_site(plan.scratch / "site", pages + 2 * width, one_in=1)
    loads = {"app": Load("", "", plan.scratch / "site")}
    with serving(plan.scratch, loads) as (origins, path), redis_server(plan.scratch) as redis:
        crawl, log = redis.new_crawl(render="always"), RequestLog(path)
        with _worker(plan, redis, origins["app"]) as worker:

            def reach(page: int) -> None:
                def shown() -> int:
                    return sum(hit.path.endswith(".json") for hit in log.hits())

                wait_until(lambda: shown() >= page, [worker], _PATIENCE)

            sizes = []
            for page in range(_SAMPLE_EVERY, pages + 1, _SAMPLE_EVERY):
                reach(page)
                sizes.append(_memory(worker))
            # Only now, because a new browser would hide any growth.
            for page in (pages + width // 2, pages + width):
                reach(page)
                say(f"render_growth: killing the browser at page {page}")
                _kill_browser(worker)
            finish([worker], _PATIENCE)
        titles = Counter(record.title for record in read_records(crawl))
    step = width // _SAMPLE_EVERY
    return {
        "width": width,
        "windows": [mean(sizes[at : at + step]) / 2**20 for at in range(0, len(sizes), step)],
        "pages": pages + 2 * width,
        "whole": sum(titles[f"Page {n}"] > 0 for n in range(pages + 2 * width)),
        "doubled": titles.total() - len(titles),
    }


def _worker(plan: Plan, redis: RedisServer, origin: str) -> Process:
    redis.client.rpush("site:start_urls", origin + "/index.html")
    return start_worker(Job(plan.scratch, redis, [], concurrency=64))


def _kill_browser(worker: Process) -> None:
    """The child of Playwright's driver may be only a script that starts the browser."""
    (driver,) = psutil.Process(worker.pid).children()
    for process in driver.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def _memory(worker: Process) -> int:
    """Return the proportional set size, which counts once what the processes share."""
    total, own = 0, psutil.Process(worker.pid)
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def render(result: Result) -> str:
    width, windows = result["width"], result["windows"]
    head = ["up to page", *(f"{(n + 1) * width:,}" for n in range(len(windows)))]
    return (
        f"{table(head, [['mean MiB', *windows]])}\n\n"
        f"The largest is {max(windows) / windows[0] - 1:.0%} above the first. With the browser "
        f"killed twice, {result['whole']:,} of {result['pages']:,} pages came whole, and "
        f"{result['doubled']} twice."
    )
