"""The downloads of one thread of `WebCrawler`: the shared HTTP client, on a loop of its own."""

import asyncio
import contextlib
import os
import ssl
import time
from collections.abc import Callable
from functools import partial

from crawler_project.fetch.bodies import BodyLoader
from crawler_project.fetch.budget import Budget
from crawler_project.fetch.client import Client, Listener
from crawler_project.fetch.decoding import ACCEPT_ENCODING
from crawler_project.model.http import Fetch, Reply
from crawler_project.outputs.files import WorkerFiles
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.page import PageContext
from crawler_project.rules import archive, tasks
from crawler_project.rules.cookies import Jar, Jars, jar_key, new_cookies
from crawler_project.rules.proxies import Proxies
from crawler_project.store.server import Unavailable

_ASK_REDIS_EVERY = 0.5


class _SentListener(Listener):
    def __init__(self, context: LeaseContext) -> None:
        self._context = context

    def sent(self) -> None:
        self._context.sent()


class ThreadDownloader:
    """Adds the headers, cookies and proxy that middlewares add in a Scrapy worker.

    `is_observed` is whether a user's code gets the bodies.
    """

    def __init__(
        self,
        files: WorkerFiles,
        budget: Budget,
        tls: Callable[[bool], ssl.SSLContext],
        threads: int,
        is_observed: bool,
    ) -> None:
        self._files = files
        self._budget = budget
        self._is_observed = is_observed
        self._client = Client(budget, tls, threads)
        self._body: BodyLoader | None = None
        self._loop = asyncio.new_event_loop()
        self._proxies = Proxies(os.environ)
        self._cancelled = False
        self._download: asyncio.Task[Reply] | None = None

    def get(self, context: LeaseContext, url: str, jars: Jars) -> Reply:
        """Raise asyncio.CancelledError after `cancel`. A page's body counts until `release`."""
        fetch = self._fetch(context, url, jars)
        self._download = self._loop.create_task(self._get(fetch, context))
        reply = self._loop.run_until_complete(self._download)
        if isinstance(context, PageContext):
            context.digest = reply.digest
        else:
            self.release()
        if (headers := reply.values("set-cookie")) and (
            cookies := new_cookies(self._jar(url, jars), headers, url, jars.now())
        ):
            jars.store(jar_key(url), cookies)
        return reply

    async def _get(self, fetch: Fetch, context: LeaseContext) -> Reply:
        if self._cancelled:
            raise asyncio.CancelledError
        with contextlib.closing(await self._client.get(fetch, _SentListener(context))) as reply:
            self._body = BodyLoader(self._budget, fetch, reply, context.paused)
            await self._body.archive(partial(self._files.archive, context.rules))
            await self._body.load()
        return reply

    def release(self) -> None:
        """Give the last body's memory back to the budget."""
        body, self._body, self._download = self._body, None, None
        if body:
            body.release()

    def _fetch(self, context: LeaseContext, url: str, jars: Jars) -> Fetch:
        fetch, task, warc = context.fetch(url), context.task, context.rules.options.warc
        if isinstance(context, PageContext):
            fetch.is_parsed, fetch.is_observed = context.is_parsed, self._is_observed
            fetch.original = archive.original(task, warc)
        headers = {
            "User-Agent": context.rules.options.user_agent,
            "Accept-Encoding": archive.ACCEPT_ENCODING if warc else ACCEPT_ENCODING,
            "Referer": tasks.referer_of(task) or "",
            **archive.replayable_headers(context.headers(url), task, warc),
        }
        if task.request:  # a JSON seed
            fetch.method, fetch.body = task.method, task.request.get("body", "").encode("latin-1")
            headers |= {k: ", ".join(v) for k, v in task.request.get("headers", {}).items()}
        if jars:
            given = headers.get("Cookie", "")
            headers["Cookie"] = self._jar(url, jars).header(url, jars.now(), given)
        if proxy := self._proxies.for_url(url):
            proxy.check()
            fetch.proxy = proxy.url
            if authorization := proxy.authorization():
                headers["Proxy-Authorization"] = authorization
        fetch.headers = [(name, value) for name, value in headers.items() if value]
        return fetch

    def proxy_for(self, url: str) -> str | None:
        proxy = self._proxies.for_url(url)
        return proxy.url if proxy else None

    def _jar(self, url: str, jars: Jars) -> Jar:
        while not self._cancelled:
            try:
                return jars.get(jar_key(url))
            except Unavailable:
                time.sleep(_ASK_REDIS_EVERY)
        raise asyncio.CancelledError

    def cancel(self) -> None:
        """End the download under way, and refuse any other. May be called from any thread."""
        self._cancelled = True
        with contextlib.suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(self._cancel_download)

    def _cancel_download(self) -> None:
        if self._download:
            self._download.cancel()

    def close(self) -> None:
        self.release()
        self._loop.run_until_complete(self._client.close())
        self._loop.close()
