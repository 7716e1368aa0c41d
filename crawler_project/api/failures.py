"""Under /v2, whatever goes wrong is answered as JSON, in the form that clients read."""

import logging
import re
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from crawler_project.api.jobs import not_found
from crawler_project.api.refusal import Refusal
from crawler_project.api.responses import Failure
from crawler_project.api.routes import json_response
from crawler_project.errors import CrawlError, printable
from crawler_project.store.server import Gone

logger = logging.getLogger(__name__)

# A client of an earlier version gets an answer that it can show.
VERSIONS = "v[012]"

_ACCESS_MESSAGES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Give the server's token as the API key: 'Authorization: Bearer KEY'.",
    HTTPStatus.FORBIDDEN: "This server listens on loopback. Name it as localhost or 127.0.0.1.",
}


def _is_for_api(request: web.Request) -> bool:
    return bool(re.match(f"/{VERSIONS}/", request.path))


@web.middleware
async def json_access_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Goes outside the dashboard's access check, whose refusals are plain text."""
    response = await handler(request)
    is_text = response.content_type == "text/plain"
    if is_text and _is_for_api(request) and (message := _ACCESS_MESSAGES.get(response.status)):
        status = HTTPStatus(response.status)
        return _response(Refusal(status, status.name, message))
    return response


@web.middleware
async def json_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Goes inside `error_responses`, whose answers are plain text."""
    if not _is_for_api(request):
        return await handler(request)
    try:
        return await handler(request)
    except Refusal as refusal:
        return _response(refusal)
    except Gone:
        return _response(not_found())
    except CrawlError as error:
        return _response(Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "UNAVAILABLE", str(error)))
    except Exception:
        message = "The server could not answer a request"
        logger.exception(message)
        status = HTTPStatus.INTERNAL_SERVER_ERROR
        return _response(Refusal(status, "INTERNAL_ERROR", f"{message}: see its log."))


async def no_route(request: web.Request) -> web.StreamResponse:
    route = printable(f"{request.method} {request.path}", 100)
    message = f"This server does not support {route}. /openapi.json lists what it has."
    raise Refusal(HTTPStatus.NOT_FOUND, "NOT_SUPPORTED", message)


def _response(refusal: Refusal) -> web.Response:
    body = Failure(code=refusal.code, error=str(refusal)).to_json()
    response = json_response(body, refusal.status)
    if refusal.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
