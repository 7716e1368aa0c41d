"""The HTTP client of `SiteSpider` and of the threads: aiohttp, within a `Fetch`'s limits."""

import asyncio
import errno
import socket
import ssl
from collections.abc import Callable
from contextvars import Context, ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from yarl import URL

from crawler_project.fetch import failures
from crawler_project.fetch.budget import Budget
from crawler_project.fetch.payload import receiving
from crawler_project.fetch.sockets import (
    Connections,
    Latin1Request,
    LenientConnector,
    Resolver,
    open_socket,
)
from crawler_project.fetch.tls import tls_context
from crawler_project.fetch.websocket import WebSocket
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.rules import urls
from crawler_project.rules.addresses import check_address

MAX_HEADER_SIZE = 65536
MAX_HEADERS = 256


class Listener:
    """Hears how a download goes. A method that returns True stops it, without an error."""

    def sent(self) -> None:
        """The request has gone out."""

    def head_received(self, reply: Reply) -> bool:
        return False

    def part_received(self, part: bytes) -> bool:
        return False


@dataclass(slots=True)
class _Attempt:
    fetch: Fetch
    reply: Reply
    connections: Connections
    listener: Listener
    blocked: FetchError | None = None
    connecting: bool = False
    tls_protocol: ResponseHandler | None = None


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def _guarded_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Judge the very address that is about to be connected to, whatever DNS said before."""
    attempt = _attempt.get()
    family, kind, protocol, _, (ip, *_) = address
    if not attempt.fetch.proxy:
        try:
            check_address(
                urls.hostname_of(attempt.fetch.url), str(ip), attempt.fetch.allowed_networks
            )
        except FetchError as error:
            attempt.blocked = error.bare()
            raise OSError(errno.EACCES, "blocked") from None  # aiohttp tries the next address
        attempt.reply.address = str(ip)
    attempt.connecting = True
    return open_socket(family, kind, protocol)


class _Connector(LenientConnector):
    async def _create_connection(self, *arguments: Any, **named: Any) -> ResponseHandler:
        """A connection keeps the context variables that it was made with, and all they refer to.

        So it is made without those of the request, which lead to its body and its lease.
        """
        context = Context()
        context.run(_attempt.set, _attempt.get())
        connecting = super()._create_connection(*arguments, **named)
        return await asyncio.create_task(connecting, context=context)


class _Response(aiohttp.ClientResponse):
    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        attempt, transport = _attempt.get(), connection.transport
        attempt.listener.sent()
        if transport and not attempt.fetch.proxy and (peer := transport.get_extra_info("peername")):
            attempt.reply.address = peer[0]
        if transport and (tls := transport.get_extra_info("ssl_object")):
            attempt.reply.certificate = tls.getpeercert(binary_form=True)
            attempt.tls_protocol = connection.protocol
        fresh = attempt.connections.use(connection, attempt.fetch.memory)
        try:
            await super().start(connection)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
            if fresh:  # aiohttp would ask again at once, as is right only for an idle connection
                raise failures.explain(error, attempt.fetch) from None
            raise
        if attempt.fetch.take_socket and self.method == "GET" and self.status != 101:
            # Here, because aiohttp would follow a redirect.
            raise FetchError("connection", f"its WebSocket was refused with HTTP {self.status}")
        return self


def _as_written(url: str) -> URL:
    parsed = URL(url, encoded=True)
    if url.endswith("?") and not parsed.raw_query_string:  # yarl would drop the "?"
        return parsed.with_path(parsed.raw_path + "?", encoded=True)
    return parsed


class Client:
    """Belongs to one event loop. Several clients may count their `connections` together."""

    def __init__(
        self,
        budget: Budget,
        tls: Callable[[bool], ssl.SSLContext] = tls_context,
        connections: Connections | None = None,
    ) -> None:
        self._budget = budget
        self._tls = cache(tls)
        self._connections = connections or Connections(clients=1)
        self._sessions: dict[tuple[str, int] | None, aiohttp.ClientSession] = {}

    def _session(self, local_address: tuple[str, int] | None) -> aiohttp.ClientSession:
        if local_address not in self._sessions:
            self._sessions[local_address] = aiohttp.ClientSession(
                connector=_Connector(
                    limit=0,
                    socket_factory=_guarded_socket,
                    local_addr=local_address,
                    resolver=Resolver(),
                    ttl_dns_cache=60,
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                request_class=Latin1Request,
                response_class=_Response,
                skip_auto_headers=("Content-Type", "Accept-Encoding", "User-Agent"),
                max_line_size=MAX_HEADER_SIZE,
                max_field_size=MAX_HEADER_SIZE,
                max_headers=MAX_HEADERS,
            )
        return self._sessions[local_address]

    async def get(self, fetch: Fetch, listener: Listener) -> Reply:
        """Return the reply, not yet decoded, for the caller to close.

        Whatever goes wrong is in its `error`, but a disk that fails raises CrawlError.
        """
        reply = Reply()
        attempt = _Attempt(fetch, reply, self._connections, listener)
        _attempt.set(attempt)
        try:
            async with asyncio.timeout(fetch.timeout):
                await self._get(fetch, reply, listener)
        except (
            FetchError,
            aiohttp.ClientError,
            aiohttp.http.HttpProcessingError,
            OSError,
            ValueError,
        ) as error:
            blocked = None if attempt.connecting else attempt.blocked
            reply.error = blocked or failures.explain(error, fetch, reply)
        except BaseException:
            reply.close()
            raise
        finally:
            # The connection refers to `attempt` for as long as it is open.
            del attempt.fetch, attempt.reply, attempt.listener, attempt.tls_protocol
        return reply

    async def _get(self, fetch: Fetch, reply: Reply, listener: Listener) -> None:
        headers, for_proxy = fetch.headers, None
        is_https = fetch.url.startswith("https:")
        if fetch.proxy:
            failures.check_proxy_scheme(fetch.proxy)
            failures.check_literal_address(fetch)
            if is_https:  # these must not go through the tunnel
                for_proxy = [pair for pair in headers if pair[0] == "Proxy-Authorization"]
                headers = [pair for pair in headers if pair not in for_proxy]
        session, url = self._session(fetch.local_address), _as_written(fetch.url)
        route: dict[str, Any] = {
            "headers": headers,
            "ssl": self._tls(fetch.insecure) if is_https or fetch.proxy else True,
            "proxy": fetch.proxy,
            "proxy_headers": for_proxy,
        }
        if fetch.take_socket:
            opened = await session.ws_connect(url, max_msg_size=fetch.max_size, **route)
            reply.status = 101
            fetch.take_socket(WebSocket(opened, fetch.max_size))
            return
        response = await session.request(
            fetch.method, url, data=fetch.body or None, allow_redirects=False, **route
        )
        try:
            reply.status, reply.reason = response.status, response.reason or ""
            reply.headers = [
                (k.decode("latin-1"), v.decode("latin-1")) for k, v in response.raw_headers
            ]
            if response.version == aiohttp.HttpVersion10:
                reply.protocol = "HTTP/1.0"
            if listener.head_received(reply) or fetch.stops_at(reply, None):
                return
            with receiving(fetch, reply, self._budget) as take:
                while not response.content.at_eof():
                    take(part := await response.content.readany())
                    if part and (listener.part_received(part) or fetch.stops_at(reply, part)):
                        return
            response.release()
            if protocol := _attempt.get().tls_protocol:
                self._connections.count_tls(protocol, response.content.total_bytes)
        finally:
            response.close()

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
