"""Entries of the seed key, for a spider that makes its own requests of them.

scrapy-redis pops a seed and then queues its request, so a kill in between loses it. Here
`frontier/seeding.py` reads the entry, has the spider make requests of it, queues those,
and only then removes it.
"""

import asyncio
from collections.abc import Iterable

from scrapy import Request, Spider
from scrapy_redis.spiders import RedisMixin

from crawler_project.frontier.seeding import EntryReader
from crawler_project.model.task import Task
from crawler_project.rules import urls
from crawler_project.seeds.syntax import BadSeed, parse_entry
from crawler_project.worker import config
from crawler_project.worker.queue import Queue
from crawler_project.worker.replies import describe


def stop_popping_seeds(spider: Spider) -> None:
    """Keep scrapy-redis from popping seeds, and from holding the spider open for ever."""
    if isinstance(spider, RedisMixin):
        spider.fetch_data = lambda *_: []
        spider.count_size = lambda *_: 0
        spider.max_idle_time = -1


def reader_for(spider: Spider, queue: Queue, encoding: str) -> EntryReader | None:
    """Return None if the entries are plain seeds, which any worker or command can queue."""
    if not isinstance(spider, RedisMixin):
        return None
    if config.is_site_spider(spider.settings) and not _has_its_own_format(spider):
        return None
    loop = asyncio.get_running_loop()

    async def read(entry: bytes, origin: str) -> list[Task]:
        try:
            requests = _requests(spider, entry, encoding)
        except BadSeed:
            raise
        except Exception as error:
            raise BadSeed(f"the spider could not read it ({describe(error)})") from None
        if not all(urls.resolve(request.url) for request in requests):
            raise BadSeed("it is not an http or https URL")
        with queue.collecting_seeds(origin) as tasks:
            for request in requests:
                spider.crawler.engine.crawl(request)
        if not tasks:
            raise BadSeed("the spider made no request of it that could be queued")
        return tasks

    # On the event loop, where the spider's code expects to run.
    return lambda *entry: asyncio.run_coroutine_threadsafe(read(*entry), loop).result()


def _has_its_own_format(spider: Spider) -> bool:
    method = getattr(type(spider), "make_request_from_data", None)
    return method is not RedisMixin.make_request_from_data


def _requests(spider: RedisMixin, entry: bytes, encoding: str) -> list[Request]:
    if not _has_its_own_format(spider):
        seed = parse_entry(entry, encoding)
        if not entry.lstrip().startswith(b"{"):  # scrapy-redis would warn of each plain URL
            written = entry.decode(encoding).strip()
            return [Request(written if urls.resolve(written) else seed.url, dont_filter=True)]
    made = spider.make_request_from_data(entry)
    return list(made) if isinstance(made, Iterable) else [made] if made else []
