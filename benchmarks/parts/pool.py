"""`crawler work`: what idle crawls cost, how soon it starts a crawl, what it keeps of thousands,
and what the death of one of three pools costs.
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlsplit

from benchmarks.markdown import number, spread, table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.generated import generated_web
from benchmarks.rig.processes import Process, keep_running, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from crawler_project import service
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.records import read_records
from crawler_project.seed_input import Seeding
from crawler_project.store.server import Server

_PATIENCE = 600
_AT_ONCE = 20


@contextlib.contextmanager
def _pool(folder: Path, redis: RedisServer) -> Iterator[Process]:
    command = [sys.executable, "-m", "crawler_project", "work", "--redis", redis.url]
    with Process("pool", command, folder) as pool:
        wait_until(lambda: "Working on every crawl" in pool.log.read_text(), [pool], 60)
        yield pool


def _seed(server: Server, name: str, urls: list[str], **options: object) -> Crawl:
    crawl = Crawl(server, name)
    crawl.open()
    service.seed(crawl, Seeding(urls, (), say), options)
    return crawl


def _finish(crawls: list[Crawl], pools: list[Process]) -> None:
    for crawl in crawls:
        wait_until(lambda crawl=crawl: service.is_finished(crawl), pools, _PATIENCE)


def measure(plan: Plan) -> Result:
    return _idle_crawls(plan) | {"latency": _latency(plan), "kill": _kill(plan)}


def _idle_crawls(plan: Plan) -> Result:
    """The same pool first makes the finished crawls, which shows what it keeps of them."""
    count, seconds = plan.size(1000, 60), plan.size(8.0, 2.0)
    rounds: dict[str, list[Result]] = {"alone": [], "beside": []}
    with contextlib.ExitStack() as stack:
        seeds, _ = stack.enter_context(generated_web(plan.scratch, hosts=16))
        sides = {}
        for side in rounds:
            redis = stack.enter_context(redis_server(plan.scratch))
            sides[side] = redis, stack.enter_context(_pool(plan.scratch, redis))
        say(f"pool: {count} short crawls")
        growth = _short_crawls(*sides["beside"], seeds, count)
        at_rest = {side: _cpu_share(*each, seconds) for side, each in sides.items()}
        for n in range(plan.repeats):
            for side in list(rounds)[:: -1 if n % 2 else 1]:
                say(f"pool: a busy crawl, {side}")
                rounds[side].append(_busy_crawl(*sides[side], seeds, seconds))
    return {"idle": count, "growth": growth, "at_rest": at_rest, "busy": rounds}


def _short_crawls(redis: RedisServer, pool: Process, seeds: list[str], count: int) -> list[Result]:
    server, samples = Server(redis.url), []
    for done in range(_AT_ONCE, count + 1, _AT_ONCE):
        names = range(done - _AT_ONCE, done)
        urls = [[seeds[n % len(seeds)]] for n in names]
        crawls = [
            _seed(server, f"idle-{n}", u, max_pages=1) for n, u in zip(names, urls, strict=True)
        ]
        _finish(crawls, [pool])
        if done % max(_AT_ONCE, count // 5) == 0:
            keep_running([pool], 1)
            threads, files = (
                len(list(Path(f"/proc/{pool.pid}/{d}").iterdir())) for d in ("task", "fd")
            )
            sizes = {"memory": pool.memory(), "threads": threads, "files": files}
            samples.append({"crawls": done, "cpu": pool.cpu()} | sizes)
            say(f"pool: {samples[-1]}")
    return samples


def _cpu(redis: RedisServer, pool: Process) -> float:
    return pool.cpu() + redis.work()["cpu_us"] / 1e6


def _cpu_share(redis: RedisServer, pool: Process, seconds: float) -> float:
    before = _cpu(redis, pool)
    keep_running([pool], seconds)
    return (_cpu(redis, pool) - before) / seconds


def _busy_crawl(redis: RedisServer, pool: Process, seeds: list[str], seconds: float) -> Result:
    crawl = _seed(Server(redis.url), "busy", seeds, trap_guard=False)
    wait_until(lambda: crawl.snapshot()[0].counters.get("fetched", 0) > 200, [pool], _PATIENCE)

    def sample() -> tuple[float, float, float]:
        return crawl.snapshot()[0].counters.get("fetched", 0), time.monotonic(), _cpu(redis, pool)

    before = sample()
    keep_running([pool], seconds)
    pages, took, cpu = (new - old for new, old in zip(sample(), before, strict=True))
    service.pause(crawl)
    wait_until(lambda: not service.status(crawl).workers, [pool], _PATIENCE)
    service.reset(crawl)
    return {"rate": pages / took, "cpu_ms": cpu / pages * 1000}


def _latency(plan: Plan) -> list[float]:
    """The site answers at once, so its two fetches are in the figure too."""
    say("pool: crawls of one page")
    times = []
    with (
        redis_server(plan.scratch) as redis,
        generated_web(plan.scratch) as (seeds, _),
        _pool(plan.scratch, redis) as pool,
    ):
        server = Server(redis.url)
        for n in range(plan.size(63, 13)):
            keep_running([pool], 0.25)
            began = time.monotonic()
            crawl = _seed(server, f"one-{n}", seeds, max_pages=1, text=True)
            while not crawl.home.command("XLEN", "records"):
                if time.monotonic() - began > _PATIENCE:
                    raise pool.failure("did not crawl one page")
                time.sleep(0.003)
            times.append((time.monotonic() - began) * 1000)
    return times[3:]


def _kill(plan: Plan) -> Result:
    count, pages = plan.size(200, 20), 30
    say(f"pool: {count} crawls on three pools")
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(redis_server(plan.scratch))
        seeds, log = stack.enter_context(generated_web(plan.scratch, count, 0.05, pages))
        pools = [stack.enter_context(_pool(plan.scratch, redis)) for _ in range(3)]
        server, began = Server(redis.url), time.monotonic()
        crawls = [_seed(server, f"crawl-{n}", [seed]) for n, seed in enumerate(seeds)]
        wait_until(lambda: len(log.hits()) >= count * pages // 2, pools, _PATIENCE)
        pools.pop().kill()
        _finish(crawls, pools)
        seconds = time.monotonic() - began
        recorded = [[urlsplit(r.url).path for r in read_records(c) if r.ok] for c in crawls]
        keep_running(pools, 0.1)
        requests = len(log.hits())
    wanted = {f"/page/{n}.html" for n in range(pages)}
    return {
        "crawls": count,
        "pages": pages,
        "seconds": seconds,
        "fetched_again": requests - count * pages,
        "lost": sum(len(wanted - set(paths)) for paths in recorded),
        "recorded_twice": sum(len(paths) - len(set(paths)) for paths in recorded),
    }


def render(result: Result) -> str:
    busy, kill, times = result["busy"], result["kill"], result["latency"]
    pairs = list(zip(busy["alone"], busy["beside"], strict=True))
    labels = {"alone": "no other", "beside": f"{result['idle']:,} finished"}
    idle = table(
        ["other crawls", "pages a second", "CPU ms per page", "% of a core at rest"],
        (
            [
                label,
                *(spread([run[name] for run in busy[side]]) for name in ("rate", "cpu_ms")),
                result["at_rest"][side] * 100,
            ]
            for side, label in labels.items()
        ),
    )
    growth = table(
        ["crawls of one page so far", "MB", "threads", "open files", "CPU seconds"],
        (
            [each["crawls"], each["memory"] / 2**20, each["threads"], each["files"], each["cpu"]]
            for each in result["growth"]
        ),
    )
    return "\n\n".join(
        (
            idle,
            f"The busy crawl keeps {spread([b['rate'] / a['rate'] * 100 for a, b in pairs])}% of "
            f"its rate, and {spread([a['cpu_ms'] / b['cpu_ms'] * 100 for a, b in pairs])}% of its "
            "pages per CPU second.",
            growth,
            f"From creating a crawl with --text to its page's commit: {number(median(times))} ms "
            f"at the median of {len(times)}, and {number(quantiles(times, n=10)[-1])} ms at the "
            "90th percentile.",
            f"{kill['crawls']} crawls of {kill['pages']} pages on three pools, one killed halfway: "
            f"{kill['lost']} lost, {kill['recorded_twice']} recorded twice, "
            f"{kill['fetched_again']} fetched again, in {kill['seconds']:.0f} s.",
        )
    )
