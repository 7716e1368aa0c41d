"""A browser tab for the session's own work, with cookies and storage that are not the crawl's."""

from crawler_project.fetch.browser.pool import BrowserPool
from crawler_project.model.browser import BrowserRequest, Resource, Storage
from crawler_project.model.http import Reply, Socket
from crawler_project.processing.data_walls import is_refused_data
from crawler_project.rules import browser_requests
from crawler_project.rules.cookies import Cookie, Jars, jar_key
from crawler_project.worker import own_requests
from crawler_project.worker.login import LoginFailed
from crawler_project.worker.middlewares.render import RenderMiddleware
from crawler_project.worker.page_network import headers_of, resource_of
from crawler_project.worker.worker import Worker


class OwnNetwork:
    """The `Network` of a tab that has the given cookies and storage, and not the crawl's."""

    def __init__(self, worker: Worker, url: str, jars: Jars, storage: Storage) -> None:
        # Whether a request for the page's data got a 401.
        self.was_refused = False
        self._worker = worker
        self._url = url
        self._jars = jars
        self._storage = storage
        self._under_way = 0

    @property
    def is_held(self) -> bool:
        """These requests keep the host's delay, which must not use up the page's time."""
        return bool(self._under_way and self._worker.waiting)

    def _refuses(self, request: BrowserRequest) -> bool:
        return bool(browser_requests.refusal(request, self._worker.rules))

    def _note(self, request: BrowserRequest, reply: Reply) -> None:
        self.was_refused |= is_refused_data(request, reply, self._url)

    async def load(self, request: BrowserRequest) -> Resource | None:
        is_needed = browser_requests.brings_content(request) or request.kind == "Stylesheet"
        if not is_needed or self._refuses(request):
            return None
        rules, jars, headers = self._worker.rules, self._jars, headers_of(request)
        if request.kind != "Document" and not browser_requests.gets_credentials(request, rules):
            jars, headers = Jars(), dict.fromkeys(rules.headers(request.url)) | headers
        arguments = {"method": request.method, "headers": headers, "body": request.body}
        self._under_way += 1
        try:
            reply = await own_requests.download(self._worker, request.url, jars, **arguments)
        finally:
            self._under_way -= 1
        self._note(request, reply)
        return resource_of(reply)

    async def connect(self, request: BrowserRequest) -> Socket | None:
        return None

    async def cookies(self) -> list[Cookie]:
        key = jar_key(self._url)
        is_shared = self._jars is self._worker.keeper.frontier.cache.jars
        jar = await self._worker.jar(key) if is_shared else self._jars.get(key)
        return [cookie for cookie in jar.cookies if not cookie.is_expired(self._jars.now())]

    async def keep(self, cookies: list[Cookie]) -> None:
        if self._jars is not self._worker.keeper.frontier.cache.jars:
            for cookie in cookies:
                self._jars.store(jar_key(f"http://{cookie.domain.lstrip('.')}/"), [cookie])

    async def storage(self) -> Storage | None:
        return self._storage


def browser_pool(worker: Worker) -> BrowserPool:
    middleware = worker.crawler.get_downloader_middleware(RenderMiddleware)
    if middleware is None:
        raise LoginFailed("--render needs RenderMiddleware, which is turned off")
    return middleware.renderer().pool
