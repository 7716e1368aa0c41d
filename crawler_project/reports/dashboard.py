"""`crawler dashboard`: a running crawl in the browser, and at /metrics for Prometheus."""

import json
import threading
from collections.abc import Callable
from dataclasses import asdict
from http import HTTPStatus
from urllib.parse import urlencode

from aiohttp import web

from crawler_project.errors import CrawlError, UsageError, printable, require
from crawler_project.reports.access import CSRF_HEADER, Access
from crawler_project.reports.html_template import HtmlTemplate
from crawler_project.reports.http_middlewares import (
    access_check,
    error_responses,
    security_headers,
    text_response,
)
from crawler_project.reports.http_server import HttpServer, run_in_thread
from crawler_project.reports.monitor import Crawl, Monitor

_MONITOR = web.AppKey("monitor", Monitor)
_TEMPLATE = web.AppKey("template", HtmlTemplate)

_routes = web.RouteTableDef()


class Dashboard:
    """Listens as soon as it is created. Port 0 takes a free port. Open `url` to see it."""

    def __init__(self, crawl: Crawl, host: str, port: int, token: str | None) -> None:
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
        self._monitor = Monitor(crawl)
        token = self._access.token
        self.url = self._server.url + (f"?{urlencode({'token': token})}" if token else "")

    def serve_forever(self) -> None:
        """Serve until another thread calls `close`, or until a KeyboardInterrupt."""
        self._monitor.sample()
        threading.Thread(target=self._monitor.run, args=[self._server.closed], daemon=True).start()
        self._server.serve_forever(create_app(self._monitor, self._access))

    def close(self) -> None:
        self._server.close()


def create_app(monitor: Monitor, access: Access) -> web.Application:
    """Return the application. The middlewares also cover any route that is added to it."""
    template = HtmlTemplate("dashboard", with_script=True)
    app = web.Application(
        middlewares=[security_headers(template.policy), access_check(access), error_responses]
    )
    app[_MONITOR] = monitor
    app[_TEMPLATE] = template
    app.add_routes(_routes)
    return app


@_routes.get("/")
async def _index(request: web.Request) -> web.StreamResponse:
    return text_response(request.app[_TEMPLATE].render(), content_type="text/html")


@_routes.get("/status.json")
async def _status(request: web.Request) -> web.StreamResponse:
    snapshot = request.app[_MONITOR].snapshot
    return text_response(json.dumps(asdict(snapshot)), content_type="application/json")


@_routes.get("/metrics")
async def _metrics(request: web.Request) -> web.StreamResponse:
    try:
        require("prometheus_client", "dashboard", "/metrics")
    except CrawlError as error:
        return text_response(str(error), HTTPStatus.NOT_IMPLEMENTED)
    from crawler_project.reports.metrics import render_metrics

    snapshot = request.app[_MONITOR].snapshot
    body = render_metrics(None if snapshot.problem else snapshot.status).decode()
    return text_response(body, content_type="text/plain; version=0.0.4")


@_routes.post("/pause")
async def _pause(request: web.Request) -> web.StreamResponse:
    return await _run_action(request, request.app[_MONITOR].pause)


@_routes.post("/resume")
async def _resume(request: web.Request) -> web.StreamResponse:
    return await _run_action(request, request.app[_MONITOR].resume)


async def _run_action(request: web.Request, action: Callable[[], None]) -> web.StreamResponse:
    """Check the CSRF header, change the crawl, and answer with its new status."""
    if CSRF_HEADER not in request.headers:
        message = f"A button press needs the header {CSRF_HEADER}."
        return text_response(message, HTTPStatus.FORBIDDEN)
    await run_in_thread(action)
    return await _status(request)
