"""Keeps a tab's cookies in step with the crawl's."""

import contextlib
from typing import Any

from playwright.async_api import CDPSession, Error

from crawler_project.fetch.browser.network import Network
from crawler_project.model.http import Headers
from crawler_project.rules.cookies import Cookie


class TabCookies:
    """For one page. The crawl sends and stores the cookies of each request itself.

    So the browser needs them only for `document.cookie`, and only those that a script has set
    come back from it.
    """

    def __init__(self, session: CDPSession, network: Network) -> None:
        self._session = session
        self._network = network
        # Each NAME=VALUE that the crawl has seen.
        self._known: set[str] = set()

    async def give(self) -> None:
        cookies = [each for each in await self._network.cookies() if not each.http_only]
        self._known.update(_pair(each.name, each.value) for each in cookies)
        await self._session.send("Network.clearBrowserCookies")
        for cookie in cookies:
            with contextlib.suppress(Error):  # it is stricter than the crawl, which still sends it
                await self._session.send("Network.setCookie", _for_the_browser(cookie))

    def note_response(self, headers: Headers) -> None:
        for name, value in headers:
            if name.lower() == "set-cookie":
                self._known.add(_pair(*value.partition(";")[0].partition("=")[::2]))

    async def note_request(self, cookie_header: str) -> None:
        if cookie_header and not self._known.issuperset(cookie_header.split("; ")):
            await self.collect()

    async def collect(self) -> None:
        """Pass on the cookies that scripts have set."""
        stored = (await self._session.send("Network.getAllCookies"))["cookies"]
        new = [each for each in stored if _pair(each["name"], each["value"]) not in self._known]
        await self._network.keep([_for_the_crawl(each) for each in new if not each["httpOnly"]])
        self._known.update(_pair(each["name"], each["value"]) for each in new)


def _pair(name: str, value: str) -> str:
    return f"{name.strip()}={value.strip()}".removeprefix("=")


def _for_the_browser(cookie: Cookie) -> dict[str, Any]:
    scheme = "https" if cookie.secure else "http"
    given = {"name": cookie.name, "value": cookie.value, "path": cookie.path}
    given["url"] = f"{scheme}://{cookie.domain.lstrip('.')}/"
    return given | ({"domain": cookie.domain} if cookie.domain.startswith(".") else {})


def _for_the_crawl(cookie: dict[str, Any]) -> Cookie:
    name, value = (
        cookie[key].encode(errors="replace").decode("latin-1") for key in ("name", "value")
    )
    expires = max(0, int(cookie["expires"]))
    return Cookie(cookie["domain"], cookie["path"], name, value, cookie["secure"], expires)
