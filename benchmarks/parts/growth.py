"""Whether a worker gets slower or larger as its crawl grows, without `--text` and with it.

The site has no last page, so that late pages have as many new links as early ones.
A worker's figures include the process that extracts its text.
"""

import psutil

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS, Job
from benchmarks.rig.generated import generated_web
from benchmarks.rig.processes import Process, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.requestlog import RequestLog

_PATIENCE = 1800
_CRAWLS: dict[str, dict[str, object]] = {"plain": {}, "`--text`": {"text": True}}
_COLUMNS = {
    "worker_ms": "worker's CPU ms per page",
    "redis_ms": "Redis's",
    "total_ms": "together",
    "memory_mib": "worker's MiB",
}


def measure(plan: Plan) -> Result:
    return {"crawls": {title: _windows(plan, options) for title, options in _CRAWLS.items()}}


def _windows(plan: Plan, options: dict[str, object]) -> list[Result]:
    marks, width = plan.size(((20_000, 200_000), 20_000), ((2_000, 8_000), 2_000))
    with (
        redis_server(plan.scratch) as redis,
        generated_web(plan.scratch) as (seeds, log),
        CRAWLERS["shared"].running(Job(plan.scratch, redis, seeds, 16, 16, options=options)) as run,
    ):
        return [_window(run[0], redis, log, mark, width) for mark in marks]


def _family(worker: Process) -> list[psutil.Process]:
    process = psutil.Process(worker.pid)
    return [process, *process.children(recursive=True)]


def _window(worker: Process, redis: RedisServer, log: RequestLog, mark: int, width: int) -> Result:
    def totals_at(page: int) -> tuple[int, float, float]:
        wait_until(lambda: len(log.hits()) >= page, [worker], _PATIENCE)
        cpu = sum(sum(each.cpu_times()[:4]) for each in _family(worker))  # with ended children
        return len(log.hits()), cpu * 1000, redis.work()["cpu_us"] / 1000

    say(f"growth: on to page {mark:,}")
    first, last = totals_at(mark - width // 2), totals_at(mark + width // 2)
    pages, worker_ms, redis_ms = (end - start for start, end in zip(first, last, strict=True))
    return {
        "page": mark,
        "worker_ms": worker_ms / pages,
        "redis_ms": redis_ms / pages,
        "total_ms": (worker_ms + redis_ms) / pages,
        "memory_mib": sum(each.memory_info().rss for each in _family(worker)) / 2**20,
    }


def render(result: Result) -> str:
    rows = []
    for title, (early, late) in result["crawls"].items():
        rows += [[title, row["page"], *(row[key] for key in _COLUMNS)] for row in (early, late)]
        rows.append([title, "growth", *(f"{late[key] / early[key] - 1:+.0%}" for key in _COLUMNS)])
    return table(["crawl", "around page", *_COLUMNS.values()], rows)
