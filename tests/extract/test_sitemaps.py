import gzip
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.extract import sitemaps
from crawler_project.extract.sitemaps import (
    MAX_ENTRIES,
    MAX_GZIP_LAYERS,
    Sitemap,
    looks_like_sitemap,
    read_sitemap,
)

A, B = "https://a.example/one", "https://a.example/two"
MAX_SIZE = 10_000_000


def entries(*urls):
    return "".join(f"<url><loc>{url}</loc></url>" for url in urls)


def urlset(*urls):
    return f"<urlset>{entries(*urls)}</urlset>"


def read(content, max_size=MAX_SIZE):
    return read_sitemap(content.encode() if isinstance(content, str) else content, max_size)


@pytest.mark.parametrize(
    "text",
    [
        f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries(A, B)}</urlset>',
        f'<urlset xmlns="not a namespace">{entries(A, B)}</urlset>',
        urlset(A, B).replace("<", "<s:").replace("<s:/", "</s:"),
        urlset(A, B).replace("url>", "URL>").replace("loc>", "Loc>"),
        urlset(A, B).replace("</url>", ""),
        urlset(f"\n  {A}\n", f"<![CDATA[{B}]]>", ""),
        "\n\n<?xml version='1.0' encoding='utf-16'?><!-- <html> -->" + urlset(A, B),
        "<br /><b>Warning</b>: headers already sent\n" + urlset(A, B) + "<!-- cached --> junk",
        f"<urlset><x y='<![CDATA[&#xD800;]]>'/>&#xD800;{entries(A, B)}</urlset>",
        f"<urlset>\0{entries(A)}<!-- {entries('/old')} -->{entries(B)}</urlset>",
        f"<urlset><url><image:image><image:loc>/i.png</image:loc></image:image><loc>{A}</loc></url>"
        f'<url xmlns:v="v"><v:loc>/v.mp4</v:loc><loc>{B}</loc><v:url>{A}</v:url></url></urlset>',
    ],
)
def test_xml_sitemap_is_read_despite_its_faults(text):
    assert read(text) == Sitemap(pages=[A, B])
    assert looks_like_sitemap(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{A}\r\n\r\n# comment\r  {B} ",
        f"<rss><channel><link>/</link><image><url>{A}.png</url></image>"
        f"<item><guid>{B}?id</guid><link>{A}</link></item><item><guid>{B}</guid></item>"
        f'<item><guid isPermaLink="false">{A}</guid></item></channel></rss>',
        f'<rdf:RDF xmlns:rdf="r" xmlns="s"><item><link>{A}</link></item>'
        f"<item><link>{B}</link></item></rdf:RDF>",
        f'<feed xmlns="a"><link href="/"/><entry><link rel="edit" href="/e"/><link href="{A}"/>'
        f'</entry><entry><source><link href="/s"/></source><link rel="alternate" href="{B}"/>'
        "</entry></feed>",
    ],
)
def test_text_and_feeds_are_read_but_not_taken_for_xml_sitemaps(text):
    assert read(text) == Sitemap(pages=[A, B])
    assert not looks_like_sitemap(text.encode())


def test_index_lists_sitemaps():
    text = f"<sitemapindex><sitemap><loc>{A}</loc></sitemap><sitemap>{B}</sitemap></sitemapindex>"
    assert read(text) == Sitemap(sitemaps=[A, B])
    assert looks_like_sitemap(text.encode())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "koi8-r"])
def test_any_encoding(encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + urlset("/да")
    assert read(text.encode(encoding)).pages == ["/да"]


def test_ampersand_survives_however_it_is_written():
    written = ["?a&copy=1", "?a&amp;copy=1", "?a&#38;copy=1", "<![CDATA[?a&copy=1]]>"]
    text = f'<urlset broken="1" broken="2">{entries(*written)}</urlset>'
    assert read(text).pages == ["?a&copy=1"] * 4


@pytest.mark.parametrize("text", [urlset(A, f"<![CDATA[{B}]]>", B + "/3"), f"{A}\n{B}\n{B}/3\n"])
def test_cut_off_file_gives_its_whole_entries_only(text):
    urls = [A, B, B + "/3"]
    packed = gzip.compress(text.encode(), compresslevel=0)
    results = [read(text, size).pages for size in range(len(text) + 1)]
    results += [read(packed[:size]).pages for size in range(len(packed))]
    assert {tuple(pages) for pages in results} == {tuple(urls[:count]) for count in range(4)}


def test_gzip_is_unpacked_for_a_few_layers():
    body = urlset(A).encode()
    for _ in range(MAX_GZIP_LAYERS):
        body = gzip.compress(body)
        assert read(body + b"<!-- cached -->").pages == [A]
        assert looks_like_sitemap(body)
    assert read(gzip.compress(body)) == Sitemap()


def test_gzip_bomb_is_unpacked_no_further_than_the_limit():
    body = gzip.compress(gzip.compress(urlset(A).encode()) + gzip.compress(b" " * 2**20) * 500)
    tracemalloc.start()
    try:
        pages = read(body, 100_000).pages
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert pages == [A]
    assert peak < 5_000_000


def test_reading_stops_at_a_flood_of_markup(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_MARKUP", 100)
    assert read(urlset(A, "&" * 100, B)).pages == [A]


def test_entities_are_not_expanded(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    doctype = f'<!DOCTYPE urlset [<!ENTITY a "aa"><!ENTITY b SYSTEM "{secret.as_uri()}">]>'
    assert read(doctype + urlset(f"{B}/&a;", f"{B}/&b;", A)).pages == [A]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Not found",
        f"<h1>Not found</h1>\n{A}\n",
        f"<!DOCTYPE html><pre>\n{A}\n{urlset(B)}</pre>",
        f"Error\n<html><body>\n{A}\n</body></html>",
        pytest.param("How to write a sitemap. " * 500 + urlset(A), id="prose"),
    ],
)
def test_other_pages_give_nothing(text):
    assert read(text) == Sitemap()
    assert not looks_like_sitemap(text.encode())


@pytest.mark.parametrize("form", [urlset, lambda *urls: "\n".join(urls)])
def test_entries_beyond_the_limit_are_counted(form):
    urls = [f"{A}/{number}" for number in range(MAX_ENTRIES + 7)]
    assert read(form(*urls)) == Sitemap(pages=urls[:MAX_ENTRIES], cut=7)


PIECES = [A, "<url>", "</url>", "<loc>", "</loc>", "<item>", "<link href='", "<![CDATA[", "]]>"]
PIECES += ["<!--", "&#0;", "&#xD800;", "<a:b:c>", " xmlns='", "\ufeff", *"<>&'\n\0"]
STARTS = [b"", b"<urlset>", b"<urlset><url><loc>", b"<feed><entry>", b"\xff\xfe", b"\x1f\x8b\x08"]
STARTS += [b'<?xml encoding="%s"?>\xff<rss>' % name for name in (b"idna", b"hex", b"undefined")]


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(
    start=st.sampled_from(STARTS),
    pieces=st.lists(st.binary(max_size=8) | st.sampled_from(PIECES).map(str.encode), max_size=30),
)
def test_any_bytes_give_a_sitemap(start, pieces):
    body = start + b"".join(pieces)
    sitemap = read(body)
    assert all(url and url == url.strip() for url in sitemap.pages + sitemap.sitemaps)
    assert looks_like_sitemap(gzip.compress(body)) == looks_like_sitemap(body)
