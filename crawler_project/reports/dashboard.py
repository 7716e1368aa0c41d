"""`crawler dashboard`: a running crawl in the browser, and at /metrics for Prometheus."""

import json
import logging
import socket
import sys
import threading
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qs, urlencode

from crawler_project.errors import CrawlError, printable, require
from crawler_project.reports.access import CSRF_HEADER, Access
from crawler_project.reports.html_template import HtmlTemplate
from crawler_project.reports.monitor import Crawl, Monitor

logger = logging.getLogger(__name__)


class Dashboard:
    """Listens from the moment it is made; port 0 takes a free one. Open `url` to see it."""

    def __init__(self, crawl: Crawl, host: str, port: int, token: str | None) -> None:
        try:
            self._server = _Server(host, port, token, Monitor(crawl))
        except (OSError, OverflowError, UnicodeError) as error:
            raise CrawlError(
                f"The dashboard cannot listen on {printable(host)} port {port} ({error}). "
                "Choose another address or port."
            ) from error
        self.url = _url(self._server)
        self._closed = threading.Event()
        self._serving = threading.RLock()

    def serve_forever(self) -> None:
        """Serve until another thread calls `close`."""
        monitor = self._server.monitor
        monitor.sample()
        threading.Thread(target=monitor.run, args=[self._closed], daemon=True).start()
        # socketserver's own loop will not do: stopping it hangs if it has not started.
        with self._serving:
            while not self._closed.is_set():
                self._server.handle_request()

    def close(self) -> None:
        self._closed.set()
        with self._serving:
            self._server.server_close()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64
    timeout = 0.1

    def __init__(self, host: str, port: int, token: str | None, monitor: Monitor) -> None:
        found = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
        self.address_family, *_, (address, *_) = min(found, key=lambda entry: entry[0])
        self.access = Access.for_address(str(address), token)
        self.monitor = monitor
        self.page = HtmlTemplate("dashboard", with_script=True)
        super().__init__((str(address), port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            logger.exception("The dashboard could not answer a request")


def _url(server: _Server) -> str:
    address, port, *_ = server.socket.getsockname()
    if address in ("0.0.0.0", "::"):
        address = socket.gethostname()
    host = f"[{address}]" if ":" in address else address
    token = server.access.token
    return f"http://{host}:{port}/" + (f"?{urlencode({'token': token})}" if token else "")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        match self._admit():
            case "/":
                self._send(HTTPStatus.OK, self.server.page.render(), "text/html")
            case "/status.json":
                self._send_view()
            case "/metrics":
                self._send_metrics()
            case str():
                self._send(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        path = self._admit()
        if path is None:
            return
        monitor = self.server.monitor
        action = {"/pause": monitor.pause, "/resume": monitor.resume}.get(path)
        if action is None:
            self._send(HTTPStatus.NOT_FOUND, "There is no such button.")
        elif CSRF_HEADER not in self.headers:
            self._send(HTTPStatus.FORBIDDEN, f"A button press needs the header {CSRF_HEADER}.")
        else:
            try:
                action()
            except CrawlError as error:
                self._send(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
            else:
                self._send_view()

    def _admit(self) -> str | None:
        """Return the path asked for, or turn the request away."""
        path, _, query = self.path.partition("?")
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = parse_qs(query).get("token", [""])[0]
        if refusal := self.server.access.check(self.headers.get("Host", ""), token.strip()):
            self._send(*refusal)
            return None
        return path

    def _send_view(self) -> None:
        self._send(
            HTTPStatus.OK, json.dumps(asdict(self.server.monitor.snapshot)), "application/json"
        )

    def _send_metrics(self) -> None:
        try:
            require("prometheus_client", "dashboard", "/metrics")
        except CrawlError as error:
            self._send(HTTPStatus.NOT_IMPLEMENTED, str(error))
            return
        from crawler_project.reports.metrics import render_metrics

        view = self.server.monitor.snapshot
        body = render_metrics(None if view.problem else view.status).decode()
        self._send(HTTPStatus.OK, body, "text/plain; version=0.0.4")

    def _send(self, status: HTTPStatus, text: str, content_type: str = "text/plain") -> None:
        body = text.encode(errors="replace")
        headers = {
            "Content-Type": f"{content_type}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Cache-Control": "no-store",
            "Content-Security-Policy": f"{self.server.page.policy}; frame-ancestors 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "DENY",
        }
        if status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log no requests: their URLs hold the token."""
