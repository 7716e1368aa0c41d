"""The browser's processes: when they start, and when they end."""

import contextlib

import psutil
import pytest

from crawler_project import WebCrawler
from crawler_project.errors import UsageError
from tests.rendering.sites import add_notes, runs
from tests.support.waiting import wait_until


def processes_of(worker):
    return psutil.Process(worker.pid).children(recursive=True)


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_no_page_is_lost_or_doubled_when_the_browser_and_its_driver_are_killed(cluster, site):
    titles = add_notes(site, 24)
    cluster.push(site.url)
    worker = cluster.start_worker(CRAWL_RENDER="always", CRAWL_BROWSER_TABS=2)
    for notes, kills_driver in ((2, False), (12, True)):
        wait_until(lambda n=notes: sum(hit.path.startswith("/api/") for hit in site.hits) >= n)
        (driver,) = psutil.Process(worker.pid).children()
        for process in [driver] if kills_driver else driver.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    assert cluster.finish(worker) == sorted(titles)
    assert {record.url: record.title for record in cluster.records()} == titles
    assert worker.output.count("Replacing the browser, because it has died.") == 2
    assert "Traceback" not in worker.output, worker.output


def test_browser_is_gone_when_its_worker_is_killed(cluster, site):
    site.pages["/"] = runs("fetch('/began').then(() => { while (true) {} })")
    cluster.push(site.url)
    worker = cluster.start_worker(CRAWL_RENDER="always")
    wait_until(lambda: site.count("/began"))
    processes = processes_of(worker)
    assert len(processes) > 2
    worker.kill()
    wait_until(lambda: not any(map(is_running, processes)), "the browser to end")


def test_stopped_worker_hands_back_the_page_in_its_browser(cluster, site):
    site.pages["/"] = runs("fetch('/began').then(() => { while (true) {} })")
    cluster.push(site.url)
    worker = cluster.start_worker(CRAWL_RENDER="always")
    wait_until(lambda: site.count("/began"))
    processes = processes_of(worker)
    worker.popen.terminate()
    assert worker.wait() == 0 and "Traceback" not in worker.output, worker.output
    assert (cluster.status().queued, cluster.records()) == (1, [])
    assert not any(map(is_running, processes))


def test_missing_browser_gets_one_line_and_costs_no_page(cluster, site, tmp_path):
    add_notes(site, 1)
    cluster.environment |= {"PATH": str(tmp_path), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    output = cluster.command("run", site.url, "--render", "auto", exits=1).output
    assert sum("apt install chromium" in line for line in output.splitlines()) == 1, output
    assert (cluster.status().queued, cluster.records()) == (1, [])


def test_browser_that_does_not_start_is_quoted(cluster, site, tmp_path):
    add_notes(site, 1)
    broken = tmp_path / "browser"
    broken.write_text("#!/bin/sh\necho '[7:7:1229/0949:FATAL:main.cc:3] No room.' >&2; exit 1\n")
    broken.chmod(0o700)
    cluster.environment["CRAWL_BROWSER"] = str(broken)
    output = cluster.command("run", site.url, "--render", "auto", exits=1).output
    assert "The browser does not start (No room.)" in output


def test_browser_starts_with_a_long_temporary_folder(cluster, site, tmp_path):
    titles = add_notes(site, 1)
    (folder := tmp_path / ("long" * 20)).mkdir()
    cluster.environment["TMPDIR"] = str(folder)
    rows = cluster.run(site.url, "--render", "always")
    assert {url: row["title"] for url, row in rows.items()} == titles


def test_threads_refuse_to_render(cluster, site):
    with pytest.raises(UsageError, match="render"):
        WebCrawler(render="auto")
    cluster.configure(render="auto")
    with pytest.raises(UsageError, match="render"):
        WebCrawler(redis_url=cluster.url).crawl(site.url)
    assert site.log == []
