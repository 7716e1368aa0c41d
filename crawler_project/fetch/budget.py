"""The part of a worker's memory budget that bodies take, and the wait for it."""

import asyncio
import threading
from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor

from crawler_project.rules.memory import Share


class Budget:
    """Counts the bytes in use in each share. Safe to share between threads and event loops.

    Those who wait for a share are admitted in their order. What is larger than its whole
    share is admitted alone.
    """

    def __init__(self) -> None:
        self.used = dict.fromkeys(Share, 0)
        self._waiting: dict[Share, deque[tuple[int, int, Future[None]]]] = defaultdict(deque)
        self._lock = threading.Lock()
        # For work on large bodies. Few, because each may have a decoder's window, which is not
        # in the budget.
        self.threads = ThreadPoolExecutor(2, "crawl-bodies")

    def try_take(self, share: Share, size: int, memory: int) -> bool:
        """Take `size` bytes if that needs no wait. `memory` is the whole budget."""
        with self._lock:
            if admitted := not self._waiting[share] and self._fits(share, size, memory):
                self.used[share] += size
            return admitted

    async def take(self, share: Share, size: int, memory: int) -> None:
        admitted: Future[None] = Future()
        with self._lock:
            self._waiting[share].append((size, memory, admitted))
            self._admit(share)
        try:
            await asyncio.wrap_future(admitted)
        except asyncio.CancelledError:
            self.give_back(share, 0 if admitted.cancel() else size)
            raise

    def give_back(self, share: Share, size: int) -> None:
        with self._lock:
            self.used[share] -= size
            self._admit(share)

    def _fits(self, share: Share, size: int, memory: int) -> bool:
        used = self.used[share]
        return not used or used + size <= share.of(memory)

    def _admit(self, share: Share) -> None:
        waiting = self._waiting[share]
        while waiting:
            size, memory, admitted = waiting[0]
            if not (admitted.cancelled() or self._fits(share, size, memory)):
                return
            waiting.popleft()
            if admitted.set_running_or_notify_cancel():
                self.used[share] += size
                admitted.set_result(None)
