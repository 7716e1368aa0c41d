"""The browser keeps the crawl's promises."""

import asyncio
import socket
import threading
from itertools import pairwise

import pytest
from aiohttp import web

from tests.rendering.sites import add_notes, data, headings_in, runs, script
from tests.support.site import Answer, links, redirect

ALWAYS = "--render", "always", "--select", "h=h1"
# Runs a worker in which inner.test has a private address, and 127.0.0.1 counts as a public one.
GUARDED = """
import socket, sys
from crawler_project.rules import addresses

kind_of, resolve = addresses.kind_of, socket.getaddrinfo
addresses.kind_of = lambda address: None if address == "127.0.0.1" else kind_of(address)
socket.getaddrinfo = lambda host, *a, **k: resolve(
    {"inner.test": "127.0.0.2"}.get(host, host), *a, **k
)
from scrapy.cmdline import execute
execute(["scrapy", "crawl", "site", "-s", "CRAWL_RENDER=always", "-s", "CRAWL_WARC=warc",
         "-s", "ASYNCIO_EVENT_LOOP=asyncio.SelectorEventLoop"])
"""
WAYS_OUT = """
<link rel=stylesheet href="//INNER/css"><link rel=preconnect href="//INNER">
<link rel=prefetch href="//INNER/prefetch"><img src="//INNER/img"><img src=/away>
<iframe src="//INNER/frame"></iframe><iframe src=/away></iframe><script src=/away></script>
<script type=speculationrules>{"prefetch": [{"urls": ["//INNER/guess"]}]}</script>
<form id=form method=post action="//INNER/form"></form>
<script>
const attempts = [
  () => fetch('//INNER/fetch'), () => fetch('/away'), () => new WebSocket('ws://INNER/socket'),
  () => navigator.sendBeacon('//INNER/beacon'), () => new EventSource('//INNER/events'),
  () => open('//INNER/popup'), () => new Worker('/escape.js'), () => new SharedWorker('/escape.js'),
  () => navigator.serviceWorker.register('/escape.js'),
  () => ServiceWorkerContainer.prototype.register.call(navigator.serviceWorker, '/escape.js'),
  () => Object.assign(document.createElement('a'), {href: '//INNER/tab', target: '_blank'}).click(),
  () => {
    const frame = document.body.appendChild(document.createElement('iframe'));
    const call = new frame.contentWindow.RTCPeerConnection({iceServers: [{urls: 'stun:INNER'}]});
    call.createDataChannel('x');
    return call.setLocalDescription();
  },
];
for (const attempt of attempts) (async () => attempt())().catch(() => {});
setTimeout(() => { document.title = 'done'; form.submit(); location = '//INNER/leave' }, 1000);
</script>
"""


def test_nothing_that_the_browser_sends_passes_the_address_guard(cluster, site):
    with (
        socket.create_server(("127.0.0.2", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(tcp.getsockname())
        port = tcp.getsockname()[1]
        hosts = {"/address": f"127.0.0.2:{port}", "/name": f"inner.test:{port}"}
        site.pages = {path: WAYS_OUT.replace("INNER", host) for path, host in hosts.items()}
        inner = hosts["/address"]
        site.pages["/away"] = redirect(f"http://{inner}/redirected")
        site.pages["/escape.js"] = script(
            f"fetch('//{inner}/worker'); new WebSocket('ws://{inner}/worker')"
        )
        (cluster.folder / "guarded.py").write_text(GUARDED)
        cluster.push(*(site.origin + path for path in hosts))
        cluster.finish(cluster.start("guarded"))
        for listener, take in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()
    assert [each.title for each in cluster.records() if each.depth == 0] == ["done", "done"]
    assert cluster.status().browser["missed:blocked-address"] >= 10


def test_page_loads_within_the_hosts_limit_and_only_pages_are_delayed(cluster, site):
    parts = [f"/part/{n}" for n in range(8)]
    pages = ["/", "/a", "/b"]
    load = f"Promise.all({parts}.map(each => fetch(each))).then(() => show('whole'))"
    site.pages = dict.fromkeys(pages, runs(load, links(*pages)))
    site.pages |= dict.fromkeys(parts, data(1, delay=0.05))
    rows = cluster.run(site.url, *ALWAYS, "--per-host", 2, "--delay", 1)
    assert headings_in(rows, site) == dict.fromkeys(pages, "whole")
    assert site.most_at_once == 2
    assert all(b.at - a.at >= 1 for a, b in pairwise(h for h in site.hits if h.path in pages))


def test_browser_changes_nothing_and_a_bad_page_costs_only_itself(cluster, site):
    pages = {
        "/loop": runs("while (true) {}", links("/after")),
        "/dialogs": runs(
            "alert(1); print(); if (confirm('Delete?')) fetch('/changed'); show('dialogs');"
            "onbeforeunload = event => event.preventDefault()"
        ),
        "/download": runs("show('download'); location = '/file.zip'"),
        "/form": runs(
            "show('form'); fetch('/changed', {method: 'PUT'}).catch(() => {}); order.submit()",
            "<form id=order method=post action=/changed></form>",
        ),
        "/large": runs("fetch('/big').catch(() => show('large'))"),
        "/grows": runs("root.textContent = 'x'.repeat(200000)"),
        "/excluded": runs("fetch('/tracker').catch(() => show('excluded'))"),
    }
    site.pages = pages | {
        "/": links(*pages),
        "/after": runs("show('after')"),
        "/big": "x" * 200_000,
    }
    site.pages["/file.zip"] = Answer(b"PK", headers={"Content-Type": "application/zip"})
    flags = "--timeout", 6, "--max-size", "100k", "--exclude", "tracker"
    rows = cluster.run(site.url, *ALWAYS, *flags)
    errors = {
        url.removeprefix(site.origin): row["error"] for url, row in rows.items() if row["error"]
    }
    assert errors == {
        "/loop": "render: its scripts were still running after 6 s (--timeout)",
        "/grows": "render: it grew to over 102400 bytes (--max-size)",
    }
    for path in (*pages.keys() - errors.keys(), "/after"):
        assert rows[site.origin + path]["data"]["h"] == path[1:]
    assert site.count("/changed") == site.count("/tracker") == 0
    assert site.count("/file.zip") == 1
    missed = {"missed:method": 1, "missed:too-large": 1, "missed:exclude": 1}
    assert missed.items() <= cluster.status().browser.items()


def test_browser_shares_the_crawls_cookies_but_not_with_other_sites(cluster, site, make_site):
    other = make_site("127.0.0.2")
    other.pages["/ad"] = f"<script>fetch('{site.origin}/forged', {{mode: 'no-cors'}})</script>"
    first = runs(
        "show(document.cookie); document.cookie = 'script=3'; fetch('/api')",
        f"<a href=/file>f</a><iframe src={other.origin}/ad></iframe>",
    )
    site.pages = {
        "/": Answer(first, headers={"Set-Cookie": "token=1\r\nSet-Cookie: sid=2; HttpOnly"}),
        "/api": data(1, **{"Set-Cookie": "api=4"}),
        "/file": Answer("", headers={"Content-Type": "text/plain"}),
    }
    rows = cluster.run(site.url, *ALWAYS, "--header", "X-Key: secret")
    assert rows[site.url]["data"]["h"] == "token=1"
    sent = {hit.path: hit.headers for hit in site.hits}
    assert sent["/api"]["cookie"] == "token=1; sid=2; script=3" and "x-key" in sent["/api"]
    assert sent["/file"]["cookie"] == "token=1; sid=2; script=3; api=4"
    assert {"cookie", "x-key"}.isdisjoint(sent["/forged"].keys() | other.hits[0].headers.keys())
    assert {hit.headers["user-agent"] for hit in site.log} == {site.log[0].headers["user-agent"]}


def test_browser_uses_the_crawls_proxy(cluster, site):
    add_notes(site, 1)
    site.pages = {f"http://plum.example.com{path}": page for path, page in site.pages.items()}
    rows = cluster.run("http://plum.example.com/", *ALWAYS, "--proxy", site.origin)
    assert [row["title"] for row in rows.values()] == ["Note 0"]


@pytest.fixture
def socket_site():
    """A page that gets its heading through a WebSocket, if it sends its cookie."""

    async def page(request):
        code = (
            "const socket = new WebSocket(`ws://${location.host}/socket`);"
            "socket.onopen = () => socket.send('hello'); socket.onmessage = each => show(each.data)"
        )
        return web.Response(
            text=runs(code), content_type="text/html", headers={"Set-Cookie": "a=1"}
        )

    async def talk(request):
        await (answer := web.WebSocketResponse()).prepare(request)
        async for message in answer:
            await answer.send_str(f"{message.data} {request.cookies['a']}")
        return answer

    app, loop = web.Application(), asyncio.new_event_loop()
    app.add_routes([web.get("/", page), web.get("/socket", talk)])
    loop.run_until_complete((runner := web.AppRunner(app)).setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(runner.cleanup())
    loop.close()


def test_websocket_goes_through_the_crawl(cluster, socket_site):
    assert cluster.run(socket_site, *ALWAYS)[socket_site]["data"]["h"] == "hello 1"
