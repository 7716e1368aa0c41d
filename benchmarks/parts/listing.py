"""What `crawler list` and the dashboard cost with many crawls."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable
from statistics import median

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.processes import wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.reports.crawls import Crawls
from crawler_project.reports.listing import list_crawls
from crawler_project.reports.metrics import render_metrics
from crawler_project.reports.monitor import Monitor
from crawler_project.store.server import Server

_REPEATS = 3


def measure(plan: Plan) -> Result:
    count, result = plan.size(1000, 20), {}
    with redis_server(plan.scratch) as redis:
        result["one Redis"] = _costs(redis, redis.url, count)
    with redis_server(plan.scratch, "--cluster-enabled", "yes") as redis:
        redis.client.execute_command("CLUSTER ADDSLOTS", *range(16384))
        wait_until(lambda: redis.client.cluster("INFO")["cluster_state"] == "ok", [], 20)
        result["Cluster"] = _costs(redis, redis.url.replace("redis:", "redis+cluster:"), count)
    return {"costs": result}


def _costs(redis: RedisServer, url: str, count: int) -> Result:
    say(f"listing: making {count:,} crawls at {url}")
    with contextlib.closing(Server(url)) as server:
        for number in range(count):
            _finish(Crawl(server, f"crawl-{number}"), f"http://host{number}.test/")
        assert Counter(each.status.state for each in list_crawls(server, "site")) == {
            "finished": count
        }
        monitor = Monitor(Crawls(server))
        monitor.poll()
        steps: dict[str, Callable[[], object]] = {
            "list": lambda: list_crawls(server, "site"),
            "a poll of the dashboard": monitor.poll,
            "/metrics": lambda: render_metrics(monitor.crawl_list.crawls, True),
        }
        return {name: _cpu_ms(redis, step) for name, step in steps.items()}


def _finish(crawl: Crawl, url: str) -> None:
    crawl.open()
    crawl.configure({"robots": False})
    crawl.add([Task(url)])
    frontier = Frontier(crawl, "worker", 1)
    while not crawl.finished(0):
        frontier.hurry()
        for lease in [each for batch in frontier.exchange() for each in batch]:
            done = Done(Record(url, status=200, attempts=1), Counter(["fetched", "status:200"]))
            frontier.end(lease, Outcome(done))
    crawl.reclaim_all()


def _cpu_ms(redis: RedisServer, step: Callable[[], object]) -> list[float]:
    """Return the CPU time of this process, and Redis's."""
    runs = []
    for _ in range(_REPEATS):
        before, began = redis.work()["cpu_us"], time.process_time()
        step()
        runs.append(((time.process_time() - began) * 1e3, (redis.work()["cpu_us"] - before) / 1e3))
    return [median(each) for each in zip(*runs, strict=True)]


def render(result: Result) -> str:
    costs = result["costs"]
    rows = ([f"{where}: {step}", *ms] for where in costs for step, ms in costs[where].items())
    return table(["", "CPU ms", "Redis's"], rows)
