"""The HTTP client of the threads: urllib3, within the limits of a `Fetch`."""

import contextlib
import io
import socket
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from crawler_project.fetch import failures, heads
from crawler_project.fetch.payload import receiving
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.rules import urls
from crawler_project.rules.addresses import check_address

_MOST_HOSTS = 100
_CHUNK = 65536


@dataclass(eq=False)
class _Attempt:
    fetch: Fetch
    proxied: bool
    on_sent: Callable[[], None]
    deadline: float
    reply: Reply = field(default_factory=Reply)
    # A second handle on its connection, by which another thread can cut it off.
    handle: socket.socket | None = None
    cut_off: bool = False


_this_thread = threading.local()


class _LenientResponse(HTTPResponse):
    def begin(self) -> None:
        stream, head = self.fp, b""
        while heads.may_go_on(head) and (line := stream.readline(heads.MAX_HEAD_SIZE)):
            head = (head + line).lstrip(b"\r\n")
            if head and not line.strip(b"\r\n"):
                if not heads.is_interim(head):
                    head = heads.repaired(head)[0]
                    break
                head = b""
        self.fp = io.BytesIO(head)  # type: ignore[assignment]
        try:
            super().begin()
        finally:
            self.fp = stream


class _Guarded(HTTPConnection):
    response_class = _LenientResponse
    _handle: socket.socket | None = None
    _address: str | None = None

    def _new_conn(self) -> socket.socket:
        attempt: _Attempt = _this_thread.attempt
        failure: Exception | None = None
        for family, kind, protocol, _, address in socket.getaddrinfo(
            self.host, self.port, type=socket.SOCK_STREAM
        ):
            try:
                if not attempt.proxied:
                    self._address = str(address[0])
                    check_address(self.host, self._address, attempt.fetch.allowed_networks)
                return self._connect(socket.socket(family, kind, protocol), address, attempt)
            except FetchError as blocked:
                failure = failure or blocked
            except OSError as error:
                failure = error
        raise failure or OSError("no address")

    def _connect(self, sock: socket.socket, address: Any, attempt: _Attempt) -> socket.socket:
        self._drop_handle()
        self._handle = attempt.handle = sock.dup()
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(0.001 if attempt.cut_off else attempt.fetch.timeout)
            sock.connect(address)
        except OSError:
            sock.close()
            raise
        return sock

    def request(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        attempt: _Attempt = _this_thread.attempt
        attempt.handle = self._handle
        written = attempt.fetch.url  # urllib3 has escaped it its own way
        target = written[len(urls.origin_of(written)) :] if url.startswith("/") else written
        super().request(method, target, *args, **kwargs)
        attempt.reply.address = self._address
        attempt.on_sent()

    def _drop_handle(self) -> None:
        if self._handle:
            self._handle.close()

    def __del__(self) -> None:
        self._drop_handle()


class _GuardedTls(_Guarded, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Guarded


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _GuardedTls

    def _validate_conn(self, conn: Any) -> None:
        if conn.is_closed:  # as urllib3 does, without its warning for each insecure request
            conn.connect()


class Pool:
    """Shared by all threads. One of them must keep calling `cut_off`, for the timeouts."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._proxies = getproxies()
        self._attempts: set[_Attempt] = set()
        self._made: list[urllib3.PoolManager] = []
        self._manager = cache(self._new_manager)

    def _new_manager(self, proxy: str | None, insecure: bool) -> urllib3.PoolManager:
        tls = ssl.create_default_context()
        if insecure:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        settings: dict[str, Any] = {
            "num_pools": _MOST_HOSTS,
            "maxsize": self._size,
            "ssl_context": tls,
        }
        settings["cert_reqs"] = tls.verify_mode
        manager = urllib3.PoolManager(**settings)
        if proxy:
            proxy = proxy if "://" in proxy else "http://" + proxy
            login = urllib3.util.parse_url(proxy).auth
            headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
            manager = urllib3.ProxyManager(proxy, proxy_headers=headers, **settings)
        manager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
        self._made.append(manager)
        return manager

    def get(self, fetch: Fetch, on_sent: Callable[[], None]) -> Reply:
        """Return the reply, not yet decoded. Whatever goes wrong is in its `error`."""
        proxy = self._proxies.get(fetch.url.partition(":")[0])
        if proxy and proxy_bypass(urls.host_of(fetch.url)):
            proxy = None
        attempt = _Attempt(fetch, bool(proxy), on_sent, time.monotonic() + fetch.timeout)
        _this_thread.attempt = attempt
        self._attempts.add(attempt)
        try:
            if proxy:
                failures.check_literal_address(fetch)
            self._get(self._manager(proxy, fetch.insecure), attempt)
        except (
            FetchError,
            urllib3.exceptions.HTTPError,
            HTTPException,
            OSError,
            ValueError,
        ) as error:
            attempt.reply.error = failures.explain(error, fetch, attempt.reply)
        finally:
            self._attempts.discard(attempt)
        if attempt.cut_off:  # a body that ends with its connection would look whole
            attempt.reply.error = failures.timed_out(fetch)
        return attempt.reply

    def _get(self, manager: urllib3.PoolManager, attempt: _Attempt) -> None:
        fetch, reply = attempt.fetch, attempt.reply
        response = manager.urlopen(
            fetch.method,
            fetch.url,
            headers=dict(fetch.headers),
            body=fetch.body or None,
            redirect=False,
            retries=False,
            timeout=fetch.timeout,
            preload_content=False,
            decode_content=False,
        )
        try:
            reply.status, reply.reason = response.status, response.reason or ""
            reply.headers = list(response.headers.iteritems())
            with receiving(fetch, reply) as take:
                while part := response.read(_CHUNK, decode_content=False):
                    take(part)
            attempt.handle = None  # the connection is back in the pool
        except BaseException:
            response.close()
            self._shut(attempt)
            raise
        finally:
            response.release_conn()

    @staticmethod
    def _shut(attempt: _Attempt) -> None:
        if handle := attempt.handle:
            with contextlib.suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)

    def cut_off(self, everything: bool = False) -> None:
        """End the requests that are past their deadline, or all of them."""
        for attempt in self._attempts.copy():
            if everything or attempt.deadline < time.monotonic():
                attempt.cut_off = True
                self._shut(attempt)

    def close(self) -> None:
        for manager in self._made:
            manager.clear()
