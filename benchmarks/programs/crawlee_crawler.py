"""A whole-site crawl by Crawlee, in memory: CONCURRENCY DELAY SEED..."""

import asyncio
import sys
from urllib.parse import urlsplit

from crawlee import ConcurrencySettings, service_locator
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.request_loaders import RequestManager, ThrottlingRequestManager
from crawlee.storage_clients import MemoryStorageClient
from crawlee.storages import RequestQueue


async def handle(context: ParselCrawlingContext) -> None:
    url, status = context.request.url, context.http_response.status_code
    title = context.selector.css("title::text").get()
    await context.push_data({"url": url, "status": status, "title": title})
    # Not "same-domain", which would download the public suffix list.
    await context.enqueue_links(strategy="same-hostname")


async def open_queue(delay: int, seeds: list[str]) -> RequestManager:
    queue = await RequestQueue.open()
    if not delay:
        return queue
    hosts = [str(urlsplit(seed).hostname) for seed in seeds]
    paced = ThrottlingRequestManager(queue, domains=hosts, request_manager_opener=RequestQueue.open)
    for seed in seeds:
        paced.set_crawl_delay(seed, delay)
    return paced


async def main(concurrency: int, delay: int, seeds: list[str]) -> None:
    service_locator.set_storage_client(MemoryStorageClient())
    crawler = ParselCrawler(
        request_handler=handle,
        request_manager=await open_queue(delay, seeds),
        # Sessions and passing for a browser cost time, and no other crawler here has them.
        http_client=ImpitHttpClient(browser=None, verify=False),
        use_session_pool=False,
        respect_robots_txt_file=True,
        concurrency_settings=ConcurrencySettings(
            min_concurrency=concurrency,
            desired_concurrency=concurrency,
            max_concurrency=concurrency,
        ),
    )
    await crawler.run(seeds)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
