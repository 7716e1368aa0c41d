"""Under --max-depth, depth is the shortest way, in whatever order the pages come in."""

import contextlib
import random
from collections import deque

import pytest

from crawler_project import strategies
from crawler_project.frontier import levels, rounds
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.records import read_records
from crawler_project.frontier.seeding import add_seeds
from crawler_project.frontier.shard import Shard
from crawler_project.model.http import Reply
from crawler_project.model.outcome import Done
from crawler_project.model.task import Task
from crawler_project.options import Options
from crawler_project.processing.page import PageContext
from crawler_project.reports.status import read_status
from crawler_project.rules.crawl import Rules
from crawler_project.seeds.syntax import Seed
from crawler_project.store.server import Server
from crawler_project.strategies import local
from crawler_project.strategies.memory import MemoryFrontier
from crawler_project.strategies.producer import Producer
from tests.frontier.clock import Clock
from tests.frontier.steps import commit
from tests.support.site import links

A = "http://a.test/"
OPTIONS = {"robots": False, "scope": "any"}


def random_web(seed, size=70):
    """Map each URL to its links, or to the target of its redirect."""
    chance = random.Random(seed)
    urls = [A, *(f"http://h{n % 5}.test/{n}" for n in range(1, size))]
    web = {url: chance.sample(urls, 3) for url in urls}
    return web | {urls[n]: chance.choice(urls[n + 1 :]) for n in range(1, size - 1, 3)}


def shortest_ways(web, limit):
    depths, todo = {}, deque([(A, 0)])
    while todo:
        url, depth = todo.popleft()
        if url not in depths and depth <= limit:
            depths[url] = depth
            if isinstance(web[url], str):
                todo.appendleft((web[url], depth))
            else:
                todo.extend((link, depth + 1) for link in web[url])
    return depths


def visit(frontier, lease, page, fails=False):
    """End the lease as a worker does. `page` is links, a redirect's target, or a body."""
    url = lease.task.url
    context = PageContext(frontier.rules, lease, frontier.start, "w", frontier.raw_links)
    if isinstance(page, str):
        reply = Reply(302, headers=[("location", page)])
    else:
        body = page if isinstance(page, bytes) else links(*page).encode()
        reply = Reply(200, headers=[("content-type", "text/html")], body=body)
    context.downloaded(url, reply)
    if fails:
        context.retry(lease.task, 3)
    else:
        context.redirect(url, reply)
        context.receive(url, reply)
        context.read(url, reply)
        context.follow(context.page.links if context.page else [])
    outcome = context.close()
    frontier.end(lease, outcome)
    return outcome


class InRedis:
    def __init__(self, crawl, clock, folder, **options):
        self.crawl, self.clock, self.folder = crawl, clock, folder
        crawl.configure(OPTIONS | options)
        self.producer = Producer(crawl) if options.get("strategy") == "master" else None
        add_seeds(crawl, crawl.options(), [Seed(A)])
        self.workers, self.in_flight = [], []
        self.restart()

    def restart(self):
        """Replace the workers, as after a kill."""
        self.close()
        self.crawl.reclaim_all()
        self.workers = [strategies.join(self.crawl, name, 8, self.folder) for name in "vw"]
        self.in_flight = []

    def close(self):
        for worker in self.workers:
            worker.close()

    def lease(self):
        self.clock.advance(0.3)
        if self.producer:
            self.producer._step()
        for worker in self.workers:
            worker.hurry()
            self.in_flight += [(worker, each) for batch in worker.exchange() for each in batch]

    def run(self, web, seed=0, until=lambda: False):
        chance = random.Random(seed)
        for _ in range(2000):
            self.lease()
            if until() or (not self.in_flight and self.finished()):
                return self.depths()
            chance.shuffle(self.in_flight)
            for worker, lease in [self.in_flight.pop() for _ in self.in_flight[::3]]:
                fails = not lease.task.retries and chance.random() < 0.1
                self.note(visit(worker, lease, web[lease.task.url], fails))
        pytest.fail("The crawl does not end.")

    def note(self, outcome):
        pass

    def finished(self):
        return self.crawl.finished(self.crawl.options().max_pages)

    def depths(self):
        return {record.url: record.depth for record in read_records(self.crawl)}


class InMemory(InRedis):
    def __init__(self, clock, **options):
        seen = {A}
        self.clock, self.in_flight, self.recorded = clock, [], {}
        self.frontier = MemoryFrontier(
            Rules(Options(**OPTIONS, **options)), lambda key: key not in seen and not seen.add(key)
        )
        self.frontier.rules.widen([self.frontier.rules.scope.entry("seed", A)])
        self.frontier.put(Task(A))

    def lease(self):
        self.clock.advance(0.3)
        self.in_flight += [(self.frontier, each) for each in iter(self.frontier.get_nowait, None)]

    def note(self, outcome):
        if isinstance(outcome.step, Done):
            self.recorded[outcome.step.record.url] = outcome.step.record.depth

    def finished(self):
        return self.frontier.finished

    def depths(self):
        return self.recorded


@pytest.fixture
def start(redis_server, monkeypatch, tmp_path):
    with contextlib.ExitStack() as stack:
        clock = stack.enter_context(contextlib.closing(Clock(monkeypatch, redis_server.client)))
        monkeypatch.setattr(local, "time", clock)

        def start(kind="shared", shards=1, **options):
            if kind == "memory":
                return InMemory(clock, **options)
            server = stack.enter_context(contextlib.closing(Server(redis_server.url)))
            server.shards = shards
            crawl = Crawl(server)
            crawl.open()
            if kind == "bloom":
                kind, options = "master", options | {"dedupe": "bloom", "bloom_capacity": 1000}
            driver = InRedis(crawl, clock, tmp_path, strategy=kind, **options)
            return stack.enter_context(contextlib.closing(driver))

        yield start


STRATEGIES = ["shared", "master", "bloom", "local"]


@pytest.mark.parametrize(
    ("kind", "shards"), [("memory", 1), *((kind, n) for kind in STRATEGIES for n in (1, 3))]
)
def test_depth_is_the_shortest_way(start, kind, shards):
    web, driver = random_web(1), start(kind, shards, max_depth=5)
    wanted = shortest_ways(web, 5)
    assert 30 < len(wanted) < len(shortest_ways(web, 99))
    assert driver.run(web, seed=shards) == wanted
    if kind != "memory":
        status = read_status(driver.crawl)
        assert (status.state, status.discovered) == ("finished", status.done)
        assert not driver.crawl.server.call("", "KEYS", "*deeper*")


@pytest.mark.parametrize("kind", [*STRATEGIES, "memory"])
def test_redirect_is_a_shorter_way_than_a_link_that_came_first(start, kind):
    web = {A: [A + "a", A + "b"], A + "a": [A + "c"], A + "b": A + "c", A + "c": [A + "d"]}
    driver = start(kind, max_depth=2, per_host=1)
    assert driver.run(web | {A + "d": []}) == shortest_ways(web | {A + "d": []}, 2)


@pytest.mark.parametrize("kind", STRATEGIES)
@pytest.mark.parametrize("script", ["level_read", "level_done"])
@pytest.mark.parametrize("redis_has_it", [True, False])
def test_kill_while_a_level_is_queued_changes_nothing(
    start, monkeypatch, kind, script, redis_has_it
):
    web, driver, run = random_web(1), start(kind, max_depth=3), Shard.run

    def dying(shard, name, *arguments, **keywords):
        if name == script and len(driver.depths()) > 3:
            if redis_has_it:
                run(shard, name, *arguments)
            raise InterruptedError
        return run(shard, name, *arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Shard, "run", dying)
        driver.run(web)
    driver.restart()
    assert driver.run(web) == shortest_ways(web, 3)


@pytest.mark.parametrize("kind", ["shared", "memory"])
def test_pages_of_a_nested_sitemap_have_depth_1(start, kind):
    def sitemap(root, entry, url):
        return f"<{root}><{entry}><loc>{url}</loc></{entry}></{root}>".encode()

    web = {A: [A + "a"], A + "a": [A + "b"], A + "b": [A + "c"], A + "c": []}
    for n in range(3):
        web[f"{A}{n}.xml"] = sitemap("sitemapindex", "sitemap", f"{A}{n + 1}.xml")
    web[A + "3.xml"] = sitemap("urlset", "url", A + "b")
    driver, first = start(kind, max_depth=2), Task(A + "0.xml", sitemap=True)
    driver.frontier.put(first) if kind == "memory" else driver.crawl.add([first])
    depths = driver.run(web)
    assert (depths[A + "b"], depths[A + "c"]) == (1, 2)


@pytest.mark.parametrize("kind", ["shared", "local"])
def test_links_that_wait_are_counted_once_and_outlast_max_pages(start, kind):
    web = {A: [A + "a", A + "b"], A + "a": [A, A + "c"], A + "b": [A + "c"], A + "c": []}
    driver = start(kind, max_depth=5, max_pages=3)
    driver.run(web)
    status = read_status(driver.crawl)
    assert (status.state, status.discovered, status.queued) == ("finished", 4, 1)
    assert "Raise it" in status.notes[0]
    driver.crawl.configure({"max_pages": 0})
    assert "1 links wait" in read_status(driver.crawl).notes[0]
    assert driver.run(web) == shortest_ways(web, 5)


@pytest.mark.parametrize(("first", "then"), [(1000, 4), (9, 1), (3, 1000)])
def test_limit_can_change_midway(start, first, then):
    web, driver = random_web(1), start(max_depth=first)
    if first == 1000:
        driver.lease()
    else:
        driver.run(web, until=lambda: driver.crawl.snapshot()[0].next_level == 2)
    driver.crawl.configure({"max_depth": then})
    driver.lease()
    depths, wanted = driver.run(web), shortest_ways(web, then)
    assert depths.keys() == wanted.keys() if then == 1000 else depths == wanted


@pytest.mark.parametrize("kind", ["shared", "master"])
def test_task_that_a_spider_asked_for_beyond_the_limit_is_fetched(start, kind):
    driver = start(kind, max_depth=0)
    driver.lease()
    worker, lease = driver.in_flight.pop()
    commit(worker, lease, A + "own")
    assert driver.run({A + "own": []}) == {A: 0, A + "own": 1}


def test_new_pages_of_a_later_round_get_their_shortest_way(start):
    web = {A: [A + "a"], A + "a": [A + "b"], A + "b": [A + "c"], A + "c": []}
    driver = start(max_depth=3)
    driver.run(web)
    web |= {A: [A + "a", A + "n"], A + "n": [A + "m"], A + "b": [A + "m"], A + "c": A + "m"}
    web |= {A + "m": [A + "leaf"], A + "leaf": []}
    assert rounds.begin_round(driver.crawl)
    depths = driver.run(web)
    assert (depths[A + "m"], depths[A + "leaf"]) == (2, 3)


@pytest.mark.parametrize(("lasts", "pages"), [(None, 1), (3600, 2)], ids=["producer", "start"])
def test_next_level_waits_for_more_seeds_but_not_for_ever_for_a_start(start, lasts, pages):
    web, driver = {A: [A + "a"], A + "a": []}, start(max_depth=3)
    driver.crawl.feed("source", lasts)
    for wait, count in ((levels.WAIT_FOR_START - 1, 1), (5, pages)):
        end = driver.clock.monotonic() + wait
        assert len(driver.run(web, until=lambda end=end: driver.clock.monotonic() > end)) == count
