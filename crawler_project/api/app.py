"""The application of `crawler serve`: its routes, and who may use them."""

import asyncio
from dataclasses import replace
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from crawler_project.api import failures, openapi, routes
from crawler_project.api.jobs import Jobs
from crawler_project.api.limits import MAX_REQUEST_SIZE
from crawler_project.errors import CrawlError
from crawler_project.frontier import registry
from crawler_project.reports import dashboard
from crawler_project.reports.access import Access
from crawler_project.reports.crawls import Crawls
from crawler_project.reports.http_middlewares import (
    access_check,
    error_responses,
    security_headers,
)
from crawler_project.reports.http_server import run_in_thread
from crawler_project.reports.monitor import Monitor
from crawler_project.store.server import Server

SERVER = web.AppKey("server", Server)


def create_app(server: Server, access: Access, jobs: Jobs) -> web.Application:
    """Return the application. The middlewares also cover any route that is added to it."""
    app = web.Application(
        middlewares=[
            security_headers("default-src 'none'"),
            failures.json_access_failures,
            _access(access),
            error_responses,
            failures.json_failures,
        ],
        client_max_size=MAX_REQUEST_SIZE,
    )
    app[SERVER] = server
    app.router.add_get("/healthz", _health)
    _add_api(app, jobs)
    dashboard.mount(app, Monitor(Crawls(server)))
    return app


def _add_api(app: web.Application, jobs: Jobs) -> None:
    app[routes.JOBS] = jobs
    app[routes.READERS] = asyncio.Semaphore(routes.READERS_AT_ONCE)
    app.router.add_get("/v2/crawl/active", failures.no_route)  # or it would be taken for an ID
    for route in routes.ROUTES:
        app.router.add_route(route.method, route.path, route.handle)
    app.router.add_route("*", f"/{{version:{failures.VERSIONS}}}/{{rest:.*}}", failures.no_route)
    document = openapi.document()

    async def describe(request: web.Request) -> web.StreamResponse:
        return web.json_response(document)

    app.router.add_get("/openapi.json", describe)


def _access(access: Access) -> Middleware:
    # A proxy in front passes on its own name as Host. With a token, no web page gains by that.
    check = access_check(replace(access, loopback=False) if access.token else access)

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
