"""A proxy that answers for every name itself: LOG PORT LATENCY PAGES

Each host has `web_server`'s site and a robots.txt of its own. A host whose name starts with
"cookies" sets a new cookie with every page. One that starts with "hangs" answers only its first.
"""

import asyncio
import re
import sys
import time
from urllib.parse import urlsplit

import uvloop

from benchmarks.programs.web_server import Connection, page, response, write_log


class ProxyConnection(Connection):
    def _serve(self, target: str) -> None:
        _, host, path, *_ = urlsplit(target)
        self._lines.append(f"{time.monotonic():.4f} {host} {path}\n")
        if answer := self._answer(host, path):
            asyncio.get_running_loop().call_later(self._latency, self._send, answer)

    def _answer(self, host: str, path: str) -> bytes:
        if not (number := re.search(r"\d+", path)):
            rules = "".join(f"Disallow: /{host}/{n}/*.pdf$\n" for n in range(20))
            return response(b"200 OK", f"User-agent: *\n{rules}".encode())
        if host.startswith("hangs") and int(number[0]):
            return b""
        cookie = b"\r\nSet-Cookie: visit=%d" % time.monotonic_ns() * host.startswith("cookies")
        return response(b"200 OK" + cookie, page(int(number[0]), self._pages))


async def serve(log: str, port: str, latency: str, pages: str) -> None:
    lines: list[str] = []
    server = await asyncio.get_running_loop().create_server(
        lambda: ProxyConnection(lines, float(latency), int(pages)),
        "127.0.0.1",
        int(port),
        backlog=2048,
    )
    await write_log(log, lines, server)


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
