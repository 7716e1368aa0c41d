"""How many pages one Redis can feed, and the longest that anything holds it up."""

import contextlib
import os
import sys
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.processes import run
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.simulation import SEEDED_PAGES, simulate, ten_links, url_of
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.scripts import script
from crawler_project.model.task import Task
from crawler_project.rules.trap_cache import ONE_IN


class Case(NamedTuple):
    hosts: int
    workers: int
    # The pages that a worker hands in with each exchange. The fewer, the more each pays for
    # calling a script.
    batch: int
    cache: bool = True
    observed_one_in: int = ONE_IN


CASES = (
    Case(1, 1, 4),
    Case(1000, 4, 64),
    Case(1000, 4, 4),
    Case(1000, 4, 64, cache=False),
    Case(1000, 4, 64, observed_one_in=1),
)
_LOGGED_FROM_US = 200
_TOO_LONG_MS = 10
_ABANDONED = 1000


def measure(plan: Plan) -> Result:
    pages = plan.size(16_000, 3_000)
    with redis_server(plan.scratch) as redis:
        costs = [_cost(redis, pages, case) for case in CASES]
        has_priority = _run_first(redis)
        return {"costs": costs, "has_priority": has_priority, "stalls": _stalls(plan, redis)}


def _run_first(redis: RedisServer) -> bool:
    """SLOWLOG counts the time for which other processes take Redis's core, unless they cannot."""
    try:
        os.sched_setscheduler(redis.client.info()["process_id"], os.SCHED_FIFO, os.sched_param(1))
    except PermissionError:
        return False
    return True


def _cost(redis: RedisServer, pages: int, case: Case) -> Result:
    hosts, workers, batch, cache, one_in = case
    say(f"redis: {batch} pages to an exchange, from {hosts:,} host(s)")
    crawl = redis.new_crawl()
    crawl.add(Task(url_of(host, page)) for host in range(hosts) for page in range(SEEDED_PAGES))
    simulate(crawl, 2 * hosts, ten_links)  # past the robots.txt of every host
    before = redis.work()
    done = simulate(
        crawl,
        pages,
        ten_links,
        workers=workers,
        concurrency=batch,
        cache=cache,
        observed_one_in=one_in,
    )
    work = redis.work() - before
    per_page = {key: total / done for key, total in work.items()}
    return case._asdict() | per_page


def _stalls(plan: Plan, redis: RedisServer) -> list[Result]:
    hosts, pages, links = plan.size((1_000_000, 10_000, 50_000), (30_000, 3_000, 50_000))
    rows: list[Result] = []
    # With robots.txt on, a million host checks would come before the first page.
    crawl = redis.new_crawl(robots=False)
    with _slow_log(redis, f"adding {hosts:,} hosts", rows):
        for first in range(0, hosts, 10_000):
            crawl.add(Task(url_of(host, 0)) for host in range(first, first + 10_000))
    with _slow_log(redis, f"crawling with {hosts:,} hosts waiting", rows):
        simulate(crawl, pages, ten_links, workers=4)
    with _slow_log(redis, "the same, while the trap guard observes every page", rows):
        simulate(crawl, pages, ten_links, workers=4, observed_one_in=1)
    with _slow_log(redis, f"taking back {_ABANDONED:,} leases", rows):
        dead = Frontier(crawl, "dead", _ABANDONED)
        while len(dead.held) < _ABANDONED:
            list(dead.exchange())
        crawl.reclaim_all()
    with _slow_log(redis, f"a page with {links:,} links to one host", rows):
        simulate(crawl, 1, lambda _: (url_of(0, 100 + n) for n in range(links)), concurrency=1)
    with _slow_log(redis, f"a page with links to {links:,} new hosts", rows):
        simulate(crawl, 1, lambda _: (url_of(hosts + n, 0) for n in range(links)), concurrency=1)
    for verb, *flags in (["status"], ["export", "-o", "pages.jsonl"], ["reset", "--yes"]):
        with _slow_log(redis, f"`crawler {verb}` on that crawl", rows):
            command = [sys.executable, "-m", "crawler_project", verb, "--redis", redis.url, *flags]
            run(verb, command, plan.scratch)
    return rows


@contextlib.contextmanager
def _slow_log(redis: RedisServer, during: str, rows: list[Result]) -> Iterator[None]:
    """Append to `rows` what SLOWLOG saw in the meantime."""
    say(f"redis: {during}")
    client = redis.client
    client.config_set("slowlog-log-slower-than", _LOGGED_FROM_US, "slowlog-max-len", 1_000_000)
    client.slowlog_reset()
    yield
    # Undecoded, because the arguments of scripts are binary.
    entries = client.execute_command("SLOWLOG", "GET", -1, NEVER_DECODE=True)
    calls = sorted((entry[2] / 1000, entry[3]) for entry in entries if entry[3][0] != b"SLOWLOG")
    rows.append(
        {
            "during": during,
            "longest_ms": calls[-1][0] if calls else None,
            "command": _name_of(calls[-1][1]) if calls else None,
            "too_long": sum(ms > _TOO_LONG_MS for ms, _ in calls),
        }
    )


def _name_of(command: list[bytes]) -> str:
    for file in (files("crawler_project.frontier") / "lua").iterdir():
        if file.is_file() and script(file.name.removesuffix(".lua")).sha.encode() in command[1:2]:
            return file.name
    return "joined scripts" if command[0] == b"EVALSHA" else command[0].decode()


def render(result: Result) -> str:
    costs = table(
        [
            "hosts",
            "pages an exchange",
            "links sent",
            "pages that the trap guard observes",
            "Redis CPU ms per page",
            "pages per CPU second",
            "network bytes per page",
        ],
        (
            [
                row["hosts"],
                row["batch"],
                "those not in the worker's cache" if row["cache"] else "all",
                f"1 in {row['observed_one_in']}",
                row["cpu_us"] / 1000,
                round(1e6 / row["cpu_us"]),
                row["bytes"],
            ]
            for row in result["costs"]
        ),
    )
    stalls = table(
        ["during", "longest call, ms", "which", f"calls over {_TOO_LONG_MS} ms"],
        (
            [
                row["during"],
                row["longest_ms"] or f"under {_LOGGED_FROM_US / 1000}",
                row["command"],
                row["too_long"],
            ]
            for row in result["stalls"]
        ),
    )
    note = (
        "Redis ran with real-time priority for the next table."
        if result["has_priority"]
        else "The next table includes any time for which other processes had Redis's core."
    )
    setting = "Each page has a record and 10 links, of which one is new."
    return "\n\n".join([setting, costs, note, stalls])
