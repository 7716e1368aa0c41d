"""Whether a worker gets slower or larger as its crawl grows.

The site has no last page, so that late pages have as many new links as early ones.
"""

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS, Job
from benchmarks.rig.generated import generated_web
from benchmarks.rig.processes import Process, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.requestlog import RequestLog

_PATIENCE = 900
_COLUMNS = {
    "worker_ms": "worker's CPU ms per page",
    "redis_ms": "Redis's",
    "total_ms": "together",
    "memory_mib": "worker's MiB",
}


def measure(plan: Plan) -> Result:
    marks, width = plan.size(((20_000, 200_000), 10_000), ((2_000, 8_000), 2_000))
    with (
        redis_server(plan.scratch) as redis,
        generated_web(plan.scratch) as (seeds, log),
        CRAWLERS["shared"].running(Job(plan.scratch, redis, seeds, 16, 16)) as [worker],
    ):
        return {"windows": [_window(worker, redis, log, mark, width) for mark in marks]}


def _window(worker: Process, redis: RedisServer, log: RequestLog, mark: int, width: int) -> Result:
    def totals_at(page: int) -> tuple[int, float, float]:
        wait_until(lambda: len(log.hits()) >= page, [worker], _PATIENCE)
        return len(log.hits()), worker.cpu() * 1000, redis.work()["cpu_us"] / 1000

    say(f"growth: on to page {mark:,}")
    first, last = totals_at(mark - width // 2), totals_at(mark + width // 2)
    pages, worker_ms, redis_ms = (end - start for start, end in zip(first, last, strict=True))
    return {
        "page": mark,
        "worker_ms": worker_ms / pages,
        "redis_ms": redis_ms / pages,
        "total_ms": (worker_ms + redis_ms) / pages,
        "memory_mib": worker.memory() / 2**20,
    }


def render(result: Result) -> str:
    early, late = result["windows"]
    rows = [[row["page"], *(row[key] for key in _COLUMNS)] for row in (early, late)]
    rows.append(["growth", *(f"{late[key] / early[key] - 1:+.0%}" for key in _COLUMNS)])
    return table(["around page", *_COLUMNS.values()], rows)
