"""The crawls in the browser, and at /metrics for Prometheus.

`crawler dashboard` has nothing else. `crawler serve` mounts it beside the API.
"""

import asyncio
import json
import threading
from collections.abc import AsyncIterator
from html import escape
from http import HTTPStatus
from urllib.parse import urlencode

from aiohttp import web

from crawler_project.errors import CrawlError, UsageError, printable, require
from crawler_project.reports.access import CSRF_HEADER, Access
from crawler_project.reports.crawl_list import CrawlList
from crawler_project.reports.crawls import ACTIONS
from crawler_project.reports.html_template import HtmlTemplate
from crawler_project.reports.http_middlewares import (
    access_check,
    error_responses,
    security_headers,
    text_response,
)
from crawler_project.reports.http_server import HttpServer, run_in_thread
from crawler_project.reports.monitor import Monitor, Snapshot


class Dashboard:
    """Listens as soon as it is created. Port 0 takes a free port. Open `url` to see it."""

    def __init__(self, monitor: Monitor, host: str, port: int, token: str | None) -> None:
        try:
            self._server = HttpServer(host, port)
        except (OSError, OverflowError, UnicodeError) as error:
            raise CrawlError(
                f"The dashboard cannot listen on {printable(host)} port {port} ({error}). "
                "Choose another address or port."
            ) from error
        try:
            self._access = Access.for_address(self._server.address, token)
        except UsageError:
            self._server.close()
            raise
        self._monitor = monitor
        token = self._access.token
        self.url = self._server.url + (f"?{urlencode({'token': token})}" if token else "")

    def serve_forever(self) -> None:
        """Serve until another thread calls `close`, or until a KeyboardInterrupt."""
        headers = security_headers("default-src 'none'")
        app = web.Application(middlewares=[headers, access_check(self._access), error_responses])
        mount(app, self._monitor)
        self._server.serve_forever(app)

    def close(self) -> None:
        self._server.close()


def mount(app: web.Application, monitor: Monitor) -> None:
    """Add the routes, and poll while the application runs. Its middlewares must check access."""
    routes = _Routes(monitor)
    app.cleanup_ctx.append(routes.polling)
    app.router.add_get("/", routes.index)
    app.router.add_get("/crawls.json", routes.crawls)
    app.router.add_get("/status.json", routes.status)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_post(f"/{{action:{'|'.join(ACTIONS)}}}", routes.act)


class _Routes:
    """Clients get what the monitor has read, so Redis has the same load however many they are."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._template = HtmlTemplate("dashboard", with_script=True)
        self._rendering = asyncio.Lock()
        self._rendered: tuple[CrawlList | None, str] = None, ""

    async def polling(self, app: web.Application) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._monitor.run, args=[stop], daemon=True).start()
        yield
        stop.set()

    async def _first_poll(self) -> None:
        while not self._monitor.has_polled.is_set():
            await asyncio.sleep(0.02)

    async def index(self, request: web.Request) -> web.StreamResponse:
        """The page opens on the default crawl if there is no other."""
        await self._first_poll()
        monitor = self._monitor
        home = monitor.default if len(monitor.crawl_list.crawls) <= 1 else None
        page = self._template.render(home=escape(home or ""), only="only" * monitor.only)
        response = text_response(page, content_type="text/html")
        response.headers["Content-Security-Policy"] = self._template.policy
        return response

    async def crawls(self, request: web.Request) -> web.StreamResponse:
        search, show, page = (request.query.get(name, "") for name in ("search", "show", "page"))
        if page and not (page.isdecimal() and len(page) < 10):
            return text_response("page must be a number, from 0.", HTTPStatus.BAD_REQUEST)
        await self._first_poll()
        body = json.dumps(self._monitor.crawl_list.page(search, show, int(page or 0)))
        return text_response(body, content_type="application/json")

    async def status(self, request: web.Request) -> web.StreamResponse:
        monitor, name = self._monitor, self._name_in(request)
        await self._first_poll()
        return self._answer(
            name, monitor.watch(name) or await run_in_thread(lambda: monitor.look_up(name))
        )

    async def act(self, request: web.Request) -> web.StreamResponse:
        """Check the CSRF header, change the crawl, and answer with its new status."""
        if CSRF_HEADER not in request.headers:
            message = f"A button press needs the header {CSRF_HEADER}."
            return text_response(message, HTTPStatus.FORBIDDEN)
        name, action = self._name_in(request), request.match_info["action"]
        await self._first_poll()
        try:
            snapshot = await run_in_thread(lambda: self._monitor.act(name, action))
        except UsageError as error:
            return text_response(str(error), HTTPStatus.CONFLICT)
        return self._answer(name, snapshot)

    def _name_in(self, request: web.Request) -> str:
        if name := request.query.get("crawl") or self._monitor.default:
            return name
        raise web.HTTPBadRequest(text="Name the crawl, as in ?crawl=site.")

    def _answer(self, name: str, snapshot: Snapshot | None) -> web.StreamResponse:
        if snapshot:
            return text_response(snapshot.as_json, content_type="application/json")
        if problem := self._monitor.crawl_list.problem:
            raise CrawlError(problem)
        return text_response(f"There is no crawl named {printable(name)}.", HTTPStatus.NOT_FOUND)

    async def metrics(self, request: web.Request) -> web.StreamResponse:
        try:
            require("prometheus_client", "dashboard", "/metrics")
        except CrawlError as error:
            return text_response(str(error), HTTPStatus.NOT_IMPLEMENTED)
        await self._first_poll()
        async with self._rendering:
            now = self._monitor.crawl_list
            if self._rendered[0] is not now:
                self._rendered = now, await run_in_thread(lambda: self._render_metrics(now))
        return text_response(self._rendered[1], content_type="text/plain; version=0.0.4")

    def _render_metrics(self, now: CrawlList) -> str:
        from crawler_project.reports.metrics import render_metrics

        unreadable = {each.status.name for each in now.crawls if each.problem}
        is_up = not now.problem and self._monitor.default not in unreadable
        shown = (each for each in now.crawls if each.exists or len(now.crawls) == 1)
        crawls = () if now.problem else sorted(shown, key=lambda each: each.status.name)
        return render_metrics(crawls, is_up).decode()
