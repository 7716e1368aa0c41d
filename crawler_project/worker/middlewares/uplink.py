import asyncio
from collections.abc import Awaitable

from scrapy import Request
from scrapy.http import Response

from crawler_project.model.http import Reply
from crawler_project.processing.hostcheck import UplinkCheckContext
from crawler_project.processing.uplink import POLL, Failure, Verdict
from crawler_project.worker import hostchecks, slots
from crawler_project.worker.context import HandedBack, context_of, current_check, current_page
from crawler_project.worker.middlewares.base import WorkerMiddleware, http_url
from crawler_project.worker.replies import exception_for, reply_of


class UplinkMiddleware(WorkerMiddleware):
    """Keeps a failure of this worker's proxy, resolver or network from counting against a page.

    No other middleware, and no errback, sees such a failure. A leased request is handed back,
    and any other download is made again.
    """

    def process_response(
        self, request: Request, response: Response
    ) -> Response | Awaitable[Request | Response]:
        failure = self._note(request, response)
        return self._judge_response(request, response, failure) if failure else response

    async def _judge_response(
        self, request: Request, response: Response, failure: Failure
    ) -> Request | Response:
        again = await self._judge(request, failure)
        if failure.error and not again:  # the proxy wants a password
            raise exception_for(Reply(error=failure.error))
        return again or response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        failure = self._note(request, exception)
        return await self._judge(request, failure) if failure else None

    def _note(self, request: Request, result: Response | Exception) -> Failure | None:
        holder = self.worker.slots.get(request)
        if holder is None or holder.refusal() or self.worker.has_left:
            return None  # nothing was sent, or there is nobody to hand it to
        page, meta = context_of(request), request.meta
        reply = page.reply_of(result) if page else reply_of(result)
        failure = self.worker.keeper.uplink.note(
            holder, http_url(request) or "", reply, meta.get("proxy"), "_scheme_proxy" in meta
        )
        return None if isinstance(current_check(), UplinkCheckContext) else failure

    async def _judge(self, request: Request, failure: Failure) -> Request | None:
        worker, holder = self.worker, self.worker.slots[request]
        holder.outcome.sent_at = holder.outcome.sent_at or failure.at
        if await self._verdict(request, failure) is Verdict.THEIRS:
            return None
        if page := context_of(request):
            page.cancellers.clear()  # the exception ends the download
            worker.release(page)
        elif not current_check():
            worker.free_slot(request)
            await asyncio.sleep(worker.keeper.uplink.rest_left())
            return request
        raise HandedBack("This worker cannot reach any host")

    async def _verdict(self, request: Request, failure: Failure) -> Verdict:
        uplink = self.worker.keeper.uplink
        try:
            while (verdict := uplink.judge(failure)) not in (Verdict.THEIRS, Verdict.OURS):
                if failure.is_overdue:
                    if page := current_page():
                        slots.vacate(self.worker, page)
                    if not (context_of(request) or current_check()):
                        self.worker.free_slot(request)
                if isinstance(verdict, str):
                    self.worker.spawn(hostchecks.check_uplink(self.worker, verdict))
                await asyncio.sleep(POLL)
        finally:
            uplink.forget(failure)
        return Verdict(verdict)
