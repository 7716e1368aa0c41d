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
