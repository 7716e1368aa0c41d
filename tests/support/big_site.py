"""A large site that is cheap to serve. It prints each URL that it is asked for.

    python big_site.py PAGES DELAY HOST:PORT...

It also answers as a proxy for its hosts. While the file `hanging` exists, every tenth host
leaves its requests unanswered. It needs only the standard library, so that it also runs in a
bare container.
"""

import asyncio
import sys
from pathlib import Path
from urllib.parse import urlsplit

BRANCHES = 4
HANGING = "hanging"


def url_of(page, hosts):
    return f"http://{hosts[page % len(hosts)]}/{page}"


def links_of(page, pages):
    """Only its parent leads on to a page, so one that is lost takes all below it along."""
    below = range(page * BRANCHES + 1, min(pages, (page + 1) * BRANCHES + 1))
    return [*below, page // BRANCHES // BRANCHES, 0]


class Visitor(asyncio.Protocol):
    def __init__(self, host, pages, delay, hosts):
        self._host, self._pages, self._delay, self._hosts = host, pages, delay, hosts
        self._unread = b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        *requests, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for request in requests:
            target = urlsplit(request.split(b" ", 2)[1].decode())
            host = target.netloc or self._host
            if not (host in self._hosts[9::10] and Path(HANGING).exists()):
                answer = self._answer(host, target.path)
                asyncio.get_running_loop().call_later(self._delay, self._send, answer)

    def _answer(self, host, path):
        if not path[1:].isdigit():
            return "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
        print(f"http://{host}{path}", flush=True)
        pages = links_of(int(path[1:]), self._pages)
        body = "".join(f'<a href="{url_of(page, self._hosts)}">link</a>' for page in pages)
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}"

    def _send(self, answer):
        if not self._transport.is_closing():
            self._transport.write(answer.encode())


async def serve(pages, delay, hosts):
    loop = asyncio.get_running_loop()
    for host in hosts:
        address, port = host.split(":")
        await loop.create_server(lambda h=host: Visitor(h, pages, delay, hosts), address, int(port))
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]))
