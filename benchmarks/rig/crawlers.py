"""How each crawler is set up and started.

All obey robots.txt. None verifies certificates, because not all can be given a CA.
"""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.rig.processes import Process
from benchmarks.rig.redis_server import RedisServer
from benchmarks.rig.software import PROGRAMS, program, python_of

_LOG_LEVEL = "INFO"


@dataclass(frozen=True)
class Job:
    folder: Path
    redis: RedisServer
    seeds: list[str]
    per_host: int = 8
    # Requests at once for each worker.
    concurrency: int = 8
    delay: int = 0
    workers: int = 1
    # Of the crawl, for our crawlers.
    options: dict[str, object] = field(default_factory=dict)
    # A command that runs each of our workers.
    wrapper: tuple[str, ...] = ()


def start_worker(job: Job) -> Process:
    command = [*job.wrapper, sys.executable, "-m", "scrapy", "crawl", "site"]
    command += _settings(job, CRAWL_STATE=job.folder / "state")
    return Process("worker", command, job.folder, SCRAPY_SETTINGS_MODULE="crawler_project.settings")


def _settings(job: Job, **more: object) -> list[str]:
    common = {"REDIS_URL": job.redis.url, "CONCURRENT_REQUESTS": job.concurrency}
    settings = common | {"LOG_LEVEL": _LOG_LEVEL} | more
    return [f"--set={name}={value}" for name, value in settings.items()]


def _site(strategy: str, job: Job) -> Iterator[Process]:
    pace = {"per_host": job.per_host, "delay": job.delay}
    job.redis.new_crawl(strategy=strategy, insecure=True, **pace, **job.options)
    job.redis.client.rpush("site:start_urls", *job.seeds)
    for _ in range(job.workers):
        yield start_worker(job)
    if strategy == "master":
        command = [sys.executable, "-m", "crawler_project", "produce", "--redis", job.redis.url]
        yield Process("producer", command, job.folder)


def _tracked(job: Job) -> Iterator[Process]:
    return _site("shared", replace(job, options={"track_changes": True}))


def _threaded(job: Job) -> Iterator[Process]:
    command = [sys.executable, PROGRAMS / "threaded_crawler.py", job.concurrency, *job.seeds]
    yield Process("threaded", command, job.folder)


def _stock(job: Job) -> Iterator[Process]:
    job.redis.client.rpush("stock:start_urls", *(json.dumps({"url": url}) for url in job.seeds))
    hosts = ",".join(str(urlsplit(seed).hostname) for seed in job.seeds)
    command = [python_of("stock"), "-m", "scrapy", "runspider", PROGRAMS / "stock_spider.py"]
    pacing = _settings(job, CONCURRENT_REQUESTS_PER_DOMAIN=job.per_host, DOWNLOAD_DELAY=job.delay)
    command += "-a", f"hosts={hosts}", *pacing
    settings = "benchmarks.programs.stock_settings"
    yield Process("stock", command, job.folder, SCRAPY_SETTINGS_MODULE=settings)


def _crawlee(job: Job) -> Iterator[Process]:
    command = [python_of("crawlee"), PROGRAMS / "crawlee_crawler.py", job.concurrency, job.delay]
    yield Process("crawlee", [*command, *job.seeds], job.folder)


def _wget2(job: Job) -> Iterator[Process]:
    command = [program("wget2"), "--no-config", "--quiet", "--recursive", "--level=0"]
    command += "--delete-after", f"--max-threads={job.concurrency}", "--compression=gzip"
    command += "--no-check-certificate", "--no-ocsp", "--no-hsts", "--no-hpkp"
    command.append("--ignore-tags=img,link,script,object,form,meta")  # pages only, like the others
    yield Process("wget2", [*command, *job.seeds], job.folder, HOME=str(job.folder))


class Crawler(NamedTuple):
    title: str
    start: Callable[[Job], Iterator[Process]]
    ours: bool = False
    uses_redis: bool = False
    # Raises BenchError if what it needs is missing and cannot be installed.
    prepare: Callable[[], object] = lambda: None
    good_exits: tuple[int, ...] = (0,)

    @contextlib.contextmanager
    def running(self, job: Job) -> Iterator[list[Process]]:
        """Start a new crawl, and yield its processes, workers first."""
        job.redis.client.flushall()
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(process) for process in self.start(job)]


STRATEGIES = ("shared", "master", "local")
CRAWLERS = {
    "stock": Crawler(
        "stock scrapy-redis", _stock, uses_redis=True, prepare=partial(python_of, "stock")
    ),
    "crawlee": Crawler("Crawlee, in memory", _crawlee, prepare=partial(python_of, "crawlee")),
    # Its status 8 says that a link was dead.
    "wget2": Crawler("wget2 (C)", _wget2, prepare=partial(program, "wget2"), good_exits=(0, 8)),
    **{
        name: Crawler(f"scrapy crawl site, {name}", partial(_site, name), True, uses_redis=True)
        for name in STRATEGIES
    },
    "tracked": Crawler("shared, --track-changes", _tracked, True, uses_redis=True),
    "threaded": Crawler("WebCrawler", _threaded, ours=True),
}
