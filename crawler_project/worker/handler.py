"""The download handler of `SiteSpider`."""

import asyncio
import contextlib
import logging
import re
import ssl
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from ipaddress import ip_address

from scrapy import Request, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.responsetypes import responsetypes
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from crawler_project.errors import CrawlError
from crawler_project.extract.page import is_html
from crawler_project.fetch.bodies import BodyLoader
from crawler_project.fetch.client import Client, Listener
from crawler_project.fetch.tls import tls_context
from crawler_project.model.http import Fetch, Reply
from crawler_project.processing.context import LeaseContext
from crawler_project.rules import archive, urls
from crawler_project.worker import compat, config, slots, unobserved
from crawler_project.worker.context import RequestContext, context_of
from crawler_project.worker.replies import exception_for
from crawler_project.worker.requests import OWN_JARS, TAKE_SOCKET
from crawler_project.worker.worker import worker_of

logger = logging.getLogger(__name__)

# Nothing tells when a pipeline is done with a large download, so it counts for this long.
_LARGE_DOWNLOAD, _COUNTED_FOR = 2**20, 0.1
_TLS_SETTINGS = (
    "DOWNLOAD_TLS_MIN_VERSION",
    "DOWNLOAD_TLS_MAX_VERSION",
    "DOWNLOADER_CLIENT_TLS_CIPHERS",
)


class DownloadHandler(BaseDownloadHandler):
    """Keeps a crawl's guards, which Scrapy's handlers have no place for.

    It judges the address before connecting, limits the body before and after
    decompression, keeps to the memory budget, archives the exchange, and says when the
    request went out.
    Its meta keys, signals and exceptions are those of Scrapy's handlers.
    """

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        self._worker = worker_of(crawler)
        resources = self._worker.resources
        self._budget = resources.budget
        self._client = Client(self._budget, self._tls_context, resources.connections)
        self._is_observed = unobserved.are_bodies_observed(crawler)
        self._bind_address = settings["DOWNLOAD_BIND_ADDRESS"]
        self._warn_size = settings.getint("DOWNLOAD_WARNSIZE")
        self._fail_on_dataloss = settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self._decompress = settings.getbool("COMPRESSION_ENABLED")

    def _tls_context(self, insecure: bool) -> ssl.SSLContext:
        """Loading the authorities takes longer than a short crawl, so a pool does it once."""
        known = self._worker.resources.tls_contexts
        key = insecure, *(self.crawler.settings[name] for name in _TLS_SETTINGS)
        if key not in known:
            known[key] = self._new_tls_context(insecure)
        return known[key]

    def _new_tls_context(self, insecure: bool) -> ssl.SSLContext:
        context, settings = tls_context(insecure), self.crawler.settings
        if version := settings["DOWNLOAD_TLS_MIN_VERSION"]:
            context.minimum_version = _tls_version(version)
        if version := settings["DOWNLOAD_TLS_MAX_VERSION"]:
            context.maximum_version = _tls_version(version)
        if config.is_set(settings, "DOWNLOADER_CLIENT_TLS_CIPHERS"):
            context.set_ciphers(settings["DOWNLOADER_CLIENT_TLS_CIPHERS"] or "DEFAULT")
        return context

    async def download_request(self, request: Request) -> Response:
        context, page = self._worker.slots[request], context_of(request)
        fetch = self._fetch(request, context)
        if page:
            fetch.is_parsed, fetch.is_observed = page.is_parsed, self._is_observed
            fetch.original = archive.original(page.task, page.rules.options.warc)
        listener = _SignalSender(self.crawler, request, context)
        try:
            with contextlib.closing(await self._client.get(fetch, listener)) as reply:
                body = BodyLoader(
                    self._budget, fetch, reply, partial(self._waiting, request, context)
                )
                with _counted(body, reply, page):
                    await body.archive(partial(self._worker.files.archive, context.rules))
                    flags = await self._load(body, fetch, reply, is_stopped=bool(listener.stop))
        except CrawlError as error:
            self._worker.fail(error)
            raise IgnoreRequest("The worker is stopping") from None
        if page:
            page.digest, page.capture = reply.digest, reply.capture
        response = self._response(request, reply, flags)
        if listener.stop and listener.stop.fail:
            listener.stop.response = response
            raise listener.stop
        return response

    async def _load(
        self, body: BodyLoader, fetch: Fetch, reply: Reply, is_stopped: bool
    ) -> list[str]:
        """Return the response's flags, or raise the exception for the reply's error."""
        flags = []
        if is_stopped:
            flags.append("download_stopped")
        elif fetch.keep_partial and reply.error and reply.error.code == "truncated":
            flags.append("dataloss")
            reply.error = None
        came_whole = reply.error is None
        await body.load("none" if not self._decompress else "partial" if flags else "whole")
        if reply.error:
            reply.close()
            raise exception_for(reply, is_from_decoding=came_whole)
        return flags

    @contextlib.contextmanager
    def _waiting(self, request: Request, context: LeaseContext) -> Iterator[None]:
        """A body that waits for memory gives up its slots: the pages ahead may need them."""
        self.crawler.stats.inc_value("memory_budget/waits")
        if isinstance(context, RequestContext):
            slots.vacate(self._worker, context)
        with context.paused(), compat.not_transferring(self.crawler, request):
            yield

    def _fetch(self, request: Request, context: LeaseContext) -> Fetch:
        meta, url = request.meta, request.url
        context.is_for_session = OWN_JARS in meta
        is_resolved = url == context.task.url and "#" not in url
        fetch = context.fetch(url if is_resolved else urls.resolve(url) or url)
        if fetch.url != url and meta.get("verbatim_url"):
            fetch.url = _with_path_as_written(fetch.url, url)
        fetch.method, fetch.body = request.method, request.body
        fetch.headers = [
            (name.decode("latin-1"), value.decode("latin-1"))
            for name, values in dict.items(request.headers)
            for value in values
        ]
        fetch.timeout = meta.get("download_timeout") or fetch.timeout
        if (max_size := meta.get("download_maxsize")) is not None:
            fetch.max_size = max_size or 2**62  # 0 is no limit
        fetch.keep_partial = not meta.get("download_fail_on_dataloss", self._fail_on_dataloss)
        if take_socket := meta.get(TAKE_SOCKET):
            fetch.take_socket, fetch.is_archived = take_socket, False
        if proxy := meta.get("proxy"):
            fetch.proxy = proxy if "://" in proxy else "http://" + proxy
        if address := meta.get("bindaddress") or self._bind_address:
            fetch.local_address = (address, 0) if isinstance(address, str) else tuple(address)
        return fetch

    def _response(self, request: Request, reply: Reply, flags: list[str]) -> Response:
        headers, url, body = _headers(reply), request.url, reply.body
        size = reply.digest.size if reply.digest else len(body)
        if reply.digest:  # Scrapy's stats will count only the start
            self.crawler.stats.inc_value("downloader/response_bytes", size - len(body))
        if self._decompress and dict.pop(headers, b"Content-Encoding", None):
            self.crawler.stats.inc_value("httpcompression/response_bytes", size)
            self.crawler.stats.inc_value("httpcompression/response_count")
        if 0 < (warn_size := request.meta.get("download_warnsize", self._warn_size)) < size:
            logger.warning(
                "Received %d bytes, more than the download warn size (%d), for %s.",
                size,
                warn_size,
                request,
            )
        html = is_html(reply.header("content-type"), body)
        kind = HtmlResponse if html else responsetypes.from_args(headers, url, body=body)
        response = kind(url, reply.status or 0, body=body, flags=flags, protocol=reply.protocol)
        response.headers, response.certificate = headers, reply.certificate
        response.ip_address = _ip_address(reply.address) if reply.address else None
        return response

    async def close(self) -> None:
        await self._client.close()


def schemes_of_our_handler(settings: BaseSettings) -> tuple[str, ...]:
    """Our handler says when a request has gone out. For others, it is taken to go at once."""
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    return tuple(
        f"{scheme}:"
        for scheme in ("http", "https")
        if handlers[scheme] and issubclass(load_object(handlers[scheme]), DownloadHandler)
    )


@contextlib.contextmanager
def _counted(body: BodyLoader, reply: Reply, page: RequestContext | None) -> Iterator[None]:
    """The block that loads a body. The body then counts in the budget until its page ends."""
    task = asyncio.current_task()
    assert task
    if page:
        if page.ended:
            raise IgnoreRequest("The page was cancelled")
        page.cancellers.append(task.cancel)
    try:
        yield
    except asyncio.CancelledError:
        if not (page and page.cancelled):
            raise
        task.uncancel()  # Scrapy does not expect its tasks to be cancelled
        raise IgnoreRequest("The page was cancelled") from None
    finally:
        if page and task.cancel in page.cancellers:
            page.cancellers.remove(task.cancel)
        if page and not page.ended:
            page.releasers.append(body.release)
        elif len(reply.body) > _LARGE_DOWNLOAD:
            asyncio.get_running_loop().call_later(_COUNTED_FOR, body.release)
        else:
            body.release()


class _SignalSender(Listener):
    def __init__(self, crawler: Crawler, request: Request, context: LeaseContext) -> None:
        self._crawler = crawler
        self._request = request
        self._context = context
        self._began = time.monotonic()
        self.stop: StopDownload | None = None

    def sent(self) -> None:
        self._context.sent()

    def head_received(self, reply: Reply) -> bool:
        self._context.head_received()
        self._request.meta["download_latency"] = time.monotonic() - self._began
        if not compat.has_receivers(self._crawler, signals.headers_received):
            return False
        stated = reply.header("content-length")
        length = int(stated) if stated.isdecimal() else None
        return self._send(signals.headers_received, headers=_headers(reply), body_length=length)

    def part_received(self, part: bytes) -> bool:
        is_heard = compat.has_receivers(self._crawler, signals.bytes_received)
        return is_heard and self._send(signals.bytes_received, data=part)

    def _send(self, signal: object, **arguments: object) -> bool:
        results = self._crawler.signals.send_catch_log(
            signal, request=self._request, spider=self._crawler.spider, **arguments
        )
        for _, result in results:
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                self.stop = result.value
        return self.stop is not None


_ip_address = lru_cache(maxsize=4096)(ip_address)


def _with_path_as_written(resolved: str, written: str) -> str:
    """A path that cannot be sent as it is, such as one with a space, stays escaped."""
    match = re.fullmatch(r"https?://[^/?#\\]+(/[!-~]*)", written.partition("#")[0])
    return urls.origin_of(resolved) + match[1] if match else resolved


def _headers(reply: Reply) -> Headers:
    headers = Headers()
    for name, value in reply.headers:  # `appendlist` would check and convert each of them again
        dict.setdefault(headers, name.encode("latin-1").title(), []).append(value.encode("latin-1"))
    return headers


def _tls_version(name: str) -> ssl.TLSVersion:
    """`name` is as in Scrapy's settings, such as "TLSv1.2"."""
    return ssl.TLSVersion[name.removesuffix(".0").replace(".", "_")]
