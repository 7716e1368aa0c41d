"""A Redis of the benchmark's own, and what it says about its work."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from benchmarks.rig.processes import Process, free_ports, wait_until
from benchmarks.rig.software import program
from crawler_project.frontier.crawl import Crawl
from crawler_project.store.server import Server

_ADDRESS = "127.0.0.1"


class RedisServer:
    def __init__(self, port: int, folder: Path, process: Process) -> None:
        self.process = process
        self.port = port
        self.url = f"redis://{_ADDRESS}:{port}"
        self.client = redis.Redis(_ADDRESS, port, decode_responses=True, socket_timeout=60)
        self._folder = folder

    def new_crawl(self, **options: object) -> Crawl:
        """Empty the server, and open a crawl in it."""
        return new_crawl(self.url, [self], **options)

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


def new_crawl(url: str, nodes: list[RedisServer], **options: object) -> Crawl:
    """Empty the servers, and open a crawl in them."""
    for node in nodes:
        node.client.flushall()
    crawl = Crawl(Server(url))
    crawl.open()
    crawl.configure(options)
    return crawl


@contextlib.contextmanager
def redis_server(folder: Path, *flags: str) -> Iterator[RedisServer]:
    """Run Redis as it comes, but for snapshots, which would fall into some runs and not others."""
    [port] = free_ports(_ADDRESS)
    command = [program("redis-server"), "--bind", _ADDRESS, "--port", port, "--save", "", *flags]
    with Process("redis", command, folder) as process:
        wait_until(lambda: "Ready to accept" in process.log.read_text(), [process], 10)
        server = RedisServer(port, folder, process)
        with server.client:
            yield server


@contextlib.contextmanager
def redis_cluster(folder: Path, count: int) -> Iterator[tuple[list[RedisServer], str]]:
    """Yield masters with equal shares of the slots, and their URL. This needs Redis 7."""
    with contextlib.ExitStack() as stack:
        nodes: list[RedisServer] = []
        share = -(-REDIS_CLUSTER_HASH_SLOTS // count)
        for n in range(count):
            (home := folder / f"node-{n}-of-{count}").mkdir()
            [bus] = free_ports(_ADDRESS)
            flags = "--cluster-enabled", "yes", "--cluster-port", str(bus)
            node = stack.enter_context(redis_server(home, *flags))
            slots = range(REDIS_CLUSTER_HASH_SLOTS)[n * share : (n + 1) * share]
            node.client.execute_command("CLUSTER", "ADDSLOTS", *slots)
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
            if nodes:
                nodes[0].client.execute_command("CLUSTER", "MEET", _ADDRESS, node.port, bus)
            nodes.append(node)
        wait_until(lambda: all(map(_is_cluster_ready, nodes)), [n.process for n in nodes], 30)
        yield nodes, f"redis+cluster://{_ADDRESS}:{nodes[0].port}"


def _is_cluster_ready(node: RedisServer) -> bool:
    return "cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO")
