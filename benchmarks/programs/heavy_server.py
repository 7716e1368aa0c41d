"""Serves large files, heavy markup and robots.txt at many addresses: READY PORT RULES ADDRESS...

Each host has a robots.txt of its own, with RULES rules. The file READY appears once all listen.
"""

import asyncio
import gzip
import sys
from pathlib import Path

import uvloop
from aiohttp import web

SIZE = 40_000_000
_PART = 250_000
_PARAGRAPH = b"<p>" + b"A sentence of a very long report. " * 10 + b"</p>\n"
_NEWS = "".join(
    f'<p><font face=Arial size={n % 5 + 1} color="#{n % 60:06x}">Line {n} of the news'
    for n in range(25_000)
)
_HTML = {"Content-Type": "text/html"}
_BODIES = {
    "/file": ({"Content-Length": str(SIZE)}, bytes(SIZE)),
    "/chunked": ({}, bytes(SIZE)),
    "/gzip": ({"Content-Encoding": "gzip"}, gzip.compress(bytes(SIZE))),
    "/report": (_HTML, _PARAGRAPH * (SIZE // len(_PARAGRAPH))),
    "/font": (_HTML, _NEWS.encode()),
    "/first": (_HTML, b'<a href="/second">Next</a>'),
    "/second": (_HTML, b"The end."),
}


async def serve(ready: str, port: str, rules: str, *addresses: str) -> None:
    lines = "".join(
        f"Disallow: /shelf-{n}/*/print$\nDisallow: /attic/{n}/old/\n"
        for n in range(int(rules) // 2)
    )

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        if request.path == "/robots.txt":
            return web.Response(text=f"User-agent: *\nDisallow: /{request.host}\n{lines}")
        headers, body = _BODIES[request.path]
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for at in range(0, len(body), _PART):
            await response.write(body[at : at + _PART])
        return response

    loop = asyncio.get_running_loop()
    server = await loop.create_server(web.Server(answer), addresses, int(port))
    Path(ready).touch()
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
