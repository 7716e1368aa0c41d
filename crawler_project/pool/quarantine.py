"""Tasks that may be what kills workers run one at a time, over all crawls of a pool.

Such a task runs alone in its crawl. But a pool's death makes suspects in all its crawls, and they
come back together. Were they run together, they would all be recorded as `crashed`.
"""

import threading
import time

from crawler_project.model.lease import Lease
from crawler_project.rules.retry import FATAL_DEATHS, SUSPECT_DEATHS

# A suspect may also be one that hangs, and the others must not wait for that.
_LONGEST = 30.0


def is_suspect(lease: Lease) -> bool:
    return SUSPECT_DEATHS <= lease.deaths < FATAL_DEATHS


class Quarantine:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder = ""
        self._since = 0.0

    def enter(self, worker: str) -> bool:
        """Return whether this worker may run a suspect now."""
        with self._lock:
            if not self._holder or time.monotonic() - self._since > _LONGEST:
                self._holder, self._since = worker, time.monotonic()
            return self._holder == worker

    def leave(self, worker: str) -> None:
        with self._lock:
            if self._holder == worker:
                self._holder = ""
