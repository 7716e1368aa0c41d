"""Polls a crawl's status and keeps the history of its rate, for all dashboard clients."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from crawler_project.errors import CrawlError
from crawler_project.model.status import Status

logger = logging.getLogger(__name__)

INTERVAL = 1.0
SAMPLES = 1800


class Crawl(Protocol):
    """The crawl as the dashboard uses it. Calls come one at a time; each may raise `CrawlError`."""

    def status(self) -> Status: ...

    def pause(self) -> None: ...

    def resume(self) -> None: ...


@dataclass(frozen=True)
class Snapshot:
    """While there is a `problem`, `status` is the last one that could be read."""

    status: Status | None = None
    # Unix time, and pages per second then.
    history: tuple[tuple[float, float], ...] = ()
    problem: str | None = "Waiting for the crawl's status."


class Monitor:
    """Keeps `snapshot` up to date. Reading it never blocks; the methods block on Redis."""

    def __init__(self, crawl: Crawl) -> None:
        self.snapshot = Snapshot()
        self._crawl = crawl
        self._history: deque[tuple[float, float]] = deque(maxlen=SAMPLES)
        self._lock = threading.Lock()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(INTERVAL):
            self.sample()

    def sample(self) -> None:
        with self._lock:
            try:
                status = self._crawl.status()
            except CrawlError as error:
                self.snapshot = replace(self.snapshot, problem=str(error))
            except Exception:  # If this thread died, the page would show old numbers as current.
                logger.exception("Cannot read the crawl's status")
                self.snapshot = replace(
                    self.snapshot, problem="Cannot read the status: see the log."
                )
            else:
                self._history.append((round(time.time(), 1), round(status.rate, 2)))
                self.snapshot = Snapshot(status, tuple(self._history), None)

    def pause(self) -> None:
        self._call_and_sample(self._crawl.pause)

    def resume(self) -> None:
        self._call_and_sample(self._crawl.resume)

    def _call_and_sample(self, action: Callable[[], None]) -> None:
        with self._lock:
            action()
        self.sample()
