"""The `aiohttp.web` middlewares of the dashboard: security headers, errors and access."""

import logging
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from crawler_project.errors import CrawlError
from crawler_project.reports.access import Access

logger = logging.getLogger(__name__)


def text_response(
    text: str, status: HTTPStatus = HTTPStatus.OK, content_type: str = "text/plain"
) -> web.Response:
    """Return a UTF-8 response. Lone surrogates, which crawled text can have, become "?"."""
    headers = {"Content-Type": f"{content_type}; charset=utf-8"}
    return web.Response(body=text.encode(errors="replace"), status=status, headers=headers)


def security_headers(policy: str) -> Middleware:
    """Forbid caching, framing and sniffing. `policy` is for responses that bring no CSP."""
    headers = {
        "Cache-Control": "no-store",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
    }

    def secure(response: web.StreamResponse) -> None:
        own = response.headers.get("Content-Security-Policy", policy)
        response.headers.update(headers)
        response.headers["Content-Security-Policy"] = f"{own}; frame-ancestors 'none'"

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            response = await handler(request)
        except web.HTTPException as error:
            secure(error)
            raise
        secure(response)
        return response

    return middleware


@web.middleware
async def error_responses(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Answer an unknown route with 404, a `CrawlError` with 503, and a bug with 500."""
    if request.match_info.http_exception:
        kind = "button" if request.method == "POST" else "page"
        return text_response(f"There is no such {kind}.", HTTPStatus.NOT_FOUND)
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except CrawlError as error:
        return text_response(str(error), HTTPStatus.SERVICE_UNAVAILABLE)
    except Exception:
        message = "The dashboard could not answer a request"
        logger.exception(message)
        return text_response(f"{message}: see its log.", HTTPStatus.INTERNAL_SERVER_ERROR)


def access_check(access: Access) -> Middleware:
    """Refuse every request that `access` does not allow, whether or not its route exists."""

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        refusal = access.check(request.headers.get("Host", ""), _token_of(request))
        if refusal is None:
            return await handler(request)
        status, message = refusal
        response = text_response(message, status)
        if status == HTTPStatus.UNAUTHORIZED:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response

    return middleware


def _token_of(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return (token if scheme.lower() == "bearer" else request.query.get("token", "")).strip()
