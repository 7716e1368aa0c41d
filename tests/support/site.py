"""A web site on loopback that keeps a log of what it is asked."""

import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from tests.support.waiting import wait_until


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    # Sent in place of all the above; each part of an iterable is sent as it comes.
    raw: object = None


@dataclass
class Hit:
    at: float
    method: str
    path: str
    headers: dict
    body: bytes
    status: int = 0


def links(*hrefs):
    return "".join(f'<a href="{href}">link</a>' for href in hrefs)


def redirect(to, status=302, **headers):
    return Answer(status=status, headers={"Location": to, **headers})


def in_turn(*answers):
    """Give these answers one after another, and the last one from then on."""
    left = list(answers)
    return lambda hit: left.pop(0) if left[1:] else left[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # crawlers hang up, and are killed
            super().handle_error(request, client_address)


class Site:
    """`pages` maps a path to HTML, an Answer, or a function of the Hit that returns either."""

    def __init__(self, address="127.0.0.1", tls=None, port=0):
        self.pages = {}
        # If set, is asked first; None from it leaves the request to `pages`.
        self.override = None
        self.delay = 0.0
        self.log = []
        self.most_at_once = 0
        self.closed = threading.Event()
        self._at_once = 0
        self._lock = threading.Lock()
        self._server = _Server((address, port), self._handler())
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.server_address[1]
        self.host = f"{address}:{self.port}"
        self.origin = f"{'https' if tls else 'http'}://{self.host}"
        self.url = self.origin + "/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.socket.close()

    def grow_tree(self, size, branches=4):
        """Each page has one link to it, so a page that is lost takes all below it along."""
        paths = ["/", *(f"/page/{n}" for n in range(1, size))]
        for n, path in enumerate(paths):
            below = paths[n * branches + 1 : (n + 1) * branches + 1]
            self.pages[path] = f"<title>Page {n}</title>{links(*below)}"
        return self

    @property
    def urls(self):
        return sorted(self.origin + path for path in self.pages if path != "/robots.txt")

    @property
    def hits(self):
        """The requests for anything but robots.txt."""
        return [hit for hit in self.log if hit.path != "/robots.txt"]

    @property
    def paths(self):
        return sorted(hit.path for hit in self.hits)

    def count(self, path):
        return sum(hit.path == path for hit in self.log)

    def repeats(self):
        return sum(count - 1 for count in Counter(self.paths).values())

    def gaps(self, path=None):
        return [b.at - a.at for a, b in pairwise(h for h in self.hits if path in (None, h.path))]

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.hits) >= count, f"{count} requests")

    def _answer(self, hit):
        with self._lock:
            self.log.append(hit)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            answer = self.override and self.override(hit)
            answer = self.pages.get(hit.path, Answer(status=404)) if answer is None else answer
            answer = answer(hit) if callable(answer) else answer
            answer = answer if isinstance(answer, Answer) else Answer(answer)
            hit.status = answer.status
            self.closed.wait(answer.delay or self.delay)
            return answer
        finally:
            with self._lock:
                self._at_once -= 1

    def _handler(self):
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                at, headers = time.monotonic(), {k.lower(): v for k, v in self.headers.items()}
                body = self.rfile.read(int(headers.get("content-length", 0)))
                path = self.requestline.split(" ")[1]
                answer = site._answer(Hit(at, self.command, path, headers, body))
                if answer.raw is None:
                    self.wfile.write(_wire_form(answer))
                    return
                self.close_connection = True
                for part in [answer.raw] if isinstance(answer.raw, bytes) else answer.raw:
                    if site.closed.is_set():
                        break
                    self.wfile.write(part)

            do_GET = do_POST = do_PUT = do_CONNECT = serve  # noqa: N815

            def log_message(self, *_):
                pass

        return Handler


def _wire_form(answer):
    body = answer.body.encode() if isinstance(answer.body, str) else answer.body
    headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
    lines = "".join(f"{k}: {v}\r\n" for k, v in (headers | answer.headers).items() if v != "")
    return f"HTTP/1.1 {answer.status} Answer\r\n{lines}\r\n".encode() + body
