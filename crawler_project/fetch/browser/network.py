"""The browser's one way out."""

from typing import Protocol

from crawler_project.model.browser import BrowserRequest, Resource, Storage
from crawler_project.model.http import Socket
from crawler_project.rules.cookies import Cookie


class Network(Protocol):
    """Makes the requests of one page."""

    @property
    def is_held(self) -> bool:
        """Whether a request waits for its turn at a host. The page's time then stands still."""

    async def load(self, request: BrowserRequest) -> Resource | None:
        """Return None if the request is refused or fails."""

    async def connect(self, request: BrowserRequest) -> Socket | None:
        """Open a WebSocket, whose URL is given with http or https."""

    async def cookies(self) -> list[Cookie]:
        """Return the cookies that the page starts with."""

    async def keep(self, cookies: list[Cookie]) -> None:
        """Take the cookies that the page's scripts have set."""

    async def storage(self) -> Storage | None:
        """Return the localStorage that the page starts with. None leaves the tab's as it is."""
