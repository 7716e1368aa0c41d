"""A batch of pages costs a fixed number of round trips to Redis."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from crawler_project import strategies
from crawler_project.frontier import batching
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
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


def test_small_batch_is_committed_and_leased_by_one_script(redis_server):
    with contextlib.closing(Server(redis_server.url)) as server:
        crawl = Crawl(server)
        crawl.open()
        crawl.configure({"robots": False, "per_host": 4})
        crawl.add(Task(f"http://a.test/{n}") for n in range(4))
        frontier = Frontier(crawl, "worker", 4)
        for each in lease(frontier):
            commit(frontier, each, each.task.url + "/next")
        redis_server.client.config_resetstat()
        [leases] = frontier.exchange()
    assert [each.task.url for each in leases] == [f"http://a.test/{n}/next" for n in range(4)]
    assert redis_server.client.info("commandstats")["cmdstat_time"]["calls"] == 1


@pytest.mark.parametrize(
    ("leases", "turn_takes", "sent_with"),
    [(8, 0.001, 4), (200, 0.001, 16), (200, 0.01, 3), (8, 0, 1), (1, 0.001, 1)],
    ids=["half", "enough", "late", "idle", "alone"],
)
def test_outcomes_wait_for_others_only_while_the_worker_is_busy(
    monkeypatch, leases, turn_takes, sent_with
):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(batching, "time", clock)
    active, sent = dict.fromkeys(range(leases), clock.now), []
    keeper = SimpleNamespace(
        frontier=SimpleNamespace(active=active),
        end=lambda lease, outcome, flush: active.pop(lease),
        flush=lambda: sent.append(leases - len(active)),
    )

    async def work():
        batcher = batching.Batcher(keeper, asyncio.get_running_loop())
        for turn in range(leases):
            if turn_takes or not turn:
                batcher.end(turn, None)
            clock.now += turn_takes
            await asyncio.sleep(0)

    asyncio.run(work())
    assert sent[0] == sent_with
