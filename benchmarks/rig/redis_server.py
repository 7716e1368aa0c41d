"""A Redis of the benchmark's own, and what it says about its work."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import redis

from benchmarks.rig.processes import Process, free_ports, wait_until
from benchmarks.rig.software import program
from crawler_project.frontier.crawl import Crawl
from crawler_project.store.server import Server

_ADDRESS = "127.0.0.1"


class RedisServer:
    def __init__(self, port: int, folder: Path) -> None:
        self.url = f"redis://{_ADDRESS}:{port}"
        self.client = redis.Redis(_ADDRESS, port, decode_responses=True, socket_timeout=60)
        self._folder = folder

    def new_crawl(self, **options: object) -> Crawl:
        """Empty the server, and open a crawl in it."""
        self.client.flushall()
        crawl = Crawl(Server(self.url))
        crawl.open()
        crawl.configure(options)
        return crawl

    def used_memory(self) -> int:
        return int(self.client.info("memory")["used_memory"])

    def work(self) -> Counter[str]:
        """Return totals since the start. Subtract two of them for the work in between."""
        info = self.client.info("all")
        scripts = (info.get(f"cmdstat_{verb}", {}).get("calls", 0) for verb in ("eval", "evalsha"))
        return Counter(
            cpu_us=round((info["used_cpu_user"] + info["used_cpu_sys"]) * 1e6),
            commands=info["total_commands_processed"],
            scripts=sum(scripts),
            bytes=info["total_net_input_bytes"] + info["total_net_output_bytes"],
        )

    @contextlib.contextmanager
    def monitored(self) -> Iterator[Counter[str]]:
        """Count commands as `sent` or `scripted`, which only MONITOR tells apart. It is slow."""
        counts: Counter[str] = Counter()
        command = [program("redis-cli", "redis-tools"), "-u", self.url, "monitor"]
        with Process("monitor", command, self._folder) as monitor:
            wait_until(lambda: monitor.log.stat().st_size, [monitor], 10)
            yield counts
            mark = self.client.echo("the end of the count").encode()
            wait_until(lambda: mark in monitor.log.read_bytes(), [monitor], 60)
        lines = monitor.log.read_bytes().splitlines()[1:-1]
        counts.update("scripted" if line.split()[2] == b"lua]" else "sent" for line in lines)


@contextlib.contextmanager
def redis_server(folder: Path, *flags: str) -> Iterator[RedisServer]:
    """Run Redis as it comes, but for snapshots, which would fall into some runs and not others."""
    [port] = free_ports(_ADDRESS)
    command = [program("redis-server"), "--bind", _ADDRESS, "--port", port, "--save", "", *flags]
    with Process("redis", command, folder) as process:
        wait_until(lambda: "Ready to accept" in process.log.read_text(), [process], 10)
        server = RedisServer(port, folder)
        with server.client:
            yield server
