"""A worker's peak memory under heavy loads, with the default `--memory`."""

import contextlib
import sys
from typing import NamedTuple

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.processes import Process, finish, free_ports, wait_until
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.software import PROGRAMS
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.records import read_records
from crawler_project.store.server import Server

_PATIENCE = 600
_EVERY_OUTPUT = ("MARKDOWN=markdown", "WARC=warc", "SELECT=lines[]=p", "ASSETS=1", "AUDIT=1")


class Load(NamedTuple):
    title: str
    path: str
    hosts: int
    settings: tuple[str, ...] = ()
    rules: int = 0
    is_read: bool = False


_LOADS = (
    Load("a small site", "/first", 1),
    Load("files of 40 MB", "/file", 48),
    Load("the same, without a length, `--warc`", "/chunked", 48, ("WARC=warc",)),
    Load("the same, in gzip", "/gzip", 48),
    Load("the same, read by a slow callback", "/file", 48, is_read=True),
    Load("HTML pages of 40 MB", "/report", 48),
    Load("25,000 unclosed `<font>`", "/font", 1),
    Load("the same, with every output", "/font", 1, _EVERY_OUTPUT),
    Load("a robots.txt of one rule", "/first", 1500),
    Load("a robots.txt of 1,000 rules", "/first", 1500, rules=1000),
)


def measure(plan: Plan) -> Result:
    loads = [load._replace(hosts=plan.size(load.hosts, load.hosts // 12 or 1)) for load in _LOADS]
    with redis_server(plan.scratch) as redis:
        return {"rows": [_crawl(load, plan, redis) for load in loads]}


def _crawl(load: Load, plan: Plan, redis: RedisServer) -> Result:
    say(f"budget: {load.title}")
    addresses = [f"127.79.{n // 250}.{n % 250 + 1}" for n in range(load.hosts)]
    [port] = free_ports(addresses[0])
    ready = plan.scratch / "ready"
    ready.unlink(missing_ok=True)
    serve = [sys.executable, PROGRAMS / "heavy_server.py", ready, port, load.rules, *addresses]
    spider = ["runspider", PROGRAMS / "reading_spider.py"] if load.is_read else ["crawl", "site"]
    crawl = [sys.executable, "-m", "scrapy", *spider, f"--set=REDIS_URL={redis.url}"]
    crawl += "--set=LOG_LEVEL=INFO", *(f"--set=CRAWL_{each}" for each in load.settings)
    redis.client.flushall()
    redis.client.rpush("site:start_urls", *(f"http://{a}:{port}{load.path}" for a in addresses))
    with Process("web", serve, plan.scratch) as web:
        wait_until(ready.exists, [web], 30)
        settings = "crawler_project.settings"
        with Process("worker", crawl, plan.scratch, SCRAPY_SETTINGS_MODULE=settings) as worker:
            finish([worker], _PATIENCE)
    with contextlib.closing(Server(redis.url)) as server:
        stored = Crawl(server, "site")
        stored.open()
        records = list(read_records(stored))
    return {
        "load": load.title,
        "hosts": load.hosts,
        "at_first_try": sum(not record.error and record.attempts == 1 for record in records),
        "memory_mib": worker.peak_memory // 2**20,
        "cpu": worker.cpu(),
    }


def render(result: Result) -> str:
    head = ["load", "hosts", "URLs fetched at the first try", "peak MiB", "CPU s"]
    return table(head, (list(row.values()) for row in result["rows"]))
