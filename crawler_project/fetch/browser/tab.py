"""A tab, with cookies and storage of its own, that shows one page after another."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Self

from playwright.async_api import CDPSession, Error, Page, WebSocketRoute

from crawler_project.fetch.browser.chromium import Chromium
from crawler_project.fetch.browser.cookies import TabCookies
from crawler_project.fetch.browser.network import Network
from crawler_project.fetch.browser.storage import TabStorage
from crawler_project.fetch.browser.traffic import Traffic
from crawler_project.fetch.browser.visit import Visit
from crawler_project.model.browser import AfterLogin, Rendered, Resource
from crawler_project.options import Options

# A tab that takes longer than this to leave its page, or to close, is hung.
_LEAVE_WITHIN = 10.0


@cache
def _page_script() -> str:
    return (files(__package__) / "page.js").read_text(encoding="utf-8")


class Tab:
    def __init__(self, chromium: Chromium, page: Page, session: CDPSession, frame: str) -> None:
        self.chromium = chromium
        self.pages = 0
        self.traffic: Traffic | None = None
        # The ids of its frames, but for those within a frame of another site.
        self.frames = {frame}
        self._page = page
        self._session = session
        self._main_frame = frame
        self._storage = TabStorage(session)

    @classmethod
    async def open(cls, chromium: Chromium, user_agent: str) -> Self:
        context = await chromium.browser.new_context(
            user_agent=user_agent,
            viewport={"width": 1280, "height": 1024},
            accept_downloads=False,
            service_workers="block",
            reduced_motion="reduce",
        )
        await context.add_init_script(_page_script())
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        tree = await session.send("Page.getFrameTree")
        tab = cls(chromium, page, session, tree["frameTree"]["frame"]["id"])
        session.on("Page.frameAttached", tab._frame_attached)
        page.on("popup", _close)
        await session.send("Page.enable")
        await context.route_web_socket(lambda _: True, tab._socket_opened)
        return tab

    def _frame_attached(self, event: Any) -> None:
        if self.traffic:
            self.frames.add(event["frameId"])
            self.traffic.add_frame(event["frameId"], event["parentFrameId"])

    async def _socket_opened(self, route: WebSocketRoute) -> None:
        if self.traffic:
            await self.traffic.take_socket(route)

    async def render(
        self, url: str, document: Resource, network: Network, options: Options, unanswered: set[str]
    ) -> Rendered:
        """After an exception, the tab must be closed."""
        async with self._visit(document, network, options, unanswered) as visit:
            return await visit.render(url)

    async def log_in(
        self,
        url: str,
        values: Mapping[str, str],
        on_password: Callable[[str], None],
        network: Network,
        options: Options,
    ) -> AfterLogin | None:
        async with self._visit(None, network, options, set()) as visit:
            return await visit.log_in(url, values, on_password)

    @contextlib.asynccontextmanager
    async def _visit(
        self, document: Resource | None, network: Network, options: Options, unanswered: set[str]
    ) -> AsyncIterator[Visit]:
        self.pages += 1
        cookies = TabCookies(self._session, network)
        traffic = Traffic(self.chromium.session, network, cookies, self._main_frame, document)
        visit = Visit(self._page, traffic, network, options.timeout, options.max_size, unanswered)
        self.traffic = traffic
        try:
            await asyncio.wait_for(cookies.give(), options.timeout)
            await asyncio.wait_for(self._storage.give(await network.storage()), options.timeout)
            yield visit
            await asyncio.wait_for(cookies.collect(), options.timeout)
        finally:
            self.traffic, self.frames = None, {self._main_frame}
            traffic.close()

    async def clear(self) -> bool:
        """Stop the page's scripts. Return whether the tab can take another page."""
        try:
            await self._page.goto("about:blank", timeout=_LEAVE_WITHIN * 1000)
        except Error:
            return False
        return True

    async def close(self) -> None:
        with contextlib.suppress(Exception):  # Playwright's driver may have died too
            await asyncio.wait_for(self._page.context.close(), _LEAVE_WITHIN)


async def _close(popup: Page) -> None:
    with contextlib.suppress(Error):
        await popup.close()
