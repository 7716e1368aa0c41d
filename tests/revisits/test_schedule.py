import pytest

from benchmarks.parts import revisits as simulation
from crawler_project.errors import CrawlError, UsageError
from crawler_project.frontier import revisits, rounds
from crawler_project.frontier.items import read_items
from crawler_project.frontier.records import read_records
from crawler_project.frontier.shard import KEYS
from crawler_project.model.task import Task
from crawler_project.model.text import Extracted
from crawler_project.strategies.threaded import WebCrawler
from tests.frontier.steps import lease
from tests.revisits.conftest import HOME
from tests.support.site import links


def changes(world):
    found = [(each.url.removeprefix(HOME), each.change) for each in read_records(world.crawl)]
    assert len(found) == len(dict(found))
    return dict(found)


def sizes(world):
    length = {"hash": "HLEN", "zset": "ZCARD", "stream": "XLEN", "list": "LLEN", "set": "SCARD"}
    home = world.crawl.home
    return {key: home.command(length.get(kind, "STRLEN"), key) for key, kind in KEYS.items()}


def test_busy_page_is_visited_often_and_redis_does_not_grow(world):
    world.pages = {"/": links("/busy", "/still"), "/still": "Kilns", "/busy": "0"}
    world.start()
    for n in range(1, 120):
        world.pages["/busy"] = str(n)
        world.run_for(10)
        if n == 20:
            early = sizes(world)
    assert world.asked.count("/busy") == 120
    assert 5 < world.asked.count("/still") < 15
    assert sizes(world) == early
    assert changes(world) == {"": "new", "still": "new", "busy": "changed"}
    status = world.status()
    assert (status.state, status.discovered, status.by_status) == ("idle", 3, {"200": 3})
    assert (status.changes["changed"], status.changes["new"]) == (119, 3)
    assert status.revisits == {"pages": 3, "due": 0, "failing": 0, "visits": len(world.asked) - 3}


@pytest.mark.parametrize("options", [{}, {"max_depth": 3}])
def test_pages_come_and_go(world, options):
    world.pages = {"/": links("/old"), "/old": "Old"}
    world.start(**options)
    world.pages = {"/": "News" + links("/new"), "/new": links("/newer"), "/newer": "Newer"}
    world.run_for(10)
    assert changes(world) == {"": "changed", "old": "gone", "new": "new", "newer": "new"}
    world.pages["/old"] = "Back"
    world.run_for(30)
    assert changes(world)["old"] == "new"


@pytest.mark.parametrize("status", [500, 403, 302])
def test_outage_keeps_the_record_and_is_no_change(world, status):
    world.pages = {"/": "<title>Kilns</title>"}
    world.start()
    world.pages["/"] = status
    world.run_for(150)
    assert world.asked == ["/"] * 5, "the waits are 10, 10, 20, 40 and 80 s"
    during = world.status()
    assert (during.state, during.revisits["failing"]) == ("idle", 1)
    assert [each.reason for each in during.latest_errors] == [f"HTTP {status}"]
    assert [each.title for each in read_records(world.crawl)] == ["Kilns"]
    world.pages["/"] = "<title>Kilns</title>"
    assert world.crawl.retry_failed() == 1
    world.work()
    after = world.status()
    assert (after.changes, after.failed, after.latest_errors) == ({"new": 1, "same": 1}, 0, [])


def test_clock_in_the_title_is_no_change_and_a_price_is(world):
    for age, price in (1, 12), (2, 12), (3, 13):
        world.pages["/"] = f"<title>Kiln, {price} EUR, updated {age} minutes ago</title>Kilns"
        world.run_for(10) if world.frontier else world.start()
    assert world.status().changes == {"new": 1, "same": 1, "changed": 1}


def test_page_behind_a_gate_whose_cookie_expires_is_compared_like_any_other(world):
    for text in "One", "One", "Two", "Two":
        world.pages["/"], world.gated = text, {"/"}
        world.run_for(10) if world.frontier else world.start(revisit="10s")
    status = world.status()
    assert (status.changes["changed"], status.changes["same"]) == (1, 2)
    assert (status.discovered, status.by_status, status.revisits["failing"]) == (1, {"200": 1}, 0)


def test_page_that_failed_at_first_is_tried_until_it_comes(world):
    world.pages = {"/": links("/late"), "/late": 500}
    world.start()
    world.run_for(20)
    assert world.status().failed == 1
    world.pages["/late"] = "Here"
    world.run_for(30)
    assert [(r.status, r.change) for r in read_records(world.crawl)] == [(200, "new")] * 2
    assert world.status().failed == 0


def test_crawl_that_never_got_a_page_ends(world):
    world.pages = {"/": 500}
    world.start()
    assert world.status().state == "finished"


def test_visit_of_a_worker_that_died_is_made_once_by_another(world):
    world.pages = {"/": "One"}
    world.start()
    world.pages["/"] = "Two"
    world.clock.advance(10)
    [lost] = lease(world.frontier)
    world.crawl.reclaim_all()
    world.frontier.abandon(lost)
    world.work()
    world.frontier.end(lost, world.fetch(lost))
    world.work()
    assert world.status().changes == {"new": 1, "changed": 1}
    world.run_for(10)
    assert world.status().revisits["visits"] == 2


def test_visits_do_not_count_against_max_pages(world):
    world.pages = {"/": links("/a", "/b"), "/a": "A", "/b": "B"}
    world.start(max_pages=2)
    world.run_for(20)
    assert sorted(world.asked) == ["/"] * 3 + ["/a"] * 3
    assert world.status().state != "finished"


def test_excluded_page_rests_until_the_limit_is_lifted(world):
    world.pages = {"/": links("/a"), "/a": "A"}
    world.start()
    world.crawl.configure({"exclude": "/a$"})
    world.run_for(30)
    assert (world.asked.count("/a"), world.status().fetched) == (1, 2)
    world.crawl.configure({"exclude": ""})
    world.run_for(10)
    assert world.asked.count("/a") == 2


def test_lower_maximum_applies_to_pages_that_wait(world):
    world.pages = {"/": "Kilns"}
    world.start(revisit="1d-2d")
    world.crawl.configure({"revisit": "10s"})
    world.run_for(30)
    assert len(world.asked) == 4


def test_items_are_stored_again_only_if_they_differ(world):
    world.pages, world.items = {"/": "Kilns"}, {"/": [b'{"price":1}']}
    world.start()
    world.run_for(20)
    world.items["/"] = [b'{"price":2}']
    world.run_for(60)
    assert list(read_items(world.crawl)) == [b'{"price":1}', b'{"price":2}']
    assert world.status().items == 2


def test_new_option_renews_the_record_of_an_unchanged_page(world):
    world.pages = {"/": "<h1>Kilns</h1>"}
    world.start()
    world.crawl.configure({"select": "head=h1"})
    world.run_for(10)
    assert [(r.data, r.change) for r in read_records(world.crawl)] == [({"head": "Kilns"}, "same")]


def test_text_that_failed_once_is_neither_lost_nor_kept_from_the_changes(world):
    def visit(extracted):
        world.extracted["/"] = extracted
        world.run_for(10) if world.frontier else world.start(revisit="10s", text=True)
        return [(each.text, each.change) for each in read_records(world.crawl)]

    world.pages["/"] = "Kilns"
    failed, whole = Extracted(error="timeout"), Extracted(text="Kilns", mark="A123")
    assert visit(failed) == [(None, "new")]
    assert visit(whole) == visit(failed) == visit(whole) == [("Kilns", "changed")]


def sitemap(lastmod):
    entries = (f"<url><loc>{HOME}{name}</loc><lastmod>{at}</lastmod></url>" for name, at in lastmod)
    return f"<urlset>{''.join(entries)}</urlset>"


def test_lastmod_brings_a_visit_forward_unless_it_keeps_being_wrong(world):
    world.pages = {"/": sitemap([("true", 0), ("false", 0)]), "/true": "One", "/false": "One"}
    world.start(sitemaps=False, revisit="10s-10d")
    world.crawl.add([Task(HOME + "map", sitemap=True)])
    world.pages["/map"] = world.pages["/"]
    world.run_for(1_000_000, step=100_000)
    world.asked.clear()
    world.pages["/true"] = "Two"
    for n in range(1, 31):
        world.pages["/map"] = sitemap([("true", 1), ("false", n)])
        world.run_for(10)
        if n == 2:
            assert changes(world)["true"] == "changed"
    assert world.asked.count("/map") == 30
    assert 2 <= world.asked.count("/false") <= 6


def test_sitemaps_of_a_finished_crawl_and_their_index_are_visited_at_every_turn(world):
    world.pages = {"/": "Kilns", "/map": sitemap([("", 0)])}
    world.pages["/index"] = f"<sitemapindex><sitemap><loc>{HOME}map</loc></sitemap></sitemapindex>"
    world.has_etags = True
    world.start(revisit="")
    world.crawl.add([Task(HOME + "index", sitemap=True)])
    world.work()
    world.crawl.configure({"revisit": "10s-10d"})
    revisits.adopt_some(world.crawl.home, "10s-10d")
    world.run_for(1_000_000, step=500_000)
    world.asked.clear()
    world.pages |= {"/": "Glazes", "/map": sitemap([("", 1)])}
    world.run_for(50)
    assert (world.asked.count("/index"), world.asked.count("/map")) == (5, 5)
    assert changes(world)[""] == "changed"


def test_page_that_was_refused_in_the_last_round_gets_a_good_record_again(world):
    world.pages = {"/": "Kilns"}
    world.start(revisit="")
    world.pages["/"] = 403
    rounds.begin_round(world.crawl)
    world.work()
    world.pages["/"] = "Kilns"
    world.crawl.configure({"revisit": "10s"})
    revisits.adopt_some(world.crawl.home, "10s")
    world.run_for(20)
    assert [each.status for each in read_records(world.crawl)] == [200]


def test_finished_crawl_is_taken_on_and_can_be_ended_again(world):
    world.pages = {"/": links("/a", "/broken"), "/a": "A", "/broken": 500}
    world.start(revisit="")
    assert world.status().state == "finished"
    world.crawl.configure({"revisit": "10s-1000s"})
    world.pages |= {"/a": "B", "/broken": "Mended"}
    for _ in range(2):
        revisits.adopt_some(world.crawl.home, "10s-1000s")
        world.run_for(10)
    assert changes(world) == {"": None, "a": "changed", "broken": "new"}
    assert world.status().by_status == {"200": 3}
    with pytest.raises(CrawlError, match="--revisit ''"):
        rounds.begin_round(world.crawl)
    world.crawl.configure({"revisit": ""})
    assert rounds.begin_round(world.crawl)
    world.work()
    assert (world.status().state, world.status().changes) == ("finished", {"same": 3})


def test_threads_refuse_it():
    with pytest.raises(UsageError, match="revisit"):
        WebCrawler(revisit="1h-1d")


def test_changes_are_seen_sooner_than_by_an_even_schedule():
    learnt, even = simulation.simulate(20, simulation.YEAR / 6)["rows"].values()
    assert learnt["mean"] < even["mean"] / 2
