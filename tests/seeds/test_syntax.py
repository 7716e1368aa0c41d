import pytest

from crawler_project.seeds.syntax import MAX_ENTRY_SIZE, BadSeed, Seed, parse_entry, parse_seed


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("  HTTPS://Example.com/A#top ", "https://example.com/A"),
        ('"<https://example.com/>"', "https://example.com/"),
        ("\u200e\u201chttps://example.com/\u201d", "https://example.com/"),
        ("example.com/a b", "https://example.com/a%20b"),
        ("//example.com", "https://example.com/"),
        ("example.com:443", "https://example.com/"),
        ("bücher.example:8080", "http://xn--bcher-kva.example:8080/"),
        ("localhost", "http://localhost/"),
        ("[::1]:8000", "http://[::1]:8000/"),
        ("http://my_service/", "http://my_service/"),
        ("https://example.com/?utm_source=x&a=1,2", "https://example.com/?a=1,2"),
    ],
)
def test_url_is_read_as_it_was_meant(text, url):
    assert parse_seed(text) == Seed(url)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('""', "empty"),
        ("word", "not a valid URL"),
        ("3.5", "not a valid URL"),
        ("/path", "not a valid URL"),
        ("me@example.com", "not a valid URL"),
        ("ftp://example.com/", "not an http or https URL"),
        ("https://example.com,Home", "host"),
        ("https://example.com/\tHome", "tab"),
        ("https://a.example/ https://b.example/", "more than one URL"),
        ("https://a.example/\nhttps://b.example/", "more than one line"),
        pytest.param('"' * MAX_ENTRY_SIZE, "not a valid URL", id="only quotes"),
    ],
)
def test_refusal_gives_its_reason(text, reason):
    with pytest.raises(BadSeed, match=reason):
        parse_seed(text)


def test_password_is_kept_apart_and_not_shown():
    seed = parse_seed("https://me:secret@example.com/")
    assert (seed.url, seed.userinfo) == ("https://example.com/", "me:secret")
    assert "secret" not in repr(seed)


def test_json_entry_keeps_its_other_fields():
    seed = parse_entry(b'{"url": "example.com", "method": "POST", "q": "x"}')
    assert seed == Seed("https://example.com/", extras={"method": "POST", "q": "x"})


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (b"\xff", "not UTF-8"),
        (b'{"url": ', "broken JSON"),
        (b'{"url": 1}', 'no "url"'),
        (b'{"url": "example.com", "meta": []}', "not an object"),
        (b'{"url": "example.com", "method": null}', "not an HTTP method"),
        pytest.param(b"x" * (MAX_ENTRY_SIZE + 1), "over", id="too large"),
    ],
)
def test_bad_entry_gives_its_reason(entry, reason):
    with pytest.raises(BadSeed, match=reason):
        parse_entry(entry)
