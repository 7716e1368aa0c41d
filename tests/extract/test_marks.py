"""What counts as a change of a page, and what does not."""

# ruff: noqa: RUF001

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.extract.content import Content
from crawler_project.extract.marks import has_tokens, page_mark, text_mark
from crawler_project.extract.page import Page
from crawler_project.model.record import Record
from crawler_project.processing import comparing
from crawler_project.rules.changes import comparable, make_mark, same_mark

# On the hour, as a scheduled crawl is: then every opening time looks like some zone's clock.
NOW = datetime(2026, 3, 4, 9, 0, 2, tzinfo=UTC)
SOON = NOW + timedelta(seconds=5)
LATER = datetime(2027, 11, 28, 23, 41, 37, tzinfo=UTC)
PROSE = (
    "<p>" + "The kiln is loaded by hand, and then it is fired slowly for a whole day. " * 8 + "</p>"
)
LINKS = "<ul><li><a href=/{0}>All about {0}</a><li><a href=/more-{0}>More about {0}</a></ul>"
IN_MAIN = f"<main><h1>Kilns</h1>{PROSE}%s</main>"
BESIDE_MAIN = f"<main><h1>Kilns</h1>{PROSE}</main>%s"
NO_MAIN = f"<div><h1>Kilns</h1>{PROSE}</div>%s"


def page(html):
    return Page("https://a.test/", html.encode(), "text/html; charset=utf-8")


def mark_of_html(html, now=NOW):
    return page_mark(page(html), now)


def mark_of_line(line, now=NOW):
    return mark_of_html(IN_MAIN % f"<p>{line}</p>", now)


def mark_of_markdown(line, now=NOW):
    return text_mark(f"# Kilns\n\nThey are hot.\n\n{line}\n\nThe end.\n", now)


def is_same_html(old, new):
    return same_mark(mark_of_html(old), mark_of_html(new, SOON))


both_marks = pytest.mark.parametrize("mark", [mark_of_line, mark_of_markdown])


@both_marks
@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("Now {} EUR", "12.00", "13.00"),
        ("Only {} left in stock", 3, 2),
        ("Version {}", "1.00.02", "1.00.03"),
        ("Open from {}", "9:00", "10:00"),
        ("Open from {}", "9:00", "9:30"),
        ("Open from {}", "9:00", "9:01"),
        ("Open 9:00-{}", "17:00", "18:00"),
        ("Doors at 9:00 {}", "am", "pm"),
        ("Concert on {} March 2026", 4, 5),
        ("Concert on {} March 2026, 9:00", 4, 5),
        ("Concert on 4 {} 2026, 9:00", "March", "April"),
        ("Concert on 4 March {}, 9:00", 2026, 2027),
        ("Concert on 2026-03-04 {}:00:00", 19, 20),
        ("Open on {} at 9:00", "Wednesday", "Thursday"),
        ("Last updated {} January 2025", 3, 4),
        ("Reports are generated at {} every day.", "8:15", "8:45"),
        ("Built in 1990, opens at {}", "8:15", "8:45"),
        ("Lunch is served at {}", "12:30", "13:30"),
        ("Closed {}", "today", "tomorrow"),
        ("Ships in {} days", 3, 4),
        ("Bake for {} minutes", 30, 35),
        ("The volcano erupted {} years ago.", 300, 400),
        ("We moved here {} years ago and stayed.", 3, 4),
        ("The museum had {} visitors in May.", "3,000", "4,000"),
        ("Max visitors: {}", 30, 40),
        ("The flat offers {} views of the sea.", 2, 3),
        ("Latency: {} ms", 12, 13),
        ("The car took {} seconds to stop.", 3.2, 3.1),
        ("The lid can be loaded in {} seconds by hand.", 5, 6),
        ("Load: {} kg", 5, 6),
        ("Session {}: Glazes", 1, 2),
        ("Session: {}", "10am", "11am"),
        ("SHA-256: 9f86d081884c7d659a2feaa0c55ad01{}", 5, 6),
        ("Call {}", 2125550123, 2125550124),
        ("It is {} safe", "now", "not"),
        ("Posted 3 minutes ago by {}", "Ann", "Bob"),
        ("Generated at 09:00:02. Price: {} EUR", 12, 13),
        ("Generated at 09:00:02 | {} of 12 left", 3, 2),
        ("123 views, {} EUR", 12, 13),
        ("Page generated in 0.2 s. {} in stock", 12, 13),
        ("价格 {} 元", 12, 13),
    ],
)
def test_one_edit_of_the_content_is_a_change(mark, line, old, new):
    assert not same_mark(mark(line.format(old)), mark(line.format(new), SOON))


@both_marks
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("3 minutes ago", "2 hours ago"),
        ("Posted just now", "Posted 1 minute ago"),
        ("Posted an hour ago", "Posted yesterday"),
        ("Ann replied 23 hours ago.", "Ann replied 2 days ago."),
        ("by ann 5m ago", "by ann 3 weeks ago"),
        ("1 day, 3 hours ago", "about 2 months ago"),
        ("Today at 3:15 PM", "Yesterday at 3:15 PM"),
        ("vor einer Minute", "vor 3 Tagen"),
        ("il y a 3 minutes", "il y a 2 jours"),
        ("hace 3 minutos", "hace un día"),
        ("před 3 minutami", "před 2 dny"),
        ("5 минут назад", "2 дня назад"),
        ("发布于3分钟前", "发布于2小时前"),
        ("3분 전", "2일 전"),
        ("999 views", "1.2K views"),
        ("1 view", "2 views"),
        ("Views: 1,234", "Views: 1,235"),
        ("Viewed 12 times", "Viewed 13 times"),
        ("This page has been accessed 1,234 times.", "This page has been accessed 1,240 times."),
        ("You are visitor number 0012", "You are visitor number 0013"),
        ("Visitor #12", "Visitor #13"),
        ("Visitors today: 12", "Visitors today: 13"),
        ("12 visitors since 2001", "13 visitors since 2001"),
        ("There are 12 users online", "There are 9 users online"),
        ("7 people are viewing this item", "12 people are viewing this item"),
        ("1.234 Aufrufe", "1.235 Aufrufe"),
        ("Просмотров: 12", "Просмотров: 13"),
        ("阅读 12", "阅读 13"),
        ("Page generated in 0.023 seconds.", "Page generated in 0.4 seconds."),
        ("Rendered in 12ms with 14 queries", "Rendered in 9ms with 3 queries"),
        ("This page took 0.05 seconds and 4 commands", "This page took 0.2 seconds and 4 commands"),
        ("Execution time: 0.0123 s", "Execution time: 0.0456 s"),
        ("About 120 results (0.43 seconds)", "About 120 results (0.39 seconds)"),
        ("Request ID: 7f3a9c", "Request ID: b81d-02"),
        ("Built at 12:5", "Built at 12:41"),
        (
            "Generated on Tue Dec 29 2020 13:27:11 by Doxygen",
            "Generated on Fri Jan 8 2021 07:02:55 by Doxygen",
        ),
        ("Server time: 2020-01-02 03:04:05", "Server time: 2021-11-12 13:14:15"),
        ("one two\xa0three", "one\n two  three"),
    ],
)
def test_a_phrase_that_changes_by_itself_is_no_change(mark, old, new):
    assert same_mark(mark(old), mark(new, LATER))


@both_marks
@pytest.mark.parametrize("hours", [0, -8, 5.5, 13])
@pytest.mark.parametrize(
    "form",
    [
        "%H:%M",
        "%H:%M:%S",
        "%I:%M %p",
        "%Hh%M",
        "%H.%M Uhr",
        "%Y-%m-%dT%H:%M:%S.%f%z",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %z %Y",
        "%A, %B %d, %Y at %I:%M:%S %p",
        "%H:%M, %d %B %Y",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%Y年%m月%d日 %H时%M分%S秒",
        "Last updated %d %B %Y",
        "Today is %A, %B %d",
    ],
)
def test_a_clock_is_no_change_in_any_zone(mark, hours, form):
    zone = timezone(timedelta(hours=hours))
    marks = [mark(f"Kilns, {now.astimezone(zone):{form}}", now) for now in (NOW, SOON, LATER)]
    assert same_mark(marks[0], marks[1]) and same_mark(marks[0], marks[2])


@both_marks
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Mittwoch, 4. März 2026 um 10:00", "Montag, 29. November 2027 um 00:41"),
        ("среда, 4 марта 2026 г., 12:00:02", "понедельник, 29 ноября 2027 г., 02:41:37"),
        ("4 mars 2026, 10:00:02", "29 nov. 2027, 00:41:37"),
        ("04.03.2026 10.00", "29.11.2027 00.41"),
        ("2026년 3월 4일 수요일 오후 6:00", "2027년 11월 29일 월요일 오전 8:41"),
        (f"{NOW.timestamp():.0f}", f"{LATER.timestamp():.0f}"),
        # A time that was the present at the first visit has stayed.
        ("Posted 4 March 2026, 09:00", "Posted 4 March 2026, 09:00"),
        (
            "Opens at 9:00. Data of 2026-03-04 09:00:02",
            "Opens at 9:00. Data of 2027-11-28 23:41:37",
        ),
    ],
)
def test_clocks_in_other_languages_and_beside_fixed_times(mark, old, new):
    assert same_mark(mark(old), mark(new, LATER))


@pytest.mark.parametrize(
    ("url", "is_same"),
    [
        ("/a?csrf_token={}", True),
        ("/a?id=3&_wpnonce={}", True),
        ("/a?sid={}&page=2", True),
        ("/a;jsessionid={}", True),
        ("/a?PHPSESSID={}", True),
        ("/a?utm_content={}", True),
        ("/a.png?v={}", True),
        ("/a.png?{}", True),
        ("/a?_={}", True),
        ("/a.pdf?X-Amz-Signature={}", True),
        ("#tab-{}", True),
        ("/a{}.png", False),
        ("/a?id={}", False),
        ("/watch?v={}", False),
        ("/viewtopic.php?t={}", False),
        ("/download?version={}", False),
        ("/a#part-{}", False),
        ("/wiki/Kiln_({})", False),
        ("mailto:ann{}@a.test", False),
    ],
)
def test_a_target_counts_without_its_tokens(url, is_same):
    for mark, line in (
        (mark_of_line, '<a href="%s">Here</a>'),
        (mark_of_line, '<img src="%s">'),
        (mark_of_markdown, "[Here](%s)"),
        (mark_of_markdown, '![](<%s> "A kiln")'),
    ):
        assert same_mark(*(mark(line % url.format(n)) for n in (11, 12))) == is_same


def test_the_present_time_in_a_target_is_no_change():
    def is_same(value):
        return same_mark(
            *(mark_of_markdown(f"[A](/a?from={value(at)})", at) for at in (NOW, LATER))
        )

    assert is_same(lambda at: f"{at:%Y%m%d%H%M%S}") and is_same(lambda at: int(at.timestamp()))
    assert not is_same(lambda at: at.year)


def test_a_tables_columns_of_views_and_ages_are_no_change_but_the_others_are():
    table = "| Topic | Views | Age | Replies |\n| --- | --- | --- | --- |\n| Clay | {} | {} | {} |"
    rows = (9, "5 min.", 1), ("1,200", "3 hours", 1), (9, "5 min.", 2), (9, "5 years", 1)
    first, *others = (mark_of_markdown(table.format(*row)) for row in rows)
    assert [same_mark(first, other) for other in others] == [True, False, False]


def test_an_obfuscated_address_counts_as_the_address():
    def link(address, key):
        code = bytes([key, *(each ^ key for each in address.encode())]).hex()
        return mark_of_line(f'<a href="/cdn-cgi/l/email-protection#{code}">[email protected]</a>')

    assert link("ann@a.test", 7) == link("ann@a.test", 99) != link("bob@a.test", 7)


@pytest.mark.parametrize("layout", [IN_MAIN, BESIDE_MAIN, NO_MAIN])
@pytest.mark.parametrize(
    "part",
    [
        "<input type=hidden name=csrf value={0}><!-- {0} --><p id={0} data-x={0}>Fixed",
        "<script nonce={0}>go('{0}')</script><style>.{0} {{}}</style>",
        "<div hidden>{0}</div><p>A <b><span style='display: none'>{0}</span></b> kiln",
        "<div class=d-none>{0}</div>",
        "<nav>{0}</nav>",
        "<div role=navigation>{0}</div>",
        "<aside><p>Quote of the day: {0}</aside>",
        "<div id=sidebar><h3>Tip</h3><p>Try {0}</div>",
        "<div class='col rightSidebar'>{0}</div>",
        "<div class=ad-slot>Buy {0}</div><ins class=adsbygoogle>{0}</ins>",
        "<footer>Served by {0}</footer>",
        "<div class=site-footer>{0}</div>",
        f"<div class=related-posts>{LINKS}</div>",
        f"<div class=main-menu>{LINKS}</div>",
        f"<h2>You may also like</h2>{LINKS}",
        "<p><span class=view-count>{1}</span> <time datetime=2026-03-04>{1}h</time>",
        "<table><tr><td><span class=age-mins>{1} min.</span><td class=views>{1}</table>",
        "<img width=1 height=1 src=/pixel/{0}>",
    ],
)
def test_what_surrounds_the_content_is_no_change(layout, part):
    assert is_same_html(layout % part.format("clay", 1), layout % part.format("glaze", 2))


@pytest.mark.parametrize(
    "html",
    [
        f"<header><h1>Pottery</h1>{{0}}</header><main>{PROSE}</main>",
        f"<div id=header><h1><a href=/>Pottery</a></h1>{{0}}</div>{PROSE}",
        f"<header><h1>Pottery</h1>{{0}}</header><h1>Kilns</h1>{PROSE}",
        f"<table><tr><td class=sidebar>{{0}}<td>{PROSE}</table>",
        f"<div class=recent-posts>{LINKS}</div>{PROSE}",
        "<div>{0}</div><main>12 EUR</main>",
        "<div class=sidebar>{0}</div><p>12 EUR",
    ],
)
def test_the_sites_margins_are_no_change_in_any_layout(html):
    assert is_same_html(html.format("clay"), html.format("glaze"))


@pytest.mark.parametrize(
    "html",
    [
        IN_MAIN % "<article><header>Cone {0}</header></article>",
        IN_MAIN % "<article><footer>Cone {0}</footer></article>",
        IN_MAIN % "<aside class=note>Cone {0}</aside>",
        IN_MAIN % "<aside>€ {0}<button>Buy</button></aside>",
        IN_MAIN % "<div role=tabpanel hidden>Cone {0}</div>",
        IN_MAIN % "<div class='hidden md:block'>Cone {0}</div>",
        IN_MAIN % "<div class='views-field views-field-stock'>{0}</div>",
        IN_MAIN % "<section id=related-work><h2>Related work</h2>Cone {0}</section>",
        IN_MAIN % "<div id=s-599c-ad4d>Cone {0}</div>",
        IN_MAIN % "<select><option>{0} left</select>",
        IN_MAIN % "<time datetime=2026-05-01>{0} May</time>",
        IN_MAIN % "<img src='data:,' data-src=/{0}.jpg>",
        IN_MAIN % "<iframe src=/embed/{0}></iframe>",
        IN_MAIN % "<div><template shadowrootmode=open>Cone {0}</template></div>",
        IN_MAIN % f"<div class=latest-news>{LINKS}</div>",
        IN_MAIN % f"<h2>See also</h2>{LINKS}",
        BESIDE_MAIN % "<div hidden id=S:0>Cone {0}</div>",
        BESIDE_MAIN % "<main>Cone {0}</main>",
        NO_MAIN % "<ul class=menu><li>Soup with {0} beans</ul>",
        NO_MAIN % "<ul class=menu><li><a href=/soup>Soup, {0} €</a></ul>",
        NO_MAIN % "<div class=card><div class=card-footer>{0} left</div></div>",
        NO_MAIN % "<div class=card><footer>$ {0}</footer></div>",
        NO_MAIN % "<div class=product-header>{0} left</div>",
        NO_MAIN % "<div class=ad-price>{0}</div>",
        NO_MAIN % "<noscript>Cone {0}</noscript>",
        f"<div class=has-sidebar>{PROSE}Cone {{0}}</div>",
        f"<div class=content-sidebar-wrap><h1>Kilns</h1>Cone {{0}}</div>{PROSE}",
        f"<h1>Kilns</h1><div class=sidebar-left>{PROSE * 5}Cone {{0}}</div>",
        f"<header>Never closed{PROSE}Cone {{0}}",
        f"<div><h1>Kilns</h1>Cone {{0}}</div><main>{PROSE}</main>",
        f"<main>Loading</main><div>{PROSE * 5}Cone {{0}}</div>",
        f"<h1>News</h1><div class=recent-posts>{LINKS}</div>",
        f"<nav>{LINKS}</nav>",
        "<div id=app></div><script type=application/json>[{0}]</script>",
        "<frameset><frame src=/{0}></frameset>",
    ],
)
def test_content_counts_wherever_it_stands(html):
    assert not is_same_html(html.format(6), html.format(7))


def test_suggested_links_in_markdown_are_no_change_but_the_text_after_them_is():
    text = "## Related posts\n\n- [On {0}](/{0})\n- [More](/more)\n\nNow {1} EUR"
    marks = [mark_of_markdown(text.format(*each)) for each in (("a", 1), ("b", 1), ("a", 2))]
    assert marks[0] == marks[1] != marks[2]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<meta name=csrf-token content=1>", True),
        ("<script nonce=abc></script>", True),
        ("<input type=hidden name=_token value=1>", True),
        ("<a href='/a?sid=12ab'>a</a>", True),
        ("<!-- rendered in 12 ms -->", True),
        ("<footer>Built at 12:41</footer>", True),
        ("<p>2026-03-04 09:00:01", True),
        ("<p>Posted 3 minutes ago", True),
        (PROSE, False),
        ("<link rel=stylesheet href='/a.css?v=3'><a href='/a?utm_source=b'>a</a>", False),
        ("<p>We announce it at 9:00. Django guards against CSRF with a nonce.", False),
    ],
)
def test_signs_of_a_body_that_differs_for_each_request(html, expected):
    assert has_tokens(page(html), NOW) == expected


def test_the_trap_guards_look_at_a_page_leaves_its_mark_as_it_is():
    html = IN_MAIN % "<select><option>A</select><noscript>B<style></style></noscript><textarea>C"
    observed = page(html)
    assert "A" not in Content.of_page(observed).text
    assert page_mark(observed, NOW) == mark_of_html(html)


def test_a_page_with_a_legacy_doctype_can_be_marked_twice():
    legacy = page('<!DOCTYPE html SYSTEM "about:legacy-compat">' + IN_MAIN % "<nav>Home</nav>")
    first = page_mark(legacy, NOW)
    legacy.tree = legacy.new_tree()
    assert "Home" in legacy.tree.text() and page_mark(legacy, NOW) == first


def test_marks_of_other_rules_say_nothing():
    mark = mark_of_line("Kilns")
    assert len(mark) < 10 and comparable(mark, mark_of_line("Clay"))
    for other in "", mark_of_markdown("Kilns"), f"?{mark[1:]}":
        assert not comparable(mark, other) and not same_mark(mark, other)


def test_one_common_reading_is_enough():
    assert same_mark(make_mark("x", [b"a", b"b"]), make_mark("x", [b"c", b"b"]))
    assert not same_mark(make_mark("x", [b"a", b"b"]), make_mark("x", [b"c"]))


PIECES = [
    *("<main>", "</main>", "<h1>", "<nav>", "<div class=sidebar>", "<div class>", "<p hidden>"),
    *("<a href>", "<img>", "<aside>", "<h2>Related</h2>", "<time datetime>", "</div>"),
    *("<html role=main>", "<body role=main>", "<frameset>", "](", ")", "[", "#", "\n", "."),
    *("9:00", ":02", "2026", "4", "March", "ago", "views", "generated", "today", "1772614802"),
    *("İ", "²", "٣", "下午", "时"),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, " "]), max_size=25).map("".join))
def test_any_text_has_a_mark_that_is_the_same_later(text):
    assert same_mark(mark_of_html(text), mark_of_html(text, LATER))
    assert same_mark(text_mark(text + "\ud800", NOW), text_mark(text + "\ud800", LATER))


LONG_MAIN = f"<main>{PROSE * 6}%s</main>"


@pytest.mark.parametrize("frame", [NO_MAIN, LONG_MAIN], ids=["body", "main"])
@pytest.mark.parametrize(
    ("html", "is_change"),
    [
        ("<p>Now 1{} EUR", True),
        ("<a href=/offer-{}>Offer</a>", True),
        ("<img src=/kiln-{}.jpg>", True),
        ("<p>{} minutes ago", True),
        ("<input type=hidden name=csrf value=a{0}><script>t={0}</script><!--{0}-->", False),
        ("<a href='/out?token=5f2b8c9d1e{0}' data-id={0}>Leave</a>", False),
    ],
)
def test_first_round_that_is_not_tracked_still_misses_no_change(frame, html, is_change):
    def visit(number, is_tracked, before=None):
        record = Record("https://a.test/", status=200, sha256=str(number), size=1)
        record.fetched_at, now = NOW.isoformat(), page(frame % html.format(number))
        record.change = comparing.change_of(before, record, now)
        comparing.add_page_mark(record, now, is_tracked)
        return record

    second = visit(3, True, before=visit(2, False))
    assert second.change == ("changed" if is_change else "same")
    is_age = "ago" in html
    assert (visit(4, True, second).change == "changed") == (is_change and not is_age)
