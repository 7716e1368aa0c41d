from collections.abc import AsyncIterator
from typing import Any

from scrapy.http import Response

from crawler_project.worker.context import Cancellable, current_page


class CancelMiddleware:
    """The outermost spider middleware. It ends the output of a callback that hangs.

    A page is cancelled after `--hung-after`, or when its worker stops.
    """

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        context = current_page()
        while context and not context.cancelled:
            with Cancellable(context):
                try:
                    output = await anext(result)
                except StopAsyncIteration:
                    return
            if not context.cancelled:
                yield output
        if context is None:  # a response that did not come from the queue
            async for output in result:
                yield output
