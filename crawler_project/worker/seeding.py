"""Entries of the seed key, for a spider that makes its own requests of them."""

import asyncio
from collections.abc import Iterable

from scrapy import Request, Spider
from scrapy_redis.spiders import RedisMixin

from crawler_project.model.task import Task
from crawler_project.rules import urls
from crawler_project.seeds.syntax import BadSeed, parse_entry
from crawler_project.worker.conduct import Conduct


def take_over_seeds(spider: Spider) -> None:
    """Keep scrapy-redis from popping seeds, and from holding the spider open for ever."""
    if isinstance(spider, RedisMixin):
        spider.fetch_data = lambda *_: []
        spider.count_size = lambda *_: 0
        spider.max_idle_time = -1


def reads_its_own_way(spider: Spider) -> bool:
    method = getattr(type(spider), "make_request_from_data", RedisMixin.make_request_from_data)
    return method is not RedisMixin.make_request_from_data


class SpiderReader:
    """Calls `make_request_from_data`, on the event loop, where the spider's code expects to run."""

    def __init__(self, conduct: Conduct, encoding: str) -> None:
        self._conduct = conduct
        self._encoding = encoding
        self._loop = asyncio.get_running_loop()

    def __call__(self, entry: bytes, salt: str) -> list[Task]:
        return asyncio.run_coroutine_threadsafe(self._read(entry, salt), self._loop).result()

    async def _read(self, entry: bytes, salt: str) -> list[Task]:
        try:
            requests = self._requests(entry)
            tasks = [self._conduct.task_for(r, None, f"{salt} {n}") for n, r in enumerate(requests)]
        except BadSeed:
            raise
        except Exception as error:
            raise BadSeed(
                f"the spider could not read it ({type(error).__name__}: {error})"
            ) from None
        if not tasks:
            raise BadSeed("the spider made no request of it")
        if not all(urls.resolve(task.url) for task in tasks):
            raise BadSeed("it is not an http or https URL")
        return tasks

    def _requests(self, entry: bytes) -> list[Request]:
        spider = self._conduct.spider
        if not reads_its_own_way(spider):
            seed = parse_entry(entry, self._encoding)
            if not entry.lstrip().startswith(b"{"):
                written = entry.decode(self._encoding).strip()
                return [Request(written if urls.resolve(written) else seed.url, dont_filter=True)]
        made = spider.make_request_from_data(entry)  # type: ignore[attr-defined]
        return list(made) if isinstance(made, Iterable) else [made] if made else []
