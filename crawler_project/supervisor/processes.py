"""The local processes of `crawler run` and `crawler serve`."""

import contextlib
import dataclasses
import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import IO

from crawler_project.errors import CrawlError, UsageError
from crawler_project.supervisor.config import NO_SEEDS, NoSeeds, WorkerConfig

MOST_RESTARTS = 50
_TIME_TO_STOP = 9.5


class Supervisor:
    """Starts processes by role ("worker", "producer", "pool"), and replaces those killed."""

    def __init__(self, config: WorkerConfig, say: Callable[[str], None]) -> None:
        self._config = json.dumps(dataclasses.asdict(config)) + "\n"
        self._say = say
        self._processes: dict[subprocess.Popen[str], str] = {}
        self._relays: list[threading.Thread] = []
        self._restarts = 0

    @property
    def has_workers(self) -> bool:
        return not {"worker", "pool"}.isdisjoint(self._processes.values())

    def start(self, role: str) -> None:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "crawler_project.supervisor.child", role],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=0,  # Ctrl-C is passed on once, by `stop`; twice would force the exit
        )
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(self._config)
            process.stdin.flush()
        self._processes[process] = role
        self._relays.append(
            threading.Thread(target=self._relay, args=[process.stdout], daemon=True)
        )
        self._relays[-1].start()

    def _relay(self, output: IO[str]) -> None:
        with output:
            for line in output:
                self._say(line.rstrip("\n"))

    def check(self) -> None:
        """Raise CrawlError if a process has failed; it has said why itself."""
        for process, role in list(self._processes.items()):
            if (code := process.poll()) is None:
                continue
            del self._processes[process]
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
            process.terminate()
        deadline = time.monotonic() + _TIME_TO_STOP
        try:
            for process in self._processes:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(max(0.0, deadline - time.monotonic()))
        finally:
            for process in self._processes:
                process.kill()
                process.wait()
        for relay in self._relays:
            relay.join(0.2)
