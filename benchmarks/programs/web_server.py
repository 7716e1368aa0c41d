"""Serves the same generated site at many addresses: LOG PORT LATENCY PAGES ADDRESS...

Page n links to pages 2n+1 and 2n+2, which are new; to a menu of four; and to four
earlier pages from all over the site. The log appears once every address listens.
"""

import asyncio
import re
import sys
import time
from pathlib import Path
from typing import cast

import uvloop

_PAGE = re.compile(r"/page/(\d+)\.html")
_TEXT = "<p>A paragraph of <em>ordinary</em> text, for the parser to work through.</p>" * 50
_STRIDES = (0.1372, 0.3819, 0.6180, 0.8541)


def page(number: int, pages: int) -> bytes:
    earlier = [int(number * (number * stride % 1)) for stride in _STRIDES]
    targets = [n for n in (0, 1, 2, 3, *earlier, 2 * number + 1, 2 * number + 2) if n < pages]
    links = "".join(f'<a href="/page/{n}.html">Page {n}</a>' for n in targets)
    return f"<!doctype html><title>Page {number}</title>{links}{_TEXT}".encode()


def response(status: bytes, body: bytes) -> bytes:
    head = b"HTTP/1.1 %b\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(body)) + body


class Connection(asyncio.Protocol):
    def __init__(self, lines: list[str], latency: float, pages: int) -> None:
        self._lines, self._latency, self._pages = lines, latency, pages
        self._unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._host = transport.get_extra_info("sockname")[0]

    def data_received(self, data: bytes) -> None:
        *requests, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for request in requests:
            self._serve(request.split(b" ", 2)[1].decode())

    def _serve(self, target: str) -> None:
        self._lines.append(f"{time.monotonic():.4f} {self._host} {target}\n")
        match = _PAGE.fullmatch(target)
        if match and int(match[1]) < self._pages:
            answer = response(b"200 OK", page(int(match[1]), self._pages))
            asyncio.get_running_loop().call_later(self._latency, self._send, answer)
        else:  # robots.txt, at once, so that the steady state comes soon
            self._send(response(b"404 Not Found", b""))

    def _send(self, answer: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(answer)


async def serve(log: str, port: str, latency: str, pages: str, *addresses: str) -> None:
    lines: list[str] = []
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(lines, float(latency), int(pages)), addresses, int(port)
    )
    await write_log(log, lines, server)


async def write_log(log: str, lines: list[str], server: asyncio.Server) -> None:
    with Path(log).open("w") as file:
        while server.is_serving():
            await asyncio.sleep(0.02)
            file.writelines(lines)
            file.flush()
            lines.clear()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
