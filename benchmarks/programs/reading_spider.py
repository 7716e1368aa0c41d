"""A user's spider that reads every body, and takes its time."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from scrapy.http import Response

from crawler_project.spiders.site import SiteSpider


class ReadingSpider(SiteSpider):
    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:
        await asyncio.sleep(0.2)
        yield {"zeros": response.body.count(0)}
