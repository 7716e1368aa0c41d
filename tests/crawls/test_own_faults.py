"""A fault of the worker's proxy, resolver or network costs no page, and is reported."""

import re
import socket
import threading
import time

import pytest

from crawler_project import CrawlError, WebCrawler
from crawler_project.model.lease import Lease
from crawler_project.model.task import Task
from crawler_project.processing.uplink import Failure, Uplink, Verdict
from tests.support.cluster import read_lines
from tests.support.redis_server import free_port
from tests.support.site import Answer, links
from tests.support.web import HANG_UP, Web
from tests.worker.projects import warnings, write_project

# Every name under .test is at 127.0.0.1, unless the file "no-resolver" exists.
STUB_RESOLVER = """
import os, socket
real = socket.getaddrinfo

def getaddrinfo(host, *rest, **more):
    if host != "127.0.0.1" and (os.path.exists("no-resolver") or host.startswith("typo")):
        raise socket.gaierror(socket.EAI_NONAME, "unknown")
    return real("127.0.0.1", *rest, **more)

socket.getaddrinfo = getaddrinfo
"""


def good(rows):
    return sorted(row["url"] for row in rows if row["status"] == 200)


def all_fetched(cluster):
    return good(record.as_dict() for record in cluster.records())


@pytest.mark.parametrize("hosts", [1, 20])
@pytest.mark.parametrize("fault", ["refuses", "hangs up"])
def test_worker_with_a_dead_proxy_leaves_its_pages_to_the_others(cluster, make_site, hosts, fault):
    web = Web(make_site(), hosts, 200 // hosts, delay=0.1)
    broken = make_site()
    broken.override = lambda hit: HANG_UP
    cluster.configure(retries=0 if hosts > 1 else 1)
    cluster.environment["http_proxy"] = web.proxy
    (healthy,) = cluster.start_workers(1, CONCURRENT_REQUESTS=3)
    cluster.push(*web.seeds)
    web.site.wait_for_requests(hosts + 3)
    port = free_port() if fault == "refuses" else broken.port
    cluster.environment["http_proxy"] = f"http://ann:secret@127.0.0.1:{port}"
    (sick,) = cluster.start_workers(1)
    cluster.finish(healthy, sick)
    assert all_fetched(cluster) == web.urls
    assert list(warnings(cluster)) == ["sick-worker"]
    (example,) = warnings(cluster)["sick-worker"].examples
    assert f"-{sick.pid}-" in example
    assert f"proxy 127.0.0.1:{port}" in example
    assert "cannot reach any host" in sick.output
    assert "secret" not in sick.output + example


@pytest.mark.parametrize(
    "answer", [HANG_UP, Answer(status=500), Answer(status=503)], ids=["hangs up", 500, 503]
)
def test_cut_uplink_costs_no_try(crawl_site, make_site, answer):
    web = Web(make_site(), 12, 3)
    web.link_from_first_seed()
    web.fail_after(8, answer, seconds=3)
    rows = crawl_site(web.seeds[0], {"http_proxy": web.proxy}, scope="any", retries=0)
    assert web.failures
    assert good(rows.values()) == web.urls
    assert {row["attempts"] for row in rows.values()} == {1}


def test_worker_in_doubt_leaves_the_last_page_to_the_others():
    uplink, url, failed_at = Uplink(), "http://a.test/last", time.monotonic() - 10
    uplink.learn(["http://a.test"], failed_at - 1)
    failure = Failure(url, None, "", failed_at, failed_at, False, False, Lease("1", Task(url)))
    assert uplink.judge(failure) is Verdict.OURS
    uplink.forget(failure)
    assert uplink.room(in_flight=0) == 0


def test_sick_worker_is_found_on_one_slow_host(cluster, make_site):
    web, broken = Web(make_site(), 1, 4), make_site()
    broken.override = lambda hit: HANG_UP
    cluster.configure(retries=0, delay=2.6)
    cluster.environment["http_proxy"] = web.proxy
    (healthy,) = cluster.start_workers(1)
    cluster.push(*web.seeds)
    web.site.wait_for_requests(2)
    cluster.environment["http_proxy"] = broken.origin
    cluster.finish(healthy, cluster.start_worker())
    assert all_fetched(cluster) == web.urls


@pytest.mark.parametrize(
    "last", [Answer(), Answer(status=429, headers={"Retry-After": 600})], ids=["down", "held"]
)
def test_broken_page_fails_though_no_other_host_can_be_asked(crawl_site, site, make_site, last):
    other = make_site("127.0.0.2")
    other.pages["/"] = last
    other.override = lambda hit: HANG_UP if hit.path == "/robots.txt" and other.hits else None
    site.pages = {"/slow": Answer(links("/bad"), delay=1), "/bad": HANG_UP}
    site.pages["/"] = links("/slow", other.url)
    rows = crawl_site(site.url, scope="any", retries=0)
    assert rows[site.url + "bad"]["error"].startswith("connection")


@pytest.mark.parametrize(
    "answer", [Answer(status=407), Answer(status=503, headers={"Retry-After": 1})], ids=[407, 503]
)
def test_hosts_own_refusal_through_a_proxy_is_not_taken_for_ours(cluster, site, answer):
    web = Web(site, 2, 3)
    relay = site.override
    site.override = lambda hit: answer if hit.path.endswith("/2") else relay(hit)
    cluster.environment["http_proxy"] = web.proxy
    cluster.run(*web.seeds, "--retries", 0)
    assert (cluster.status().failed, warnings(cluster)) == (2, {})


def test_hosts_of_one_domain_vouch_for_each_other(cluster, site):
    web = Web(site, 3, 6, name="http://{}.shop.test/")
    web.fail_after(8, HANG_UP, seconds=2)
    cluster.environment["http_proxy"] = web.proxy
    assert good(cluster.run(*web.seeds, "--retries", 0).values()) == web.urls


def test_addon_and_its_pipelines_downloads_wait_for_the_uplink(cluster, make_site):
    web = Web(make_site(), 3, 2)
    write_project(
        cluster,
        """
        class Mine(Base):
            name = "site"

            async def parse_page(self, response):
                if path(response) == "/1":
                    file = await self.crawler.engine.download_async(response.follow("/file"))
                    yield {"status": file.status}
        """,
        "RETRY_ENABLED = False",
    )
    cluster.environment["http_proxy"] = web.proxy
    web.fail_after(6, HANG_UP, seconds=2)
    cluster.push(*web.seeds)
    assert cluster.start_worker().wait() == 0
    assert web.failures
    assert (all_fetched(cluster), cluster.status().failed) == (web.urls, 0)
    assert read_lines(cluster.folder / "items.jsonl") == [{"status": 404}] * 3
    assert list(warnings(cluster)) == ["offline"]


def test_run_that_stays_offline_exits_with_1_and_can_be_resumed(alone, make_site):
    web = Web(make_site(), 4, 10)
    web.fail_after(8, HANG_UP, seconds=1000)
    alone.environment["http_proxy"] = web.proxy
    said = alone.command("run", *web.seeds, "--give-up-after", 2, exits=1).output
    assert "No host could be reached" in said
    assert f"proxy {web.site.host}" in said
    state = re.search(r"Resume it with: crawler run --state (\S+)", said)[1]
    web.mend()
    assert good(alone.run("--state", state, "--strict", exits=3).values()) == web.urls
    assert "Warning offline" in alone.last.output


def test_threads_that_stay_offline_raise(make_site, monkeypatch):
    web = Web(make_site(), 4, 10)
    web.link_from_first_seed()
    web.fail_after(12, HANG_UP, seconds=1000)
    monkeypatch.setenv("http_proxy", web.proxy)
    monkeypatch.setenv("no_proxy", "localhost")
    crawler = WebCrawler(4, False, give_up_after=1)
    with pytest.raises(CrawlError, match="No host could be reached"):
        crawler.crawl(web.seeds[0])
    assert crawler.errors == {}


def test_resolver_that_fails_costs_no_host_and_a_wrong_name_still_fails(cluster, site):
    hosts = [f"http://site{n}.test:{site.port}/" for n in range(6)]
    typo, flag = f"http://typo.test:{site.port}/", cluster.folder / "no-resolver"

    def front(hit):
        if not hit.headers["host"].startswith("site0."):
            return ""
        flag.touch()  # this connection stays open, and goes on working
        threading.Timer(2, flag.unlink).start()
        return links(*hosts, typo)

    site.pages["/"] = front
    (cluster.folder / "sitecustomize.py").write_text(STUB_RESOLVER)
    rows = cluster.run(hosts[0], "--scope", "any", "--allow-private", "--retries", 0)
    assert (good(rows.values()), rows[typo]["error"][:4]) == (hosts, "dns:")
    assert "the resolver finds no address" in cluster.last.output


def test_name_that_has_answered_is_tried_again_whatever_the_resolver_says(site, monkeypatch):
    real, lookups = socket.getaddrinfo, []

    def getaddrinfo(host, *rest, **more):
        lookups.append(host)
        if len(lookups) == 2:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return real("127.0.0.1", *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setenv("no_proxy", "*")
    site.pages = {"/": links("/a", "/b"), "/a": Answer(delay=0.3), "/b": Answer(delay=0.3)}
    crawler = WebCrawler(2, robots=False)  # each thread looks the name up
    assert (len(crawler.crawl(f"http://one.test:{site.port}/")), crawler.errors) == (3, {})
    assert len(lookups) >= 2


def test_worker_without_file_descriptors_loses_no_page(cluster, make_site):
    web = Web(make_site(), 50, 2, delay=0.1)
    cluster.configure(retries=0)
    cluster.environment["http_proxy"] = web.proxy
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))"
    (cluster.folder / "sitecustomize.py").write_text(limit)
    (worker,) = cluster.start_workers(1)
    cluster.push(*web.seeds)
    assert worker.wait() == 0, worker.output
    assert "Too many open files" in worker.output
    assert all_fetched(cluster) == web.urls


def test_crawl_in_which_nothing_answers_names_the_proxy_and_keeps_its_state(alone):
    port = free_port()
    alone.environment["http_proxy"] = f"http://127.0.0.1:{port}"
    rows = alone.run("http://one.test/", "http://two.test/", "--give-up-after", 1, exits=1)
    assert all(f"the proxy 127.0.0.1:{port} cannot be used" in r["error"] for r in rows.values())
    assert f"Nothing could be crawled. Check the proxy 127.0.0.1:{port}" in alone.last.output
    assert "crawler retry-failed --state" in alone.last.output


def test_crawl_in_which_no_name_has_an_address_names_the_resolver(alone):
    (alone.folder / "sitecustomize.py").write_text(STUB_RESOLVER)
    (alone.folder / "no-resolver").touch()
    alone.run("http://one.test/", "http://two.test/", "--give-up-after", 1, exits=1)
    assert "check this machine's resolver" in alone.last.output


def test_proxy_that_wants_a_password_gives_no_page(crawl_site, site):
    site.override = lambda hit: Answer(status=407)
    rows = crawl_site("http://one.test/", {"http_proxy": site.origin}, give_up_after=1)
    assert "cannot be used (HTTP 407)" in rows["http://one.test/"]["error"]


def test_dead_hosts_are_charged_and_raise_no_warning(cluster, site):
    port = free_port()
    dead = [f"http://127.0.0.{n}:{port}/" for n in range(2, 12)]
    rows = cluster.run(site.grow_tree(3).url, *dead, "--give-up-after", 2)
    assert (good(rows.values()), cluster.status().failed_by) == (site.urls, {"connection": 10})
    assert warnings(cluster) == {}


@pytest.mark.parametrize("failing", [1, 2])
def test_run_keeps_its_state_if_over_a_tenth_failed(alone, site, failing):
    site.grow_tree(10, branches=10)
    site.pages |= {f"/page/{n + 1}": Answer(status=500) for n in range(failing)}
    alone.run(site.url, "--retries", 0)
    kept = re.search(r"crawler retry-failed --state (\S+)", alone.last.output)
    assert bool(kept) == bool(list((alone.folder / "tmp").iterdir())) == (failing == 2)
    if kept:
        site.grow_tree(10, branches=10)
        alone.command("retry-failed", "--state", kept[1])
        assert good(alone.run("--state", kept[1]).values()) == site.urls


def test_exception_in_a_robots_fetch_ends_it_at_once(site, monkeypatch):
    def broken(body):
        raise ValueError("odd file")

    monkeypatch.setattr("crawler_project.rules.robots.robots_text", broken)
    site.grow_tree(2).pages["/robots.txt"] = "User-agent: *"
    crawler = WebCrawler(2)
    assert crawler.crawl(site.url) == set()
    assert crawler.errors[site.url].startswith("crashed: ValueError('odd file')")
    assert site.count("/robots.txt") == 1


def test_exception_in_a_workers_robots_fetch_ends_it_at_once(cluster, site):
    source = """
        import crawler_project.rules.robots
        crawler_project.rules.robots.robots_text = lambda body: 1 / 0

        class Mine(Base):
            name = "site"
    """
    write_project(cluster, source, kind="site")
    site.grow_tree(2).pages["/robots.txt"] = "User-agent: *"
    cluster.push(site.url)
    assert cluster.start_worker().wait() == 0
    assert (cluster.status().failed_by, site.count("/robots.txt")) == ({"crashed": 1}, 1)


@pytest.mark.parametrize("answer", [Answer(status=503), HANG_UP], ids=["503", "hangs up"])
def test_robots_txt_that_cannot_be_fetched_again_stays_in_force(cluster, site, answer):
    site.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /no",
        "/": links("yes", "no"),
        "/yes": "",
    }
    cluster.run(site.url)
    site.pages["/robots.txt"] = answer
    rows = cluster.run("--again")
    assert [rows[site.url + path]["status"] for path in ("yes", "no")] == [200, None]
    assert cluster.status().failed == 0
    # With no answer, the worker may check its own uplink, at a host that the first run reported.
    assert site.count("/robots.txt") in ((2, 3) if answer is HANG_UP else (2,))


def test_cookie_lives_by_redis_clock_when_a_workers_clock_is_wrong(cluster, site):
    site.pages = {"/": Answer(links("a"), headers={"Set-Cookie": "k=1; Max-Age=600"}), "/a": ""}
    slow_clock = "import time\nreal = time.time\ntime.time = lambda: real() - 86400"
    (cluster.folder / "sitecustomize.py").write_text(slow_clock)
    cluster.run(site.url, "--max-pages", 1)
    (cluster.folder / "sitecustomize.py").unlink()
    cluster.run("--max-pages", 2)
    assert site.hits[-1].headers["cookie"] == "k=1"
