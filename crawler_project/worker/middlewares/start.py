from collections.abc import AsyncIterator
from typing import Any

from crawler_project.worker.middlewares.base import WorkerMiddleware


class StartMiddleware(WorkerMiddleware):
    """A spider middleware that keeps the crawl unfinished while `Spider.start` may yield more."""

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for output in start:
                yield output
        finally:
            self.worker.keeper.starting = False
