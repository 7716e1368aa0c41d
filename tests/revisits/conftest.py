import contextlib
from datetime import UTC, datetime

import pytest
import redis

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.http import Reply
from crawler_project.model.task import Task
from crawler_project.processing import page
from crawler_project.reports.status import read_status
from crawler_project.store.server import Server
from tests.frontier.clock import Clock
from tests.frontier.steps import lease

HOME = "http://a.test/"


class World:
    """A real frontier and real page handling, with a clock and a site that the test sets."""

    def __init__(self, crawl, client, clock):
        self.crawl, self.client, self.clock = crawl, client, clock
        # A path's HTML, or its status.
        self.pages = {}
        self.items = {}
        self.extracted = {}
        self.has_etags = False
        # Paths whose next answer sets a cookie, and redirects to the same path.
        self.gated = set()
        self.asked = []
        self.frontier = None

    def start(self, **options):
        self.crawl.configure({"robots": False, "revisit": "10s-1000s", "per_host": 64, **options})
        self.frontier = Frontier(self.crawl, "w", 64)
        self.crawl.widen_scope([self.frontier.rules.scope.entry("seed", HOME)])
        self.crawl.add([Task(HOME)])
        self.work()

    def work(self):
        """Serve leases until none is due."""
        idle = 0
        while idle < 2 or self._has_links_left():
            leases = lease(self.frontier)
            idle = 0 if leases else idle + 1
            assert idle < 10, "links wait for ever"
            for each in leases:
                self.frontier.end(each, self.fetch(each))

    def _has_links_left(self):
        [counts] = self.crawl.snapshot()
        return not self.frontier.rules.options.max_pages and (counts.deeper or counts.queued)

    def fetch(self, leased):
        context = page.PageContext(self.frontier.rules, leased, lambda _: None, "w")
        if not context.ends_without_request():
            url, path = leased.task.url, leased.task.url.removeprefix(HOME[:-1])
            self.asked.append(path)
            answer = self.pages.get(path, 404)
            status, body = (answer, "") if isinstance(answer, int) else (200, answer)
            reply = Reply(
                status, [("content-type", "text/html"), ("location", "/closed")], body=body.encode()
            )
            if self.has_etags and status == 200:
                reply.headers.append(("etag", tag := str(hash(body))))
                if context.headers(url).get("If-None-Match") == tag:
                    reply = Reply(304, [])
            if path in self.gated:
                self.gated.remove(path)
                reply = Reply(302, [("location", path), ("set-cookie", "a=b")])
                context.redirect(url, reply)
            context.requested = True
            record = context.receive(url, reply)
            record.fetched_at = datetime.fromtimestamp(self.clock.time(), UTC).isoformat()
            context.extracted = self.extracted.get(path)
            context.read(url, reply)
            context.follow(context.found_links)
            context.items += self.items.get(path, [])
        return context.close()

    def run_for(self, seconds, step=10):
        for _ in range(seconds // step):
            self.clock.advance(step)
            self.work()

    def status(self):
        status = read_status(self.crawl)
        assert status.discovered == status.done + status.left
        return status


@pytest.fixture
def world(redis_server, monkeypatch):
    client = redis.Redis.from_url(redis_server.url)
    with (
        client,
        contextlib.closing(Clock(monkeypatch, client)) as clock,
        contextlib.closing(Server(redis_server.url)) as server,
    ):
        crawl = Crawl(server)
        crawl.open()
        yield World(crawl, client, clock)
