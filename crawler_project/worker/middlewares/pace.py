import asyncio
import time

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler_project.model.http import Reply
from crawler_project.processing.context import LeaseContext
from crawler_project.rules import urls
from crawler_project.worker import slots
from crawler_project.worker.context import context_of, current_check
from crawler_project.worker.handler import schemes_of_our_handler
from crawler_project.worker.middlewares.base import WorkerMiddleware, http_url
from crawler_project.worker.replies import exception_for, reply_of


class PaceMiddleware(WorkerMiddleware):
    """Lets a request out only with one of its host's slots, and judges the host by the result.

    A leased request has its slot already. Any other download waits here for one.
    It comes after all of a user's middlewares, so a response from a cache needs none.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._says_when_sent = schemes_of_our_handler(crawler.settings)

    async def process_request(self, request: Request) -> None:
        if (url := http_url(request)) is None:
            return
        holder = self._own_slot(request, url) or await self._wait_for_slot(request, url)
        self.worker.slots[request] = holder
        if page := context_of(request):
            page.requested = True
        if not url.startswith(self._says_when_sent):
            holder.sent()

    def _own_slot(self, request: Request, url: str) -> LeaseContext | None:
        if page := context_of(request):
            return page if page.has_slot and urls.same_origin(url, page.task.url) else None
        check = current_check()
        return check if check and check.has_slot_for(url) else None

    async def _wait_for_slot(self, request: Request, url: str) -> LeaseContext:
        # From here on the downloader ends the lease, however the download ends.
        holder = self.worker.slots[request] = await slots.acquire(self.worker, url, current_check())
        if refusal := holder.refusal():
            raise exception_for(Reply(error=refusal))
        await asyncio.sleep(holder.lease.not_before - time.monotonic())
        return holder

    def process_response(self, request: Request, response: Response) -> Response:
        if page := context_of(request):
            page.response = response
        self._finish(request, response)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._finish(request, exception)

    def _finish(self, request: Request, result: Response | Exception) -> None:
        if (holder := self.worker.slots.get(request)) and not holder.refusal():
            page = context_of(request)
            reply = page.reply_of(result) if page else reply_of(result)
            holder.downloaded(http_url(request) or "", reply)
        # Now, because the middlewares that come next may need the slot for a download of theirs.
        self.worker.free_slot(request)
