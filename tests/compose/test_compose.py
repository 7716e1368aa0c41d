"""docker-compose.yml, run for real."""

import json
import os
import secrets
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest
import redis

from tests.compose.base_image import run
from tests.compose.conftest import SITE, inspect
from tests.support.cluster import read_lines
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.compose, pytest.mark.timeout(1200)]

PAGES, DELAY, PER_HOST = 1500, 0.1, 4


def said(container):
    return run("sh", "-c", 'docker logs "$0" 2>&1', container)


def wait_to_say(container, text, times=1):
    wait_until(lambda: time.sleep(0.3) or said(container).count(text) >= times, repr(text))


def test_crawl_survives_a_kill_a_partition_scaling_and_down_and_up(project, tmp_path):
    def wait_for_more_requests():
        wanted = len(project.requests()) + 60
        wait_until(lambda: time.sleep(0.3) or len(project.requests()) >= wanted, "more requests")

    project.compose("up", "--detach")
    killed, cut_off, _ = workers = project.workers()
    urls = project.start_site(PAGES, DELAY)
    for worker in workers:
        wait_to_say(worker, "Waiting for seeds")
    wait_until(project.site_is_ready)
    assert run("docker", "exec", killed, "id", "-u").strip() != "0"
    assert project.compose("port", "redis", "6379").strip() == f"127.0.0.1:{project.port}"
    with redis.Redis("127.0.0.1", project.port) as client:
        client.lpush("site:start_urls", urls[0])
    wait_for_more_requests()

    # From inside, because Docker restarts no container that `docker kill` has stopped.
    run("docker", "exec", killed, "sh", "-c", "kill -9 $(cat /proc/1/task/1/children)")
    run("docker", "network", "disconnect", project.network, cut_off)
    wait_to_say(killed, "joined the crawl", times=2)
    wait_to_say(cut_off, "Cannot reach Redis")
    wait_for_more_requests()
    run("docker", "network", "connect", project.network, cut_off)
    wait_to_say(cut_off, "Redis is back")

    project.compose("up", "--detach", "--scale", "worker=4")
    (newcomer,) = set(project.workers()) - set(workers)
    wait_to_say(newcomer, "joined the crawl")
    wait_for_more_requests()

    project.compose("stop", "worker")
    for worker in (*workers, newcomer):
        assert inspect(worker)["State"]["ExitCode"] == 0
        assert "Traceback" not in said(worker)
    assert len(set(project.requests())) < PAGES
    project.stop_site()
    project.compose("down")
    project.compose("up", "--detach", "redis")
    project.start_site(PAGES, delay=0)
    wait_until(project.site_is_ready)
    project.compose("up", "--detach")

    output = project.crawler("run", urls[0], "--workers", "0", "-o", "-")
    records = [json.loads(line) for line in output.splitlines()]
    assert sorted(record["url"] for record in records) == sorted(urls)
    assert {record["status"] for record in records} == {200}
    assert set(project.requests()) == set(urls)
    assert len(project.requests()) <= PAGES + 2 * PER_HOST
    print(len(project.requests()), "requests for", PAGES, "pages")

    as_me = "--user", f"{os.getuid()}:{os.getgid()}", "--volume", f"{tmp_path}:/out"
    drain = "export", "--follow", "--drain", "-o", "/out/pages.jsonl"
    project.compose("run", "--rm", "-T", *as_me, "crawler", *drain)
    assert read_lines(tmp_path / "pages.jsonl") == records


def test_workers_share_a_volume_for_files_and_stay_for_the_next_crawl(project):
    project.compose("up", "--detach")
    workers, urls = project.workers(), project.start_site(30, delay=0)
    wait_until(project.site_is_ready)
    for flags in (["--strategy", "local"], ["--markdown", "markdown", "--warc", "warc"]):
        output = project.crawler("run", urls[0], "--workers", "0", "-o", "-", *flags)
        assert sorted(json.loads(line)["url"] for line in output.splitlines()) == sorted(urls)
        project.crawler("reset", "--yes")
    instead = "run", "--rm", "-T", "--entrypoint"
    archive = project.compose(*instead, "tar", "crawler", "-c", "markdown")
    assert run("tar", "-tf", "-", input=archive).count(".md\n") == len(urls)
    assert ".warc" in project.compose(*instead, "ls", "crawler", "warc")
    assert [inspect(worker)["State"]["Running"] for worker in workers] == [True] * 3


def test_redis_refuses_half_a_commit_until_its_log_is_repaired(project):
    project.compose("up", "--detach")
    with redis.Redis("127.0.0.1", project.port) as client:
        client.set("whole", 1)
        client.eval("redis.call('SET', 'first', 1); redis.call('SET', 'second', 1)", 0)
    project.compose("stop", "worker", "redis")
    in_redis = "run", "--rm", "-T", "redis"
    project.compose(*in_redis, "sh", "-c", "truncate --size -20 /data/appendonlydir/*.incr.aof")

    project.compose("up", "--detach", "redis")
    wait_until(lambda: "Unexpected end of file" in project.compose("logs", "redis"))

    project.compose("stop", "redis")
    manifest = "/data/appendonlydir/appendonly.aof.manifest"
    project.compose(*in_redis, "redis-check-aof", "--fix", manifest, typed="y\n")
    project.compose("up", "--detach")
    with redis.Redis("127.0.0.1", project.port) as client:
        assert client.mget("whole", "first", "second") == [b"1", None, None]


def test_pool_profile_needs_a_token_and_serves_jobs_across_a_restart(project):
    token = secrets.token_hex(12)

    def ask(path, body=None, token=token):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with closing(HTTPConnection("127.0.0.1", project.api_port, timeout=60)) as connection:
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def server():
        return project.compose("ps", "-q", "serve").strip()

    def wait_until_healthy():
        container = server()
        wait_until(
            lambda: time.sleep(1) or inspect(container)["State"]["Health"]["Status"] == "healthy"
        )

    project.compose("up", "--detach", "--scale", "worker=1")
    assert len(project.compose("ps", "-q").split()) == 2
    project.add_pool()
    project.compose("up", "--detach", "serve")
    wait_until(lambda: "needs a token" in project.compose("logs", "serve"))

    project.add_pool(CRAWL_API_TOKEN=token, SERVE_FLAGS="--allow-private")
    project.compose("up", "--detach", "--scale", "worker=0")
    urls = project.start_site(40, delay=0.1)
    wait_until(project.site_is_ready)
    wait_until_healthy()
    assert project.compose("port", "serve", "3002").strip() == f"127.0.0.1:{project.api_port}"
    assert token not in run("docker", "image", "inspect", project.image)
    assert [ask(path, token="wrong")[0] for path in ("/", "/metrics", "/v2/crawl/x")] == [401] * 3

    job = json.loads(ask("/v2/crawl", {"url": urls[0], "crawlEntireDomain": True})[1])["id"]
    project.compose("restart", "serve")
    project.crawler("seed", urls[0], "--name", "other", "--max-pages", "5")
    wait_until_healthy()
    wait_until(
        lambda: time.sleep(1) or json.loads(ask(f"/v2/crawl/{job}")[1])["status"] != "scraping"
    )
    pages = json.loads(ask(f"/v2/crawl/{job}")[1])["data"]
    assert sorted(page["metadata"]["sourceURL"] for page in pages) == sorted(urls)
    done = 'crawler_pages_total{crawl="other",result="fetched"} 5.0'
    wait_until(lambda: time.sleep(1) or done in ask("/metrics")[1])

    pools = project.compose("ps", "-q", "pool").split()
    project.compose("stop", "pool")
    assert [inspect(each)["State"]["ExitCode"] for each in pools] == [0, 0]


SHELL_SITE = """
import http.server, pathlib
pathlib.Path("/index.html").write_text("<script>document.title = `Drawn ${6 * 7}`</script>")
server = http.server.HTTPServer(("", 8000), http.server.SimpleHTTPRequestHandler)
print("ready", flush=True)
server.serve_forever()
"""


def test_image_with_a_browser_renders(project):
    project.add_browser()
    project.compose("up", "--detach")
    project.serve(SHELL_SITE)
    wait_until(project.site_is_ready)
    project.crawler("seed", f"http://{SITE}/")
    wait_until(lambda: json.loads(project.crawler("status", "--json"))["fetched"])
    (line,) = project.crawler("export").splitlines()
    assert json.loads(line)["title"] == "Drawn 42"
