"""Very many hosts behind a proxy, and hosts that hang beside healthy ones."""

import time

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.generated import proxied_web, start_worker
from benchmarks.rig.processes import finish, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server

PAGES = 2
HEALTHY, HEALTHY_PAGES, LATENCY = 60, 20, 0.1


def measure(plan: Plan) -> Result:
    with redis_server(plan.scratch) as redis:
        return {
            "hanging": [
                [hosts, limit, _beside_hanging(plan, redis, hosts, limit)]
                for hosts, limit in ((0, 0), (30, 0), (30, 64), (200, 0))
            ],
            "many": _many_hosts(plan, redis, plan.size(100_000, 3000)),
        }


def _seed(redis: RedisServer, **counts: int) -> None:
    redis.new_crawl()
    seeds = [f"http://{k}{n}.example/page/0.html" for k in counts for n in range(counts[k])]
    redis.client.lpush("site:start_urls", *seeds)


def _many_hosts(plan: Plan, redis: RedisServer, hosts: int) -> Result:
    say(f"broad: {hosts:,} hosts")
    _seed(redis, cookies=hosts)
    with (
        proxied_web(plan.scratch, pages=PAGES) as (proxy, log),
        start_worker(plan.scratch, redis.url, proxy) as worker,
    ):
        finish([worker], 3600)
        paths = [line.rpartition(" ")[2] for line in log.path.read_text().splitlines()]
        return {
            "hosts": hosts,
            "pages fetched": len(paths) - paths.count("/robots.txt"),
            "robots.txt fetched": paths.count("/robots.txt"),
            "the first page was request": paths.index("/page/0.html") + 1,
            "worker's peak MB": round(worker.peak_memory / 1e6),
            "worker's CPU ms per request": worker.cpu() * 1000 / len(paths),
        }


def _beside_hanging(plan: Plan, redis: RedisServer, hanging: int, limit: int) -> float:
    """Return the seconds from the first request to the last page of the healthy hosts."""
    say(f"broad: {hanging} hosts hang")
    _seed(redis, hangs=hanging, site=HEALTHY)
    settings = {"CONCURRENT_REQUESTS": limit} if limit else {}
    with (
        proxied_web(plan.scratch, LATENCY, HEALTHY_PAGES) as (proxy, log),
        start_worker(plan.scratch, redis.url, proxy, **settings) as worker,
    ):
        wait_until(log.hits, [worker], 60)
        began, wanted = time.monotonic(), HEALTHY * HEALTHY_PAGES
        wait_until(lambda: sum(h.host[0] == "s" for h in log.hits()) >= wanted, [worker], 600)
        return time.monotonic() - began


def render(result: Result) -> str:
    rows = [[hosts, limit or "default", took] for hosts, limit, took in result["hanging"]]
    took = f"seconds for the {HEALTHY * HEALTHY_PAGES:,} pages of {HEALTHY} healthy hosts"
    hanging = table(["hosts that hang", "--concurrency", took], rows)
    return hanging + "\n\n" + table(list(result["many"]), [list(result["many"].values())])
