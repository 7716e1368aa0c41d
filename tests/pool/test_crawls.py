"""One pool, with four slots and three crawls at once, serves all the tests here."""

import json
import threading
import time

import pytest

from crawler_project import service
from crawler_project.frontier import rounds
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.items import read_items
from crawler_project.rules.retry import SUSPECT_DEATHS
from tests.logins.members import PASSWORD, Members
from tests.rendering.sites import runs
from tests.support.site import Answer, in_turn, links
from tests.support.waiting import wait_until

SPIDERS = """
from crawler_project import SiteSpider

class Titles(SiteSpider):
    name = "titles"

    def parse_page(self, response):
        yield {"heading": response.css("title::text").get()}
"""
PROSE = "A kiln is an oven that gets hot enough to turn clay into pottery. " * 3


@pytest.fixture(scope="module")
def pool(shared_pools):
    (shared_pools.folder / "mine.py").write_text(SPIDERS)
    shared_pools.environment |= {"CRAWL_HEADER": "X-Key: pool", "PW": PASSWORD, "OTHER": "x"}
    logins = [f"--login-env=PW={name}" for name in ("member", "refused")]
    limits = "--concurrency=4", "--crawls=3", "--browsers=1"
    pool = shared_pools.start_pool(*limits, "--spider=mine:Titles", *logins)
    yield pool
    shared_pools.stop(pool)


@pytest.fixture
def pools(shared_pools, pool):
    yield shared_pools
    assert pool.is_running and "Traceback" not in pool.output, pool.output


def reset(pools, *names):
    for name in names:
        with pools.crawl(name) as crawl:
            service.reset(crawl)


def has_no_worker(pools, name):
    return not pools.status(name).workers


def test_each_crawl_has_its_own_options_cookies_and_headers(pools, pool, site):
    site.grow_tree(10).pages["/"] = lambda hit: Answer(
        links("/page/1", "/page/2"), headers={"Set-Cookie": f"who={hit.headers['user-agent']}"}
    )
    pools.seed("ann", site.url, user_agent="ann", header=["Authorization: ann"])
    pools.seed("bob", site.url, user_agent="bob", max_pages=3)
    assert (len(pools.urls("ann")), len(pools.urls("bob"))) == (8, 3)
    names = "user-agent", "cookie", "authorization", "x-key"
    assert {tuple(map(hit.headers.get, names)) for hit in site.hits} == {
        ("ann", None, "ann", None),
        ("ann", "who=ann", "ann", None),
        ("bob", None, None, None),
        ("bob", "who=bob", None, None),
    }
    assert "Ignoring CRAWL_HEADER" in pool.output


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "master"},
        {"strategy": "master", "dedupe": "bloom", "bloom_capacity": 1000},
        {"strategy": "local"},
        {"max_depth": 5},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_every_strategy_gets_every_page_once(pools, site, options, request):
    pools.seed(name := request.node.name, site.grow_tree(30).url, **options)
    assert (pools.urls(name), site.repeats()) == (site.urls, 0)


def test_text_and_files(pools, site, tmp_path):
    site.pages["/"] = f"<title>Kilns</title><main><p>{PROSE}</main>"
    folders = {"markdown": str(tmp_path / "md"), "warc": str(tmp_path / "warc")}
    pools.seed("text", site.url, text=True, **folders)
    [record] = pools.finished("text")
    assert PROSE.strip() in record.text
    assert [len(list(tmp_path.rglob(each))) for each in ("*.md", "*.warc*")] == [1, 1]


def test_only_its_own_crawl_uses_a_proxy(pools, make_site):
    site, proxy = make_site().grow_tree(1), make_site("127.0.0.2")
    proxy.pages[site.url] = "<title>Through the proxy</title>"
    pools.seed("proxied", site.url, proxy=[proxy.origin])
    pools.seed("direct", site.url)
    titles = [pools.finished(name)[0].title for name in ("proxied", "direct")]
    assert titles == ["Through the proxy", "Page 0"]


def test_suspects_of_different_crawls_do_not_run_together(pools, site):
    site.grow_tree(1).delay, names = 0.4, ("suspect-1", "suspect-2")
    for name in names:
        with pools.crawl(name) as crawl:
            crawl.expect_spider()
            pools.seed(name, site.url, robots=False)
            for _ in range(SUSPECT_DEATHS):
                wait_until(lambda: list(Frontier(crawl, "dies", 1).exchange()))
                crawl.home.command("HINCRBY", "meta", "clock", 60_000)
                assert crawl.home.run("heartbeat", 1000, 0, "", "") == 1
    for name in names:
        with pools.crawl(name) as crawl:
            crawl.announce_spider("", reads_seeds=False)
            crawl.notify()
    assert [pools.finished(name)[0].status for name in names] == [200, 200]
    assert site.most_at_once == 1


def test_crawls_that_render_share_no_browser_state(pools, site):
    site.pages["/"] = runs(
        "show(`${localStorage.seen} ${document.cookie}`);"
        "localStorage.seen = 1; document.cookie = 'seen=1'"
    )
    for name in ("render-1", "render-2"):
        pools.seed(name, site.url, render="always", select=["h=h1"])
    for name in ("render-1", "render-2"):
        assert [record.data for record in pools.finished(name)] == [{"h": "undefined"}]


def test_small_crawl_passes_more_large_ones_than_there_are_slots_or_turns(pools, make_site):
    large, small = make_site().grow_tree(3000), make_site("127.0.0.2").grow_tree(10)
    large.delay, names = 0.05, [f"large-{n}" for n in range(5)]
    for name in names:
        pools.seed(name, large.url, user_agent=name, per_host=16)
    wait_until(lambda: {hit.headers["user-agent"] for hit in large.hits} == set(names))
    pools.seed("small", small.url)
    assert pools.urls("small") == small.urls
    assert not any(pools.status(name).state == "finished" for name in names)
    assert large.most_at_once <= 4
    reset(pools, *names)


def test_crawl_that_waits_for_its_host_keeps_no_slot_from_the_others(pools, make_site):
    hung, paced, quick = (make_site(f"127.0.0.{n}").grow_tree(13, 12) for n in (1, 2, 3))
    hung.override = lambda hit: Answer(delay=100) if hit.path.startswith("/page") else None
    pools.seed("hung", hung.url, timeout=100)
    pools.seed("paced", paced.url, delay=100)
    hung.wait_for_requests(5)
    four = threading.Barrier(4, timeout=30)
    quick.override = lambda hit: str(four.wait()) if hit.path.startswith("/page") else None
    pools.seed("quick", quick.url)
    assert (pools.urls("quick"), quick.most_at_once) == (quick.urls, 4)
    assert pools.status("hung").leased == 4
    wait_until(lambda: has_no_worker(pools, "paced"), "the pool to leave")
    reset(pools, "hung", "paced")


def test_pool_leaves_a_crawl_without_work_and_comes_back(pools, site):
    site.grow_tree(5).pages["/page/4"] = in_turn(Answer(status=500), "Mended")
    with pools.crawl("back") as crawl:
        crawl.pause()
        pools.seed("back", site.url, retries=0, max_pages=3)
        time.sleep(0.3)
        assert not site.log
        for step, requests in (
            (crawl.resume, 3),
            (lambda: crawl.configure({"max_pages": 0}), 5),
            (crawl.retry_failed, 6),
            (lambda: rounds.begin_round(crawl), 11),
        ):
            step()
            pools.finished("back")
            assert len(site.hits) == requests
            wait_until(lambda: has_no_worker(pools, "back"), "the pool to leave")
        crawl.configure({"revisit": "1s"})
        site.wait_for_requests(21)
    reset(pools, "back")


def test_pushed_seeds_are_taken_unless_they_are_another_spiders(pools, pool, site):
    site.grow_tree(3)
    with pools.crawl("shop") as crawl:
        crawl.announce_spider("ShopSpider", reads_seeds=True)
    pools.configure("known", delay=0)
    pools.configure("stock", delay=0)
    pools.redis.client.sadd("stock:dupefilter", "x")
    others = "shop", "stock", "unknown"
    for name in (*others, "site", "known", "titles"):
        pools.push(site.url, key=f"{name}:start_urls")
    wait_until(lambda: len(site.hits) == 9)
    assert pools.urls("site") == pools.urls("known") == pools.urls("titles") == site.urls
    with pools.crawl("titles") as crawl:
        assert sorted(json.loads(item)["heading"] for item in read_items(crawl))[0] == "Page 0"
    assert [pools.redis.client.llen(f"{name}:start_urls") for name in others] == [1, 1, 1]
    assert pool.output.count("shop: Left alone, because it needs the spider ShopSpider") == 1


def test_pool_gives_way_to_a_spider_that_comes_later(pools, pool, site):
    site.grow_tree(1000).delay = 0.05
    pools.seed("taken", site.url)
    with pools.crawl("expected") as expected, pools.crawl("taken") as taken:
        expected.expect_spider()
        pools.seed("expected", site.url, user_agent="expected")
        site.wait_for_requests(10)
        taken.announce_spider("Later", reads_seeds=True)
        pools.push(site.url, key="taken:start_urls")
        pool.wait_to_say("taken: Left alone")
        wait_until(lambda: has_no_worker(pools, "taken"))  # it may say so before its turn has ended
        assert pools.status("taken").queued and taken.seeds.count() == 1
    assert "expected" not in {hit.headers["user-agent"] for hit in site.log}
    reset(pools, "taken", "expected")


def test_login_reads_only_the_variables_that_are_its_crawls(pools, pool, site):
    members = Members(site, size=5, menu="")
    login = {"login": site.origin + "/enter", "login_field": ["user=plum", "password=env:PW"]}
    pools.seed("stranger", site.url, **login)
    assert "--login-env PW=stranger" in pools.warning("stranger")
    assert not site.log
    pools.seed("member", site.url, **login)
    assert {record.title[:4] for record in pools.finished("member")} == {"Page"}
    pools.seed("refused", site.url, **login | {"login_field": ["user=x", "password=env:PW"]})
    assert "was refused" in pools.warning("refused")
    assert (members.logins, PASSWORD in pool.output) == (2, False)


def test_failure_of_one_crawl_is_said_once_and_harms_no_other(pools, pool, make_site, tmp_path):
    site, slow = make_site().grow_tree(20), make_site("127.0.0.2").grow_tree(1000)
    (blocker := tmp_path / "file").touch()
    slow.delay = 0.05
    pools.seed("unwritable", site.url, markdown=str(blocker / "pages"))
    pools.seed("deleted", slow.url)
    with pools.crawl("newer") as crawl:
        crawl.home.run("set", "format", 99)
        crawl.notify()
    slow.wait_for_requests(5)
    reset(pools, "deleted")
    assert "Cannot write to" in pools.warning("unwritable")
    pools.configure("unwritable", delay=0)
    pools.seed("sound", site.url)
    assert pools.urls("sound") == site.urls
    for text in ("deleted: The crawl", "newer: The crawl 'newer' is stored", "unwritable: Cannot"):
        pool.wait_to_say(text)
        assert pool.output.count(f"\n{text}") == 1
    assert pools.redis.client.keys("deleted:*") == []
    blocker.unlink()
    pools.configure("unwritable", delay=0)
    assert pools.urls("unwritable") == site.urls
