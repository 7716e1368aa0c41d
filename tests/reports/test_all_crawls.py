"""The dashboard and the metrics of all crawls in a real Redis."""

import json
import shlex
import threading
from collections import Counter
from contextlib import ExitStack, closing

import pytest
from prometheus_client.parser import text_string_to_metric_families
from selenium.webdriver.common.by import By

from crawler_project.frontier import rounds
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.record import Record
from crawler_project.reports import monitor
from crawler_project.reports.crawls import Crawls
from crawler_project.reports.dashboard import Dashboard
from crawler_project.reports.metrics import render_metrics
from crawler_project.reports.monitor import Monitor
from crawler_project.reports.status import read_status
from crawler_project.store.server import Server
from tests.frontier.steps import lease
from tests.reports.client import CSRF, MARKUP, fetch, find, request, wait_for
from tests.reports.crawls import make
from tests.support.waiting import wait_until

LONG_NAME = "job-" + "0123456789" * 15


@pytest.fixture
def serve(server, monkeypatch):
    monkeypatch.setattr(monitor, "INTERVAL", 0.05)
    with ExitStack() as stack:

        def serve(*arguments, server=server, token=None):
            dashboard = Dashboard(Monitor(Crawls(server), *arguments), "127.0.0.1", 0, token)
            thread = threading.Thread(target=dashboard.serve_forever)
            thread.start()
            stack.callback(thread.join)
            return stack.enter_context(closing(dashboard))

        yield serve


def answer_all(crawl, failing=(), title="A title"):
    """Commit every queued page, those of the `failing` hosts with HTTP 503."""
    frontier = Frontier(crawl, "w", 8)
    while leases := lease(frontier):
        for each in leases:
            url = each.task.url
            if any(host in url for host in failing):
                counters = Counter({"failed:status": 1, "status:503": 1})
                done = Done(Record(url, status=503, attempts=1), counters, failed_task=each.task)
            else:
                counters = Counter({"fetched": 1, "status:200": 1})
                done = Done(Record(url, status=200, title=title, attempts=1), counters)
            frontier.end(each, Outcome(done))
    crawl.reclaim_all()
    return crawl


def samples(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}


def names(dashboard, query=""):
    page = json.loads(request(dashboard, f"/crawls.json{query}")[1])
    return [each["name"] for each in page["crawls"]]


def test_list_leads_to_a_crawl_whose_buttons_change_only_it(server, serve, browser):
    name = f"{MARKUP}&a=#"
    crawl = answer_all(make(server, name, 3), failing=["host1"], title=MARKUP)
    crawl.warn("blocked", MARKUP)
    other = answer_all(make(server, "other", 2), failing=["host1"])
    make(server, "later").home.run("set", "format", 9)
    browser.get(serve(token="s3cret&").url)
    wait_for(browser, "#crawls", "blocked (1)")
    assert "stored in format 9" in find(browser, "#crawls").text
    assert not browser.find_elements(By.TAG_NAME, "img")

    browser.find_element(By.LINK_TEXT, name).click()
    wait_for(browser, "#state", "finished")
    assert find(browser, "#name").text == name
    assert f"crawler run --again --name {shlex.quote(name)}`" in find(browser, "#warnings").text
    assert find(browser, "#statuses tbody").text.split() == ["200", "2", "503", "1"]
    assert f"200 http://host0.test/ {MARKUP}" in find(browser, "#pages").text
    assert "host2.test" in find(browser, "#hosts").text
    assert "http://host1.test/ HTTP 503" in find(browser, "#errors").text
    assert not browser.find_elements(By.TAG_NAME, "img")
    for button, state in [("#retry", "idle"), ("#pause", "paused"), ("#resume", "idle")]:
        find(browser, button).click()
        wait_for(browser, "#state", state)
        assert read_status(crawl).state == state
    assert (read_status(crawl).failed, read_status(other).failed) == (0, 1)
    find(browser, "#back").click()
    wait_for(browser, "#crawls", "other")
    assert browser.get_log("browser") == []


def test_long_list_is_paged_and_searched(server, serve, browser):
    for n in range(60):
        make(server, f"crawl-{n:02}")
    make(server, "last", 1).pause()
    browser.get(serve("site").url)
    wait_for(browser, "#range", "1 to 50 of 61")
    find(browser, "#next").click()
    wait_for(browser, "#range", "51 to 61 of 61")
    find(browser, "#search").send_keys("L-07")
    wait_until(lambda: find(browser, "#crawls tbody").text.count("crawl-") == 1)
    browser.refresh()
    wait_for(browser, "#crawls tbody", "crawl-07")
    find(browser, "[value=paused]").click()
    wait_for(browser, "#crawls", "No crawl is found")


def test_many_jobs_push_no_named_crawl_or_warning_off_the_first_page(server, serve):
    for name in ("job-1", "job-2", "a", "y", "z"):
        crawl = make(server, name, 1, fetch=name != "y")
        if name in ("job-2", "z"):
            crawl.warn("blocked", "a.test")
    assert names(serve()) == ["z", "y", "a", "job-2", "job-1"]


LAYOUT = """
const rows = (grid) => Object.values(Object.groupBy(grid.children, (card) => card.offsetTop));
const grids = document.querySelectorAll(".view:not([hidden]) :is(.tiles, .columns)");
const boxes = document.querySelectorAll("html, section, .tile");
const isUneven = (grid) => new Set(rows(grid).map((row) => row.length)).size > 1;
const overflows = (box) => box.scrollWidth > box.clientWidth;
return {
  shortRows: [...grids].filter(isUneven).length,
  narrowNames: [...document.querySelectorAll("#crawls a")].some((name) => name.offsetWidth < 140),
  overflowing: [...boxes].filter(overflows).map((box) => box.outerHTML),
};
"""


def test_no_card_is_left_alone_and_nothing_overflows(server, serve, browser):
    answer_all(make(server, LONG_NAME, 2), ["host1"], "x" * 300).warn("blocked", "y" * 300)
    url = serve().url
    try:
        for query, shown in [("", "#crawls"), (f"?crawl={LONG_NAME}", "#warnings")]:
            browser.get(url + query)
            wait_for(browser, shown, "blocked")
            for width in (320, 641, 769, 929, 1057, 1100, 1920):
                size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
                browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
                faults = browser.execute_script(LAYOUT)
                assert not any(faults.values()), (width, faults)
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_crawl_that_does_not_exist_is_refused_and_not_created(server, serve):
    crawl = make(server, "a", 1)
    dashboard = serve()
    assert request(dashboard, "/pause?crawl=b", "POST", CSRF) == (404, "There is no crawl named b.")
    assert request(dashboard, "/status.json?crawl=%7B%ff")[0] == 404
    assert request(dashboard, "/status.json")[0] == 400
    assert request(dashboard, "/crawls.json?page=-1")[0] == 400
    assert names(dashboard, "?page=99") == ["a"]
    crawl.reset()
    wait_until(lambda: names(dashboard) == [])
    assert request(dashboard, "/status.json?crawl=a")[0] == 404


def test_user_who_may_touch_one_crawl_still_has_its_dashboard(redis_server, server, serve):
    make(server, "site", 1)
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~site:*", "+@all")
    with closing(Server(redis_server.url.replace("//", "//u:pw@"))) as limited:
        dashboard = serve("site", server=limited)
        assert json.loads(request(dashboard, "/status.json")[1])["status"]["queued"] == 1
        assert "may not read the list" in json.loads(request(dashboard, "/crawls.json")[1])["note"]


@pytest.mark.parametrize(
    ("command", "shown"),
    [(["dashboard"], {"a", "b"}), (["dashboard", "--name", "a"], {"a"}), (["serve"], {"a", "b"})],
)
def test_commands_serve_the_page_and_the_metrics(cluster, server, command, shown):
    for name in "ab":
        make(server, name, 1)
    process = cluster.start_command(*command, "--port", 0)
    process.wait_to_say("/\n")
    url = next(word for word in process.output.split() if word.startswith("http://"))
    assert "script-src 'sha256-" in fetch(url, "/")[2]["Content-Security-Policy"]
    metrics = samples(fetch(url, "/metrics")[1])
    assert {key[1] for key in metrics if key[0] == "crawler_workers"} == shown
    assert fetch(url, "/pause?crawl=b", "POST", CSRF)[0] == (200 if "b" in shown else 404)


def test_counters_only_grow_through_retries_and_rounds(server):
    crawl, watcher = make(server, "a", 3), Monitor(Crawls(server))

    def counts():
        watcher.poll()
        found = samples(render_metrics(watcher.crawl_list.crawls, True).decode())
        pages = (found["crawler_pages_total", "a", result] for result in ("fetched", "failed"))
        refusals = found["crawler_http_responses_total", "503", "a"]
        return *pages, refusals, found["crawler_urls", "a", "failed"]

    answer_all(crawl, ["host1"])
    assert counts() == (2, 1, 1, 1)
    crawl.retry_failed()
    assert counts() == (2, 1, 1, 0)
    answer_all(crawl, ["host1"])
    for round_number in (1, 2):
        assert rounds.begin_round(crawl)
        assert counts() == (2 * round_number, 1 + round_number, 1 + round_number, 0)
        answer_all(crawl, ["host1"])
    assert counts() == (6, 4, 4, 1)


def test_load_on_redis_grows_with_neither_finished_crawls_nor_viewers(
    redis_server, server, monkeypatch
):
    monkeypatch.setattr(monitor, "QUIET_AT_ONCE", 2)
    watcher = Monitor(Crawls(server))

    def commands_of_a_poll(viewers):
        for _ in range(2):
            before = redis_server.client.info()["total_commands_processed"]
            watcher.poll()
            assert all(watcher.look_up("watched") for _ in range(viewers))
        return redis_server.client.info()["total_commands_processed"] - before

    make(server, "watched", 1)
    crawls = [make(server, f"a{n}", 1, fetch=True) for n in range(2)]
    few = commands_of_a_poll(viewers=1)
    crawls += [make(server, f"b{n}", 1, fetch=True) for n in range(6)]
    assert commands_of_a_poll(viewers=20) == few

    for crawl in crawls:
        crawl.seeds.push(["http://new.test/"])
    for _ in range(4):
        watcher.poll()
    assert {each.status.state for each in watcher.crawl_list.crawls} == {"idle"}


def test_crawl_that_is_reset_during_a_poll_has_no_status(server, monkeypatch):
    crawl, crawls = make(server, "a", 1), Crawls(server)
    monkeypatch.setattr(crawls, "names", lambda: ["a"])
    watcher = Monitor(crawls)
    watcher.poll()
    assert watcher.look_up("a").status.name == "a"
    crawl.reset()
    watcher.poll()
    assert watcher.look_up("a") is None
