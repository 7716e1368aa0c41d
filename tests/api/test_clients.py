"""Other people's clients, unchanged but for the URL."""

import socket

import pytest
from firecrawl import Firecrawl
from langchain_firecrawl import FirecrawlLoader

from tests.api.conftest import TOKEN
from tests.support.site import Answer, links


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    asked, look_up = set(), socket.getaddrinfo

    def resolve(name, *arguments, **named):
        asked.add(name)
        if name != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "not in a test")
        return look_up(name, *arguments, **named)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    yield
    assert asked == {"127.0.0.1"}


@pytest.fixture
def client(api):
    return Firecrawl(api_key=TOKEN, api_url=api.url)


def test_firecrawl_scrapes_crawls_and_maps(client, site):
    site.grow_tree(9)
    page = client.scrape(site.url, formats=["markdown", "html", "rawHtml", "links"])
    assert page.markdown.startswith("# Page 0") and page.raw_html == site.pages["/"]
    assert page.links == site.urls[1:5] and site.urls[1] in page.html
    assert (page.metadata.title, page.metadata.status_code) == ("Page 0", 200)

    job = client.crawl(site.url, limit=6, poll_interval=0.1)
    assert (job.status, job.completed, job.total, len(job.data)) == ("completed", 6, 6, 6)
    assert all(page.markdown for page in job.data) and job.expires_at
    assert sorted(link.url for link in client.map(site.url).links) == site.urls


def test_firecrawl_gets_errors_and_cancels(client, site):
    site.pages = {"/": links("/gone", "/no"), "/robots.txt": "User-agent: *\nDisallow: /no"}
    job = client.crawl(site.url, poll_interval=0.1)
    found = client.get_crawl_errors(job.id)
    assert [(each.url, each.code) for each in found.errors] == [(site.url + "gone", "HTTP_404")]
    assert found.robots_blocked == [site.url + "no"]
    assert not client.cancel_crawl(job.id)

    started = client.start_crawl(site.url, delay=60)
    assert client.cancel_crawl(started.id)
    assert client.get_crawl_status(started.id).status == "cancelled"


def test_result_of_over_10_mb_comes_whole(client, site):
    texts = {f"/{n}": f"{n} " * 600_000 + "end" for n in range(10)}
    site.pages = {k: Answer(v, headers={"Content-Type": "text/plain"}) for k, v in texts.items()}
    job = client.batch_scrape(site.urls, poll_interval=0.5)
    assert sorted(page.markdown for page in job.data) == sorted(texts.values())


def test_firecrawl_shows_our_refusals(client, api):
    with pytest.raises(Exception, match="'screenshot' is not supported"):
        client.scrape("http://a.test/", formats=["screenshot"])
    with pytest.raises(Exception, match="token"):
        Firecrawl(api_key="fc-wrong", api_url=api.url).scrape("http://a.test/")


@pytest.mark.parametrize(("mode", "count"), [("scrape", 1), ("crawl", 3), ("map", 3)])
def test_langchain_loads(api, site, mode, count):
    site.grow_tree(3)
    loader = FirecrawlLoader(site.url, api_key=TOKEN, api_url=api.url, mode=mode)
    documents = sorted(loader.load(), key=lambda each: each.metadata["title"])
    assert [each.metadata["title"] for each in documents] == [f"Page {n}" for n in range(count)]
    assert (site.url if mode == "map" else "# Page 0") in documents[0].page_content
