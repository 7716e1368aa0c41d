"""Odd cookies and proxy variables, for threads, SiteSpider and the add-on alike."""

import pytest

from crawler_project import WebCrawler
from crawler_project.errors import CrawlError
from tests.support.site import Answer, links, redirect
from tests.worker.projects import write_project

# Each character is one byte. 0x85 and 0xA0 are white space to Python.
COOKIE = "\xa0n\xe9\x85=\x85" + bytes(range(0x80, 0x100)).decode("latin-1") + "\xc3\xa0"


@pytest.fixture(params=["threads", "site", "addon"])
def crawl_with(request, monkeypatch):
    """Crawl with only these proxy variables. Return the error message, if it stops with one."""

    def with_threads(seed, **environment):
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name.upper(), raising=False)
            monkeypatch.setenv(name, environment.get(name, ""))
        try:
            WebCrawler(2, False).crawl(seed)
        except CrawlError as error:
            return str(error)
        return None

    def with_scrapy(seed, **environment):
        cluster = request.getfixturevalue("cluster")
        write_project(cluster, "class Spider(Base):\n    name = 'site'", kind=request.param)
        cluster.environment.update(environment, CRAWL_SCOPE="any")
        cluster.push(seed)
        worker = cluster.start_worker()
        status = worker.wait()
        assert "Traceback" not in worker.output, worker.output
        return worker.output if status else None

    return with_threads if request.param == "threads" else with_scrapy


def test_proxy_variables_are_read_as_curl_does_and_cookies_keep_their_bytes(crawl_with, make_site):
    proxy, direct, proxied = make_site(), make_site(), make_site()
    for site, origin in ((direct, ""), (proxy, proxied.origin)):
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nSet-Cookie: {COOKIE}\r\n\r\n"
        site.pages[origin + "/"] = Answer(raw=(head + links("/next")).encode("latin-1"))
    direct.pages["/next"] = links(proxied.url)
    proxy.pages[proxied.origin + "/next"] = redirect(direct.origin + "/back")
    error = crawl_with(direct.url, all_proxy=f"me:%FF@{proxy.host}", no_proxy=f"x, {direct.host}")
    assert error is None
    assert (direct.paths, proxied.log) == (["/", "/back", "/next"], [])
    assert {hit.headers.get("proxy-authorization") for hit in proxy.log} == {"Basic bWU6/w=="}
    assert not any("proxy-authorization" in hit.headers for hit in direct.log)
    sent = [hit.headers["cookie"] for hit in direct.log + proxy.log if hit.path.endswith("/next")]
    assert sent == [COOKIE, COOKIE]


def test_a_proxy_of_another_kind_stops_the_crawl_before_any_request(crawl_with, make_site):
    site, proxy = make_site(), make_site()
    error = crawl_with(site.url, all_proxy=f"socks5://me:secret@{proxy.host}")
    assert "Cannot use the proxy in all_proxy: socks5 proxies are not supported" in error
    assert "secret" not in error
    assert site.log == proxy.log == []
