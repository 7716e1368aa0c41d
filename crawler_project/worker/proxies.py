"""Sends downloads through the crawl's proxy pool, whichever handler makes them.

This is below all middlewares. So none of them sees a proxy's failure, or its password.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator

from scrapy import Request, exceptions
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object

from crawler_project.model.http import Reply
from crawler_project.model.lease import Lease
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.failover import Failover, Pin, RepeatContext, Send
from crawler_project.processing.hostcheck import HostCheckContext
from crawler_project.rules import faults
from crawler_project.rules.cookies import jar_key
from crawler_project.rules.proxies import Session, session_of
from crawler_project.store.server import Unavailable
from crawler_project.worker import compat, config, differences, slots
from crawler_project.worker.context import RequestContext, current_check
from crawler_project.worker.handler import schemes_of_our_handler
from crawler_project.worker.middlewares.base import http_url
from crawler_project.worker.replies import exception_for, own_reply, reply_of
from crawler_project.worker.requests import request_for_url
from crawler_project.worker.worker import worker_of

_ASK_REDIS_EVERY = 0.5
# Behind a proxy, Scrapy's handlers look up, and connect to, nothing but the proxy.
_NO_PROXY_THERE: dict[type[Exception], str] = {
    exceptions.DownloadConnectionRefusedError: "Connection refused",
    exceptions.CannotResolveHostError: "its name has no address",
}

Result = Response | Exception


class PoolDownloads:
    """Takes the place of `download`, which passes a request to the handler for its scheme."""

    def __init__(
        self, crawler: Crawler, download: Callable[[Request], Awaitable[Response]]
    ) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._worker = worker_of(crawler)
        self._download = download
        self._has_cookies = settings.getbool("COOKIES_ENABLED")
        is_set = config.is_set(settings, "HTTPPROXY_AUTH_ENCODING")
        self._encoding = settings["HTTPPROXY_AUTH_ENCODING"] if is_set else None
        self._says_when_sent = schemes_of_our_handler(settings)
        self._with_own_handler = tuple(
            f"{scheme}:"
            for scheme, handler in settings.getdict("DOWNLOAD_HANDLERS").items()
            if handler and scheme in ("http", "https") and not _obeys_proxy(handler)
        )

    def __call__(self, request: Request) -> Awaitable[Response]:
        worker = self._worker
        if not (worker.joined and worker.rules.options.proxy) or "proxy" in request.meta:
            return self._download(request)
        if request.url.startswith(("ftp:", "s3:", *self._with_own_handler)):
            differences.log_once(
                self._crawler,
                "proxy_handler",
                f"{request} may not go through --proxy: that works only for http and https, "
                'and only if the download handler obeys meta["proxy"].',
            )
        url, first = http_url(request), worker.slots.get(request)
        return self._through_pool(request, url, first) if url and first else self._download(request)

    async def _through_pool(self, request: Request, url: str, first: LeaseContext) -> Response:
        pool = self._worker.keeper.proxies
        pool.use(self._worker.rules.options.proxy)
        failover = Failover(pool, url, request.method, self._session(request, url))
        result: Result = exceptions.IgnoreRequest("The download was cancelled")
        is_repeat = False
        with contextlib.closing(failover):
            for step in failover.steps():
                if isinstance(step, Pin):
                    await self._pin(step, first)
                    continue
                if is_repeat or step.check:
                    latest = await self._repeat(request, url, first, step)
                else:
                    latest = await self._send(request, step)
                is_repeat = True
                page = first if isinstance(first, RequestContext) and not step.check else None
                if failover.note(step, page.reply_of(latest) if page else reply_of(latest)):
                    result, first.pool_proxy = latest, failover.proxy
        if failover.error:
            raise exception_for(Reply(error=failover.error))
        if isinstance(result, Exception):
            raise result
        return result

    def _session(self, request: Request, url: str) -> Session:
        meta, headers = request.meta, request.headers
        name = meta.get("cookiejar")
        key = jar_key(url, "" if name is None else ascii(name))
        uses_jar = self._has_cookies and not meta.get("dont_merge_cookies")
        jar = self._worker.keeper.frontier.cache.jars.cached(key) if uses_jar else None
        is_known = bool(headers.get(b"Cookie") or headers.get(b"Authorization"))
        is_known = is_known or bool(jar and not jar.is_empty)
        return session_of(self._worker.rules.has_credentials, key, is_known, uses_jar)

    async def _pin(self, step: Pin, first: LeaseContext) -> None:
        with first.paused():
            while not self._worker.has_left:
                with contextlib.suppress(Unavailable):
                    await asyncio.to_thread(step.run)
                    return
                await asyncio.sleep(_ASK_REDIS_EVERY)

    async def _repeat(self, request: Request, url: str, first: LeaseContext, step: Send) -> Result:
        """Download at the host's pace, as any other request would be."""
        worker = self._worker
        with first.paused():
            lease = await self._next_turn(request, url, first)
            context = RepeatContext(first, lease, worker.keeper.start, step)
            try:
                await asyncio.sleep(lease.not_before - time.monotonic())
                self._check_is_wanted(request, first)
                sent = self._check_request(request, context, step.check) if step.check else request
                if not url.startswith(self._says_when_sent):
                    context.sent()
                with self._using_slot(sent, context):
                    result = await self._send(sent, step)
                context.downloaded(url, reply_of(result))
                return result
            finally:
                if lease is not first.lease:
                    worker.end(context)

    async def _next_turn(self, request: Request, url: str, first: LeaseContext) -> Lease:
        worker = self._worker
        self._check_is_wanted(request, first)
        if isinstance(first, HostCheckContext):  # it has the host to itself
            await asyncio.sleep(first.lease.pace)
            return first.lease
        if isinstance(first, RequestContext):
            slots.vacate(worker, first)
        else:
            worker.keeper.vacate(first.lease, first.outcome.sent_at)
        with compat.not_transferring(self._crawler, request):
            holder = await slots.acquire(worker, url, current_check())
        if refusal := holder.refusal():
            worker.end(holder)
            raise exception_for(Reply(error=refusal))
        return holder.lease

    def _check_is_wanted(self, request: Request, first: LeaseContext) -> None:
        if self._worker.slots.get(request) is not first:
            raise exceptions.IgnoreRequest("The download was cancelled")

    def _check_request(self, request: Request, context: RepeatContext, url: str) -> Request:
        headers = context.check_headers()
        agent = request.headers.get(b"User-Agent") or headers["User-Agent"]
        meta = {key: request.meta.get(key) for key in ("download_timeout", "bindaddress")}
        return request_for_url(url, headers={**headers, "User-Agent": agent}, meta=meta)

    @contextlib.contextmanager
    def _using_slot(self, request: Request, context: RepeatContext) -> Iterator[None]:
        holders = self._worker.slots
        earlier, holders[request] = holders.get(request), context
        try:
            yield
        finally:
            # If it is gone, the download was cancelled meanwhile.
            if holders.pop(request, None) and earlier:
                holders[request] = earlier

    async def _send(self, request: Request, step: Send) -> Result:
        meta, proxy = request.meta, step.member.proxy
        timeout = meta.get("download_timeout") or self._worker.rules.options.timeout
        meta["proxy"] = proxy.url
        if step.timeout < timeout:
            meta["download_timeout"] = step.timeout
        if authorization := proxy.authorization(self._encoding):
            request.headers[b"Proxy-Authorization"] = authorization
        try:
            return await self._download(request)
        except Exception as error:
            if not own_reply(error) and (why := _NO_PROXY_THERE.get(type(error))):
                return exception_for(Reply(error=faults.proxy_error(proxy.url, why)))
            return error
        finally:
            if step.timeout < timeout:
                meta["download_timeout"] = timeout
            meta.pop("proxy", None)
            request.headers.pop(b"Proxy-Authorization", None)


def _obeys_proxy(handler: str | type) -> bool:
    module: str = load_object(handler).__module__
    return module.startswith(("scrapy.", "crawler_project."))
