"""One worker logs in for all, and again when the session ends."""

import gzip
import json
import threading

import psutil
import pytest

from crawler_project import CrawlError, WebCrawler
from tests.logins.members import FIELDS, PASSWORD, Members
from tests.support.cluster import read_lines
from tests.support.docs import Page
from tests.support.site import Answer, in_turn, links, redirect
from tests.support.waiting import wait_until
from tests.worker.projects import warnings, write_project

BOX = "<form method=post><input name=user><input type=password name=password></form>"


def settings(members):
    fields = json.dumps({"user": "plum", "password": "env:PW"})
    return {"CRAWL_LOGIN": members.options[1], "CRAWL_LOGIN_FIELD": fields}


def test_example_in_the_docs(alone, site):
    members = Members(site, 60, lifetime=8)
    ours = {
        "/login ": "/enter ",
        "https://intranet.example": site.origin,
        "correct horse": PASSWORD,
    }
    page = Page(alone, "docs/logins.md", ours)
    page.run(page.blocks[0])
    rows = read_lines(alone.folder / "pages.jsonl")
    members.check({row["url"]: row for row in rows})
    assert len(rows) == 60
    assert not any(list(members.sessions.values())[:-1]), "a session was given up early"


@pytest.mark.parametrize(
    ("wall", "more"),
    [
        ("form", ("--strategy", "local", "--state", "s")),
        ("elsewhere", ("--strategy", "master", "--no-robots")),
        ("preview", ("--max-depth", 9)),
    ],
)
def test_logs_in_once_for_each_session_and_records_every_page_once(cluster, site, wall, more):
    members = Members(site, 40, lifetime=20, wall=wall)
    rows = cluster.run(site.url, *members.options, "--strict", *more)
    members.check(rows)
    assert sorted(rows) == members.urls
    assert all(left <= 0 for left in list(members.sessions.values())[:-1]), "one was given up early"
    assert members.logins == len(members.sessions) >= 3
    assert cluster.status().cut["unsafe"] == 3 * 40


def test_forbidden_pages_and_password_forms_cause_no_login(cluster, site):
    members = Members(site, 12, menu=BOX)
    members.forbidden = {f"/admin/{n}" for n in range(6)}
    site.pages["/password"] = "<title>Page</title>" + BOX
    site.pages["/"] = links("/password", *members.forbidden) + site.pages["/"]
    rows = cluster.run(site.url, *members.options, "--strict", "--per-host", 1)
    members.check(rows)
    assert members.logins == 1
    assert {rows[site.origin + path]["status"] for path in members.forbidden} == {302}
    assert rows[site.origin + "/password"]["status"] == 200


def test_page_that_ends_every_session_is_given_up(cluster, site):
    members = Members(site, 3)
    site.pages["/"] += links("/reset")
    site.pages["/reset"] = lambda hit: members.sessions.clear() or redirect("/enter")
    cluster.push(site.url)
    assert set(cluster.finish(cluster.start_worker(**settings(members)))) > set(members.urls)
    assert (cluster.status().failed_by, members.logins <= 12) == ({"login": 1}, True)


def test_wall_that_nothing_explains_fails_its_page_and_causes_no_login(cluster, site):
    members = Members(site, 3, menu="")
    members.public |= set(site.pages)
    members.forbidden = {"/a", "/b", "/c"}
    site.pages["/"] += links(*members.forbidden)
    cluster.push(site.url)
    cluster.finish(cluster.start_worker(**settings(members)))
    assert (members.logins, cluster.status().failed_by) == (1, {"login": 3})
    assert list(warnings(cluster)) == ["login-wall"]


def test_wrong_password_is_tried_once_by_the_whole_cluster(cluster, site):
    members = Members(site, 3)
    cluster.environment["PW"] = "wrong"
    workers = cluster.start_workers(2, **settings(members))
    cluster.push(site.url, site.origin + "/page/1")
    assert [worker.wait() for worker in workers] == [1, 1]
    assert all("was refused" in each.output and "Traceback" not in each.output for each in workers)
    assert (members.logins, cluster.records()) == (1, [])
    assert "was refused" in cluster.status().notes[0]
    with cluster.crawl() as crawl:
        crawl.retry_failed()
    assert cluster.status().notes == []


@pytest.mark.parametrize("cookie", ["", "visitor=1"])
def test_wrong_password_is_noticed_though_the_answer_has_no_form(cluster, site, cookie):
    form = "<form method=post action=/send><input name=user><input type=password name=password>"
    site.pages["/"] = "<title>Welcome</title><a href=/enter>Members</a>"
    site.pages["/enter"] = Answer(form, headers={"Set-Cookie": cookie})
    site.pages["/send"] = redirect("/")
    cluster.run(site.url, "--login", site.origin + "/enter", *FIELDS, exits=1)
    assert ("was refused" in cluster.last.output, site.count("/send")) == (True, 1)


def test_worker_killed_while_logging_in_does_not_block_the_others(cluster, site):
    members, has_begun, is_killed = Members(site, 5), threading.Event(), threading.Event()
    members.on_login = lambda: has_begun.set() or is_killed.wait()
    cluster.push(site.url)
    first = cluster.start_worker(**settings(members), CRAWL_LEASE_TIME=1)
    wait_until(has_begun.is_set, "the login")
    first.kill()
    is_killed.set()
    assert cluster.finish(cluster.start_worker()) == members.urls
    assert members.logins == 2


def test_spider_with_the_addon_never_sees_the_wall(cluster, site):
    members = Members(site, 20, lifetime=12, wall="form")
    answer = site.override

    def compressed(hit):
        page = answer(hit)
        if isinstance(page, Answer) and page.body:
            page.body, page.headers["Content-Encoding"] = gzip.compress(page.body.encode()), "gzip"
        return page

    site.override = compressed
    site.pages["/away"] = redirect("/logout")
    site.pages["/"] += links("/away")
    source = """
    class Mine(Base):
        name, start_urls = "site", [SITE]
        def parse_page(self, response):
            yield {"url": response.url, "title": response.css("title::text").get()}
    """
    write_project(cluster, source, SITE=site.url)
    cluster.finish(cluster.start_worker(**settings(members)))
    items = read_lines(cluster.folder / "items.jsonl")
    members.check({item["url"]: item for item in items})
    assert (len(items), site.count("/logout")) == (20, 0)


def test_secrets_are_in_no_log_record_archive_or_process_list(cluster, site):
    members, commands = Members(site, 12, lifetime=8, wall="401"), []
    members.on_login = lambda: commands.extend(
        part for each in psutil.Process().children(recursive=True)[1:] for part in each.cmdline()
    )
    site.pages["/page/9"] = Answer("<title>Page</title>", headers={"Set-Cookie": "more=s3cret"})
    debug = "-s", "LOG_LEVEL=DEBUG", "-s", "COOKIES_DEBUG=1"
    members.check(cluster.run(site.url, *members.options, "--warc", "warc", *debug))
    archive = b"".join(gzip.decompress(f.read_bytes()) for f in cluster.folder.glob("warc/*"))
    assert b"Set-Cookie: more=***" in archive
    shown = [cluster.last.output, archive.decode(), repr(cluster.records()), repr(cluster.status())]
    options = cluster.command("configure").output
    text = " ".join([*shown, *commands, options])
    assert [secret for secret in ("s3cret", *members.sessions) if secret in text] == []
    assert "user=***" in options
    with cluster.crawl() as crawl:
        assert "s3cret" not in repr(crawl.stored_options())


def test_login_keeps_the_pace_and_outlasts_a_server_error(cluster, site):
    members = Members(site, 2)
    members.public.clear()  # robots.txt is behind the wall too
    fail_once = in_turn(Answer(status=500), None)
    site.override = lambda hit: (hit.path == "/enter" and fail_once(hit)) or members.answer(hit)
    cluster.push(site.url)
    worker = cluster.start_worker(**settings(members), CRAWL_DELAY=0.1)
    assert cluster.finish(worker) == members.urls
    assert min(site.gaps()) >= 0.09


def test_login_at_a_private_address_that_no_seed_allows_is_refused(cluster, site, make_site):
    members, proxy = Members(site), make_site()
    cluster.environment["http_proxy"], cluster.environment["no_proxy"] = proxy.origin, "127.0.0.1"
    cluster.run("http://plum.example.com/", *members.options, "--no-robots", exits=1)
    assert ("blocked-address" in cluster.last.output, site.log) == (True, [])


def test_password_is_not_kept_for_another_login(crawl):
    crawl.configure({"login": "http://a.test/in", "login_field": {"password": "plum"}})
    crawl.configure({"login": "http://b.test/in"})
    assert crawl.options().login_field == ()
    with pytest.raises(CrawlError, match="needs --login"):
        crawl.configure({"login": "", "login_field": "password=plum"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--login", "http://a.test/", "--login-field", "s3cret"), "must look like NAME=VALUE"),
        (("--login", "http://a.test/", "--login-field", "a=env:NO_SUCH"), "it is not set here"),
    ],
)
def test_bad_options_are_explained(cluster, site, arguments, message):
    said = cluster.command("run", site.url, *arguments, exits=2).output
    assert (message in said, "s3cret" in said, site.log) == (True, False, [])


@pytest.mark.parametrize("option", ["login", "cookies"])
def test_threads_refuse_a_session_by_name(option):
    with pytest.raises(CrawlError, match=f"refuses the option {option}"):
        WebCrawler(**{option: "http://a.test/"})
