"""The download handler of the `site` spider."""

import time
from ipaddress import ip_address

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.responsetypes import responsetypes

from crawler_project.extract.page import is_html
from crawler_project.fetch.client import Client
from crawler_project.fetch.decoding import decode
from crawler_project.model.http import Reply
from crawler_project.worker.scheduler import dispatcher_of


class DownloadHandler(BaseDownloadHandler):
    """Keeps a crawl's guards, which Scrapy's handlers have no place for.

    It judges the address before connecting, limits the body before and after
    decompression, and says when the request went out, for the host's delay.
    """

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        bind = crawler.settings.get("DOWNLOAD_BIND_ADDRESS")
        self._client = Client((bind, 0) if isinstance(bind, str) else bind)
        self._dispatcher = dispatcher_of(crawler)

    async def download_request(self, request: Request) -> Response:
        dispatcher, began = self._dispatcher, time.monotonic()
        job = dispatcher.jobs.get(request)
        fetch = job.fetch if job and job.fetch else dispatcher.rules.fetch(request.url, {})
        fetch.method, fetch.body = request.method, request.body
        fetch.headers = [
            (name.decode(), value.decode(errors="ignore"))
            for name, values in dict.items(request.headers)
            for value in values
        ]
        on_sent = job.trip.sent if job else lambda: None
        reply = await self._client.get(fetch, request.meta.get("proxy"), on_sent)
        request.meta["download_latency"] = time.monotonic() - began
        dispatcher.archive(fetch, reply)
        decode(reply, fetch.max_size)
        if job:
            job.reply = reply
        if reply.error:
            raise reply.error.bare()
        response = _response(request.url, reply)
        if job:
            job.response = response
        return response

    async def close(self) -> None:
        await self._client.close()


def _response(url: str, reply: Reply) -> Response:
    headers = Headers()
    for name, value in reply.headers:
        dict.setdefault(headers, name.encode("latin-1").title(), []).append(value.encode("latin-1"))
    dict.pop(headers, b"Content-Encoding", None)
    html = is_html(reply.header("content-type"), reply.body)
    kind = HtmlResponse if html else responsetypes.from_args(headers, url, body=reply.body)
    response = kind(url, reply.status or 0, body=reply.body, protocol=reply.protocol)
    response.headers = headers
    response.ip_address = ip_address(reply.address) if reply.address else None
    return response
