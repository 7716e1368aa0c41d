"""Logging and retry delays for the time that Redis is unavailable."""

import logging
import random
import threading
import time

from crawler_project.store.server import Full, Unavailable

logger = logging.getLogger(__name__)

_MAX_RETRY_DELAY = 1.0


class Outage:
    """Logs once that Redis is unavailable or full, and once that it is back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failing: set[str] = set()
        self._since = 0.0
        self._logged: set[type[Unavailable]] = set()

    def note(self, caller: str, error: Unavailable) -> float:
        """Record that `caller` failed, and return the seconds to wait before it retries."""
        with self._lock:
            if not self._failing:
                self._since, self._logged = time.monotonic(), set()
            if type(error) not in self._logged:  # a Redis may come back, and then be full
                self._logged.add(type(error))
                logger.warning("%s The crawl waits, and will go on by itself.", error)
            self._failing.add(caller)
            wait = min(0.05 + (time.monotonic() - self._since) / 2, _MAX_RETRY_DELAY)
        return wait * random.uniform(0.7, 1)

    def over(self, caller: str) -> None:
        """Record that `caller` succeeded. The outage ends when no caller is failing."""
        if caller not in self._failing:
            return
        with self._lock:
            self._failing.discard(caller)
            if not self._failing:
                change = "has room again" if Full in self._logged else "is back"
                logger.warning("Redis %s after %.0f s.", change, time.monotonic() - self._since)
