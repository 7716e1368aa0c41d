"""Waiting for Redis to come back."""

import logging
import random
import threading
import time

from crawler_project.store.server import Full, Unavailable

logger = logging.getLogger(__name__)

_LONGEST_WAIT = 1.0


class Outage:
    """Says once that Redis is away or full, and once that it is back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failing: set[str] = set()
        self._since = 0.0
        self._said: set[type[Unavailable]] = set()

    def note(self, job: str, error: Unavailable) -> float:
        """Return the seconds after which `job` should try again."""
        with self._lock:
            if not self._failing:
                self._since, self._said = time.monotonic(), set()
            if type(error) not in self._said:  # a Redis may come back, and then be full
                self._said.add(type(error))
                logger.warning("%s The crawl waits, and will go on by itself.", error)
            self._failing.add(job)
            wait = min(0.05 + (time.monotonic() - self._since) / 2, _LONGEST_WAIT)
        return wait * random.uniform(0.7, 1)

    def over(self, job: str) -> None:
        if job not in self._failing:
            return
        with self._lock:
            self._failing.discard(job)
            if not self._failing:
                news = "has room again" if Full in self._said else "is back"
                logger.warning("Redis %s after %.0f s.", news, time.monotonic() - self._since)
