"""Stops a worker that would wait for ever, because its spider's `start` gave no request."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler

from crawler_project.seed_input import is_unseeded
from crawler_project.worker.worker import worker_of

# For a spider middleware to add start requests of its own.
_GRACE = 0.5


class StartCheck:
    """Looks at the outcome, since `start_urls` may be set late and `start` may yield nothing."""

    def __init__(self, spider_class: type[Spider]) -> None:
        self.found_no_seeds = False
        original = spider_class.start

        async def start(spider: Spider) -> AsyncIterator[Any]:
            try:
                async for output in original(spider):
                    yield output
            finally:
                self._task = asyncio.create_task(self._check(spider.crawler))

        # Scrapy sends no signal at the end of `start`.
        spider_class.start = start  # type: ignore[method-assign,assignment]

    async def _check(self, crawler: Crawler) -> None:
        await asyncio.sleep(_GRACE)
        worker = worker_of(crawler)
        if not worker.joined or crawler.stats.get_value("scheduler/enqueued"):
            return
        if await asyncio.to_thread(is_unseeded, worker.crawl):
            self.found_no_seeds = True
            await crawler.engine.close_spider_async(reason="no_seeds")
