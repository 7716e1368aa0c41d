"""Scope, limits, credentials, private addresses, robots.txt, cookies and retries, as tables."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project.model.http import FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.task import Task
from crawler_project.options import Options
from crawler_project.rules import retry
from crawler_project.rules.addresses import kind_of
from crawler_project.rules.cookies import MAX_JAR_SIZE, Cookie, Jar, parse_cookie
from crawler_project.rules.crawl import Rules
from crawler_project.rules.robots import Robots, robots_text, says_nofollow

NOW = 1_700_000_000


def rules_for(seed, userinfo="", **options):
    rules = Rules(Options(**options))
    rules.widen([rules.scope.entry("seed", seed, userinfo)])
    return rules


@pytest.mark.parametrize(
    ("scope", "seed", "url", "inside"),
    [
        ("host", "http://a.test/x/", "https://www.a.test/", True),
        ("host", "https://www.a.test/", "http://a.test:443/", True),
        ("host", "http://a.test/", "http://b.a.test/", False),
        ("host", "http://a.test:81/", "http://a.test:81/x", True),
        ("host", "http://a.test:81/", "http://a.test/", False),
        ("host", "http://a.test/", "http://a.test.evil.test/", False),
        ("domain", "http://www.shop.co.uk/", "http://blog.shop.co.uk/", True),
        ("domain", "http://www.shop.co.uk/", "http://other.co.uk/", False),
        ("domain", "http://me.github.io/", "http://you.github.io/", False),
        ("domain", "http://a.corp.internal/", "http://b.corp.internal/", True),
        ("domain", "http://10.0.0.1/", "http://11.0.0.1/", False),
        ("prefix", "http://a.test/docs/index?x=/", "http://a.test/%64ocs/a/b", True),
        ("prefix", "http://a.test/docs/index", "http://a.test/docs-old/", False),
        ("any", "http://a.test/", "http://b.test/", True),
    ],
)
def test_scope(scope, seed, url, inside):
    assert rules_for(seed, scope=scope).cut(url) == ("" if inside else "scope")


@pytest.mark.parametrize(
    ("options", "path", "depth", "limit"),
    [
        ({}, "/a/b/a/c/a/", 1000, ""),
        ({}, "/a/b/a/c/a/d/a", 1, "trap"),
        ({"max_repeats": 4}, "/a/b/a/c/a/d/a", 1, ""),
        ({}, "/?p=/a/a/a/a", 1, ""),
        ({}, "/", 1001, "depth"),
        ({}, "/" + "x" * 2100, 1, "url-length"),
        ({"include": ("/x", "/y")}, "/c", 1, "include"),
        ({"include": ("/a",), "exclude": (r"\.zip$",)}, "/a.zip", 1, "exclude"),
    ],
)
def test_limits(options, path, depth, limit):
    assert rules_for("http://a.test/", **options).cut_at("http://a.test" + path, depth) == limit


def test_credentials_go_to_the_seeds_own_host_and_never_in_the_clear():
    rules = rules_for("https://a.test/", "me:p%40ss", header=("x-key: 1",))
    rules.widen([rules.scope.entry("wider", "https://b.test/")])
    sent = rules.headers("https://a.test/x")
    assert (sent["X-Key"], sent["Authorization"]) == ("1", "Basic bWU6cEBzcw==")
    for url in ("http://a.test/", "https://www.a.test/", "https://b.test/", "https://a.test:8443/"):
        assert not {"X-Key", "Authorization"} & rules.headers(url).keys()


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("93.184.216.34", None),
        ("2606:2800:220:1::1", None),
        ("example.com", None),
        ("app.localhost", "loopback"),
        ("0.0.0.0", "loopback"),
        ("::ffff:127.0.0.1", "loopback"),
        ("64:ff9b::a00:1", "private"),
        ("100.64.0.1", "private"),
        ("fd00::1", "private"),
        ("169.254.1.1", "link-local"),
        ("fe80::1%eth0", "link-local"),
    ],
)
def test_kinds_of_address(address, kind):
    assert kind_of(address) == kind


def test_only_a_private_seed_gives_leave_and_only_for_its_kind():
    public = rules_for("http://a.test/")
    public.widen([public.scope.entry("wider", "http://127.0.0.1/")])
    assert public.allowed_networks("http://127.0.0.1/") == set()
    assert rules_for("http://127.0.0.1/").allowed_networks("http://b.test/") == {"loopback"}


@pytest.mark.parametrize(
    ("text", "path", "allowed"),
    [
        (b"\xef\xbb\xbfUser-agent: *\rDisallow: /a", "/a", False),
        (b"User-agent: *\nDisallow: /\n\nUser-agent: PLUM/1.0\nDisallow: /b", "/a", True),
        (b"User-agent: plu\nDisallow: /\nUser-agent: plumber\nDisallow: /", "/a", True),
        (b"User-agent: other\nUser-agent: plum\nDisallow: /a", "/a", False),
        (b"User-agent: *\nDisallow: /\nAllow: /*.html$", "/a.html", True),
        ("User-agent: *\nDisallow: /é".encode(), "/%C3%A9", False),
        ("User-agent: *\nDisallow: /a".encode("utf-16"), "/a", False),
        (b"<html>Disallow: /</html>", "/a", True),
    ],
)
def test_robots(text, path, allowed):
    assert Robots(robots_text(text), "Plum/2 (other)").allows("http://a.test" + path) is allowed


def test_robots_finds_the_product_in_a_browser_like_user_agent():
    text = "User-agent: Mozilla\nAllow: /\nUser-agent: plumbot\nDisallow: /"
    assert not Robots(text, "Mozilla/5.0 (compatible; PlumBot/1.0)").allows("http://a.test/")


@given(st.binary())
def test_any_bytes_are_a_robots_txt(junk):
    robots = Robots(robots_text(b"User-agent: *\nCrawl-delay: " + junk), "plum")
    assert robots.crawl_delay >= 0
    assert robots.allows("http://a.test/robots.txt")


@pytest.mark.parametrize(
    ("tag", "nofollow"),
    [
        ("noindex, NoFollow", True),
        ("none", True),
        ("noindex;nofollow", True),
        ("max-snippet:-1 nofollow", True),
        ("unavailable_after: Fri, 25 Jun 2030 15:00:00 GMT, nofollow", True),
        ("plum: nofollow", True),
        ("other: noindex, nofollow", False),
        ("max-image-preview: none", False),
        ("unavailable_after: 1 Jan 2030 10:00:00 GMT, nofollow", True),
    ],
)
def test_nofollow(tag, nofollow):
    assert says_nofollow([tag], ["plum"]) is nofollow


@pytest.mark.parametrize(
    ("header", "url", "sent"),
    [
        ("a=1", "http://www.shop.co.uk/dir/other", "a=1"),
        ("a=1", "http://www.shop.co.uk/directory", ""),
        ("nameless", "http://www.shop.co.uk/dir", "nameless"),
        ("a=1; Path=/", "http://img.shop.co.uk/", ""),
        ("a=x=y; Path=/; Domain=.Shop.co.uk", "http://img.shop.co.uk/", "a=x=y"),
        ("a=1; Path=/; Domain=co.uk", "http://www.shop.co.uk/", ""),
        ("a=1; Path=/; Domain=hop.co.uk", "http://hop.co.uk/", ""),
        ("a=1; Path=/; Secure", "http://www.shop.co.uk/", ""),
        ("a=1; Path=/; Max-Age=0", "http://www.shop.co.uk/", ""),
        ("a=1; Path=/; Expires=Thu, 01-Jan-1970 00:00:00 GMT", "http://www.shop.co.uk/", ""),
        ("a=1; Path=/; Expires=never", "http://www.shop.co.uk/", "a=1"),
    ],
)
def test_cookies(header, url, sent):
    cookie = parse_cookie(header, "https://www.shop.co.uk/dir/page", NOW)
    assert Jar(cookie.line() if cookie else "").header(url, NOW) == sent


@given(st.text(st.characters(max_codepoint=255)))
def test_any_cookie_survives_being_shared(text):
    cookie = parse_cookie("a=" + text, "http://a.test/x;y/z", NOW)
    assert cookie is None or (
        "\n" not in cookie.line() and Cookie.from_line(cookie.line()) == cookie
    )


def test_full_jar_drops_its_oldest_cookies():
    jar = Jar().updated(
        [parse_cookie(f"c{n}={'x' * 1000}", "http://a.test/", NOW) for n in range(50)]
    )
    sent = jar.header("http://a.test/", NOW)
    assert len(sent) < MAX_JAR_SIZE
    assert "c49=" in sent
    assert "c0=" not in sent


@pytest.mark.parametrize(
    ("status", "headers", "hold"),
    [
        (429, {"Retry-After": "30"}, 30),
        (503, {"Retry-After": "999999"}, 600),
        (
            503,
            {
                "Retry-After": "Mon, 01 Jan 2001 00:01:00 GMT",
                "Date": "Mon, 01 Jan 2001 00:00:00 GMT",
            },
            60,
        ),
        (503, {"Retry-After": "Mon, 01 Jan 2001 00:01:00 GMT"}, 0),
        (503, {"Retry-After": "soon"}, 0),
        (500, {"Retry-After": "30"}, 0),
    ],
)
def test_retry_after(status, headers, hold):
    reply = Reply(status, list(headers.items()))
    assert retry.host_health("http://a.test/", reply, 1, False, Options()).hold == hold


def test_backoff_doubles_with_jitter():
    for failures, least in ((1, 1), (2, 2), (3, 4)):
        waits = {retry.backoff(failures) for _ in range(20)}
        assert len(waits) > 1
        assert least <= min(waits) <= max(waits) <= least * 1.25


@pytest.mark.parametrize(
    ("reply", "answered", "waited", "gives_up"),
    [
        (Reply(500), False, 20, False),
        (Reply(500), False, 31, True),
        (Reply(500), True, 590, False),
        (Reply(500), True, 601, True),
        (Reply(error=FetchError("tls", "expired")), False, 0, True),
    ],
)
def test_patience_with_an_origin(reply, answered, waited, gives_up):
    lease = Lease("", Task("http://a.test/robots.txt"), "robots", waited=waited, answered=answered)
    assert (retry.host_check_wait(lease, reply, 0, Options()) is None) is gives_up
