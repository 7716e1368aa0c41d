import logging
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families
from selenium.webdriver.common.by import By

from crawler_project import errors
from crawler_project.errors import CrawlError
from crawler_project.model.status import (
    CrawlWarning,
    HeldHost,
    Problem,
    ProxyStatus,
    Status,
    WorkerStatus,
)
from crawler_project.reports import monitor
from crawler_project.reports.activity import Activity
from crawler_project.reports.dashboard import Dashboard
from crawler_project.reports.listing import Listed
from crawler_project.reports.monitor import Monitor
from tests.reports.client import CSRF, MARKUP, fetch, find, request, wait_for


class FakeCrawl:
    """Stands in for `Crawls`, with one crawl whose status a test sets."""

    def __init__(self):
        self.failure = None
        self.now = Status(
            "site",
            "running",
            fetched=1200,
            queued=34,
            rate=56.5,
            workers=[WorkerStatus("worker-1", 4, 1200, 56.5)],
            hosts=[HeldHost("slow.test", "Retry-After", 30, 7)],
            latest_errors=[Problem("https://a.test/x", MARKUP)],
            notes=[MARKUP],
        )

    def status(self):
        if self.failure:
            raise self.failure
        return self.now

    def names(self):
        return [self.status().name]

    def read(self, names):
        return []

    def read_in_detail(self, name, earlier):
        return Listed(self.status()), Activity(hosts=tuple(self.now.hosts))

    def act(self, name, action, create):
        getattr(self, action)()

    def pause(self):
        self.now = replace(self.status(), state="paused")

    def resume(self):
        self.now = replace(self.status(), state="running")


@pytest.fixture
def crawl():
    return FakeCrawl()


@pytest.fixture
def serve(crawl, monkeypatch):
    monkeypatch.setattr(monitor, "INTERVAL", 0.02)
    with ExitStack() as stack:

        def serve(token=None):
            dashboard = Dashboard(Monitor(crawl, "site"), "127.0.0.1", 0, token)
            thread = threading.Thread(target=dashboard.serve_forever)
            thread.start()
            stack.callback(thread.join)
            return stack.enter_context(closing(dashboard))

        yield serve


def test_the_page_shows_the_crawl_as_text(serve, browser):
    browser.get(serve().url)
    wait_for(browser, "#state", "running")
    shown = find(browser, "main").text
    for text in ("1,200\nFetched", "worker-1 4 1,200 56.5", "slow.test Retry-After 30 s 7"):
        assert text in shown
    assert shown.count(MARKUP) == 2
    assert not browser.find_elements(By.TAG_NAME, "img")
    assert browser.get_log("browser") == []


def test_warnings_are_shown_as_text_only_while_there_are_any(serve, crawl, browser):
    browser.get(serve().url)
    wait_for(browser, "#state", "running")
    assert not find(browser, "#warnings").is_displayed()

    error = CrawlWarning("callback-error", "Fix it.", 1200, ["/p/7: KeyError", "/p/8: KeyError"])
    crawl.now = replace(crawl.now, warnings=[CrawlWarning(MARKUP, MARKUP, 1, [MARKUP]), error])
    wait_for(browser, "#warnings", "callback-error")
    assert find(browser, "#warnings").text.splitlines() == [
        "Warnings",
        *(MARKUP, "count: 1", MARKUP, MARKUP),
        *("callback-error", "count: 1,200", "Fix it.", *error.examples),
    ]
    assert not browser.find_elements(By.TAG_NAME, "img")

    crawl.now = replace(crawl.now, warnings=[CrawlWarning("offline", "Wait.", 2, [])])
    wait_for(browser, "#warnings", "offline")
    assert find(browser, "#warnings").text == "Warnings\noffline\ncount: 2\nWait."

    crawl.now = replace(crawl.now, warnings=[], state="finished")
    wait_for(browser, "#state", "finished")
    assert not find(browser, "#warnings").is_displayed()
    assert browser.get_log("browser") == []


def test_proxies_are_shown_only_if_the_crawl_has_any(serve, crawl, browser):
    browser.get(serve().url)
    wait_for(browser, "#state", "running")
    assert not find(browser, "#proxies").is_displayed()
    crawl.now = replace(
        crawl.now, proxies=[ProxyStatus("one.test:80", "resting", 1200, 3, 7.5, "HTTP 407")]
    )
    wait_for(browser, "#proxies", "one.test:80 resting HTTP 407 8 s 1,200 3")


def test_a_selected_example_stays_selected_while_the_count_grows(serve, crawl, browser):
    warning = CrawlWarning("trap", "Exclude it.", 1, ["/calendar/*"])
    crawl.now = replace(crawl.now, warnings=[warning])
    browser.get(serve().url)
    wait_for(browser, "#warnings", "count: 1")
    example = find(browser, "#warnings li")
    browser.execute_script("getSelection().selectAllChildren(arguments[0])", example)
    crawl.now = replace(crawl.now, warnings=[replace(warning, count=2)])
    wait_for(browser, "#warnings", "count: 2")
    assert browser.execute_script("return getSelection().toString()") == "/calendar/*"


@pytest.mark.parametrize("token", [None, "s3cret+&#"])
def test_the_buttons_pause_and_resume(serve, crawl, browser, token):
    browser.get(serve(token).url)
    wait_for(browser, "#state", "running")
    for button, state in [("#pause", "paused"), ("#resume", "running")]:
        find(browser, button).click()
        wait_for(browser, "#state", state)
        assert crawl.now.state == state


def test_the_chart_remembers_a_peak_across_a_reload(serve, crawl, browser):
    browser.get(serve().url)
    wait_for(browser, "#rate", "56.5")
    crawl.now = replace(crawl.now, rate=2)
    browser.refresh()
    wait_for(browser, "#rate", "2")
    points = find(browser, "#chart .line").get_attribute("points").split()
    first, last = (float(point.split(",")[1]) for point in (points[0], points[-1]))
    assert first < last


def test_an_error_is_shown_for_as_long_as_it_lasts(serve, crawl, browser):
    dashboard = serve()
    browser.get(dashboard.url)
    wait_for(browser, "#state", "running")
    crawl.failure = CrawlError("Cannot reach Redis.")
    find(browser, "#pause").click()
    wait_for(browser, "#refusal", "Could not pause: Cannot reach Redis.")
    wait_for(browser, "#problem", "Cannot reach Redis.")
    crawl.failure, crawl.now = None, replace(crawl.now, state="finished")
    wait_for(browser, "#state", "finished")
    assert not find(browser, "#problem").is_displayed()
    dashboard.close()
    wait_for(browser, "#problem", "does not answer")


def test_another_sites_page_can_neither_press_nor_frame_it(serve, crawl, browser, tmp_path):
    url = serve().url
    (tmp_path / "index.html").write_text(f"<iframe src='{url}'></iframe>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other_site:
        threading.Thread(target=other_site.serve_forever, args=[0.05], daemon=True).start()
        browser.get(f"http://127.0.0.1:{other_site.server_port}/")
        other_site.shutdown()
    browser.execute_script(
        """const [url, headers] = arguments;
        const ways = [{ mode: "no-cors", headers }, { headers }, {}];
        return Promise.allSettled(ways.map((way) => fetch(url, { method: "POST", ...way })));""",
        f"{url}pause",
        CSRF,
    )
    assert crawl.now.state == "running"
    browser.switch_to.frame(0)
    assert not browser.find_elements(By.ID, "pause")


def test_only_a_proper_request_presses_a_button(serve, crawl):
    dashboard = serve()
    assert request(dashboard, "/pause", "GET", CSRF)[0] == 404
    assert request(dashboard, "/pause", "POST")[0] == 403
    assert request(dashboard, "/pause", "POST", CSRF | {"Host": "rebound.test"})[0] == 403
    assert crawl.now.state == "running"
    assert request(dashboard, "/pause", "POST", CSRF)[0] == 200
    assert crawl.now.state == "paused"


@pytest.mark.parametrize(
    "request_line", ["GET /", "GET /crawls.json", "GET /status.json", "GET /metrics", "POST /pause"]
)
def test_a_token_guards_everything(serve, request_line):
    dashboard = serve("s3cret")
    method, path = request_line.split()
    assert request(dashboard, f"{path}?token=wrong", method, CSRF)[0] == 401
    assert request(dashboard, path, method, CSRF | {"Authorization": "Bearer s3cret"})[0] == 200


def test_prometheus_can_read_the_metrics(serve):
    families = text_string_to_metric_families(request(serve(), "/metrics")[1])
    values = {(s.name, s.labels.get("state")): s.value for f in families for s in f.samples}
    assert values["crawler_up", None] == values["crawler_state", "running"] == 1
    assert values["crawler_urls", "fetched"] == 1200
    assert values["crawler_pages_per_second", None] == 56.5


def test_metrics_count_warnings_responses_and_items(serve, crawl):
    counts = [("blocked", 2), ("blocked", 3), ('a"\n', 1)]
    warnings = [CrawlWarning(code, "Look.", count, []) for code, count in counts]
    crawl.now = replace(crawl.now, warnings=warnings, by_status={"200": 9, "404": 1}, items=7)
    families = text_string_to_metric_families(request(serve(), "/metrics")[1])
    gauges = {f.name: [(s.labels, s.value) for s in f.samples] for f in families}
    assert gauges["crawler_warnings"] == [
        ({"crawl": "site", "code": "blocked"}, 5),
        ({"crawl": "site", "code": 'a"\n'}, 1),
    ]
    assert gauges["crawler_responses"] == [
        ({"crawl": "site", "status": "200"}, 9),
        ({"crawl": "site", "status": "404"}, 1),
    ]
    assert gauges["crawler_items"] == [({"crawl": "site"}, 7)]


@pytest.mark.parametrize("failure", [CrawlError("Redis is away."), KeyError("a bug")])
def test_metrics_say_when_the_crawl_cannot_be_read(serve, crawl, failure):
    crawl.failure = failure
    assert request(serve(), "/metrics")[1].endswith("crawler_up 0.0\n")


def test_only_metrics_need_the_extra(serve, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    dashboard = serve()
    assert "crawler-project[dashboard]" in request(dashboard, "/metrics")[1]
    assert request(dashboard, "/")[0] == 200


def test_a_port_is_refused_while_taken_and_free_once_closed(crawl):
    with closing(Dashboard(Monitor(crawl, "site"), "127.0.0.1", 0, None)) as first:
        port = urlsplit(first.url).port
        with pytest.raises(CrawlError, match="Choose another"):
            Dashboard(Monitor(crawl, "site"), "127.0.0.1", port, None)
    with closing(Dashboard(Monitor(crawl, "site"), "127.0.0.1", port, None)) as second:
        assert second.url == first.url


@pytest.mark.parametrize(
    ("request_line", "status", "content_type", "text"),
    [
        ("GET /?token=s3cret", 200, "text/html", "<!doctype html>"),
        ("GET /status.json?token=s3cret", 200, "application/json", '"fetched": 1200'),
        ("GET /metrics?token=s3cret", 200, "text/plain; version=0.0.4", "crawler_up 1"),
        ("GET /other?token=s3cret", 404, "text/plain", "There is no such page."),
        ("POST /?token=s3cret", 404, "text/plain", "There is no such button."),
        ("POST /pause?token=s3cret", 403, "text/plain", "needs the header X-Crawler-Dashboard."),
        ("GET /other", 401, "text/plain", "needs its token"),
    ],
)
def test_every_response_has_the_security_headers(serve, request_line, status, content_type, text):
    method, path = request_line.split()
    code, body, headers = fetch(serve("s3cret").url, path, method)
    assert code == status
    assert text in body
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; ")
    assert headers["Content-Security-Policy"].endswith("; frame-ancestors 'none'")
    expected = {
        "Content-Type": f"{content_type}; charset=utf-8",
        "Cache-Control": "no-store",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
        "WWW-Authenticate": "Bearer" if status == 401 else None,
    }
    assert {name: headers[name] for name in expected} == expected


def test_a_token_that_is_not_utf8_is_refused(serve):
    assert request(serve("s3cret"), "/", headers={"Authorization": b"Bearer \xff"})[0] == 401


def test_the_token_is_never_logged(serve, crawl, caplog):
    caplog.set_level(logging.DEBUG)
    dashboard = serve("s3cret")
    assert request(dashboard, "/?token=s3cret")[0] == 200
    with socket.create_connection(("127.0.0.1", urlsplit(dashboard.url).port)) as connection:
        connection.sendall(b"GET /?token=s3cret and more HTTP/1.1\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    crawl.pause = lambda: 1 / 0
    assert request(dashboard, "/pause?token=s3cret", "POST", CSRF)[0] == 500
    assert "ZeroDivisionError" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_slow_redis_call_delays_no_other_request(serve, crawl):
    started, finish = threading.Event(), threading.Event()
    crawl.pause = lambda: (started.set(), finish.wait(60))
    dashboard = serve()
    with ThreadPoolExecutor() as pool:
        pause = pool.submit(request, dashboard, "/pause", "POST", CSRF)
        try:
            assert started.wait(20)
            assert request(dashboard, "/status.json")[0] == 200
        finally:
            finish.set()
        assert pause.result()[0] == 200


STUCK_DASHBOARD = """
import signal, time
from crawler_project.model.status import Status
from crawler_project.reports.activity import Activity
from crawler_project.reports.dashboard import Dashboard
from crawler_project.reports.listing import Listed
from crawler_project.reports.monitor import Monitor

class StuckCrawl:
    def read(self, names):
        return []

    def read_in_detail(self, name, earlier):
        return Listed(Status("site", "running")), Activity()

    def act(self, name, action, create):
        print("stuck", flush=True)
        time.sleep(600)

for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.default_int_handler)
dashboard = Dashboard(Monitor(StuckCrawl(), "site", only=True), "127.0.0.1", 0, None)
print(dashboard.url, flush=True)
try:
    dashboard.serve_forever()
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_quietly_even_during_a_redis_call(number):
    with ExitStack() as stack:
        process = subprocess.Popen(
            [sys.executable, "-c", STUCK_DASHBOARD],
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        connection = HTTPConnection(urlsplit(process.stdout.readline()).netloc)
        stack.callback(connection.close)
        connection.request("POST", "/pause", headers=CSRF)
        assert process.stdout.readline() == "stuck\n"
        process.send_signal(number)
        assert process.communicate(timeout=20) == ("", "")
        assert process.returncode == 130
