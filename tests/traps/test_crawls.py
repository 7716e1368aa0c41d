"""The guard in real workers."""

import json
import logging
from urllib.parse import parse_qsl, urlsplit

import pytest

from crawler_project import WebCrawler
from tests.support.site import Answer, links, redirect
from tests.traps import sites
from tests.traps.test_store import blog


def serve(site, pages):
    def answer(hit):
        parts = urlsplit(hit.path)
        if parts.path == "/robots.txt":
            return Answer(status=404)
        return pages(parts.path, dict(parse_qsl(parts.query)))

    site.override = answer
    return site


@pytest.mark.parametrize("strategy", ["shared", "master", "local"])
def test_shop_ends_and_the_warning_names_its_filters(cluster, site, strategy):
    pages, content, most = sites.ENDLESS["filters_in_the_query"]
    arguments = "--strategy", strategy, "--workers", 2, "--strict"
    rows = cluster.run(serve(site, pages).url, *arguments, exits=3)
    assert content <= set(site.paths) and len(rows) == len(site.paths) <= most

    status = json.loads(cluster.command("status", "--json").stdout)
    [warning] = status["warnings"]
    assert (warning["code"], warning["count"]) == ("trap", status["cut"]["trap"])
    assert status["discovered"] == status["fetched"] == len(rows)
    assert any(each.startswith(f"{site.host}/?sort=") for each in warning["examples"])
    assert "crawler configure --no-trap-guard" in cluster.last.output


def test_advice_of_the_warning_gets_the_held_pages_of_a_subclass(alone, site):
    (alone.folder / "mine.py").write_text(
        "from crawler_project import SiteSpider\n"
        "class Mine(SiteSpider):\n"
        "    def parse_page(self, response):\n"
        "        yield {'url': response.url}\n"
    )
    crawl = "--state", "s", "--spider", "mine:Mine", "--items", "items.jsonl"
    assert len(alone.run(serve(site, blog).url, *crawl)) < 170
    assert len(alone.run(*crawl, "--no-trap-guard", "--strict")) == len(site.paths) == 241
    assert (alone.folder / "items.jsonl").read_text().count("\n") == 241


def test_new_round_keeps_the_held_links_and_finds_new_pages(cluster, site):
    first = cluster.run(serve(site, blog).url)
    serve(site, lambda path, query: blog(path, query, 130))
    second = cluster.run("--again")
    assert set(first) | {f"{site.origin}/post/129"} <= set(second)
    assert len(second) + cluster.status().cut["trap"] == 261 > len(second) + 60


def test_threads_end_and_log_the_pattern(site, caplog):
    with caplog.at_level(logging.WARNING):
        fetched = WebCrawler(4).crawl(serve(site, blog).url)
    assert 121 < len(fetched) < 170
    assert f"{site.host}/post/*?do=reply: {241 - len(fetched)} links" in caplog.text


def test_links_that_redirect_to_another_host_of_the_crawl_are_not_held(alone, site, make_site):
    other = serve(make_site(), lambda path, query: sites.article(path))

    def pages(path, query):
        if query:
            return redirect(other.origin + path)
        if path == "/":
            return links(*sites.numbered("/post/{}", 40))
        return sites.article(path) + links(f"{path}?go=file")

    alone.run(serve(site, pages).url, other.url)
    assert set(sites.numbered("/post/{}", 40)) <= set(other.paths)


def test_repeated_segment_is_in_the_warning(cluster, site):
    cluster.run(serve(site, lambda path, query: links("more/")).url)
    [warning] = cluster.status().warnings
    assert (warning.code, warning.count) == ("trap", 1)
    assert "--max-repeats" in warning.message
