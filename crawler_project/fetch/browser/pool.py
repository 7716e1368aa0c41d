"""A worker's browser: started when a page needs it, and replaced when it crashes or grows."""

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from playwright.async_api import Error

from crawler_project.errors import CrawlError, printable
from crawler_project.fetch.browser.chromium import Chromium
from crawler_project.fetch.browser.network import Network
from crawler_project.fetch.browser.tab import Tab
from crawler_project.fetch.browser.traffic import refuse
from crawler_project.model.browser import Rendered, Resource
from crawler_project.model.http import FetchError
from crawler_project.options import Options

logger = logging.getLogger(__name__)

T = TypeVar("T")

PAGES_PER_TAB = 50
PAGES_PER_BROWSER = 1000
MEMORY_PER_TAB = 512 * 2**20
# How often a page is tried when its tab, or the whole browser, dies under it.
TAB_CRASHES, BROWSER_CRASHES = 2, 4
_CHECK_MEMORY_EVERY = 10
_MOST_UNANSWERED = 1000
_OPEN_WITHIN = 60.0
# A frame's first request can arrive before the news of the frame.
_FRAME_NEWS_WITHIN, _FRAME_POLL = 1.0, 0.02


class BrowserPool:
    """`program` is the browser to start; if it is empty, one is looked for.

    A browser starts only once `before_start` has returned.
    """

    def __init__(
        self, program: str, tabs: int, before_start: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self._before_start = before_start
        self.starts = 0
        self._program = program
        self._most_tabs = tabs
        self._free = asyncio.Semaphore(tabs)
        self._starting = asyncio.Lock()
        self._chromium: Chromium | None = None
        self._pages = 0
        self._idle: list[Tab] = []
        self._busy: set[Tab] = set()
        self._unanswered: set[str] = set()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def render(
        self, url: str, document: Resource, network: Network, options: Options
    ) -> Rendered:
        """Show `document` as the page at `url`.

        Raise FetchError if the page cannot be rendered, and CrawlError if there is no browser.
        """
        tab_crashes = browser_crashes = 0
        while True:
            starts = self.starts
            try:
                async with self.tab(options.user_agent) as tab:
                    starts = self.starts
                    return await tab.render(url, document, network, options, self._unanswered)
            except (FetchError, CrawlError):
                raise
            except Exception as error:
                if starts != self.starts or not await self._is_alive():
                    browser_crashes += 1
                elif isinstance(error, Error | TimeoutError):
                    tab_crashes += 1
                else:
                    raise
                if tab_crashes >= TAB_CRASHES or browser_crashes >= BROWSER_CRASHES:
                    cause = printable(str(error).partition("\n")[0] or "it does not answer")
                    raise FetchError("render", f"the browser failed on it ({cause})") from None

    @contextlib.asynccontextmanager
    async def tab(self, user_agent: str, is_private: bool = False) -> AsyncIterator[Tab]:
        """A private tab is a new one, and is closed afterwards."""
        if self._before_start:
            await self._before_start()
        await self._free.acquire()
        opening, is_sound = self._spawn(self._take_tab(user_agent, is_private)), False
        try:
            yield await asyncio.shield(opening)
            is_sound = not is_private
        finally:
            self._spawn(self._give_back(opening, is_sound))

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Playwright's tasks keep the context that they start in, so it must not be a page's."""
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _take_tab(self, user_agent: str, is_private: bool) -> Tab:
        async with self._starting:
            if self._chromium and (why := self._why_to_replace(self._chromium)):
                logger.info("Replacing the browser, because %s.", why)
                while self._busy and self._chromium.is_connected:
                    await asyncio.sleep(_FRAME_POLL)
                await self._stop()
            if self._chromium is None:
                self._chromium = await Chromium.start(self._program, self._route)
                self.starts, self._pages = self.starts + 1, 0
            self._pages += 1
            if self._idle and not is_private:
                tab = self._idle.pop()
            else:
                tab = await asyncio.wait_for(Tab.open(self._chromium, user_agent), _OPEN_WITHIN)
            self._busy.add(tab)
            return tab

    def _why_to_replace(self, chromium: Chromium) -> str:
        if not chromium.is_connected:
            return "it has died"
        if self._pages >= PAGES_PER_BROWSER:
            return f"it has shown {self._pages} pages"
        is_due = self._pages % _CHECK_MEMORY_EVERY == 0
        if is_due and (size := chromium.memory()) > MEMORY_PER_TAB * (1 + self._most_tabs):
            return f"it has grown to {size // 2**20} MB"
        return ""

    async def _is_alive(self) -> bool:
        return self._chromium is not None and await self._chromium.answers()

    async def _give_back(self, opening: asyncio.Task[Tab], is_sound: bool) -> None:
        try:
            tab = await opening
        except Exception:  # the page that wanted the tab has it
            self._free.release()
            return
        try:
            is_kept = is_sound and tab.pages < PAGES_PER_TAB and await tab.clear()
            if is_kept and tab.chromium is self._chromium:
                self._idle.append(tab)
            else:
                await tab.close()
        finally:
            self._busy.discard(tab)
            self._free.release()
            if len(self._unanswered) > _MOST_UNANSWERED:
                self._unanswered.clear()

    def _route(self, chromium: Chromium, event: Any) -> None:
        if not self._pass_to_its_tab(event):
            self._spawn(self._route_later(chromium, event))

    def _pass_to_its_tab(self, event: Any) -> bool:
        for tab in self._busy:
            if tab.traffic and event.get("frameId") in tab.frames:
                tab.traffic.take(event)
                return True
        return False

    async def _route_later(self, chromium: Chromium, event: Any) -> None:
        """Refuse what belongs to no page, such as a request of a pop-up or a service worker."""
        if event["resourceType"] == "Document":
            for _ in range(int(_FRAME_NEWS_WITHIN / _FRAME_POLL)):
                await asyncio.sleep(_FRAME_POLL)
                if self._pass_to_its_tab(event):
                    return
        await refuse(chromium.session, event)

    async def _stop(self) -> None:
        chromium, self._chromium, self._idle = self._chromium, None, []
        if chromium:
            await chromium.close()

    async def close(self) -> None:
        async with self._starting:
            for task in self._tasks:
                task.cancel()
            await self._stop()
