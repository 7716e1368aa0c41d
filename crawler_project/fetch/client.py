"""The HTTP client of the `site` spider: aiohttp, within the limits of a `Fetch`."""

import asyncio
import errno
import socket
import ssl
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from crawler_project.fetch import failures
from crawler_project.fetch.payload import receiving
from crawler_project.fetch.sockets import Connections, LenientConnector, Resolver
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.rules import urls
from crawler_project.rules.addresses import check_address

MAX_HEADER_SIZE = 65536
MAX_HEADERS = 256


@dataclass(slots=True)
class _Attempt:
    fetch: Fetch
    reply: Reply
    connections: Connections
    proxied: bool
    on_sent: Callable[[], None]
    blocked: FetchError | None = None
    connecting: bool = False


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def _guarded_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Judge the very address that is about to be connected to, whatever DNS said before."""
    attempt = _attempt.get()
    family, kind, protocol, _, (ip, *_) = address
    if not attempt.proxied:
        try:
            check_address(
                urls.hostname_of(attempt.fetch.url), str(ip), attempt.fetch.allowed_networks
            )
        except FetchError as error:
            attempt.blocked = error.bare()
            raise OSError(errno.EACCES, "blocked") from None  # aiohttp tries the next address
    attempt.connecting = True
    return socket.socket(family, kind, protocol)


class _Response(aiohttp.ClientResponse):
    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        attempt, transport = _attempt.get(), connection.transport
        attempt.on_sent()
        if not attempt.proxied and (peer := transport and transport.get_extra_info("peername")):
            attempt.reply.address = peer[0]
        fresh = attempt.connections.use(connection)
        try:
            return await super().start(connection)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
            if fresh:  # aiohttp would ask again at once, as is right only for an idle connection
                raise failures.explain(error, attempt.fetch) from None
            raise


def _as_written(url: str) -> URL:
    parsed = URL(url, encoded=True)
    if url.endswith("?") and not parsed.raw_query_string:  # yarl would drop the "?"
        return parsed.with_path(parsed.raw_path + "?", encoded=True)
    return parsed


class Client:
    def __init__(self, local_address: tuple[str, int] | None = None) -> None:
        self._connections = Connections()
        self._tls = ssl.create_default_context()
        self._session = aiohttp.ClientSession(
            connector=LenientConnector(
                limit=0,
                socket_factory=_guarded_socket,
                local_addr=local_address,
                resolver=Resolver(),
                ttl_dns_cache=60,
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            response_class=_Response,
            skip_auto_headers=("Content-Type",),
            max_line_size=MAX_HEADER_SIZE,
            max_field_size=MAX_HEADER_SIZE,
            max_headers=MAX_HEADERS,
        )

    async def get(self, fetch: Fetch, proxy: str | None, on_sent: Callable[[], None]) -> Reply:
        """Return the reply, not yet decoded. Whatever goes wrong is in its `error`."""
        attempt = _Attempt(fetch, Reply(), self._connections, proxy is not None, on_sent)
        _attempt.set(attempt)
        try:
            async with asyncio.timeout(fetch.timeout):
                await self._get(fetch, proxy, attempt.reply)
        except (
            FetchError,
            aiohttp.ClientError,
            aiohttp.http.HttpProcessingError,
            OSError,
            ValueError,
        ) as error:
            blocked = None if attempt.connecting else attempt.blocked
            attempt.reply.error = blocked or failures.explain(error, fetch, attempt.reply)
        return attempt.reply

    async def _get(self, fetch: Fetch, proxy: str | None, reply: Reply) -> None:
        headers, for_proxy = fetch.headers, None
        if proxy:
            failures.check_literal_address(fetch)
            if fetch.url.startswith("https:"):  # these must not go through the tunnel
                for_proxy = [pair for pair in headers if pair[0] == "Proxy-Authorization"]
                headers = [pair for pair in headers if pair not in for_proxy]
        response = await self._session.request(
            fetch.method,
            _as_written(fetch.url),
            headers=headers,
            data=fetch.body or None,
            allow_redirects=False,
            ssl=False if fetch.insecure else self._tls,
            proxy=proxy,
            proxy_headers=for_proxy,
        )
        try:
            reply.status, reply.reason = response.status, response.reason or ""
            reply.headers = [
                (k.decode("latin-1"), v.decode("latin-1")) for k, v in response.raw_headers
            ]
            if response.version == aiohttp.HttpVersion10:
                reply.protocol = "HTTP/1.0"
            with receiving(fetch, reply) as take:
                while not response.content.at_eof():
                    take(await response.content.readany())
            response.release()
        finally:
            response.close()

    async def close(self) -> None:
        await self._session.close()
