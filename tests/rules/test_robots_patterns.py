import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project.model.sized_cache import SizedCache
from crawler_project.rules.robots import Robots
from crawler_project.rules.robots_patterns import Patterns

PATTERNS = st.lists(st.from_regex(r"[/*][ab/*]{0,4}\$?", fullmatch=True), max_size=5)


def longest_match(patterns, path):
    regexes = {pattern: pattern.replace("*", ".*") for pattern in patterns}
    return max((len(p) for p, regex in regexes.items() if re.match(regex, path)), default=0)


@given(PATTERNS, PATTERNS, st.text("ab/", max_size=5))
def test_the_longest_match_decides_and_allow_wins_a_tie(allowed, disallowed, path):
    expected = longest_match(allowed, "/" + path) >= longest_match(disallowed, "/" + path)
    assert Patterns(allowed, disallowed).allows("http://a.test/" + path) is expected


@pytest.mark.parametrize(
    ("lines", "path", "allowed"),
    [
        ("Sitemap: http://a.test/s\nUser-agent: other\nDisallow: /", "/", False),
        ("Crawl-delay: 1\nNoindex: /x\nUser-agent: other\nDisallow: /", "/", False),
        ("Disallow:\nUser-agent: other\nDisallow: /", "/", True),
        ("Allow: /a\nUser-agent: other\nAllow: /\nUser-agent: plum\nDisallow: /b", "/b", False),
        ("dissalow /a", "/a", False),
        ("Disallow: /%7ea b", "/~a%20b", False),
        ("Disallow: /a%2fb", "/a/b", True),
        ("Disallow: /a%2A", "/ab", True),
        ("Disallow: /a%2A$b", "/a*$b", False),
        ("Disallow: /*?", "/a?", False),
        ("Disallow: /\nAllow: /a/index.html", "/a/", True),
        ("Disallow: /", "/robots.txt", True),
    ],
)
def test_groups_and_spellings(lines, path, allowed):
    assert Robots(f"User-agent: plum\n{lines}", "plum").allows("http://a.test" + path) is allowed


def test_a_crawl_delay_is_for_the_agents_just_above_it():
    text = "User-agent: a\nUser-agent: b\nCrawl-delay: 2\nUser-agent: c\nCrawl-delay: 9"
    assert [Robots(text, agent).crawl_delay for agent in "abcd"] == [2, 2, 9, 0]


def test_rules_take_less_than_their_file():
    text = "User-agent: *\n" + "".join(f"Disallow: /{n}/*/print$\n" for n in range(1000))
    assert Robots(text, "plum").patterns.size < len(text)


def test_a_sized_cache_drops_what_was_used_longest_ago():
    cache = SizedCache()
    for key in "abb":
        cache.put(key, key, 40, limit=100)
    cache.get("a")
    cache.put("c", "c", 40, limit=100)
    assert ([cache.get(key) for key in "abc"], cache.size) == (["a", None, "c"], 80)
