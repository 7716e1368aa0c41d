"""A crawl by Crawlee's adaptive crawler, in memory: BROWSER CONCURRENCY OUTPUT SEED"""

import asyncio
import json
import sys
from datetime import timedelta
from pathlib import Path

from crawlee import ConcurrencySettings, service_locator
from crawlee.crawlers import AdaptivePlaywrightCrawler, AdaptivePlaywrightCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient


async def handle(context: AdaptivePlaywrightCrawlingContext) -> None:
    # Without the element, a plain fetch raises, and the page is tried in the browser.
    page = await context.parse_with_static_parser("title", timedelta(seconds=10))
    await context.push_data({"url": context.request.url, "title": page.css("title::text").get()})
    await context.enqueue_links(strategy="same-hostname")


async def main(browser: str, concurrency: int, seed: str) -> list[dict[str, str]]:
    service_locator.set_storage_client(MemoryStorageClient())
    crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
        request_handler=handle,
        http_client=ImpitHttpClient(browser=None),
        use_session_pool=False,
        respect_robots_txt_file=True,
        concurrency_settings=ConcurrencySettings(
            min_concurrency=concurrency,
            desired_concurrency=concurrency,
            max_concurrency=concurrency,
        ),
        playwright_crawler_specific_kwargs={
            "browser_launch_options": {"executable_path": browser, "chromium_sandbox": False},
            "fingerprint_generator": None,
        },
    )
    await crawler.run([seed])
    return (await crawler.get_data()).items


if __name__ == "__main__":
    rows = asyncio.run(main(sys.argv[1], int(sys.argv[2]), sys.argv[4]))
    Path(sys.argv[3]).write_text("".join(json.dumps(row) + "\n" for row in rows))
