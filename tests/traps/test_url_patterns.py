import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project.rules import urls
from crawler_project.rules.url_patterns import Link, is_opaque, shown_as

HASH = "4f2a9c01d7e3b856"


def link(referrer, target):
    return Link.between("http://a.test" + referrer, "http://a.test" + target)


@pytest.mark.parametrize(
    ("referrer", "target", "kind", "shown"),
    [
        ("/?page=2", "/?page=3", "step", "/?page=*"),
        ("/cal/2026/12", "/cal/2027/01", "step", "/cal/*/*"),
        ("/shop?size=m", "/shop?size=m&f[2]=17", "variant", "/shop?f[]=*&..."),
        ("/wiki/Kiln", "/w.php?title=Kiln&action=edit", "variant", "/w.php?action=edit&..."),
        ("/wiki/Kiln", "/wiki/Special:Cite/Kiln", "variant", "/wiki/Special:Cite/*"),
        ("/post/7/view", "/post/7/history", "variant", "/post/*/history"),
        ("/docs/", "/docs/Kilns.pdf", "variant", "/docs/*.pdf"),
        (f"/?a=commit;h={HASH}", f"/?a=tree;h={HASH}", "variant", "/?a=tree&..."),
        ("/a.html", "/b.html", "listed", "/*.html"),
        ("/page/3", "/page/14", "listed", "/page/*"),
        ("/item?id=4", "/item?id=977", "listed", "/item?*"),
    ],
)
def test_link_has_a_kind_and_a_pattern(referrer, target, kind, shown):
    found = link(referrer, target)
    assert (found.kind, shown_as(found.pattern)) == (kind, shown)


@pytest.mark.parametrize(
    ("target", "has_date"),
    [
        *((each, True) for each in ("/2026/05/", "/?d=2026-05-31", "/?d=31.05.2026", "/20260531")),
        *((each, True) for each in ("/?year=2026&month=5", "/?t=1780185600", "/?w=2026-W22")),
        *((each, False) for each in ("/part/2026", "/?id=1780185617", "/12/7", "/?page=300")),
    ],
)
def test_dates_are_told_from_other_numbers(target, has_date):
    assert link("/", target).has_date == has_date


def test_ids_are_told_from_words():
    assert all(map(is_opaque, [HASH, "Zk3Qw9Lp2", "AbCdEfGhIjKlMnOpQrStUvWx", "17801856170"]))
    assert not any(map(is_opaque, ["base64mime", "deadbeef", "Asynchronous_Notification", "2026"]))


_TARGETS = st.text("/?&=;.%0127afXé:[] \n", max_size=30).map(
    lambda text: urls.resolve("http://a.test/" + text.replace(" ", "%0A"))
)


@given(_TARGETS, _TARGETS)
def test_fruit_is_credited_to_the_pattern_that_its_referrer_had(earlier, referrer):
    had = Link.between(earlier, referrer)
    assert (had.kind, had.pattern) in had.address.patterns()
    assert "\n" not in had.pattern
