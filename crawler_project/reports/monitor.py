"""A crawl's latest status and its rate over time, read once however many people watch."""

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
    """What is needed of a crawl. Calls come one at a time; each may raise `CrawlError`."""

    def status(self) -> Status: ...

    def pause(self) -> None: ...

    def resume(self) -> None: ...


@dataclass(frozen=True)
class View:
    """While there is a `problem`, `status` is the last one that could be read."""

    status: Status | None = None
    # Unix time, and pages per second then.
    history: tuple[tuple[float, float], ...] = ()
    problem: str | None = "Waiting for the crawl's status."


class Monitor:
    """Keeps `view` fresh. Reading it never waits, even while Redis does not answer."""

    def __init__(self, crawl: Crawl) -> None:
        self.view = View()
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
                self.view = replace(self.view, problem=str(error))
            except Exception:  # Were this thread to die, old numbers would pass for live ones.
                logger.exception("Cannot read the crawl's status")
                self.view = replace(self.view, problem="Cannot read the status: see the log.")
            else:
                self._history.append((round(time.time(), 1), round(status.rate, 2)))
                self.view = View(status, tuple(self._history), None)

    def pause(self) -> None:
        self._act(self._crawl.pause)

    def resume(self) -> None:
        self._act(self._crawl.resume)

    def _act(self, action: Callable[[], None]) -> None:
        with self._lock:
            action()
        self.sample()
