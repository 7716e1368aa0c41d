"""Child processes: starting them, measuring them, and leaving none behind."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from benchmarks.plan import ROOT, BenchError

_POLL = 0.02
_FOREIGN = re.compile(
    r"REDIS_.*|CRAWL.*|SCRAPY_.*|.*_PROXY|PYTHONDONTWRITEBYTECODE|PYTHONPATH", re.IGNORECASE
)


class Process:
    """As a context manager, it ends the process if that is still running."""

    def __init__(self, name: str, command: Sequence[object], folder: Path, **env: str) -> None:
        self.name = name
        self.peak_memory = 0
        self._cpu_at_exit = 0.0
        # The user's own settings must not send a crawler to another Redis, or through a proxy.
        inherited = {key: value for key, value in os.environ.items() if not _FOREIGN.fullmatch(key)}
        with tempfile.NamedTemporaryFile(dir=folder, prefix=f"{name}-", delete=False) as log:
            self.log = Path(log.name)
            self._child = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env=inherited | {"PYTHONPATH": str(ROOT)} | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def kill(self) -> None:
        if self._child.returncode is None:
            os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def is_running(self) -> bool:
        if self._child.returncode is None:
            # Not ru_maxrss, which starts from the size of the parent at the fork.
            self.peak_memory = max(self.peak_memory, self._status("VmHWM"))
            pid, status, usage = os.wait4(self._child.pid, os.WNOHANG)
            if pid:
                self._child.returncode = os.waitstatus_to_exitcode(status)
                self._cpu_at_exit = usage.ru_utime + usage.ru_stime
        return self._child.returncode is None

    def cpu(self) -> float:
        """Return the user and system seconds of all its threads so far."""
        if not self.is_running():
            return self._cpu_at_exit
        fields = Path(f"/proc/{self._child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory(self) -> int:
        return self._status("VmRSS")

    def check(self, allowed: Sequence[int] = (0,)) -> None:
        if self._child.returncode not in allowed:
            raise self.failure(f"ended with status {self._child.returncode}")

    def failure(self, what: str) -> BenchError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        return BenchError(f"{self.name} {what}. The end of {self.log}:\n{tail}")

    def _status(self, field: str) -> int:
        found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self._child.pid}/status").read_text())
        return int(found[1]) * 1024 if found else 0


def wait_until(ready: Callable[[], object], needed: Sequence[Process], seconds: float) -> None:
    """Wait for something that can only happen while the `needed` processes run."""
    deadline = time.monotonic() + seconds
    while True:
        ended = [process for process in needed if not process.is_running()]
        if ready():
            return
        if ended:
            raise ended[0].failure("ended too early")
        if time.monotonic() > deadline:
            raise needed[0].failure(f"did not get far enough in {seconds:g} s")
        time.sleep(_POLL)


def keep_running(processes: Sequence[Process], seconds: float) -> None:
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() >= end, processes, seconds + 1)


def finish(processes: Sequence[Process], seconds: float, allowed: Sequence[int] = (0,)) -> None:
    """Wait for all to exit with an `allowed` status."""
    deadline = time.monotonic() + seconds
    while True:
        running = [process for process in processes if process.is_running()]
        for process in set(processes) - set(running):
            process.check(allowed)
        if not running:
            return
        if time.monotonic() > deadline:
            raise running[0].failure(f"did not finish in {seconds:g} s")
        time.sleep(_POLL)


def run(name: str, command: Sequence[object], folder: Path, seconds: float = 300) -> None:
    with Process(name, command, folder) as process:
        finish([process], seconds)


def free_ports(address: str, count: int = 1) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((address, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]
