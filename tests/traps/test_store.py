"""What becomes of held links, and what the guard keeps."""

import pytest

from crawler_project.frontier import traps as stored
from crawler_project.frontier.scripts import _LIMITS, script
from crawler_project.model.outcome import Outcome, Release
from crawler_project.model.traps import Hold, Observation
from crawler_project.reports.status import read_status
from crawler_project.rules.traps import ENOUGH, hash_of
from tests.support.site import links
from tests.traps import sites
from tests.traps.sites import article, numbered, page


def blog(path, query, posts=120):
    """Each post has a link to a form that is the same for all."""
    if query:
        return page("Reply", "Log in first.")
    if path == "/":
        return page("Blog", links(*numbered("/post/{}", posts)))
    return article(path) + links(f"{path}?do=reply")


def replies(asked):
    return [target for target in asked if target.endswith("reply")]


@pytest.fixture
def set_limit(monkeypatch):
    def set_it(**limits):
        for name, value in limits.items():
            monkeypatch.setitem(_LIMITS, name, value)
        script.cache_clear()

    yield set_it
    script.cache_clear()


def test_each_link_is_fetched_or_counted_under_its_pattern(walk):
    fetched = replies(walk.start().run(blog))
    [held] = walk.held()
    assert (held.name, held.links) == ("site.test/post/*?do=reply", 120 - len(fetched))
    assert held.example.url.endswith("?do=reply")
    assert len(fetched) < 40


def test_barren_pattern_waits_for_the_others(walk):
    def chain(path, query):
        number = int(path[6:] or 0)
        onward = [f"/post/{number + 1}"] * (number < 100)
        return blog(path, query, 0) + links(*onward * (not query))

    asked = walk.start(per_host=1).run(chain)
    assert len(replies(asked[: asked.index("/post/100")])) < 6


def test_fruitful_sample_brings_held_links_back(walk):
    def late_comments(path, query):
        if query and int(path[6:]) >= 25:
            return article(path + " comments")
        return blog(path, query, 400)

    assert len(replies(walk.start().run(late_comments))) == 400
    assert walk.held() == []


@pytest.mark.parametrize("options", [{"trap_guard": False}, {"include": ("/post/",)}])
def test_option_lifts_the_guard(walk, options):
    assert len(replies(walk.start(**options).run(blog))) == 120


def test_held_links_cost_nothing_of_max_pages(walk):
    asked = walk.start(max_pages=900).run(sites.calendar_in_the_query)
    assert set(sites.EVENTS.values()) <= set(asked)
    assert walk.held()


@pytest.mark.parametrize("options", [{"trap_guard": False}, {"include": ["reply"]}])
def test_lifting_it_later_queues_the_held_links(in_redis, options):
    in_redis.start().run(blog)
    crawl = in_redis.crawl
    before = read_status(crawl)
    assert (before.state, before.cut) == ("finished", {"trap": 241 - len(in_redis.asked)})
    assert [(each.code, each.count) for each in before.warnings] == [("trap", before.cut["trap"])]

    crawl.configure(options)
    assert read_status(crawl).queued == before.cut["trap"]
    assert sorted(replies(in_redis.run(blog))) == sorted(numbered("/post/{}?do=reply", 120))
    after = read_status(crawl)
    assert (after.discovered, after.fetched, after.cut, after.warnings) == (241, 241, {}, [])


def test_link_that_is_held_while_the_guard_is_lifted_goes_back(in_redis):
    in_redis.start()
    while not in_redis.held():
        for lease in in_redis.lease():
            in_redis.frontier.end(lease, in_redis.work(blog, lease))
    ended = [(lease, in_redis.work(blog, lease)) for lease in in_redis.lease()]
    assert any(isinstance(outcome.step, Hold) for _, outcome in ended)
    in_redis.crawl.configure({"trap_guard": False})
    for lease, outcome in ended:
        in_redis.frontier.end(lease, outcome)
    assert len(replies(in_redis.run(blog))) == 120


def test_observation_that_is_sent_again_counts_once(in_redis):
    in_redis.start().run(blog, 1)
    lease = in_redis.lease()[0]
    ended = lease, in_redis.work(blog, lease)
    in_redis.frontier.end(*ended)
    list(in_redis.frontier.exchange(leasing=False))
    home = in_redis.crawl.home
    scores = home.command("HGETALL", "trap_scores")
    list(home.run_all(list(stored.observe_calls([ended]))))
    assert home.command("HGETALL", "trap_scores") == scores != []


def test_content_is_remembered_while_the_filter_grows(in_redis):
    in_redis.start().run(blog, 1)
    lease, home = in_redis.lease()[0], in_redis.crawl.home

    def fruitful_after(pages):
        seen = [
            Observation("0badcafe", {hash_of(f"{n} {k}"): ENOUGH // 4 for k in range(64)})
            for n in pages
        ]
        ended = [(lease, Outcome(Release(), observation=each)) for each in seen]
        list(home.run_all(list(stored.observe_calls(ended))))
        scores = next(stored.read_scores(home.command("HGETALL", "trap_scores")))[1]
        return scores["0badcafe"].fruitful

    assert fruitful_after(range(300)) == 300
    assert home.command("STRLEN", "trap_marks") == 2**18
    assert fruitful_after(range(100)) == 300


def test_state_is_bounded_and_the_warning_says_what_was_not_kept(in_redis, set_limit):
    set_limit(KEPT_OF_HOST=50, MOST_NAMES=100, MOST_SCORES_SIZE=600)
    in_redis.start().run(sites.filters_in_the_query)
    home = in_redis.crawl.home
    assert home.command("ZCARD", "trap_links") == 50
    assert home.command("ZCARD", "trap_counts") <= 51
    assert home.command("SCARD", "trap_names") == 100
    assert home.command("HSTRLEN", "trap_scores", "site.test") <= 600
    [warning] = read_status(in_redis.crawl).warnings
    assert f"{warning.count - 50} links were not kept" in warning.message
    in_redis.crawl.configure({"trap_guard": False})
    [warning] = read_status(in_redis.crawl).warnings
    assert "new crawl" in warning.message and "configure" not in warning.message


@pytest.mark.parametrize(
    ("options", "limit", "fetched"),
    [({"exclude": ["/post/1"]}, "exclude", 89), ({"include": ["/post/1"]}, "include", 31)],
)
def test_changed_filter_applies_to_what_is_queued(in_redis, options, limit, fetched):
    def plain(path, query):
        return blog(path, query) if path == "/" else article(path)

    in_redis.start().run(plain, 1)
    list(in_redis.frontier.exchange(leasing=False))
    in_redis.crawl.configure(options)
    assert len(in_redis.run(plain)) == 1 + fetched
    status = read_status(in_redis.crawl)
    assert (status.state, status.discovered) == ("finished", 1 + fetched)
    assert status.cut[limit] >= 120 - fetched


def test_changed_include_leaves_queued_assets_alone(in_redis):
    def album(path, query):
        return '<img src="/picture"><a href="/other">' if path == "/" else ("image/png", path)

    in_redis.start(assets=True).run(album, 1)
    list(in_redis.frontier.exchange(leasing=False))
    in_redis.crawl.configure({"include": ["/post/"]})
    assert in_redis.run(album) == ["/", "/picture"]
