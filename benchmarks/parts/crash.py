"""What the death of a worker costs, for each strategy.

One of two workers gets SIGKILL a third of the way through. Another is started at once,
as a supervisor would, so that the time lost is the crash's and not a missing worker's.
"""

import contextlib
from dataclasses import replace
from urllib.parse import urlsplit

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.crawlers import CRAWLERS, STRATEGIES, Job, start_worker
from benchmarks.rig.generated import generated_web
from benchmarks.rig.processes import finish, wait_until
from benchmarks.rig.redis_server import redis_server
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.records import read_records
from crawler_project.store.server import Server

LATENCY = 0.05
# Half of what the host allows, so that both workers have requests in flight at the kill.
CONCURRENCY = 8
_PATIENCE = 120


def measure(plan: Plan) -> Result:
    pages = plan.size(1500, 600)
    rows = {}
    with redis_server(plan.scratch) as redis:
        job = Job(plan.scratch, redis, [], 2 * CONCURRENCY, CONCURRENCY, workers=2)
        for strategy in STRATEGIES:
            say(f"crash: {strategy}")
            calm, killed = (_crawl(strategy, job, pages, kill) for kill in (False, True))
            rows[strategy] = killed | {"calm_seconds": calm["seconds"]}
    return {"pages": pages, "concurrency": CONCURRENCY, "strategies": rows}


def _crawl(strategy: str, job: Job, pages: int, kill: bool) -> Result:
    with contextlib.ExitStack() as stack:
        seeds, log = stack.enter_context(generated_web(job.folder, 1, LATENCY, pages))
        processes = stack.enter_context(CRAWLERS[strategy].running(replace(job, seeds=seeds)))
        if kill:
            wait_until(lambda: len(log.hits()) >= pages // 3, processes, _PATIENCE)
            processes[0].kill()
            processes[0] = stack.enter_context(start_worker(job))
        finish(processes, _PATIENCE)
        hits = log.hits()
    crawl = Crawl(Server(job.redis.url))
    crawl.find()
    recorded = [urlsplit(record.url).path for record in read_records(crawl) if record.ok]
    return {
        "seconds": hits[-1].at - hits[0].at,
        "fetched_again": len(hits) - len({hit.path for hit in hits}),
        "lost": len({f"/page/{n}.html" for n in range(pages)} - set(recorded)),
        "recorded_twice": len(recorded) - len(set(recorded)),
    }


def render(result: Result) -> str:
    setting = (
        f"{result['pages']:,} pages and two workers, each with {result['concurrency']} requests at "
        "once. One is killed and replaced."
    )
    head = ["strategy", "pages fetched again", "lost", "recorded twice"]
    return f"{setting}\n\n" + table(
        [*head, "seconds with no kill", "seconds lost"],
        (
            [
                strategy,
                row["fetched_again"],
                row["lost"],
                row["recorded_twice"],
                f"{row['calm_seconds']:.1f}",
                f"{row['seconds'] - row['calm_seconds']:.1f}",
            ]
            for strategy, row in result["strategies"].items()
        ),
    )
