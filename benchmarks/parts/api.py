"""The API: what `scrape` adds to a fetch, and whether jobs outlast a worker and a server.

For the second, crawls are started on three pool workers. When a third of all pages have been
requested, one worker and the server get SIGKILL, and only the server is started again.
"""

import contextlib
import json
import statistics
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator

from benchmarks.markdown import table
from benchmarks.plan import BenchError, Plan, Result, say
from benchmarks.rig.generated import generated_web
from benchmarks.rig.processes import Process, free_ports, keep_running, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server

HOSTS, PAGES, WORKERS, LATENCY = 50, 20, 3, 0.05
_WARM_UP = 5
_PATIENCE = 1200
_CRAWLER = [sys.executable, "-m", "crawler_project"]
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def measure(plan: Plan) -> Result:
    say("api: scrape")
    scrape = _scrape(plan, plan.size(100, 20))
    say("api: crawls")
    return {"scrape": scrape, "crawls": _crawls(plan, plan.size(200, 20))}


def _ask(url: str, body: Result | None = None) -> Result:
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with _direct.open(request, timeout=60) as response:
        return json.load(response)


@contextlib.contextmanager
def _started(plan: Plan, redis: RedisServer, ready: str, *command: object) -> Iterator[Process]:
    with Process(str(command[0]), [*_CRAWLER, *command], plan.scratch, REDIS_URL=redis.url) as one:
        wait_until(lambda: ready in one.log.read_text(), [one], 60)
        yield one


def _server(
    plan: Plan, redis: RedisServer, port: int
) -> contextlib.AbstractContextManager[Process]:
    return _started(plan, redis, "Serving at", "serve", "--allow-private", "--port", port)


def _worker(plan: Plan, redis: RedisServer) -> contextlib.AbstractContextManager[Process]:
    return _started(plan, redis, "Working on", "work")


def _scrape(plan: Plan, count: int) -> Result:
    [port], added = free_ports("127.0.0.1"), []
    with (
        redis_server(plan.scratch) as redis,
        generated_web(plan.scratch) as ([url], _),
        _server(plan, redis, port) as server,
        _worker(plan, redis) as worker,
    ):
        for number in range(_WARM_UP + count):
            if number == _WARM_UP:
                added, cpu = [], server.cpu() + worker.cpu()
            began = time.monotonic()
            with _direct.open(url) as response:
                response.read()
            fetched = time.monotonic()
            if not _ask(f"http://127.0.0.1:{port}/v2/scrape", {"url": url})["data"]["markdown"]:
                raise BenchError("scrape gave no text")
            added.append(1000 * (time.monotonic() - fetched - (fetched - began)))
        cpu = server.cpu() + worker.cpu() - cpu
    return {
        "count": count,
        "median_ms": statistics.median(added),
        "p95_ms": statistics.quantiles(added, n=20)[-1],
        "cpu_ms": 1000 * cpu / count,
    }


def _crawls(plan: Plan, count: int) -> Result:
    [port] = free_ports("127.0.0.1")
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(redis_server(plan.scratch))
        hosts, log = stack.enter_context(generated_web(plan.scratch, HOSTS, LATENCY, PAGES))
        workers = [stack.enter_context(_worker(plan, redis)) for _ in range(WORKERS)]
        server = stack.enter_context(_server(plan, redis, port))
        began, seeds = time.monotonic(), [hosts[n % HOSTS] for n in range(count)]
        start = f"http://127.0.0.1:{port}/v2/crawl"
        jobs = [_ask(start, {"url": seed, "sitemap": "skip"})["url"] for seed in seeds]
        wait_until(lambda: len(log.hits()) >= count * PAGES // 3, [*workers, server], _PATIENCE)
        at_kill = len(log.hits())
        workers.pop().kill()
        server.kill()
        server = stack.enter_context(_server(plan, redis, port))

        totals: Counter[str] = Counter()
        for job, seed in zip(jobs, seeds, strict=True):
            while (answer := _ask(job))["status"] == "scraping":
                if time.monotonic() > began + _PATIENCE:
                    raise server.failure(f"has a job that does not end: {job}")
                keep_running([*workers, server], 0.5)
            got = [page["metadata"]["url"] for page in answer["data"] if page["markdown"]]
            wanted = {seed.replace("/0.html", f"/{n}.html") for n in range(PAGES)}
            totals["completed"] += answer["status"] == "completed"
            totals["lost"] += len(wanted - set(got))
            totals["twice"] += len(got) - len(set(got))
        seconds = time.monotonic() - began
        again = len(log.hits()) - count * PAGES
    return {"count": count, "at_kill": at_kill, "again": again, "seconds": seconds, **totals}


def render(result: Result) -> str:
    scrape, crawls = result["scrape"], result["crawls"]
    return "\n\n".join(
        (
            f"{scrape['count']} calls of `scrape`, one after another, less a plain fetch of the "
            "same page. CPU is that of the server and the worker.",
            table(
                ["median ms added", "95th percentile", "CPU ms for each"],
                [[f"{scrape[name]:.0f}" for name in ("median_ms", "p95_ms", "cpu_ms")]],
            ),
            f"{crawls['count']} crawls of {PAGES} pages on {WORKERS} pool workers. One worker and "
            f"the server are killed after {crawls['at_kill']:,} requests.",
            table(
                ["completed", "pages lost", "given twice", "fetched again", "seconds"],
                [[f"{crawls[n]:.0f}" for n in ("completed", "lost", "twice", "again", "seconds")]],
            ),
        )
    )
