"""A crawl without sockets: real contexts and a real frontier, around a site that is a function."""

import random
from urllib.parse import parse_qsl, urlsplit

import pytest

from crawler_project.frontier import traps
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.http import Reply
from crawler_project.model.task import Task
from crawler_project.options import Options
from crawler_project.processing.page import PageContext
from crawler_project.rules.crawl import Rules
from crawler_project.strategies.memory import MemoryFrontier

ORIGIN = "http://site.test"


class Walk:
    """A subclass has `start`, `lease` and `held`."""

    def __init__(self):
        self.asked = []
        random.seed(1)

    def run(self, site, most=5000):
        """Crawl until nothing is left, or `most` requests are made."""
        while len(self.asked) < most and (leases := self.lease()):
            for lease in leases:
                self.frontier.end(lease, self.work(site, lease))
        return self.asked

    def work(self, site, lease):
        context = PageContext(self.frontier.rules, lease, self.frontier.start, "worker")
        if not context.ends_without_request():
            url = lease.task.url
            self.asked.append(url.removeprefix(ORIGIN))
            parts = urlsplit(url)
            answer = site(parts.path, dict(parse_qsl(parts.query)))
            kind, body = (
                answer if isinstance(answer, tuple) else ("text/html; charset=utf-8", answer)
            )
            reply = Reply(404 if body is None else 200, [("Content-Type", kind)])
            reply.body = (body or "").encode()
            context.downloaded(url, reply)
            context.receive(url, reply)
            context.read(url, reply)
            context.follow(context.found_links)
        return context.close()


class InRedis(Walk):
    """Two workers take turns, so each sees only half of the pages."""

    def __init__(self, crawl):
        super().__init__()
        self.crawl = crawl

    def start(self, **options):
        self.crawl.configure({"robots": False, **options})
        self.crawl.widen_scope([f"seed {ORIGIN}/"])
        self.crawl.add([Task(ORIGIN + "/")])
        self.frontier, self._other = (Frontier(self.crawl, name, 50) for name in ("one", "two"))
        return self

    def lease(self):
        for _ in range(4):
            list(self.frontier.exchange(leasing=False))
            self.frontier, self._other = self._other, self.frontier
            self.frontier.hurry()
            if leases := [each for batch in self.frontier.exchange() for each in batch]:
                return leases
        return []

    def held(self):
        return traps.held_patterns(self.crawl.home, 1000)


class InMemory(Walk):
    def start(self, **options):
        seen = {ORIGIN + "/"}
        rules = Rules(Options(robots=False, **options), [f"seed {ORIGIN}/"])
        self.frontier = MemoryFrontier(rules, lambda key: not (key in seen or seen.add(key)))
        self.frontier.put(Task(ORIGIN + "/"))
        return self

    def lease(self):
        return list(iter(self.frontier.get_nowait, None))

    def held(self):
        return self.frontier.traps.held_patterns()


@pytest.fixture
def in_redis(crawl):
    return InRedis(crawl)


@pytest.fixture(params=["redis", "memory"])
def walk(request):
    return request.getfixturevalue("in_redis") if request.param == "redis" else InMemory()
