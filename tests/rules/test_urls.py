from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler_project.rules import urls

BASE = "http://site.test/shop/list?page=2"


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("item", "http://site.test/shop/item"),
        ("../a/./b#top", "http://site.test/a/b"),
        ("?page=3", "http://site.test/shop/list?page=3"),
        (" \n/two\t words ", "http://site.test/two%20words"),
        ("\\up\\here", "http://site.test/up/here"),
        ("HTTPS://Other.TEST:443", "https://other.test/"),
        ("//bücher.test:8080/ü", "http://xn--bcher-kva.test:8080/%C3%BC"),
        ("http://me:secret@site.test/a@b", "http://site.test/a@b"),
        ("/f?x[]=1|2", "http://site.test/f?x[]=1|2"),
        ("mailto:me@site.test", None),
        ("file:///etc/hostname", None),
        ("http://[oops/", None),
    ],
)
def test_links_resolve_as_in_a_browser(href, url):
    assert urls.resolve(href, BASE) == url


def test_query_is_sent_in_the_pages_encoding_and_the_path_in_utf8():
    assert urls.resolve("/é?q=é★", BASE, "cp1252").endswith("/%C3%A9?q=%E9%26%239733%3B")


@pytest.mark.parametrize(
    ("written", "requested"),
    [
        ("/p?b=2&utm_source=x&a=1&GCLID=9", "/p?b=2&a=1"),
        ("/p?utm_medium=mail", "/p"),
        ("/p;jsessionid=A1;v=2/q?PHPSESSID=b", "/p;v=2/q"),
        ("/p?sid=4&utmost=1&flag", "/p?sid=4&utmost=1&flag"),
    ],
)
def test_only_well_known_noise_is_dropped(written, requested):
    assert urls.without_noise("http://site.test" + written) == "http://site.test" + requested


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/%7Eme/%c3%a9", "/~me/é", True),
        ("/a[1]", "/a%5B1%5D", True),
        ("/?a=1&b=2", "/?b=2&a=1", True),
        ("/?q=a+b", "/?q=a%20b", True),
        ("/a?", "/a", True),
        ("/a", "/A", False),
        ("/a", "/a/", False),
        ("/a%2Fb", "/a/b", False),
        ("/a%252Fb", "/a%2Fb", False),
        ("/?t=1&t=2", "/?t=2&t=1", False),
        ("/?q=a%26b=1", "/?q=a&b=1", False),
        ("/?q=a%2Bb", "/?q=a+b", False),
        ("/?q=%E9", "/?q=%E8", False),
    ],
)
def test_identity(one, other, same):
    first, second = (urls.identity(urls.resolve(href, BASE)) for href in (one, other))
    assert (first == second) is same


@given(st.text() | st.text("/.%2eEfF5?&=;+#[]| a_") | st.from_regex(r"/(\.\.|;jsessionid=1|/|a)+"))
def test_identity_is_idempotent(href):
    url = urls.resolve(href, BASE) or BASE
    assert urls.identity(urls.identity(url)) == urls.identity(url)


WORDS = st.text("abXY01-_~é ,'", min_size=1, max_size=5)


@given(st.lists(WORDS, max_size=4), st.dictionaries(WORDS, WORDS, max_size=4), st.randoms())
def test_equal_spellings_agree(segments, query, random):
    def spelling():
        def spell(word):
            escapes = (lambda c: quote(c), lambda c: "".join(f"%{b:02x}" for b in c.encode()))
            return "".join(random.choice(escapes)(char) for char in word)

        pairs = [f"{spell(key)}={spell(value)}" for key, value in query.items()]
        pairs += ["utm_term=x"] * random.randrange(2)
        random.shuffle(pairs)
        return urls.resolve(f"/{'/'.join(map(spell, segments))}?{'&'.join(pairs)}#x", BASE)

    assert urls.identity(spelling()) == urls.identity(spelling())
