"""The requests of a rendered page. They go through the downloader middlewares like any other.

So each has the crawl's address guard, size limit, robots.txt, slots, cookies, proxy and archive.
"""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from crawler_project.errors import printable
from crawler_project.frontier.cookies import ANY_SESSION
from crawler_project.model.browser import BrowserRequest, Resource, Storage
from crawler_project.model.http import Reply, Socket
from crawler_project.processing.data_walls import is_refused_data
from crawler_project.rules import browser_requests, credentials, retry, urls
from crawler_project.rules.cookies import Cookie, jar_key
from crawler_project.worker.context import RequestContext
from crawler_project.worker.replies import reply_of
from crawler_project.worker.requests import SESSION, TAKE_SOCKET, request_for_url
from crawler_project.worker.resource_cache import ResourceCache
from crawler_project.worker.session import session_of
from crawler_project.worker.worker import Worker

logger = logging.getLogger(__name__)

# The browser follows redirects itself, so that each hop comes back here.
_META = dict.fromkeys(("dont_redirect", "dont_retry", "allow_offsite"), True)
_INHERITED_META = ("cookiejar", "dont_merge_cookies", "dont_obey_robotstxt", "download_maxsize")
# The crawl's own take their place. A condition would get a 304, which the browser cannot use.
_NOT_FROM_THE_BROWSER = ("user-agent", "accept-encoding", "cookie", "sec-ch-", "if-", "host")
# The share of `--memory` for shared files, and of `--timeout` for a request to another site.
_CACHE_SHARE, _OTHER_SITES_TIMEOUT = 1 / 8, 1 / 3
_POLLS_FROM = 8


class PageNetwork:
    """The `Network` of `fetch/browser`, for the page of `context`."""

    def __init__(self, worker: Worker, context: RequestContext, cache: ResourceCache) -> None:
        # Why requests were not made or failed, with a count for each reason.
        self.missed: Counter[str] = Counter()
        # The first such request that the page may have needed, in words; and whether another
        # try may bring it.
        self.problem = ""
        self.is_transient = False
        # Whether the site wanted a login for the page's data.
        self.was_refused = False
        self._worker = worker
        self._context = context
        self._cache = cache
        self._url = context.url_of(context.request)
        self._count = 0
        self._asked: Counter[str] = Counter()
        # Each request under way, and whether it seems to be one of a page that polls.
        self._under_way: dict[Request, bool] = {}
        self._waits = 0
        self._sockets: list[Socket] = []

    @property
    def is_held(self) -> bool:
        """A page that polls faster than its host allows would otherwise be held for ever."""
        waiting = [
            polls for each, polls in self._under_way.items() if each not in self._worker.slots
        ]
        return bool(self._waits) or not all(waiting) or 0 < len(waiting) == len(self._under_way)

    @contextlib.contextmanager
    def _waiting(self) -> Iterator[None]:
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1

    async def load(self, request: BrowserRequest) -> Resource | None:
        if not self._admits(request):
            return None
        if not browser_requests.may_be_shared(request):
            return resource_of(await self._reply_to(request))
        rules, meta = self._context.rules, self._context.request.meta
        origin = urls.origin_of(request.asked_by) if urls.is_http(request.asked_by) else ""
        key = request.url, origin, ascii(meta.get("cookiejar")), rules.round, meta.get(SESSION)
        is_file = browser_requests.is_file(request)
        if is_file:
            with self._waiting():
                await self._cache.wait_for(key)
        if resource := self._cache.get(key):
            self._worker.crawler.stats.inc_value("render/cached_responses")
            return resource
        with self._cache.loading(key) if is_file else contextlib.nullcontext():
            reply = await self._reply_to(request)
            resource = resource_of(reply)
            if resource and (seconds := browser_requests.kept_for(request, reply)):
                self._cache.put(key, resource, seconds, int(rules.options.memory * _CACHE_SHARE))
        return resource

    async def connect(self, request: BrowserRequest) -> Socket | None:
        opened: list[Socket] = []

        def take(socket: Socket) -> None:
            opened.append(socket)
            self._sockets.append(socket)

        if self._admits(request):
            await self._reply_to(request, {TAKE_SOCKET: take})
        return opened[0] if opened else None

    def _admits(self, request: BrowserRequest) -> bool:
        if not browser_requests.is_wanted(request, self._context.rules):
            return False
        self._count += 1
        is_over = self._count > browser_requests.MAX_REQUESTS
        why = "too-many" if is_over else browser_requests.refusal(request, self._context.rules)
        if why:
            self._note_miss(request, why, f"refused ({why})")
        return not why

    async def _reply_to(self, asked: BrowserRequest, meta: dict[str, Any] | None = None) -> Reply:
        is_own = browser_requests.is_same_site(asked.url, self._url)
        is_needed = is_own and browser_requests.brings_content(asked)
        may_retry = is_needed and asked.method == "GET" and not self._cache.has_failed(asked.url)
        reply = await self._download(self._request_for(asked, is_own, meta))
        for failures in range(self._context.rules.options.retries if may_retry else 0):
            if retry.is_transient(reply):
                with self._waiting():
                    await asyncio.sleep(retry.backoff(failures + 1))
                reply = await self._download(self._request_for(asked, is_own, meta))
        self.was_refused |= is_refused_data(asked, reply, self._url)
        if retry.is_transient(reply):
            self._cache.note_failure(asked.url)
            self.is_transient |= is_needed
        if reply.error or retry.is_transient(reply):
            why = reply.error.code if reply.error else f"http-{reply.status}"
            self._note_miss(asked, why, retry.describe(reply))
        return reply

    def _request_for(
        self, asked: BrowserRequest, is_own: bool, more_meta: dict[str, Any] | None
    ) -> Request:
        page, rules = self._context.request, self._context.rules
        meta: dict[str, Any] = {key: page.meta[key] for key in _INHERITED_META if key in page.meta}
        if "proxy" in page.meta and "_scheme_proxy" not in page.meta:  # the spider's own choice
            meta["proxy"] = page.meta["proxy"]
        if not is_own:
            meta["download_timeout"] = rules.options.timeout * _OTHER_SITES_TIMEOUT
        headers = headers_of(asked)
        if not browser_requests.gets_credentials(asked, rules):
            meta["dont_merge_cookies"] = True
            headers = dict.fromkeys(rules.headers(asked.url)) | headers  # None: add no such header
        return request_for_url(
            asked.url,
            method=asked.method,
            headers=headers,
            body=asked.body,
            callback=NO_CALLBACK,
            meta=meta | _META | (more_meta or {}),
            dont_filter=True,
        )

    async def _download(self, request: Request) -> Reply:
        self._worker.crawler.stats.inc_value("render/request_count")
        self._asked[endpoint := request.url.partition("?")[0]] += 1
        self._under_way[request] = self._asked[endpoint] > _POLLS_FROM
        try:
            return reply_of(await self._worker.crawler.engine.download_async(request))
        except Exception as error:
            return reply_of(error)
        finally:
            del self._under_way[request]

    def _note_miss(self, request: BrowserRequest, reason: str, details: str) -> None:
        text = f"{printable(request.url.partition('?')[0], 150)}: {printable(details)}"
        logger.debug("%s did not get %s", self._context.request, text)
        self.missed[reason] += 1
        if browser_requests.brings_content(request):
            self.problem = self.problem or text

    def _jar_key(self, url: str) -> str:
        name = self._context.request.meta.get("cookiejar")
        return jar_key(url, "" if name is None else ascii(name))

    @property
    def _has_cookies(self) -> bool:
        is_on = self._worker.crawler.settings.getbool("COOKIES_ENABLED")
        return is_on and not self._context.request.meta.get("dont_merge_cookies")

    async def cookies(self) -> list[Cookie]:
        if not self._has_cookies:
            return []
        jars = self._worker.keeper.frontier.cache.jars
        jar = await self._worker.jar(self._jar_key(self._url))
        return [cookie for cookie in jar.cookies if not cookie.is_expired(jars.now())]

    async def keep(self, cookies: list[Cookie]) -> None:
        """Only the page's own site can set a cookie of the crawl."""
        key, jars = self._jar_key(self._url), self._worker.keeper.frontier.cache.jars
        own = [
            each for each in cookies if self._jar_key(f"http://{each.domain.lstrip('.')}/") == key
        ]
        if own and self._has_cookies:
            jar = await self._worker.jar(key)
            if new := [each for each in own if jar.differs(each, jars.now())]:
                jars.store(key, new, self._context.request.meta.get(SESSION, ANY_SESSION))

    async def storage(self) -> Storage | None:
        if not credentials.has_session(self._context.rules.options):
            return None
        is_in_session = SESSION in self._context.request.meta
        return await session_of(self._worker.crawler).storage() if is_in_session else {}

    def close(self) -> None:
        for socket in self._sockets:
            self._worker.spawn(socket.close())


def headers_of(asked: BrowserRequest) -> dict[str, bytes | None]:
    return {
        name.title(): value.encode("latin-1")
        for name, value in asked.headers
        if not name.lower().startswith(_NOT_FROM_THE_BROWSER)
    }


def resource_of(reply: Reply) -> Resource | None:
    return (
        Resource(reply.status, reply.headers, reply.body)
        if reply.status and not reply.error
        else None
    )
