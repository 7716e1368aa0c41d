"""Pages a second when Redis is far away, so that every round trip to it counts."""

import sys
import time
from statistics import median
from urllib.parse import urlsplit

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.generated import proxied_web, start_worker
from benchmarks.rig.processes import Process, free_ports, keep_running, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.software import PROGRAMS

ROUND_TRIP = 0.02
# For each row: the strategy, and the start of the hosts' names.
ROWS = {
    "plain": ("shared", "site"),
    "a cookie with every response": ("shared", "cookies"),
    "the local strategy": ("local", "site"),
}


def measure(plan: Plan) -> Result:
    [port] = free_ports("127.0.0.1")
    rates: dict[str, dict[str, list[float]]] = {row: {} for row in ROWS}
    with redis_server(plan.scratch) as redis:
        link = [PROGRAMS / "slow_link.py", port, urlsplit(redis.url).port, ROUND_TRIP]
        with Process("link", [sys.executable, *link], plan.scratch) as process:
            wait_until(lambda: process.log.stat().st_size, [process], 10)
            for hosts in plan.size((1, 40), (40,)) * plan.repeats:
                for row in ROWS:
                    rate = _rate(plan, redis, f"redis://127.0.0.1:{port}", row, hosts)
                    rates[row].setdefault(str(hosts), []).append(rate)
    return {"rates": rates}


def _rate(plan: Plan, redis: RedisServer, url: str, row: str, hosts: int) -> float:
    say(f"distant: {row}, {hosts} hosts")
    strategy, name = ROWS[row]
    redis.new_crawl(strategy=strategy)
    seeds = [f"http://{name}{n}.example/page/0.html" for n in range(hosts)]
    redis.client.rpush("site:start_urls", *seeds)
    with (
        proxied_web(plan.scratch) as (proxy, log),
        start_worker(plan.scratch, url, proxy) as worker,
    ):
        wait_until(log.hits, [worker], 60)
        keep_running([worker], 1.5)
        began, before = time.monotonic(), len(log.hits())
        keep_running([worker], 4)
        return (len(log.hits()) - before) / (time.monotonic() - began)


def render(result: Result) -> str:
    rates = {row: {k: median(v) for k, v in by.items()} for row, by in result["rates"].items()}
    plain = rates["plain"]
    rows = [
        [row, *(f"{rate:.0f} ({rate / plain[hosts]:.0%})" for hosts, rate in by_hosts.items())]
        for row, by_hosts in rates.items()
    ]
    title = f"pages a second, Redis {ROUND_TRIP * 1000:g} ms away"
    return table([title, *(f"hosts: {hosts}" for hosts in plain)], rows)
