"""What aiohttp needs for the open web: parallel lookups, odd headers, a cap on idle sockets."""

import asyncio
import contextlib
import errno
import os
import resource
import socket
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any, cast

from aiohttp import ClientRequest, ClientResponse
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection, TCPConnector

from crawler_project.fetch import heads
from crawler_project.rules.memory import Share

_FILES_WANTED = 10240
# Left for Redis, output files and imports.
_FILES_RESERVED = 16
# Left for those, for what the process has open anyway, and for new connections.
_FILES_IN_USE = 96


def open_socket(family: int, kind: int, protocol: int) -> socket.socket:
    """Raise OSError rather than take one of the process's last file descriptors."""
    new, allowed = (
        socket.socket(family, kind, protocol),
        resource.getrlimit(resource.RLIMIT_NOFILE)[0],
    )
    if 0 <= allowed <= new.fileno() + _FILES_RESERVED:  # it gets the lowest number that is free
        new.close()
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    return new


# About what an idle connection takes. With TLS, its buffers also grow with the largest response.
_PLAIN_SIZE = 8 * 1024
_TLS_SIZE = 56 * 1024
_MOST_BUFFERED = 360 * 1024


class Resolver(AbstractResolver):
    """A thread for each lookup. uvloop runs two at a time, and a pool would hold up the exit."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        answer: Future[list[Any]] = Future()
        answer.set_running_or_notify_cancel()

        def look_up() -> None:
            try:
                answer.set_result(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=look_up, daemon=True).start()
        numeric = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(
                hostname=host, host=ip, port=port, family=kind, proto=proto, flags=numeric
            )
            for kind, _, proto, _, (ip, *_) in await asyncio.wrap_future(answer)
        ]

    async def close(self) -> None:
        """It holds nothing that needs closing."""


class _LenientProtocol(ResponseHandler):
    """Repairs each response's head, and drops what a server sends beyond its Content-Length."""

    _head: bytes | None = None
    _left: int | None = None

    def set_response_params(self, **params: Any) -> None:
        self._head, self._left = b"", None
        super().set_response_params(**params)

    def data_received(self, data: bytes) -> None:
        head = b""
        while self._head is not None and data:
            data, self._head = (self._head + data).lstrip(b"\r\n"), None
            if (end := heads.HEAD_END.search(data)) is None:
                if not heads.may_go_on(data):
                    break  # for the parser to refuse
                self._head = data
                return
            head, data = data[: end.end()], data[end.end() :]
            if heads.is_interim(head):
                self._head, head = b"", b""
            else:
                head, self._left = heads.repaired(head)
        if self._left is not None:
            if len(data) > self._left:
                data = data[: self._left]
                self.force_close()
            self._left -= len(data)
        super().data_received(head + data)


class LenientConnector(TCPConnector):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        protocol: type[ResponseHandler] = _LenientProtocol
        self._factory = partial(protocol, loop=asyncio.get_running_loop())  # aiohttp has no hook


class Latin1Request(ClientRequest):
    """Sends each character of a header as one byte, so that a cookie goes back as it came."""

    async def send(self, conn: Connection) -> ClientResponse:
        if conn.protocol is not None and not "".join(self.headers.values()).isascii():
            conn.protocol.transport = cast(asyncio.Transport, _Latin1Head(conn.protocol))
        return await super().send(conn)


class _Latin1Head:
    """Stands in for a transport until the head is written, which aiohttp encodes as UTF-8."""

    def __init__(self, protocol: ResponseHandler) -> None:
        self._protocol = protocol
        self._transport: Any = protocol.transport

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._protocol.transport = self._transport
        head, blank_line, body = bytes(data).partition(b"\r\n\r\n")
        self._transport.write(head.decode().encode("latin-1") + blank_line + body)

    def writelines(self, parts: Iterable[bytes]) -> None:
        self.write(b"".join(parts))


class Connections:
    """aiohttp keeps every idle connection for a while, until descriptors or memory run out."""

    def __init__(self, clients: int) -> None:
        """`clients` is how many share this process's file descriptors and memory."""
        allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= allowed < _FILES_WANTED:
            wanted = _FILES_WANTED if ceiling < 0 else min(ceiling, _FILES_WANTED)
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))
                allowed = wanted
        allowed = min(allowed if allowed > 0 else _FILES_WANTED, _FILES_WANTED)
        self._most_kept = min(allowed // 2, allowed - _FILES_IN_USE) // clients
        self._clients = clients
        # The bytes that each takes, and their sum.
        self._kept: dict[ResponseHandler, int] = {}
        self._size = 0
        self._opened = 0

    def use(self, connection: Connection, memory: int) -> bool:
        """Note a request on this connection. Return whether it is the first."""
        protocol = connection.protocol
        if protocol is None:
            return False
        is_first = protocol not in self._kept
        self._opened += is_first
        if self._opened > len(self._kept) // 8:
            self._kept = {each: size for each, size in self._kept.items() if each.is_connected()}
            self._size, self._opened = sum(self._kept.values()), 0
        is_full = self._size > Share.IDLE_CONNECTIONS.of(memory) // self._clients
        if is_full or (is_first and len(self._kept) >= self._most_kept):
            self._size -= self._kept.pop(protocol, 0)
            protocol.force_close()  # once this response is read
        elif is_first:
            self._kept[protocol] = _PLAIN_SIZE
            self._size += _PLAIN_SIZE
        return is_first

    def count_tls(self, protocol: ResponseHandler, received: int) -> None:
        """Note that a response of this size came over TLS."""
        size = _TLS_SIZE + min(received * 5 // 4, _MOST_BUFFERED)
        if size > self._kept.get(protocol, size):
            self._size += size - self._kept[protocol]
            self._kept[protocol] = size
