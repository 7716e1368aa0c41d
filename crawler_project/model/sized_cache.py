"""A cache that is bounded in bytes."""

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class SizedCache(Generic[K, V]):
    """Drops what was used longest ago. Safe to share between threads."""

    def __init__(self) -> None:
        self.size = 0
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: K, value: V, size: int, limit: int) -> None:
        """The newest entry stays, even if it alone is over the limit."""
        with self._lock:
            if old := self._entries.pop(key, None):
                self.size -= old[1]
            while self._entries and self.size + size > limit:
                self.size -= self._entries.popitem(last=False)[1][1]
            self._entries[key] = value, size
            self.size += size
