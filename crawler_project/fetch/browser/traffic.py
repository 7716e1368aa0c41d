"""The requests of one page, from the browser to its `Network` and back."""

import asyncio
import contextlib
import contextvars
from base64 import b64decode, b64encode
from collections.abc import Coroutine
from typing import Any, NamedTuple

from playwright.async_api import CDPSession, Error, WebSocketRoute

from crawler_project.fetch.browser.cookies import TabCookies
from crawler_project.fetch.browser.network import Network
from crawler_project.model.browser import BrowserRequest, Resource
from crawler_project.model.http import Socket
from crawler_project.rules import urls
from crawler_project.rules.browser_requests import is_same_site

# How often a page may load itself again, as one does that has set a cookie.
MAX_RELOADS = 2
_NOT_FOR_THE_BROWSER = {"content-length", "content-encoding", "transfer-encoding", "alt-svc"}


class Pending(NamedTuple):
    # Its method and its URL without the query, which a page that polls repeats.
    endpoint: str
    # When it began, by the page's clock.
    since: float


async def refuse(session: CDPSession, event: Any) -> None:
    """After this reason a frame stays as it is. After others, it would show an error page."""
    with contextlib.suppress(Error):
        answer = {"requestId": event["requestId"], "errorReason": "Aborted"}
        await session.send("Fetch.failRequest", answer)


class Traffic:
    """`session` is the browser's, which pauses the requests. `main_frame` is the page's id.

    Without a `document`, the tab loads its pages itself and may go anywhere, as a login must.
    """

    def __init__(
        self,
        session: CDPSession,
        network: Network,
        cookies: TabCookies,
        main_frame: str,
        document: Resource | None,
    ) -> None:
        # The seconds that the page has had so far. Its visit moves this on.
        self.clock = 0.0
        self.pending: dict[asyncio.Task[None], Pending] = {}
        # The endpoint of each request so far, and those that were answered.
        self.asked: list[str] = []
        self.answered: set[str] = set()
        self.leaves_for: str | None = None
        # Whether it has opened a WebSocket, and one to its own site.
        self.has_socket = self.has_own_socket = False
        # What has gone wrong in the crawl's own code, for the visit to raise.
        self.error: BaseException | None = None
        self._session = session
        self._network = network
        self._cookies = cookies
        self._main_frame = main_frame
        self._document = document
        self._stays = document is not None
        self._frame_urls: dict[str, str] = {}
        self._reloads = 0
        self._tasks: set[asyncio.Task[None]] = set()
        # The browser's events come in a context of their own, but requests belong to the page's.
        self._context = contextvars.copy_context()

    def add_frame(self, frame: str, parent: str) -> None:
        self._frame_urls.setdefault(frame, self._frame_urls.get(parent, ""))

    def take(self, event: Any) -> None:
        """Answer a paused request."""
        request = event["request"]
        self._await(f"{request['method']} {request['url'].partition('?')[0]}", self._answer(event))

    async def take_socket(self, route: WebSocketRoute) -> None:
        url, page_url = "http" + route.url[2:], self._frame_urls[self._main_frame]
        self.has_socket = True
        self.has_own_socket |= is_same_site(url, page_url)
        await asyncio.wait([self._await(f"GET {route.url}", self._connect(route, url, page_url))])

    def _await(self, endpoint: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._spawn(work)
        self.pending[task] = Pending(endpoint, self.clock)
        self.asked.append(endpoint)
        return task

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, context=self._context.copy())
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        pending = self.pending.pop(task, None)
        if task.cancelled():
            return
        if pending:
            self.answered.add(pending.endpoint)
        if not isinstance(error := task.exception(), Error):  # a page may drop its request
            self.error = self.error or error

    async def _answer(self, event: Any) -> None:
        resource = None
        try:
            resource = await self._resource_for(event)
        finally:
            if resource is None:
                await refuse(self._session, event)
        if resource is None:
            return
        self._cookies.note_response(resource.headers)
        lines = (f"{k}: {v}" for k, v in resource.headers if k.lower() not in _NOT_FOR_THE_BROWSER)
        answer = {
            "requestId": event["requestId"],
            "responseCode": resource.status,
            "responsePhrase": "-",
            "binaryResponseHeaders": b64encode("\0".join(lines).encode("latin-1")).decode(),
            "body": b64encode(resource.body).decode(),
        }
        await self._session.send("Fetch.fulfillRequest", answer)

    async def _resource_for(self, event: Any) -> Resource | None:
        asked, frame, kind = event["request"], event["frameId"], event["resourceType"]
        url, asked_by = asked["url"], self._frame_urls.get(frame, "")
        if kind == "Document" and frame == self._main_frame and self._stays:
            if document := self._document:
                self._document, self._frame_urls[frame] = None, url
                return document
            if not self._may_reload(asked, asked_by):
                return None
        headers = [(k, v.encode().decode("latin-1")) for k, v in asked["headers"].items()]
        body = b"".join(
            b64decode(each.get("bytes", "")) for each in asked.get("postDataEntries", ())
        )
        await self._cookies.note_request(asked["headers"].get("Cookie", ""))
        request = BrowserRequest(url, kind, asked_by, asked["method"], headers, body)
        resource = await self._network.load(request)
        if resource and kind == "Document":
            self._frame_urls[frame] = url
        return resource

    def _may_reload(self, asked: Any, page_url: str) -> bool:
        """Any other address is a page of its own, which the crawl may queue."""
        if asked["method"] != "GET":
            return False
        if urls.resolve(asked["url"]) != urls.resolve(page_url):
            self.leaves_for = self.leaves_for or asked["url"] + asked.get("urlFragment", "")
            return False
        self._reloads += 1
        return self._reloads <= MAX_RELOADS

    async def _connect(self, route: WebSocketRoute, url: str, page_url: str) -> None:
        headers = [("Origin", urls.origin_of(page_url))]
        if route.protocols:
            headers.append(("Sec-WebSocket-Protocol", ", ".join(route.protocols)))
        request = BrowserRequest(url, "WebSocket", page_url, headers=headers)
        outgoing: asyncio.Queue[str | bytes] = asyncio.Queue()
        route.on_message(outgoing.put_nowait)
        await self._cookies.collect()
        if socket := await self._network.connect(request):
            self._spawn(self._send_all(socket, outgoing))
            self._spawn(self._receive_all(socket, route))
        else:
            await route.close(code=1011)

    async def _send_all(self, socket: Socket, outgoing: asyncio.Queue[str | bytes]) -> None:
        while True:
            await socket.send(await outgoing.get())

    async def _receive_all(self, socket: Socket, route: WebSocketRoute) -> None:
        while (message := await socket.receive()) is not None:
            route.send(message)
        await route.close()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
