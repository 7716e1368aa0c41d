import base64
import contextlib
import socket
import socketserver
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

import pytest

from tests.support.redis_server import free_port

PASSWORD = "s3cret"
AUTHORIZATION = base64.b64encode(f"ann:{PASSWORD}".encode())


class ForwardProxy(socketserver.ThreadingTCPServer):
    """Wants a password, and names itself to an http site in `Via`.

    `fault` is a status to answer with, "hangs" or "resets".
    """

    daemon_threads, request_queue_size = True, 64

    def __init__(self, fault=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.fault, self.requests, self.closed = fault, 0, threading.Event()
        self.name = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://ann:{PASSWORD}@{self.name}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # crawlers hang up


class _Relay(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        proxy = self.server
        method, target, _ = self.rfile.readline().decode().split()
        lines = list(iter(lambda: self.rfile.readline().strip(), b""))
        proxy.requests += 1
        fault = proxy.fault if any(AUTHORIZATION in line for line in lines) else 407
        if fault == "hangs":
            proxy.closed.wait()
        elif isinstance(fault, int):
            self._say(fault)
        elif not fault:
            self._relay(method, target, [line for line in lines if AUTHORIZATION not in line])

    def _say(self, status):
        self.wfile.write(
            b"HTTP/1.1 %d X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status
        )

    def _relay(self, method, target, lines):
        url = urlsplit("//" + target if method == "CONNECT" else target)
        try:
            site = socket.create_connection((url.hostname, url.port))
        except OSError:
            self._say(503)
            return
        with site:
            site.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=_pump, args=(self.request, site), daemon=True).start()
            else:
                first = f"{method} {url.path} HTTP/1.1\r\nVia: {self.server.name}".encode()
                site.sendall(b"\r\n".join([first, *lines, b"Connection: close", b"", b""]))
                if not (start := site.recv(65536)):
                    return
                self.wfile.write(start.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
            _pump(site, self.request)


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def make_proxy():
    with contextlib.ExitStack() as stack:
        yield lambda fault=None: stack.enter_context(contextlib.closing(ForwardProxy(fault)))


@pytest.fixture
def dead_proxy():
    return f"http://ann:{PASSWORD}@127.0.0.1:{free_port()}"


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site -keyout key -out cert"
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    return context
