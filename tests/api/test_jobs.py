"""Jobs are in Redis: they outlast a server, page without loss, stay within limits, and expire."""

import contextlib
import re
import threading

import pytest

from crawler_project import service
from crawler_project.api import brief_jobs, jobs, results
from crawler_project.errors import CrawlError
from crawler_project.frontier import registry
from crawler_project.frontier.crawl import Crawl
from crawler_project.store.server import Server
from tests.api.conftest import TOKEN, Api
from tests.support.cluster import ROOT
from tests.support.redis_groups import RedisCluster
from tests.support.site import Answer, links
from tests.support.waiting import wait_until

NOWHERE = "http://pots.test/"


def swept_until(api, condition):
    wait_until(lambda: api.jobs.sweep({}) or condition())


def test_example_runs_and_its_jobs_outlast_a_kill(alone, site):
    def serve():
        server = alone.start_command("serve", "--port", 0, "--allow-private", "--state", "state")
        server.wait_to_say("Serving at")
        return server, Api(re.search(r"Serving at (\S+)", server.output)[1])

    site.grow_tree(5)
    alone.environment["CRAWL_API_TOKEN"] = TOKEN
    first, api = serve()
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1]
    code = code.replace("http://localhost:3002", api.url).replace("https://example.com", site.url)
    (alone.folder / "example.py").write_text(code)
    example = alone.start("example")
    assert example.wait() == 0 and all(url in example.output for url in site.urls), example.output

    job = api.start("crawl", url=site.url, delay=0.2).removeprefix(api.url)
    first.kill()
    second, api = serve()
    assert sorted(page["metadata"]["url"] for page in api.wait(job)["data"]) == site.urls
    second.popen.terminate()
    second.wait()
    assert TOKEN not in first.output + second.output and "Traceback" not in second.output


def test_paging_on_a_cluster_while_the_job_runs(
    make_redis, make_cluster, make_api, make_site, monkeypatch
):
    def serve(hit):
        if hit.path == "/late":
            go_on.wait(60)
        return "<p>A page"

    monkeypatch.setattr(results, "ANSWER_SIZE", 1000)
    nodes, go_on = RedisCluster(make_redis), threading.Event()
    make_cluster(nodes.url).start("tests.api.pool", "work")
    api, urls = make_api(nodes.url, allow_private=True), []
    for site in [make_site(f"127.0.0.{n}") for n in range(1, 7)]:
        site.pages = dict.fromkeys(("/a", "/b", "/c", "/late"), serve)
        urls += site.urls
    job = api.start("batch/scrape", urls=urls)
    wait_until(lambda: api.ask("GET", job)["completed"] == 18)

    def follow(url):
        page = api.ask("GET", url)
        assert page["data"], "`next` led to nothing"
        found = [each["metadata"]["url"] for each in page["data"]]
        return found + (follow(page["next"]) if "next" in page else [])

    assert len(set(follow(job))) == 18
    first = api.ask("GET", job)
    go_on.set()
    api.wait(job)
    early = [each["metadata"]["url"] for each in first["data"]]
    assert first["status"] == "scraping" and sorted(early + follow(first["next"])) == sorted(urls)


def test_job_with_no_worker_says_so(no_worker):
    assert "No worker" in no_worker.ask("GET", no_worker.start("crawl", url=NOWHERE))["warning"]
    assert "No worker" in no_worker.refusal(408, "scrape", url=NOWHERE, timeout=50)


def test_scrape_gives_up_early_unless_the_servers_own_worker_is_starting(no_worker, monkeypatch):
    monkeypatch.setattr(brief_jobs, "_WORKER_WITHIN", 0)
    assert "No worker" in no_worker.refusal(503, "scrape", url=NOWHERE)
    monkeypatch.setattr(no_worker.jobs, "has_own_pool", True)
    no_worker.refusal(408, "scrape", url=NOWHERE, timeout=200)


def test_same_key_and_request_give_the_same_job(no_worker):
    def start(key, limit=1):
        body = {"url": NOWHERE, "limit": limit}
        return no_worker.ask("POST", "/v2/crawl", body, x_idempotency_key=key)["id"]

    assert start("a") == start("a") and len({start("a"), start("b"), start("a", 2)}) == 3


def test_servers_share_jobs_and_their_limit(redis_server, make_api):
    one, other = (make_api(redis_server.url, jobs=2, pages=3) for _ in range(2))
    job = one.start("crawl", url=NOWHERE).removeprefix(one.url)
    other.start("batch/scrape", urls=[NOWHERE])
    assert "2 jobs" in one.refusal(429, "scrape", url=NOWHERE)
    assert "3 pages" in one.refusal(400, "crawl", url=NOWHERE, limit=4)
    assert "3 URLs" in one.refusal(400, "batch/scrape", urls=[NOWHERE] * 4)
    other.ask("DELETE", job)
    assert one.ask("GET", job)["status"] == "cancelled" and one.start("crawl", url=NOWHERE)


def test_nothing_is_left_of_expired_abandoned_or_brief_jobs(redis_server, make_api, monkeypatch):
    def die(crawl, *arguments):
        crawl.open()
        raise SystemExit

    monkeypatch.setattr(jobs, "_DELETE_AFTER", 0)
    api = make_api(redis_server.url, keep_seconds=0.2)
    job = api.start("crawl", url=NOWHERE)
    api.ask("DELETE", job)
    api.refusal(408, "map", url=NOWHERE, timeout=1)
    monkeypatch.setattr(jobs, "_ABANDONED_AFTER", 0)
    monkeypatch.setattr(service, "start_job", die)
    with pytest.raises(SystemExit):
        api.jobs.start(jobs.Plan(None, {}, []))
    swept_until(api, lambda: redis_server.client.keys() == [b"crawler-project:{jobs}:sizes"])
    assert redis_server.client.hgetall("crawler-project:{jobs}:sizes") == {b"all": b"0"}
    api.ask("GET", job, status=404)


def test_job_that_stores_too_much_is_stopped(pool, make_api, site):
    api = make_api(pool.url, allow_private=True, stored_bytes=2**30)
    small = make_api(pool.url, allow_private=True, stored_bytes=1000)
    site.pages = {"/": "clay " * 1000 + links("/slow"), "/slow": Answer(delay=30)}
    job = api.start("crawl", url=site.url)
    wait_until(lambda: api.ask("GET", job)["completed"])
    stopped = small.ask("GET", job.removeprefix(api.url))
    assert (stopped["status"], len(stopped["data"])) == ("failed", 1)
    assert "250 bytes" in stopped["error"]
    assert "1,000 bytes" in small.refusal(429, "crawl", url=site.url)


def crawl_of(server, job):
    crawl = Crawl(server, "job-" + job.rpartition("/")[2])
    assert crawl.find()
    return crawl


def test_dashboard_resumes_only_a_running_job_and_retries_none(redis_server, make_api):
    def press(button):
        return api.send("POST", f"/{button}?crawl={crawl.name}", x_crawler_dashboard="1").status

    api = make_api(redis_server.url)
    job = api.start("crawl", url=NOWHERE)
    with contextlib.closing(Server(redis_server.url)) as server:
        crawl = crawl_of(server, job)
        wait_until(lambda: press("pause") == 200)
        assert (press("resume"), press("retry")) == (200, 409)
        api.ask("DELETE", job)
        assert (press("resume"), service.status(crawl).state) == (409, "paused")


def test_reset_of_an_ended_job_makes_room(redis_server, make_api):
    api = make_api(redis_server.url, stored_bytes=100)
    job = api.start("crawl", url=NOWHERE)
    assert api.ask("GET", job)["status"] == "failed"
    api.refusal(429, "crawl", url=NOWHERE)
    with contextlib.closing(Server(redis_server.url)) as server:
        service.reset(crawl_of(server, job))
    api.jobs.sweep({})
    assert api.start("crawl", url=NOWHERE)


def test_job_that_cannot_be_read_keeps_no_other_from_expiring(redis_server, make_api):
    api = make_api(redis_server.url, keep_seconds=0)
    broken, other = started = [api.start("crawl", url=NOWHERE) for _ in range(2)]
    with contextlib.closing(Server(redis_server.url)) as server:
        for job in started:
            api.ask("DELETE", job)
        crawl_of(server, broken).home.run("set", "format", 9)
        redis_server.client.zadd("crawler-project:{jobs}:expiry", {broken.rpartition("/")[2]: 1})
        crawl = crawl_of(server, other)
        with pytest.raises(CrawlError, match="format 9"):
            api.jobs.sweep({})
        assert not crawl.find()


def test_id_reaches_only_a_job_of_its_kind(redis_server, make_api):
    api = make_api(redis_server.url)
    with contextlib.closing(Server(redis_server.url)) as server:
        for name in ("site", "job-mine"):
            Crawl(server, name).open()
        crawl_id = api.start("crawl", url=NOWHERE).rpartition("/")[2]
        for path in ("crawl/site", "crawl/mine", "crawl/job-mine", f"batch/scrape/{crawl_id}"):
            api.ask("GET", f"/v2/{path}", status=404)
            api.ask("DELETE", f"/v2/{path}", status=404)
        assert len(registry.names(server)) == 3


def test_redis_outage_is_a_503_until_it_ends(redis_server, make_api):
    api = make_api(redis_server.url)
    job = api.start("crawl", url=NOWHERE)
    redis_server.kill()
    assert "Cannot reach Redis" in api.refusal(503, "scrape", url=NOWHERE)
    api.ask("GET", job, status=503)
    assert api.send("GET", "/healthz").status == 503
    redis_server.start()
    assert api.ask("GET", job)["status"] == "scraping"
