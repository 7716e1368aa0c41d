"""A generated web on loopback, for sizes and latencies that no manual has."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig.processes import Process, free_ports, wait_until
from benchmarks.rig.requestlog import RequestLog
from benchmarks.rig.software import PROGRAMS


@contextlib.contextmanager
def generated_web(
    folder: Path, hosts: int = 1, latency: float = 0.0, pages: int = sys.maxsize
) -> Iterator[tuple[list[str], RequestLog]]:
    """Yield each host's first page, and the log, whose times are those of time.monotonic()."""
    addresses = [f"127.78.{n // 250}.{n % 250 + 1}" for n in range(hosts)]
    [port] = free_ports(addresses[0])
    log = folder / "generated.log"
    log.unlink(missing_ok=True)
    command = [sys.executable, PROGRAMS / "web_server.py", log, port, latency, pages, *addresses]
    with Process("web", command, folder) as process:
        wait_until(log.exists, [process], 30)
        yield [f"http://{address}:{port}/page/0.html" for address in addresses], RequestLog(log)


@contextlib.contextmanager
def proxied_web(
    folder: Path, latency: float = 0.0, pages: int = sys.maxsize
) -> Iterator[tuple[str, RequestLog]]:
    """Yield the URL of `programs/web_proxy.py`, and its log."""
    [port] = free_ports("127.0.0.1")
    log = folder / "proxy.log"
    log.unlink(missing_ok=True)
    command = [sys.executable, PROGRAMS / "web_proxy.py", log, port, latency, pages]
    with Process("proxy", command, folder) as process:
        wait_until(log.exists, [process], 30)
        yield f"http://127.0.0.1:{port}", RequestLog(log)


def start_worker(folder: Path, redis_url: str, proxy: str, **settings: object) -> Process:
    """Start a worker behind that proxy, with the project's own settings but for these."""
    command = [sys.executable, "-m", "scrapy", "crawl", "site"]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    environment = {"REDIS_URL": redis_url, "SCRAPY_SETTINGS_MODULE": "crawler_project.settings"}
    return Process("worker", command, folder, http_proxy=proxy, **environment)
