"""One page in a tab: wait until it has settled, scroll to its end, and read it."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

from playwright.async_api import Error, Frame, Page

from crawler_project.fetch.browser import form, storage
from crawler_project.fetch.browser.network import Network
from crawler_project.fetch.browser.traffic import Traffic
from crawler_project.fetch.login import MOST_FORMS
from crawler_project.model.browser import AfterLogin, Rendered
from crawler_project.model.http import FetchError
from crawler_project.rules import urls

T = TypeVar("T")

# How often scrolling may bring more content.
MAX_GROWTHS = 100
MAX_FRAMES = 20
# A page that polls has settled after this many rounds of repeated requests without new content.
_MOST_IDLE_ROUNDS = 4
# A page that shows nothing, or has a WebSocket, may be waiting for what cannot be seen from here.
# Its own site's socket may bring all its content. Another site's is mostly a chat.
_QUIET_IF_EMPTY, _QUIET_WITH_SOCKET, _QUIET_WITH_OWN_SOCKET = 2.0, 1.0, 3.0
_TICK, _ROUND_MS = 0.1, 500
# The share of the timeout for which one request is awaited; and what reading may take beyond it.
_PATIENCE, _TO_READ = 1 / 3, 1 / 3
# A login form that stays for so long was refused.
_FORM_STAYS = 2.0
_UNREADABLE = "its scripts keep it from being read"


class Visit:
    """`unanswered` has the endpoints that earlier pages have waited for in vain, as long polls."""

    def __init__(
        self,
        page: Page,
        traffic: Traffic,
        network: Network,
        timeout: float,
        max_size: int,
        unanswered: set[str],
    ) -> None:
        self._page = page
        self._traffic = traffic
        self._network = network
        self._timeout = timeout
        self._max_size = max_size
        self._unanswered = unanswered
        self._is_empty = True
        self._is_settled = True
        self._says_loading = False

    async def render(self, url: str) -> Rendered:
        """Raise FetchError if the page does not answer in time, or is too large."""
        return await self._within_time(self._render(url))

    async def log_in(
        self, url: str, values: Mapping[str, str], on_password: Callable[[str], None]
    ) -> AfterLogin | None:
        """Fill in and send the page's form. Return None if it asks for no password.

        `on_password` gets the password once it is typed, and before it is sent.
        """
        return await self._within_time(self._log_in(url, values, on_password))

    async def _within_time(self, steps: Coroutine[Any, Any, T]) -> T:
        work, traffic = asyncio.create_task(steps), self._traffic
        try:
            while not (await asyncio.wait([work], timeout=_TICK))[0]:
                if traffic.error:
                    raise traffic.error
                traffic.clock += 0 if self._network.is_held else _TICK
                if traffic.clock > self._timeout * (1 + _TO_READ):
                    why = f"its scripts were still running after {self._timeout:g} s (--timeout)"
                    raise FetchError("render", why)
            return work.result()
        finally:
            work.cancel()

    async def _render(self, url: str) -> Rendered:
        await self._page.goto(url, wait_until="commit", timeout=0)
        await self._settle()
        await self._scroll()
        self._unanswered -= self._traffic.answered
        html, shown_url, overlay_text = await self._read(self._page.main_frame)
        if not urls.is_http(shown_url):
            raise FetchError("render", "its scripts left it for an empty page")
        if len(html) > self._max_size:
            raise FetchError("render", f"it grew to over {self._max_size} bytes (--max-size)")
        is_settled = self._is_settled and not self._says_loading
        return Rendered(shown_url, html, overlay_text, self._traffic.leaves_for, is_settled)

    async def _log_in(
        self, url: str, values: Mapping[str, str], on_password: Callable[[str], None]
    ) -> AfterLogin | None:
        page = self._page
        await page.goto(url, wait_until="commit", timeout=0)
        await self._settle()
        for step in range(MOST_FORMS):
            form_url = page.url
            if (filled := await form.fill_in(page, values, is_first=not step)) is None:
                break
            if filled.password:
                on_password(filled.password)
            self._traffic.clock = 0.0
            await form.submit(filled.last_field)
            await self._settle()
            if filled.password:
                return await self._after_login(form_url)
        return None

    async def _after_login(self, form_url: str) -> AfterLogin:
        page, began = self._page, self._traffic.clock
        # A script may work on the password for a while, without a request or a timer.
        while await form.shows_password_field(page) and self._traffic.clock - began < _FORM_STAYS:
            await self._settle()
        await self._settle()
        html, shown_url, _ = await self._read(page.main_frame)
        is_same_page = page.url.partition("?")[0] == form_url.partition("?")[0]
        has_form = await form.shows_password_field(page)
        return AfterLogin(
            Rendered(shown_url, html), await storage.read(page), has_form, is_same_page
        )

    def _has_time(self) -> bool:
        self._is_settled &= self._traffic.clock < self._timeout
        return self._traffic.clock < self._timeout

    async def _settle(self) -> bool:
        """Wait until nothing loads or changes. Return whether there was new content."""
        traffic, has_grown, idle_rounds = self._traffic, False, 0
        changed_at = traffic.clock
        while self._has_time():
            await self._wait_for_requests()
            earlier = len(traffic.asked)
            states = await self._call_in_frames("settle", _ROUND_MS)
            self._is_empty = all(state["isEmpty"] for state in states)
            new = set(traffic.asked[earlier:])
            if any(state["hasChanged"] for state in states):
                has_grown, changed_at, idle_rounds = True, traffic.clock, 0
            elif new:
                idle_rounds = idle_rounds + 1 if new.issubset(traffic.asked[:earlier]) else 0
            least = max(
                _QUIET_IF_EMPTY * (self._is_empty and not traffic.leaves_for),
                _QUIET_WITH_SOCKET * traffic.has_socket,
                _QUIET_WITH_OWN_SOCKET * traffic.has_own_socket,
            )
            is_loading = (new or self._awaited()) and idle_rounds < _MOST_IDLE_ROUNDS
            is_quiet = states and all(state["isQuiet"] for state in states)
            if is_quiet and not is_loading and traffic.clock - changed_at >= least:
                self._says_loading = states[0]["saysLoading"]
                break
        return has_grown

    def _awaited(self) -> list[asyncio.Task[None]]:
        """Return the requests under way that the page may need. An empty one needs them all."""
        awaited = []
        for task, (endpoint, since) in self._traffic.pending.items():
            if self._traffic.clock - since > self._timeout * _PATIENCE and not self._is_empty:
                self._unanswered.add(endpoint)
            if self._is_empty or endpoint not in self._unanswered:
                awaited.append(task)
        return awaited

    async def _wait_for_requests(self) -> None:
        """Wait for those that are under way now, but look at the page again now and then."""
        if awaited := self._awaited():
            await asyncio.wait(awaited, timeout=_ROUND_MS / 1000)

    async def _scroll(self) -> None:
        growths = 0
        while self._has_time() and any(await self._call_in_frames("scroll")):
            growths += await self._settle()
            if growths >= MAX_GROWTHS:
                self._is_settled = False
                return

    async def _call_in_frames(self, method: str, argument: Any = None) -> list[Any]:
        """Return the results of the frames that have a document. The page's comes first."""
        frames = [frame for frame in self._page.frames[: 1 + MAX_FRAMES] if frame.url]
        calls = (_call(frame, method, argument) for frame in frames)
        own, *others = await asyncio.gather(*calls, return_exceptions=True)
        if isinstance(own, Error) and "context was destroyed" in own.message:
            return []  # it is loading itself again
        if isinstance(own, BaseException):
            raise own
        if own is None:
            raise FetchError("render", _UNREADABLE)
        return [own, *(each for each in others if each and not isinstance(each, BaseException))]

    async def _read(self, frame: Frame) -> list[str]:
        frames, wanted = [], self._page.frames[: 1 + MAX_FRAMES]
        for child in frame.child_frames:
            if child.url and child in wanted:
                with contextlib.suppress(Error, FetchError):  # it has gone
                    frames.append([await child.frame_element(), (await self._read(child))[0]])
        texts = await _call(frame, "read", {"frames": frames, "most": self._max_size + 1})
        match texts:
            case [str(), str(), str()]:
                return list(texts)
        raise FetchError("render", _UNREADABLE)


async def _call(frame: Frame, method: str, argument: Any) -> Any:
    return await frame.evaluate(f"argument => window.__crawler?.{method}(argument)", argument)
