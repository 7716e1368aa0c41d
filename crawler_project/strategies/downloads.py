"""The downloads of one thread of `WebCrawler`: the shared HTTP client, on a loop of its own."""

import asyncio
import contextlib
import math
import os
import ssl
import time
from collections.abc import Callable
from functools import partial

from crawler_project.fetch.bodies import BodyLoader
from crawler_project.fetch.budget import Budget
from crawler_project.fetch.client import Client, Listener
from crawler_project.fetch.decoding import ACCEPT_ENCODING
from crawler_project.fetch.sockets import Connections
from crawler_project.model.http import Fetch, Reply
from crawler_project.outputs.files import WorkerFiles
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.failover import RepeatContext, Send
from crawler_project.processing.page import PageContext
from crawler_project.rules import archive, tasks
from crawler_project.rules.cookies import Jar, Jars, jar_key, new_cookies
from crawler_project.rules.proxies import Proxies, Proxy, Session, session_of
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
        self._client = Client(budget, tls, Connections(threads))
        self._body: BodyLoader | None = None
        self._loop = asyncio.new_event_loop()
        self._proxies = Proxies(os.environ)
        self._cancelled = False
        self._download: asyncio.Task[Reply] | None = None

    def get(
        self,
        context: LeaseContext,
        url: str,
        jars: Jars,
        step: Send | None = None,
        sender: LeaseContext | None = None,
    ) -> Reply:
        """Raise asyncio.CancelledError after `cancel`. A page's body counts until `release`.

        `step` names a proxy of the pool. `sender` has the host's slot, if `context` has not.
        """
        self.release()
        reply = self._run(self._fetch(context, url, jars, step), sender or context)
        if isinstance(context, PageContext):
            context.digest = reply.digest
        else:
            self.release()
        if (headers := reply.values("set-cookie")) and (
            cookies := new_cookies(self._jar(url, jars), headers, url, jars.now())
        ):
            jars.store(jar_key(url), cookies)
        return reply

    def check(self, context: RepeatContext, step: Send) -> Reply:
        """Make a request without credentials, only to see whether the proxy works."""
        self.release()
        fetch = context.fetch(step.check)
        fetch.headers = list(context.check_headers().items())
        _use_proxy(fetch, step.member.proxy, step.timeout)
        reply = self._run(fetch, context)
        self.release()
        return reply

    def session(self, context: LeaseContext, url: str, jars: Jars) -> Session:
        own = {name.title() for name in (context.task.request or {}).get("headers", ())}
        is_known = bool(own & {"Cookie", "Authorization"})
        is_known = is_known or bool(jars and not self._jar(url, jars).is_empty)
        return session_of(context.rules.has_credentials, jar_key(url), is_known, uses_jar=True)

    def _run(self, fetch: Fetch, context: LeaseContext) -> Reply:
        self._download = self._loop.create_task(self._get(fetch, context))
        return self._loop.run_until_complete(self._download)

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

    def _fetch(self, context: LeaseContext, url: str, jars: Jars, step: Send | None) -> Fetch:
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
        fetch.headers = [(name, value) for name, value in headers.items() if value]
        if step:
            _use_proxy(fetch, step.member.proxy, step.timeout)
        elif proxy := self._proxies.for_url(url):
            _use_proxy(fetch, proxy)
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


def _use_proxy(fetch: Fetch, proxy: Proxy, timeout: float = math.inf) -> None:
    proxy.check()
    fetch.proxy, fetch.timeout = proxy.url, min(fetch.timeout, timeout)
    if authorization := proxy.authorization():
        others = [pair for pair in fetch.headers if pair[0] != "Proxy-Authorization"]
        fetch.headers = [*others, ("Proxy-Authorization", authorization)]
