"""One Chromium process: finding it, starting it without a network, and ending it."""

import asyncio
import contextlib
import logging
import os
import re
import shutil
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import psutil
from playwright.async_api import Browser, CDPSession, Error, Playwright, async_playwright

from crawler_project.errors import CrawlError, printable

logger = logging.getLogger(__name__)

# The headless shell goes first, because it takes much less CPU and memory.
_PROGRAMS = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FLAGS = (
    # What is not intercepted, such as the browser's own traffic, goes to a proxy that has no
    # address. No name and no IP address resolves, and WebRTC may use only that proxy.
    "--proxy-server=http://proxy.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--js-flags=--max-old-space-size=1024",
    "--disable-gpu",
)
_PASSED_ON = ("PATH", "HOME", "TMPDIR", "LANG", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_PATH")
_LONGEST_TMPDIR = 58  # Chromium makes a socket there, and does not start if its path is too long
_ANSWER_WITHIN, _CLOSE_WITHIN = 10.0, 5.0
_HOW_TO_INSTALL = (
    "Install Chromium (apt install chromium, or: playwright install --with-deps chromium), "
    "or name it in CRAWL_BROWSER."
)


class Chromium:
    """Every request of every tab, frame and worker is paused, and passed to `on_request`."""

    def __init__(self, playwright: Playwright, browser: Browser, session: CDPSession) -> None:
        self.browser = browser
        self.session = session
        self._playwright = playwright
        self._process: psutil.Process | None = None
        self._is_hung = False

    @classmethod
    async def start(cls, program: str, on_request: Callable[[Self, Any], None]) -> Self:
        """Raise CrawlError if there is no browser, or it does not start."""
        path = _find(program)
        playwright = await async_playwright().start()
        try:
            browser = await _launch(playwright, path)
            chromium = cls(playwright, browser, await browser.new_browser_cdp_session())
            chromium.session.on("Fetch.requestPaused", lambda event: on_request(chromium, event))
            await chromium.session.send("Fetch.enable")
            listed = (await chromium.session.send("SystemInfo.getProcessInfo"))["processInfo"]
        except BaseException:
            await playwright.stop()
            raise
        with contextlib.suppress(psutil.Error):  # as in a container of its own
            main = next(each["id"] for each in listed if each["type"] == "browser")
            chromium._process = psutil.Process(main)
        return chromium

    @property
    def is_connected(self) -> bool:
        return self.browser.is_connected() and not self._is_hung

    async def answers(self) -> bool:
        try:
            await asyncio.wait_for(self.session.send("Browser.getVersion"), _ANSWER_WITHIN)
        except Exception:  # Playwright raises this very class when its driver has died
            self._is_hung = True
        return self.is_connected

    def _processes(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            if self._process:
                return [self._process, *self._process.children(recursive=True)]
        return []

    def memory(self) -> int:
        """Return the bytes that its processes have to themselves."""
        total = 0
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                used = process.memory_info()
                total += used.rss - getattr(used, "shared", 0)
        return total

    async def close(self) -> None:
        processes = self._processes()
        with contextlib.suppress(Exception):  # it may be dead, or frozen
            await asyncio.wait_for(self.browser.close(), _CLOSE_WITHIN)
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._playwright.stop(), _CLOSE_WITHIN)


def _find(program: str) -> str | None:
    """Return None for Playwright's own browser."""
    if not program:
        return next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if path := shutil.which(program):
        return path
    raise CrawlError(f"CRAWL_BROWSER names {printable(program)}, which is not a program.")


def _environment() -> dict[str, str]:
    """Return the variables that the browser gets. The others may have passwords and proxies."""
    passed = {k: v for k, v in os.environ.items() if k in _PASSED_ON or k.startswith("XDG_")}
    if len(os.fsencode(passed.get("TMPDIR", ""))) > _LONGEST_TMPDIR:
        del passed["TMPDIR"]
    return passed


async def _launch(playwright: Playwright, path: str | None) -> Browser:
    async def launch(sandbox: bool) -> Browser:
        return await playwright.chromium.launch(
            executable_path=path,
            args=_FLAGS,
            chromium_sandbox=sandbox,
            handle_sigint=False,
            handle_sigterm=False,
            env={**_environment()},
        )

    why = "the worker runs as root"
    try:
        if os.geteuid():
            try:
                return await launch(sandbox=True)
            except Error as error:
                if "sandbox" not in error.message.lower():
                    raise
                why = "this system does not allow one"
        browser = await launch(sandbox=False)
    except Error as error:
        if path is None and "Executable doesn't exist" in error.message:
            raise CrawlError(f"--render needs a browser. {_HOW_TO_INSTALL}") from None
        fatal = re.search(r":FATAL:[^]]*\] (.*)", error.message)
        cause = printable(fatal[1] if fatal else error.message.partition("\n")[0])
        raise CrawlError(f"The browser does not start ({cause}). {_HOW_TO_INSTALL}") from None
    _say_once(f"The browser runs without its sandbox, because {why}.")
    return browser


@cache
def _say_once(message: str) -> None:
    logger.warning(message)
