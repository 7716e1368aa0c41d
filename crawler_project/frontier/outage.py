"""Waiting for Redis to come back."""

import logging
import random
import threading
import time

from crawler_project.frontier.server import Unavailable

logger = logging.getLogger(__name__)

_LONGEST_WAIT = 1.0


class Outage:
    """Says once that Redis is away or full, and once that it is back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failing: set[str] = set()
        self._since = 0.0

    def note(self, job: str, error: Unavailable) -> float:
        """Return the seconds after which `job` should try again."""
        with self._lock:
            if not self._failing:
                self._since = time.monotonic()
                logger.warning("%s Waiting for it; nothing is lost.", error)
            self._failing.add(job)
            return min(0.05 + (time.monotonic() - self._since) / 2, _LONGEST_WAIT) * random.uniform(
                0.7, 1
            )

    def over(self, job: str) -> None:
        if job not in self._failing:
            return
        with self._lock:
            self._failing.discard(job)
            if not self._failing:
                logger.warning("Redis is back after %.0f s.", time.monotonic() - self._since)
