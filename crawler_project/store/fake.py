"""The embedded Redis for machines without redis-server: fakeredis, served from this process.

It listens on a Unix socket. fakeredis's server has only TCP, which other users could reach.
"""

import contextlib
import socketserver
import threading
from collections.abc import Iterator
from typing import Any

import fakeredis
import hiredis
import redis

from crawler_project.store.socket_folder import SocketFolder


def _encode(value: object) -> bytes:
    """Return a reply in the Redis protocol (RESP2)."""
    match value:
        case None:
            return b"$-1\r\n"
        case int():
            return b":%d\r\n" % value
        case bytes():
            return b"$%d\r\n%s\r\n" % (len(value), value)
        case list() | tuple():
            return b"*%d\r\n%s" % (len(value), b"".join(map(_encode, value)))
        case redis.ResponseError():
            code = "NOSCRIPT" if isinstance(value, redis.exceptions.NoScriptError) else "ERR"
            return f"-{code} {' '.join(str(value).split())}\r\n".encode()
    return _encode(str(value).encode())


@contextlib.contextmanager
def in_memory() -> Iterator[str]:
    """Serve an in-memory Redis from a thread, and yield its URL."""
    data = fakeredis.FakeServer()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            fake: Any = fakeredis.FakeRedis(
                server=data, protocol=2
            ).connection_pool.get_connection()
            commands = hiredis.Reader()
            with contextlib.suppress(OSError):
                while received := self.request.recv(2**16):
                    commands.feed(received)
                    while command := commands.gets():
                        fake.send_command(*command)
                        try:
                            reply = fake.read_response()
                        except redis.ResponseError as error:
                            reply = error
                        self.request.sendall(_encode(reply))

    folder = SocketFolder.create()
    server = socketserver.ThreadingUnixStreamServer(str(folder.socket), Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield folder.url
    finally:
        server.shutdown()
        server.server_close()
        folder.remove()
