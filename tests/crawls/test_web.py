"""The rules of the web hold for Scrapy workers and for threads alike."""

import gzip
import hashlib
import itertools
import ssl
import time
import zlib

import brotli
import pytest
import trustme

from crawler_project.fetch.decoding import zstd
from crawler_project.model.record import FIELDS
from tests.support.redis_server import free_port
from tests.support.site import Answer, in_turn, links, redirect


def errors(site, records):
    return {
        url.removeprefix(site.origin): row["error"].partition(":")[0]
        for url, row in records.items()
        if row["error"]
    }


def test_links_identity_and_the_record(crawl_site, site, make_site):
    other = make_site("127.0.0.2")
    home = "<title> Home\n page </title>" + links(
        "/p?b=1&a=2&utm_source=x", "/p?a=2&b=1#x", "/f?x[]=1|2", "/gone", "/doc", "/shy", other.url
    )
    site.pages = {
        "/": home,
        "/p?b=1&a=2": links("/"),
        "/f?x[]=1|2": "",
        "/gone": Answer(links("/from-an-error"), 404),
        "/doc": Answer(links("/from-a-pdf"), headers={"Content-Type": "application/PDF; v=1"}),
        "/shy": '<meta name=robots content="nofollow">' + links("/not-followed"),
    }
    records = crawl_site(site.url)
    assert (site.paths, other.log) == (sorted(site.pages), [])
    assert tuple(records[site.url]) == FIELDS
    assert records[site.url] | {"fetched_at": "", "worker": ""} == {
        "url": site.url,
        "referrer": None,
        "depth": 0,
        "status": 200,
        "error": None,
        "redirect_to": None,
        "content_type": "text/html",
        "size": len(home),
        "sha256": hashlib.sha256(home.encode()).hexdigest(),
        "title": "Home page",
        "fetched_at": "",
        "attempts": 1,
        "worker": "",
    }
    gone, doc = records[site.origin + "/gone"], records[site.origin + "/doc"]
    assert (gone["status"], gone["error"], gone["referrer"], gone["depth"]) == (
        404,
        None,
        site.url,
        1,
    )
    assert doc["content_type"] == "application/pdf"
    assert all(hit.headers["user-agent"].startswith("crawler-project/") for hit in site.log)


def test_redirects(crawl_site, site, make_site):
    other = make_site("127.0.0.2")
    hops = {f"/hop/{n}": redirect(f"/hop/{n + 1}") for n in range(30)}
    site.pages = hops | {
        "/": links("/old", "/older", "/away", "/x", "/hop/0", "/nowhere", "/l?b&a"),
        "/old": redirect("/né#part", 301),
        "/older": redirect("/n%C3%A9", 308),
        "/n%C3%A9": "",
        "/away": redirect(other.url),
        "/x": redirect("/y"),
        "/y": redirect("/x"),
        "/nowhere": redirect("file:///etc/hostname"),
        "/l?b&a": redirect("/l?a&b"),
        "/l?a&b": "",
    }
    records = crawl_site(site.url)
    assert errors(site, records) == {"/hop/20": "redirects", "/y": "redirects"}
    assert (site.count("/n%C3%A9"), site.count("/l?a&b"), site.count("/hop/21"), other.log) == (
        1,
        1,
        0,
        [],
    )
    assert records[site.origin + "/n%C3%A9"]["depth"] == 1
    assert records[site.origin + "/away"]["redirect_to"] == other.url
    assert records[site.origin + "/nowhere"]["redirect_to"] == "file:///etc/hostname"


def test_cookie_gate_is_passed_and_leaves_one_record(crawl_site, site):
    site.pages = {
        "/": lambda hit: links("/in") if hit.headers.get("cookie") == "ok=1" else redirect("/gate"),
        "/gate": redirect("/", **{"Set-Cookie": "ok=1"}),
        "/in": lambda hit: f"<title>{hit.headers.get('cookie')}</title>",
    }
    records = crawl_site(site.url)
    assert (records[site.url]["status"], records[site.origin + "/in"]["title"]) == (200, "ok=1")


@pytest.mark.parametrize("value", [b"caf\xe9", "café".encode()])
def test_cookie_goes_back_byte_for_byte(crawl_site, site, value):
    head = b"HTTP/1.1 307 Go\r\nLocation: /next\r\nSet-Cookie: a=%s\r\n\r\n" % value
    site.pages = {"/": Answer(raw=head), "/next": links("/last"), "/last": ""}
    crawl_site(site.url)
    assert [hit.headers["cookie"].encode("latin-1") for hit in site.hits[1:]] == [b"a=" + value] * 2


def test_seeds_redirect_widens_the_scope_but_gets_no_credentials(crawl_site, site, make_site):
    other = make_site("127.0.0.2").grow_tree(3)
    site.pages["/"] = redirect(other.url)
    records = crawl_site(site.url.replace("//", "//me:s3cret@"), header="X-Key: k3y")
    assert sorted(records) == [site.url, *other.urls]
    assert {(h.headers["authorization"], h.headers["x-key"]) for h in site.log} == {
        ("Basic bWU6czNjcmV0", "k3y")
    }
    assert not any({"authorization", "x-key"} & hit.headers.keys() for hit in other.log)
    assert "s3cret" not in str(records)


def test_content_codings(crawl_site, site):
    def raw_deflate(data):
        return zlib.compress(data, wbits=-15)

    codings = [("gzip", gzip.compress), ("deflate", zlib.compress), ("deflate", raw_deflate)]
    codings += [("br", brotli.compress), ("zstd", zstd.compress), ("gzip", bytes), ("utf-8", bytes)]
    codings += [("gzip, br", lambda data: brotli.compress(gzip.compress(data)))]
    for n, (label, compress) in enumerate(codings):
        site.pages[f"/{n}"] = Answer(
            compress(b"<title>read</title>"), headers={"Content-Encoding": label}
        )
    site.pages["/"] = "<title>read</title>" + links(*site.pages)
    assert [row["title"] for row in crawl_site(site.url).values()] == ["read"] * len(site.pages)


def test_bad_responses_are_recorded_and_cost_no_other_page(crawl_site, site):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"

    def drip(start):
        return Answer(raw=itertools.chain([start], (time.sleep(0.1) or b"x" for _ in range(300))))

    site.pages = {
        "/endless": Answer(
            raw=itertools.chain([head + b"\r\n"], itertools.repeat(b"x" * 9000, 5000))
        ),
        "/announced": Answer("x" * 200_000),
        "/bomb": Answer(gzip.compress(b" " * 10**7), headers={"Content-Encoding": "gzip"}),
        "/garbled": Answer(b"\x1f\x8b" + b"?" * 50, headers={"Content-Encoding": "gzip"}),
        "/short": Answer(raw=head + b"Content-Length: 900\r\n\r\nonly the start"),
        "/noise": Answer(raw=b"not HTTP at all\r\n\r\n"),
        "/slow-body": drip(head + b"\r\n"),
        "/slow-head": drip(head + b"X-Slow: "),
        "/fine": Answer(headers={"Content-Security-Policy": "x" * 20_000}),
    }
    site.pages["/"] = links(*site.pages)
    assert errors(site, crawl_site(site.url, max_size="100k", timeout=2, retries=0)) == {
        "/endless": "too-large",
        "/announced": "too-large",
        "/bomb": "too-large",
        "/garbled": "decode",
        "/short": "truncated",
        "/noise": "connection",
        "/slow-body": "timeout",
        "/slow-head": "timeout",
    }


def test_responses_that_a_browser_would_accept(crawl_site, site):
    body = b"<title>read</title>"
    length = b"Content-Length: %d" % len(body)
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    odd = [(length, body + b"beyond its length"), (length + b"\r\n" + length, body)]
    odd += [
        (b"Content-Length: 3\r\nTransfer-Encoding: chunked", chunks),
        (b"Content-Length: abc", body),
    ]
    odd += [(line, body) for line in (b"X-A : b", b"X A: b", b"no colon", b"X-A: b\n c\x00")]
    ok = b"HTTP/1.1 200 OK\r\nConnection: close\r\n%s\r\nContent-Type: text/html\r\n\r\n%s"
    site.pages = {f"/{n}": Answer(raw=ok % parts) for n, parts in enumerate(odd)}
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
    site.pages["/hints"] = Answer(raw=[hints[:3], hints[3:], ok % (length, body)])
    site.pages["/as-written?"] = body
    moved = (
        b"HTTP/1.1 301 Moved\r\nX Bad: 1\r\nLocation: /target\r\nContent-Length: 99\r\n\r\nshort"
    )
    site.pages["/"] = "<title>read</title>" + links(*site.pages, "/moved")
    site.pages |= {"/moved": Answer(raw=moved), "/target": body}
    records = crawl_site(site.url, retries=0)
    assert records.pop(site.origin + "/moved")["error"] is None
    assert [row["title"] for row in records.values()] == ["read"] * (len(site.pages) - 1)


def test_robots_txt_is_read_whatever_the_size_limit(crawl_site, site):
    rules = b"User-agent: *\rDisallow: /no\r" + b"# filler\r" * 6_000_000
    site.pages = {
        "/robots.txt": Answer(gzip.compress(rules, 1), headers={"Content-Encoding": "gzip"})
    }
    site.pages["/"] = links("/no")
    assert errors(site, crawl_site(site.url, max_size=100)) == {"/no": "robots"}


def test_page_in_place_of_a_sitemap_is_read_as_a_page(crawl_site, site):
    site.pages = {"/": "", "/sitemap.xml": redirect("/home"), "/home": links("/in"), "/in": ""}
    assert sorted(crawl_site(site.url, sitemaps=True)) == site.urls


def test_transient_failures_are_retried_after_a_wait(crawl_site, site):
    site.pages = {
        "/": links("/flaky", "/down"),
        "/flaky": in_turn(Answer(status=502), links("/after")),
        "/down": Answer(status=500),
        "/after": "",
    }
    records = crawl_site(site.url, retries=2)
    outcomes = {
        url.removeprefix(site.origin): (r["status"], r["attempts"]) for url, r in records.items()
    }
    assert outcomes == {"/": (200, 1), "/flaky": (200, 2), "/down": (500, 3), "/after": (200, 1)}
    assert all(gap >= least for gap, least in zip(site.gaps("/down"), (1, 2), strict=True))


def test_robots_txt_is_waited_for_followed_and_obeyed(crawl_site, site):
    site.pages = {
        "/robots.txt": in_turn(Answer(status=503), redirect("/rules")),
        "/rules": "User-agent: *\nDisallow: /cellar",
        "/": links("/cellar/1", "/in"),
        "/in": redirect("/cellar/2"),
    }
    assert errors(site, crawl_site(site.url)) == {"/cellar/1": "robots", "/cellar/2": "robots"}
    assert [hit.path for hit in site.log] == ["/robots.txt", "/robots.txt", "/rules", "/", "/in"]


def test_origin_that_never_answers_is_given_up(crawl_site):
    seed = f"http://127.0.0.1:{free_port()}/"
    (record,) = crawl_site(seed, give_up_after=1).values()
    assert record["error"] == "connection: Connection refused; robots.txt could not be fetched"


def test_max_pages_counts_requests(crawl_site, site):
    site.grow_tree(50).pages["/robots.txt"] = "User-agent: *\nDisallow: /page/1$"
    crawl_site(site.url, max_pages=7)
    assert len(site.hits) == 7


def test_sitemaps(crawl_site, site, make_site):
    other = make_site("127.0.0.2")
    urlset = "".join(f"<url><loc>{url}</loc></url>" for url in (site.origin + "/one", other.url))
    index = "".join(
        f"<sitemap><loc>{site.origin}/{name}</loc></sitemap>" for name in ("a.gz", "b", "all")
    )
    site.pages = {
        "/robots.txt": f"Sitemap: {site.origin}/all",
        "/": "",
        "/all": f"<sitemapindex>{index}</sitemapindex>",
        "/a.gz": gzip.compress(f"<urlset>{urlset}</urlset>".encode()),
        "/b": f"{site.origin}/two\n",
        "/one": "",
        "/two": "",
    }
    assert sorted(crawl_site(site.url, sitemaps=True)) == site.urls
    assert (site.repeats(), other.log) == (0, [])


@pytest.mark.parametrize("trust", ["none", "insecure", "authority"])
def test_certificates_are_verified(crawl_site, make_site, tmp_path, trust):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    site = make_site(tls=tls).grow_tree(3)
    environment = {"SSL_CERT_FILE": str(tmp_path / "ca.pem")} if trust == "authority" else {}
    records = crawl_site(site.url, environment, insecure=trust == "insecure")
    assert errors(site, records) == ({"/": "tls"} if trust == "none" else {})
    assert len(site.hits) == (0 if trust == "none" else 3)


def test_proxy_from_the_environment_and_an_international_name(crawl_site, site):
    origin = "http://xn--bcher-kva.test:8080"
    site.pages = {origin + "/": links("http://BÜCHER.test:8080/ü"), origin + "/%C3%BC": ""}
    records = crawl_site("http://bücher.test:8080", {"http_proxy": f"http://me:pw@{site.host}"})
    assert {url: row["status"] for url, row in records.items()} == dict.fromkeys(site.pages, 200)
    assert {hit.headers["proxy-authorization"] for hit in site.log} == {"Basic bWU6cHc="}
