"""The routes under /v2. The OpenAPI document is made from the same table."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from crawler_project.api import brief_jobs, plans, requests, responses
from crawler_project.api.jobs import Jobs
from crawler_project.api.limits import MAX_REQUEST_SIZE
from crawler_project.api.refusal import Refusal, bad_request
from crawler_project.api.results import errors_of
from crawler_project.api.status import status_of
from crawler_project.model.job import JobKind
from crawler_project.reports.http_server import run_in_thread

JOBS = web.AppKey("jobs", Jobs)
# Each answer with a job's pages takes tens of megabytes while it is made.
READERS = web.AppKey("readers", asyncio.Semaphore)
READERS_AT_ONCE = 8

_PATHS: dict[JobKind, str] = {"crawl": "/v2/crawl", "batch": "/v2/batch/scrape"}
_BODY_WITHIN = 30.0


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    # The operation's ID in the OpenAPI document.
    name: str
    summary: str
    # It is given the request, and the parsed body if the route has one.
    answer: Callable[..., Awaitable[responses.Answer]]
    returns: type[responses.Answer]
    body: type[requests.Body] | None = None

    async def handle(self, request: web.Request) -> web.StreamResponse:
        bodies = [await _read_body(request, self.body)] if self.body else []
        answer = await self.answer(request, *bodies)
        return json_response(await run_in_thread(answer.to_json))


def json_response(body: bytes, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json", charset="utf-8")


async def _read_body(request: web.Request, model: type[requests.Body]) -> requests.Body:
    # Another site's page can send this type only after a preflight, which is never granted.
    if request.content_type != "application/json":
        message = "Send the body as JSON, with the header 'Content-Type: application/json'."
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "BAD_REQUEST", message)
    message = f"A request may have {MAX_REQUEST_SIZE:,} bytes at most."
    too_large = Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "REQUEST_TOO_LARGE", message)
    if (request.content_length or 0) > MAX_REQUEST_SIZE:
        raise too_large
    try:
        async with asyncio.timeout(_BODY_WITHIN):
            data = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise bad_request(f"The body was broken, or took over {_BODY_WITHIN:g} s.") from None
    return await run_in_thread(lambda: requests.parse_body(model, data))


def _job_url(request: web.Request, kind: JobKind, job_id: str) -> str:
    """Clients follow only a URL on the origin that they know, which may be a proxy's."""
    is_secure = request.headers.get("X-Forwarded-Proto", "").lower().startswith("https")
    host = request.host.encode("ascii", errors="ignore").decode()
    return f"{'https' if is_secure else 'http'}://{host}{_PATHS[kind]}/{job_id}"


async def _scrape(request: web.Request, body: requests.ScrapeRequest) -> responses.Scraped:
    return await brief_jobs.scrape(request.app[JOBS], body)


async def _map(request: web.Request, body: requests.MapRequest) -> responses.Mapped:
    return await brief_jobs.map_site(request.app[JOBS], body)


async def _start(
    make_plan: Callable[..., plans.Plan], request: web.Request, body: Any
) -> responses.Started:
    jobs, key = request.app[JOBS], request.headers.get("X-Idempotency-Key", "")
    plan = await run_in_thread(lambda: make_plan(body, jobs.limits))
    job_id = await run_in_thread(lambda: jobs.start(plan, key))
    url = _job_url(request, plan.job.kind, job_id)
    invalid = plan.invalid if plan.job.kind == "batch" else None
    return responses.Started(id=job_id, url=url, invalid_urls=invalid)


async def _status(kind: JobKind, request: web.Request) -> responses.JobStatus:
    if request.query.get("skip", "0") != "0":
        raise bad_request("skip: this server does not support it. Follow `next`.")
    if request.headers.get("Upgrade", "").lower() == "websocket":
        raise bad_request("This server does not support WebSockets. Poll this URL.")
    job_id, after = request.match_info["id"], request.query.get("cursor", "")
    url = _job_url(request, kind, job_id)
    async with request.app[READERS]:
        return await run_in_thread(lambda: status_of(request.app[JOBS], job_id, kind, after, url))


async def _cancel(kind: JobKind, request: web.Request) -> responses.Cancelled:
    await run_in_thread(lambda: request.app[JOBS].cancel(request.match_info["id"], kind))
    return responses.Cancelled()


async def _errors(kind: JobKind, request: web.Request) -> responses.JobErrors:
    stored, _ = await run_in_thread(lambda: request.app[JOBS].find(request.match_info["id"], kind))
    async with request.app[READERS]:
        return await run_in_thread(lambda: errors_of(stored.crawl, stored.job))


def _job_routes(
    kind: JobKind, body: type[requests.Body], make_plan: Callable[..., plans.Plan]
) -> list[Route]:
    path, name = _PATHS[kind], kind.title()
    one = path + "/{id}"
    return [
        Route("POST", path, f"start{name}", f"Start a {kind}",
              partial(_start, make_plan), responses.Started, body),
        Route("GET", one, f"get{name}", f"Get a {kind}'s state and pages",
              partial(_status, kind), responses.JobStatus),
        Route("DELETE", one, f"cancel{name}", f"Cancel a {kind}",
              partial(_cancel, kind), responses.Cancelled),
        Route("GET", one + "/errors", f"get{name}Errors", f"Get a {kind}'s errors",
              partial(_errors, kind), responses.JobErrors),
    ]  # fmt: skip


ROUTES = [
    Route("POST", "/v2/scrape", "scrape", "Get one page",
          _scrape, responses.Scraped, requests.ScrapeRequest),
    Route("POST", "/v2/map", "map", "List a site's URLs",
          _map, responses.Mapped, requests.MapRequest),
    *_job_routes("crawl", requests.CrawlRequest, plans.for_crawl),
    *_job_routes("batch", requests.BatchRequest, plans.for_batch),
]  # fmt: skip
