"""A batch of pages costs a fixed number of round trips to Redis."""

import contextlib

import pytest

from crawler_project import strategies
from crawler_project.frontier.crawl import Crawl
from crawler_project.model.task import Task
from crawler_project.rules.cookies import jar_key, parse_cookie
from crawler_project.store.server import Server
from tests.frontier.steps import commit, lease

PAGES = 60


@pytest.mark.parametrize("cookies", [False, True], ids=["plain", "cookies"])
@pytest.mark.parametrize("strategy", ["shared", "master", "local"])
@pytest.mark.parametrize("shards", [1, 3])
def test_commits_and_new_leases_share_round_trips(
    redis_server, tmp_path, monkeypatch, shards, strategy, cookies
):
    with contextlib.closing(Server(redis_server.url)) as server:
        server.shards = shards
        crawl = Crawl(server)
        crawl.open()
        crawl.configure({"robots": False, "strategy": strategy})
        crawl.add(Task(f"http://site{n}.test/{k}") for k in range(20) for n in range(PAGES))
        frontier = strategies.join(crawl, "worker", PAGES, tmp_path)
        trips, send = [], server.send
        leases = lease(frontier)
        for batch in range(4):
            for n, each in enumerate(leases):
                url = each.task.url
                if cookies:
                    cookie = parse_cookie(f"visit={batch}", url, 0)
                    frontier.cache.jars.store(jar_key(url), [cookie])
                commit(frontier, each, url + "/inside", f"http://site{n}.test/outside/{batch}")
            trips.clear()
            monkeypatch.setattr(server, "send", lambda *call: trips.append(1) or send(*call))
            leases = [each for some in frontier.exchange() for each in some]
        frontier.close()
    assert len(leases) > PAGES / 2
    assert len(trips) <= (1 if shards == 1 else 4 * (shards + 1))
