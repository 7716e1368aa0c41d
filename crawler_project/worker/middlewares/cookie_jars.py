import logging
from collections.abc import Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.python import to_bytes

from crawler_project.frontier.cookies import ANY_SESSION, SharedJars
from crawler_project.rules import credentials, urls
from crawler_project.rules.cookies import MAX_COOKIE_SIZE, Jar, Jars, jar_key, new_cookies
from crawler_project.worker import differences
from crawler_project.worker.middlewares.base import WorkerMiddleware, http_url
from crawler_project.worker.requests import DROP_COOKIES, OWN_JARS, SESSION, Added

logger = logging.getLogger(__name__)


class CookieJarsMiddleware(WorkerMiddleware):
    """Keeps the cookie jars in Redis, so that every worker has the same session.

    Meta keys: `cookiejar`, `dont_merge_cookies`. Settings: COOKIES_ENABLED, COOKIES_DEBUG.
    """

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        super().__init__(crawler)
        self.debug = crawler.settings.getbool("COOKIES_DEBUG")

    @property
    def _jars(self) -> SharedJars:
        return self.worker.keeper.frontier.cache.jars

    async def process_request(self, request: Request, spider: Spider | None = None) -> None:
        given = dict.get(request.headers, b"Cookie")
        if given and not isinstance(given[0], Added) and not request.meta.get("dont_merge_cookies"):
            why = "Unlike in plain Scrapy, a request's own Cookie header is sent, with the jar's."
            differences.log_once(self.crawler, "cookie_header", why)
        if not (request.meta.get(OWN_JARS) or self._jars or request.cookies):
            return
        if request.meta.get("dont_merge_cookies") or (url := http_url(request)) is None:
            return
        jar = await self._store(request, url, list(_as_set_cookie(request, url)))
        given = request.headers.pop(b"Cookie", [])
        own = [value for value in given if not isinstance(value, _FromJar)]
        if header := jar.header(url, self._jars.now(), b"; ".join(own).decode("latin-1")):
            # With the request's own cookies in it, the header must outlast a retry.
            is_added = all(isinstance(value, Added) for value in given)
            value = header.encode("latin-1")
            request.headers[b"Cookie"] = _FromJar(value) if is_added else value
            self._debug(f"Sending cookies to: {request}", "Cookie", [header])

    async def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        values = dict.get(response.headers, b"Set-Cookie")
        if values and request.meta.get(DROP_COOKIES):
            return response
        if values and not request.meta.get("dont_merge_cookies") and (url := http_url(request)):
            headers = [value.decode("latin-1") for value in values]
            await self._store(request, url, headers)
            self._debug(f"Received cookies from: {response}", "Set-Cookie", headers)
        return response

    async def _store(self, request: Request, url: str, set_cookie_headers: list[str]) -> Jar:
        """Put cookies in the request's jar, and return the jar."""
        name = request.meta.get("cookiejar")
        key = jar_key(url, "" if name is None else ascii(name))
        own: Jars = request.meta.get(OWN_JARS, self._jars)
        jar = await self.worker.jar(key) if own is self._jars else own.get(key)
        if any(len(header) > MAX_COOKIE_SIZE for header in set_cookie_headers):
            why = f"Ignoring a cookie of over {MAX_COOKIE_SIZE} bytes for {urls.host_of(url)}."
            differences.log_once(self.crawler, "large_cookie", why)
        if cookies := new_cookies(jar, set_cookie_headers, url, self._jars.now()):
            if own is self._jars:
                self._jars.store(key, cookies, request.meta.get(SESSION, ANY_SESSION))
            else:
                own.store(key, cookies)
            return jar.updated(cookies)
        return jar

    def _debug(self, title: str, name: str, values: list[str]) -> None:
        if self.debug:
            if self.worker.rules.has_credentials:
                values = (
                    ["***"] if name == "Cookie" else list(map(credentials.without_value, values))
                )
            logger.debug("%s\n%s", title, "".join(f"{name}: {value}\n" for value in values))


class _FromJar(Added):
    """A Cookie header that this middleware made. It is made anew for each download."""


def _as_set_cookie(request: Request, url: str) -> Iterator[str]:
    """Yield `Request.cookies` as if a response had set them."""
    given: Any = request.cookies
    if isinstance(given, dict):
        given = [{"name": name, "value": value} for name, value in given.items()]
    for cookie in given:
        parts = {
            key: to_bytes(value if isinstance(value, bytes) else str(value)).decode("latin-1")
            for key in ("name", "value", "domain", "path")
            if (value := cookie.get(key)) is not None
        }
        if "name" not in parts or "value" not in parts:
            logger.warning("Ignoring a cookie of %s that has no name or no value.", request)
            continue
        header = f"{parts.pop('name')}={parts.pop('value')}"
        header += "".join(f"; {key}={value}" for key, value in parts.items())
        yield header + ("; secure" if cookie.get("secure", url.startswith("https:")) else "")
