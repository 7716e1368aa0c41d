"""The application of `crawler serve`: its routes, and who may use them."""

from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from crawler_project.errors import CrawlError
from crawler_project.frontier import registry
from crawler_project.reports.access import Access
from crawler_project.reports.http_middlewares import (
    access_check,
    error_responses,
    security_headers,
)
from crawler_project.reports.http_server import run_in_thread
from crawler_project.store.server import Server

SERVER = web.AppKey("server", Server)


def create_app(server: Server, access: Access) -> web.Application:
    """Return the application. The middlewares also cover any route that is added to it."""
    app = web.Application(
        middlewares=[security_headers("default-src 'none'"), _access(access), error_responses]
    )
    app[SERVER] = server
    app.router.add_get("/healthz", _health)
    return app


def _access(access: Access) -> Middleware:
    check = access_check(access)

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.handler is _health:
            return await handler(request)
        return await check(request, handler)

    return middleware


async def _health(request: web.Request) -> web.StreamResponse:
    """Anybody may ask, so the answer does not say where Redis is."""
    try:
        await run_in_thread(lambda: request.app[SERVER].call(registry.KEY, "PING"))
    except CrawlError:
        return web.json_response({"status": "no-redis"}, status=HTTPStatus.SERVICE_UNAVAILABLE)
    return web.json_response({"status": "ok"})
