"""A worker's copy of the counts of `--render auto`, and the samples that it has under way."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial

from crawler_project.errors import CrawlError
from crawler_project.frontier import render_kinds
from crawler_project.frontier.render_kinds import Sample
from crawler_project.model.sized_cache import SizedCache
from crawler_project.rules import rendering, urls
from crawler_project.worker.worker import Worker

_FRESH_FOR = 2.0
_MOST_KEPT = 10_000


@dataclass
class _Kind:
    count: int = rendering.SAMPLES
    read_at: float = -_FRESH_FOR
    under_way: int = 0
    changed: asyncio.Condition = field(default_factory=asyncio.Condition)


@dataclass
class Decision:
    is_rendered: bool
    # Whether the page is rendered only to check a kind that seemed to need no browser.
    is_check: bool
    # For the caller to fill in.
    sample: Sample = ""


class Sampler:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._kinds: SizedCache[tuple[str, str, str], _Kind] = SizedCache()

    @contextlib.asynccontextmanager
    async def deciding(
        self, url: str, name: str, before_waiting: Callable[[], None]
    ) -> AsyncIterator[Decision]:
        """A page waits here while enough samples of its kind are under way to decide for it."""
        host = urls.host_of(url)
        kind = self._kind(host, name)
        async with kind.changed:
            if time.monotonic() - kind.read_at > _FRESH_FOR:
                await self._update(kind, host, name)
            while 0 < kind.count <= kind.under_way:
                before_waiting()
                await kind.changed.wait()
            is_check = not kind.count and rendering.is_checked(url)
            decision = Decision(bool(kind.count) or is_check, is_check)
            kind.under_way += decision.is_rendered
        try:
            yield decision
        finally:
            if decision.is_rendered:
                self._worker.spawn(self._end_sample(kind, host, name, decision.sample))

    def _kind(self, host: str, name: str) -> _Kind:
        key = self._worker.crawl.id, host, name
        if (kind := self._kinds.get(key)) is None:
            self._kinds.put(key, kind := _Kind(), 1, _MOST_KEPT)
        return kind

    async def _end_sample(self, kind: _Kind, host: str, name: str, sample: Sample) -> None:
        async with kind.changed:
            try:
                with contextlib.suppress(CrawlError):  # the crawl is gone, as the keeper will see
                    await self._update(kind, host, name, sample)
            finally:
                kind.under_way -= 1
                kind.changed.notify_all()

    async def _update(self, kind: _Kind, host: str, name: str, sample: Sample = "") -> None:
        update = partial(render_kinds.update, self._worker.crawl, host, name, sample)
        kind.count, kind.read_at = await self._worker.ask(update), time.monotonic()
