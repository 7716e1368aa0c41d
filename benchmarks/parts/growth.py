"""Whether a worker gets slower or larger as its crawl grows, without `--text` and with it.

The site has no last page, so that late pages have as many new links as early ones.
A worker's figures include the process that extracts its text. The machine's speed drifts more
than any growth, so a new crawl is measured beside the old one: at the same time, on one core.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS, Job
from benchmarks.rig.generated import generated_web
from benchmarks.rig.processes import Process, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.requestlog import RequestLog

_PATIENCE = 3600
_CRAWLS: dict[str, dict[str, object]] = {"plain": {}, "`--text`": {"text": True}}
_COLUMNS = {
    "worker_ms": "worker's CPU ms per page",
    "redis_ms": "Redis's",
    "total_ms": "together",
    "memory_mib": "worker's MiB",
}


class _Crawl(NamedTuple):
    worker: Process
    redis: RedisServer
    log: RequestLog

    def family(self) -> list[psutil.Process]:
        process = psutil.Process(self.worker.pid)
        return [process, *process.children(recursive=True)]

    def reach(self, page: int) -> None:
        say(f"growth: on to page {page:,}")
        wait_until(lambda: len(self.log.hits()) >= page, [self.worker], _PATIENCE)

    def totals(self) -> tuple[int, float, float]:
        cpu = sum(sum(each.cpu_times()[:4]) for each in self.family())  # with ended children
        return len(self.log.hits()), cpu * 1000, self.redis.work()["cpu_us"] / 1000

    def pin(self, core: int) -> None:
        for process in (*self.family(), psutil.Process(self.redis.client.info()["process_id"])):
            for thread in process.threads():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, {core})


def measure(plan: Plan) -> Result:
    return {"crawls": {title: _windows(plan, options) for title, options in _CRAWLS.items()}}


@contextlib.contextmanager
def _running(folder: Path, options: dict[str, object]) -> Iterator[_Crawl]:
    folder.mkdir(exist_ok=True)
    with (
        redis_server(folder) as redis,
        generated_web(folder) as (seeds, log),
        CRAWLERS["shared"].running(Job(folder, redis, seeds, 16, 16, options=options)) as [worker],
    ):
        yield _Crawl(worker, redis, log)


def _windows(plan: Plan, options: dict[str, object]) -> list[Result]:
    early, late = plan.size((20_000, 200_000), (2_000, 8_000))
    with _running(plan.scratch / "old", options) as old:
        old.reach(late - early)
        with _running(plan.scratch / "new", options) as new:
            for crawl in (new, old):
                crawl.pin(min(os.sched_getaffinity(0)))
            new.reach(early // 2)
            starts = [(crawl, crawl.totals()) for crawl in (new, old)]
            new.reach(early * 3 // 2)
            return [_window(crawl, first) for crawl, first in starts]


def _window(crawl: _Crawl, first: tuple[int, float, float]) -> Result:
    last = crawl.totals()
    pages, worker_ms, redis_ms = (end - start for start, end in zip(first, last, strict=True))
    return {
        "page": (first[0] + last[0]) // 2,
        "worker_ms": worker_ms / pages,
        "redis_ms": redis_ms / pages,
        "total_ms": (worker_ms + redis_ms) / pages,
        "memory_mib": sum(each.memory_info().rss for each in crawl.family()) / 2**20,
    }


def render(result: Result) -> str:
    rows = []
    for title, (early, late) in result["crawls"].items():
        rows += [[title, row["page"], *(row[key] for key in _COLUMNS)] for row in (early, late)]
        rows.append([title, "growth", *(f"{late[key] / early[key] - 1:+.0%}" for key in _COLUMNS)])
    return table(["crawl", "around page", *_COLUMNS.values()], rows)
