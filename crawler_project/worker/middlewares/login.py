import contextlib
from collections.abc import Awaitable, Iterator
from dataclasses import replace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler_project.errors import CrawlError
from crawler_project.model.outcome import Retry
from crawler_project.processing.walls import describe, look_of
from crawler_project.rules import credentials, retry, urls, walls
from crawler_project.rules.walls import Look
from crawler_project.worker import slots
from crawler_project.worker.context import HandedBack, context_of, current_check, current_page
from crawler_project.worker.middlewares.base import WorkerMiddleware, http_url
from crawler_project.worker.replies import reply_of
from crawler_project.worker.requests import DROP_COOKIES, OWN_JARS, SESSION
from crawler_project.worker.session import Verdict, session_of

# For a download outside the queue: how often it has met a wall.
_WALLS = "_walls"
_LARGEST_WITNESS = 2**20


class LoginMiddleware(WorkerMiddleware):
    """Keeps a crawl with `--login` or `--cookies` logged in.

    A request waits until there is a session. If its response shows that the session has ended,
    no later middleware and no callback sees that: the request is made again after a new login.
    Requests with `cookiejar` or `dont_merge_cookies` are left alone.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._session = session_of(crawler)

    def process_request(self, request: Request) -> Awaitable[None] | None:
        rules, meta = self.worker.rules, request.meta
        if not rules.has_credentials or OWN_JARS in meta or current_check():
            return None
        page, url = context_of(request), http_url(request)
        if url and not page and meta.get("redirect_times") and rules.is_unsafe(url):
            raise IgnoreRequest("The redirect leads to an address that logs out or deletes")
        meta.pop(SESSION, None)
        meta.pop(DROP_COOKIES, None)
        is_apart = meta.get("dont_merge_cookies") or meta.get("cookiejar") is not None
        if is_apart or not (url and credentials.has_session(rules.options)):
            return None
        if not self._session.covers(url):
            return None
        if page and page.task.walls:
            meta["dont_cache"] = True
        if not (self._session.is_ready(url) or _is_the_browsers()):
            return self._wait(request, url)
        # A forbidden page may lead to the login page, which would begin a visitor's session.
        is_login_page = (
            page and rules.options.login and walls.is_same_page(url, rules.options.login)
        )
        meta[SESSION], meta[DROP_COOKIES] = self._session.number, bool(is_login_page)
        return None

    async def _wait(self, request: Request, url: str) -> None:
        with self._waiting(request):
            await self._session.get_ready(url)
        if context_of(request):
            raise self._hand_back(request)  # it has given up its slot
        request.meta[SESSION] = self._session.number

    @contextlib.contextmanager
    def _waiting(self, request: Request) -> Iterator[None]:
        """The login needs one of the host's slots, and its time is not the page's."""
        if page := current_page():
            slots.vacate(self.worker, page)
        try:
            with page.paused() if page else contextlib.nullcontext():
                yield
        except CrawlError:
            raise self._hand_back(request) from None

    def _hand_back(self, request: Request, step: Retry | None = None) -> HandedBack:
        if page := context_of(request):
            page.cancellers.clear()  # the exception ends the download
            self.worker.release(page, step)
        return HandedBack("The request waits for a login")

    def process_response(
        self, request: Request, response: Response
    ) -> Response | Awaitable[Request | Response]:
        if SESSION not in request.meta or OWN_JARS in request.meta:
            return response
        is_for_later = response.status == 200 and self.worker.rules.renders and context_of(request)
        return response if is_for_later or _is_the_browsers() else self.check(request, response)

    def check(
        self, request: Request, response: Response
    ) -> Response | Awaitable[Request | Response]:
        if (url := http_url(request)) is None:
            return response
        page = context_of(request)
        if page and page.rendering and page.rendering.is_used and page.rendering.look:
            url, look = url + urls.route_of(page.task.url), page.rendering.look
        else:
            reply = page.reply_of(response) if page else reply_of(response)
            look = look_of(url, reply, self.worker.rules.options.login)
        # Only a plain wall shows that a POST had no effect, so that it may be sent again.
        is_read = request.method in ("GET", "HEAD")
        is_judged = look.asks_for_login or (page and is_read and look != Look("page", "file"))
        if is_judged and self._session.witnesses.is_suspect(look):
            return self._judge(request, response, url, look)
        self._note_witness(request, response, url, look)
        return response

    def _note_witness(self, request: Request, response: Response, url: str, look: Look) -> None:
        page = context_of(request)
        is_plain = request.method == "GET" and len(response.body) < _LARGEST_WITNESS
        if page and is_plain and look.is_good and not page.digest:
            self._session.witnesses.note(url, look, page.task.walls > 0)

    async def _judge(
        self, request: Request, response: Response, url: str, look: Look
    ) -> Request | Response:
        with self._waiting(request):
            verdict = await self._session.judge(request.meta[SESSION], look.asks_for_login)
        page = context_of(request)
        earlier = page.task.walls if page else request.meta.get(_WALLS, 0)
        # Many pages are in flight when a session ends. Only the first can be the cause.
        count = max(earlier, 1) if verdict == "overtaken" else earlier + 1
        if verdict in ("renewed", "overtaken", "unreachable") and count <= walls.MOST_WALLS:
            if page is None:
                meta = request.meta | {_WALLS: count, "dont_cache": True}
                return request.replace(meta=meta, dont_filter=True)
            task = replace(page.task, attempts=page.task.attempts + 1, walls=count)
            wait = retry.backoff(count) if verdict == "unreachable" else 0
            raise self._hand_back(request, Retry(task, wait))
        if page and _is_behind_wall(look, verdict):
            is_lost = verdict != "unknown" or look.kind == "wall" or page.task.is_seed
            page.meet_wall(describe(look), is_lost)
        elif not look.asks_for_login or verdict == "alive":
            self._note_witness(request, response, url, look)
        return response


class RenderedLoginMiddleware(WorkerMiddleware):
    """With `--render`, shows `LoginMiddleware` each good page once the browser is done with it."""

    def process_response(
        self, request: Request, response: Response
    ) -> Response | Awaitable[Request | Response]:
        if SESSION in request.meta and response.status == 200 and self.worker.rules.renders:
            login = self.crawler.get_downloader_middleware(LoginMiddleware)
            if login and context_of(request):
                return login.check(request, response)
        return response


def _is_the_browsers() -> bool:
    """Such a request must not wait for a login, which may need its tab. Its page is judged."""
    page = current_page()
    return bool(page and page.is_in_browser)


def _is_behind_wall(look: Look, verdict: Verdict) -> bool:
    return verdict == "ended" or (look.asks_for_login and verdict != "alive")
