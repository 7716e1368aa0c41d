"""Scrapy's debugging commands work on their own, and neither need nor touch the crawl."""

import socket
import sys

from tests.support.site import links, redirect
from tests.worker.projects import write_project

SPIDER = '''
class Mine(Base):
    name = "site"

    def parse_page(self, response):
        yield {"title": response.css("title::text").get()}

    def checked(self, response):
        """
        @url %s
        @returns items 1 1
        @scrapes title
        """
        yield from self.parse_page(response)
'''
BROWSER = """
import shutil, sys
shutil.copy(sys.argv[1].removeprefix("file://"), "viewed.html")
"""


def run_commands(cluster, site, kind):
    site.pages = {"/old": redirect("/look"), "/look": "<title>A look</title>" + links("/next")}
    url = site.origin + "/old"
    write_project(cluster, SPIDER % url, kind=kind)
    (cluster.folder / "browser.py").write_text(BROWSER)
    cluster.environment["BROWSER"] = f"{sys.executable} browser.py %s"
    code = "response.css('title::text').get().upper()"
    commands = {
        ("shell", "--spider", "site", url, "-c", code): ["A LOOK"],
        ("fetch", "--spider", "site", url): ["<title>A look"],
        ("view", "--spider", "site", url): [],
        ("parse", "--spider", "site", "--nocolour", url): ["{'title': 'A look'}", "/next>"],
        ("check", "site"): ["Ran 2 contracts", "OK"],
    }
    if kind == "addon":
        commands["fetch", url] = ["<title>A look"]
    processes = [cluster.start("scrapy", *command) for command in commands]
    for process, expected in zip(processes, commands.values(), strict=True):
        assert process.wait(60) == 0, process.output
        assert "Traceback" not in process.output, process.output
        assert all(text in process.output for text in expected), process.output
    assert "A look" in (cluster.folder / "viewed.html").read_text()
    assert set(site.paths) == {"/old", "/look"}


def test_commands_need_no_redis(make_cluster, site, kind):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        run_commands(make_cluster(f"redis://127.0.0.1:{refusing.getsockname()[1]}"), site, kind)


def test_commands_leave_the_crawl_alone(cluster, redis_server, site, kind):
    cluster.configure(delay=1)
    cluster.push(site.origin + "/seed")
    client = redis_server.client
    before = {key: client.dump(key) for key in client.scan_iter()}
    run_commands(cluster, site, kind)
    assert {key: client.dump(key) for key in client.scan_iter()} == before


def test_runspider_is_a_worker(cluster, project, site, kind):
    project("class Mine(Base):\n    name = 'site'", kind=kind)
    if kind == "site":  # it needs no project
        del cluster.environment["SCRAPY_SETTINGS_MODULE"]
    cluster.push(site.grow_tree(5).url)
    assert cluster.finish(cluster.start("scrapy", "runspider", "spider.py")) == site.urls
