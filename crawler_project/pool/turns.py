"""Which crawls have a turn, when more of them have work than a pool joins at once."""

import asyncio
import contextlib
import gc
import time
from collections.abc import Callable
from dataclasses import dataclass

from crawler_project.pool.turn import Turn

# How long a turn lasts at least: if a new crawl waits, and if one waits that has had a turn.
SHORT_TURN, LONG_TURN = 1.0, 10.0
# A browser takes a second or two to start.
BROWSER_TURN = 10.0
_POLL = 0.1
# Crawlers start one after another, so that the others go on, unless one takes this long.
_LONGEST_START, _START_POLL = 1.0, 0.005
# After a turn has replaced another, none does for this many times as long as it took to start.
# Otherwise a process that is short of CPU would do nothing but start crawlers.
_REST_FACTOR = 4
# A closed crawler is a cycle of references, and Python seldom looks at objects of its age.
_COLLECT_EVERY = 32


@dataclass(frozen=True, order=True)
class _Waiting:
    # A crawl whose turn was ended for another goes behind those that come within LONG_TURN.
    rank: float
    has_had_turn: bool


class Turns:
    """Belongs to the event loop."""

    def __init__(self, most: int, new_turn: Callable[[str], Turn]) -> None:
        self.turns: dict[str, Turn] = {}
        self._most = most
        self._new_turn = new_turn
        self._waiting: dict[str, _Waiting] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._is_stopping = False
        self._ended = 0
        self._start_took = self._replace_at = 0.0

    def note_look(self, name: str, work_in: float) -> None:
        if turn := self.turns.get(name):
            turn.note_look(work_in)  # when it ends, the watcher looks again
        elif work_in:
            self._waiting.pop(name, None)
        else:
            self._waiting.setdefault(name, _Waiting(time.monotonic(), has_had_turn=False))
            self._changed.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._changed.set()

    async def run(self) -> None:
        """Return after `stop`, once every turn has ended."""
        while not self._is_stopping:
            self._changed.clear()
            self._share_browsers()
            if name := self._next():
                await self._start(name)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL if self.turns else None):
                    await self._changed.wait()
        for turn in self.turns.values():
            turn.end(at_once=True)
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _next(self) -> str | None:
        """Return a crawl that gets a turn now. If there is no room, end another's for it."""
        # A turn that is ending may wait for a hung host, so it does not count.
        running = [turn for turn in self.turns.values() if not turn.is_ending]
        waiting = {name: each for name, each in self._waiting.items() if name not in self.turns}
        if len(running) >= self._most and waiting:
            now = time.monotonic()
            ended = min(running, key=lambda turn: (turn.idle_for < SHORT_TURN, turn.began))
            if now - ended.began < LONG_TURN and ended.idle_for < SHORT_TURN:
                waiting = {name: each for name, each in waiting.items() if not each.has_had_turn}
            is_too_soon = now < max(ended.began + SHORT_TURN, self._replace_at)
            if is_too_soon or not waiting or len(self.turns) >= 2 * self._most:
                return None
            self._end_for_another(ended)
            self._replace_at = now + _REST_FACTOR * self._start_took
        return min(waiting, key=waiting.__getitem__, default=None)

    def _end_for_another(self, turn: Turn) -> None:
        turn.end()
        self._waiting[turn.name] = _Waiting(time.monotonic() + LONG_TURN, has_had_turn=True)

    def _share_browsers(self) -> None:
        """A crawl keeps its browser for its whole turn, so end turns while others wait for one."""
        workers = [(turn, turn.worker) for turn in self.turns.values() if turn.worker]
        if wanted := sum(worker.waits_for_browser for _, worker in workers):
            holders = [(since, turn) for turn, w in workers if (since := w.has_browser_since)]
            wanted -= sum(turn.is_ending for _, turn in holders)
            since, turn = min(
                (each for each in holders if not each[1].is_ending),
                key=lambda each: each[0],
                default=(0.0, None),
            )
            if turn and wanted > 0 and time.monotonic() - since > BROWSER_TURN:
                self._end_for_another(turn)

    async def _start(self, name: str) -> None:
        del self._waiting[name]
        turn = self.turns[name] = self._new_turn(name)
        self._tasks.add(task := asyncio.create_task(self._take_turn(turn)))
        task.add_done_callback(self._tasks.discard)
        while not task.done() and (took := time.monotonic() - turn.began) < _LONGEST_START:
            if turn.worker and turn.worker.joined:
                self._start_took = took
                return
            await asyncio.wait([task], timeout=_START_POLL)
        if not task.done():
            self._start_took = _LONGEST_START

    async def _take_turn(self, turn: Turn) -> None:
        try:
            await turn.run()
        finally:
            del self.turns[turn.name]
            self._changed.set()
            self._ended += 1
            if self._ended % _COLLECT_EVERY == 0:
                gc.collect()
