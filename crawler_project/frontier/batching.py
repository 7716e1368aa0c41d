"""When a worker with an event loop sends the outcomes of its leases.

A round trip costs both sides about as much as four more pages in it. But a lease keeps its
host's slot until it is sent, so an outcome waits for others only while that loses next to nothing.
"""

import asyncio
import time

from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome

_LARGE_ENOUGH = 16
_LONGEST_WAIT = 0.025
# A turn of the event loop that takes longer than this has done some work.
_IDLE_TURN = 50e-6
# An idle worker waits for this part of a lease's time, if it has so many that another may end.
_PART_OF_A_LEASE, _MANY_LEASES = 1 / 50, 32


class Batcher:
    """Use it on the event loop only."""

    def __init__(self, keeper: LeaseKeeper, loop: asyncio.AbstractEventLoop) -> None:
        self._keeper = keeper
        self._loop = loop
        self._ended = 0
        self._timer: asyncio.TimerHandle | None = None

    def end(self, lease: Lease, outcome: Outcome) -> None:
        if not self._ended:
            now = time.monotonic()
            lasted = now - self._keeper.frontier.active.get(lease, now)
            self._loop.call_soon(self._review, now, lasted * _PART_OF_A_LEASE, 0.0)
        self._keeper.end(lease, outcome, flush=False)
        self._ended += 1
        if self._timer and self._is_large_enough():
            self._send()

    def _is_large_enough(self) -> bool:
        """Half of the leases must stay in use, to keep the worker busy during the round trip."""
        return self._ended >= min(len(self._keeper.frontier.active), _LARGE_ENOUGH)

    def _review(self, began: float, idle_wait: float, reviewed_at: float) -> None:
        now = time.monotonic()
        if self._is_large_enough() or now - began > _LONGEST_WAIT:
            self._send()
        elif now - reviewed_at > _IDLE_TURN:  # a worker that is busy has no use for the slots
            self._loop.call_soon(self._review, began, idle_wait, now)
        elif len(self._keeper.frontier.active) >= _MANY_LEASES and now < began + idle_wait:
            left = began + min(idle_wait, _LONGEST_WAIT) - now
            self._timer = self._loop.call_later(left, self._send)
        else:
            self._send()

    def _send(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._ended, self._timer = 0, None
        self._keeper.flush()
