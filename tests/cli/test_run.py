"""`crawler run` with a Redis of its own."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import redis_server
from tests.support.cluster import read_lines
from tests.support.site import links
from tests.support.waiting import wait_until


@pytest.fixture
def needs_redis():
    redis_server.program()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("has_redis", [True, False])
def test_crawls_and_leaves_nothing_behind(alone, site, request, has_redis):
    if has_redis:
        request.getfixturevalue("needs_redis")
    else:
        alone.environment["PATH"] = ""
    site.grow_tree(30).pages["/"] += links("http://127.0.0.2:1/")
    assert sorted(alone.run(site.host)) == site.urls
    assert "30 discovered = 30 fetched + 0 failed + 0 skipped + 0 still queued" in alone.last.stdout
    assert "links cut: 1 out of scope" in alone.last.stdout
    assert ("No redis-server is on PATH" in alone.last.stderr) is not has_redis
    assert list((alone.folder / "tmp").iterdir()) == []


def test_plain_crawl_imports_nothing_slow_that_it_does_not_use(alone, site, needs_redis):
    alone.environment["PYTHONPROFILEIMPORTTIME"] = "1"  # the worker's lines are passed on
    assert sorted(alone.run(site.grow_tree(3).url)) == site.urls
    lines = re.findall(r"^import time: +\d+ \| +\d+ \| +(\S+)$", alone.last.stderr, re.MULTILINE)
    slow = {
        *("aiohttp.web", "fakeredis", "numpy", "playwright", "prometheus_client", "pyarrow"),
        *("pydantic_core", "pypdfium2", "requests", "rich", "tldextract", "twisted.conch"),
        *("twisted.web.client", "unittest", "warcio", "crawler_project.extract.main_content"),
        "cryptography.x509",
    }
    assert slow.isdisjoint(lines), slow.intersection(lines)
    assert lines.count("aiohttp.client") == 1
    assert lines.count("redis") == (1 if sys.platform == "linux" else 2)  # the worker is forked


def test_killed_run_leaves_no_process_and_the_same_command_resumes(alone, site, needs_redis):
    site.grow_tree(300).delay = 0.06
    arguments = site.url, "--state", "state", "--workers", 2
    run = alone.start_command("run", *arguments)
    site.wait_for_requests(50)
    assert "is running" in alone.command("status", "--state", "state").stdout
    children = psutil.Process(run.pid).children(recursive=True)
    assert not any(
        c.status == "LISTEN" for child in children for c in child.net_connections("inet")
    )
    run.kill()
    wait_until(lambda: all(map(is_gone, children)), "its processes to end")
    assert len(site.hits) < 300
    assert sorted(alone.run(*arguments)) == site.urls
    assert site.repeats() <= 4
    alone.run(*arguments)
    assert "To start over: crawler reset --state state" in alone.last.stderr


def test_interrupted_run_prints_the_command_that_resumes_it(alone, site, needs_redis):
    site.grow_tree(200).delay = 0.02
    (alone.folder / "my pages.jsonl").write_text("from before\n")
    run = alone.start_command("run", site.url, "-o", "my pages.jsonl", "--header", "X-Key: s3cret")
    site.wait_for_requests(30)
    run.signal(signal.SIGINT)
    assert run.wait() == 130
    assert (alone.folder / "my pages.jsonl").read_text() == "from before\n"
    assert "s3cret" not in run.output
    alone.command(*shlex.split(re.search(r"Resume it with: crawler (.*)", run.output)[1]))
    assert sorted(row["url"] for row in read_lines(alone.folder / "my pages.jsonl")) == site.urls
    assert site.repeats() == 0
    assert all("x-key" in hit.headers for hit in site.log)


def test_records_can_go_to_standard_output(alone, site):
    done = alone.command("run", site.grow_tree(3).url, "-o", "-")
    assert sorted(json.loads(line)["url"] for line in done.stdout.splitlines()) == site.urls


def test_terminal_gets_a_live_bar(alone, site):
    site.grow_tree(20).delay = 0.2
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "crawler_project", "run", site.url]
    environment = alone.environment | {"TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=alone.folder, env=environment, stdout=theirs, stderr=theirs
    ) as run:
        os.close(theirs)
        shown = b""
        while b"Wrote 20 records" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert run.returncode == 0
    assert "━" in shown.decode()


def test_nothing_could_be_crawled(alone, site):
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /"
    alone.run(site.url, exits=1)
    assert "1 disallowed by robots.txt" in alone.last.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("", 2, "Give a URL"),
        ("URL -o no/such/folder/pages.jsonl", 1, "no/such/folder"),
        ("URL -o pages.xyz", 2, ".jsonl"),
        ("URL --include (", 2, "not a regular expression"),
        ("URL --delay nan", 2, "--delay"),
        ("URL --select title=<", 2, "not a CSS selector"),
        ("URL --header s3cret", 2, "Name: value"),
        ("URL --seeds missing.txt", 2, "missing.txt"),
        ("URL --markdown /dev/null/md", 1, "Cannot write to /dev/null/md"),
        ("URL --again", 2, "--state"),
        ("--state s --again --revisit 1h", 2, "only one"),
        (
            "URL --redis redis://:s3cret@127.0.0.1:1",
            1,
            "Cannot reach Redis at redis://:***@127.0.0.1:1",
        ),
        ("URL --redis redis://:s3cret/x@127.0.0.1:1", 2, "not a Redis URL"),
        ("URL --redis redis://s3cret@127.0.0.1:1", 1, "redis://***@127.0.0.1:1"),
        ("URL --redis redis://a@b.test:s3cret@127.0.0.1:1", 1, "redis://***@127.0.0.1:1"),
        ("URL --redis 127.0.0.1:1", 2, "not a Redis URL"),
    ],
)
def test_bad_input_gets_one_line_before_any_request(alone, site, arguments, status, said):
    done = alone.command("run", *arguments.replace("URL", site.url).split(), exits=status)
    assert said in done.stderr
    assert (len(done.output.splitlines()), site.log) == (1, [])
    assert "s3cret" not in done.output


@pytest.mark.parametrize("pair", ["CONCURRENT_REQUESTS=many", "LOG_LEVEL=loud", "FEEDS={"])
def test_bad_scrapy_setting(alone, site, pair):
    done = alone.command("run", site.url, "-s", pair, exits=2)
    assert f"-s {pair.partition('=')[0]} cannot be used" in done.stderr


def test_state_needs_redis_server(alone, site):
    alone.environment["PATH"] = ""
    assert (
        "apt install redis-server" in alone.command("run", site.url, "--state", "s", exits=1).stderr
    )
