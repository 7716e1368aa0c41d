"""Runs an `aiohttp.web` application for a synchronous caller, without logging requests."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError

T = TypeVar("T")

_IDLE_TIMEOUT = 10.0
_SHUTDOWN_TIMEOUT = 0.5


def _is_not_a_parse_error(record: logging.LogRecord) -> bool:
    """The error for a malformed request quotes its URL or a header, which can hold the token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


logger = logging.getLogger(__name__)
logger.addFilter(_is_not_a_parse_error)


class HttpServer:
    """Listens as soon as it is created. Port 0 takes a free port."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = _listen(host, port)
        self.address: str = self._socket.getsockname()[0]
        self.port: int = self._socket.getsockname()[1]
        self.closed = threading.Event()
        self._serving = threading.Lock()

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.address in ("0.0.0.0", "::") else self.address
        return f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"

    def serve_forever(self, app: web.Application) -> None:
        """Serve until another thread calls `close`, or until a KeyboardInterrupt."""
        # The event loop has its own thread, so that a KeyboardInterrupt is raised here and
        # never inside a handler, where asyncio would log a traceback.
        try:
            _start_thread(lambda: self._run_loop(app)).result()
        finally:
            self.close()

    def close(self) -> None:
        """Stop serving and free the port. It can be called at any time, and more than once."""
        self.closed.set()
        with self._serving:
            self._socket.close()

    def _run_loop(self, app: web.Application) -> None:
        with self._serving:
            if not self.closed.is_set():
                asyncio.run(self._serve(app))

    async def _serve(self, app: web.Application) -> None:
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=logger,
            keepalive_timeout=_IDLE_TIMEOUT,
            shutdown_timeout=_SHUTDOWN_TIMEOUT,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, self._socket).start()
            await run_in_thread(self.closed.wait)
        finally:
            await runner.cleanup()


async def run_in_thread(function: Callable[[], T]) -> T:
    """Call a blocking function. Unlike with `asyncio.to_thread`, a stuck call cannot delay exit."""
    return await asyncio.wrap_future(_start_thread(function))


def _start_thread(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # A thread cannot be cancelled.

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _listen(host: str, port: int) -> socket.socket:
    """Listen on the host's IPv4 address if it has one, or else on its IPv6 address."""
    found = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    family, *_, (address, *_) = min(found, key=lambda entry: entry[0])
    listener = socket.socket(family)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        listener.listen()
    except BaseException:
        listener.close()
        raise
    return listener
