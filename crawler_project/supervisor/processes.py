"""The local processes of `crawler run` and `crawler serve`."""

import contextlib
import dataclasses
import json
import signal
import threading
import time
from collections.abc import Callable, Iterator

from crawler_project.errors import CrawlError, UsageError
from crawler_project.supervisor.config import NO_SEEDS, NoSeeds, WorkerConfig
from crawler_project.supervisor.process import Process

MOST_RESTARTS = 50
_TIME_TO_STOP = 9.5


@contextlib.contextmanager
def early_workers(count: int, is_plain: bool) -> Iterator[list[Process]]:
    """Start workers before there is a Redis for them. Those left in the list are killed."""
    workers: list[Process] = []
    try:
        workers.extend(Process("worker", is_plain, may_fork=True) for _ in range(count))
        yield workers
    finally:
        for worker in workers:
            worker.close()


class Supervisor:
    """Starts processes by role ("worker", "producer", "pool"), and replaces those killed."""

    def __init__(
        self, config: WorkerConfig, say: Callable[[str], None], is_plain: bool = False
    ) -> None:
        self._config = json.dumps(dataclasses.asdict(config))
        self._say = say
        self._is_plain = is_plain
        self._processes: list[Process] = []
        self._restarts = 0
        self._has_ended = threading.Event()

    @property
    def has_workers(self) -> bool:
        return any(process.role in ("worker", "pool") for process in self._processes)

    @property
    def worker_pids(self) -> list[int]:
        return [process.pid for process in self._processes if process.role == "worker"]

    def start(self, role: str) -> None:
        self.adopt(Process(role, self._is_plain and role == "worker"))

    def adopt(self, process: Process) -> None:
        self._processes.append(process)
        process.begin(self._config, self._say, self._has_ended.set)

    def wait(self, seconds: float) -> None:
        """Return early if a process ends."""
        self._has_ended.wait(seconds)
        self._has_ended.clear()

    def check(self) -> None:
        """Raise CrawlError if a process has failed; it has said why itself."""
        for process in list(self._processes):
            if (code := process.code) is None:
                continue
            self._processes.remove(process)
            process.close()
            role = process.role
            if code == NO_SEEDS:
                raise NoSeeds
            if code > 0 or (code < 0 and self._restarts == MOST_RESTARTS):
                raise (UsageError if code == 2 else CrawlError)(
                    f"A {role} failed, so this run ends."
                )
            if code < 0:
                self._say(f"A {role} was killed by {signal.Signals(-code).name}. Starting another.")
                self._restarts += 1
                self.start(role)

    def stop(self) -> None:
        for process in self._processes:
            process.send(signal.SIGTERM)
        deadline = time.monotonic() + _TIME_TO_STOP
        try:
            for process in self._processes:
                process.join(max(0.0, deadline - time.monotonic()))
        finally:
            for process in self._processes:
                process.send(signal.SIGKILL)
            while self._processes:
                self._processes.pop().close()
