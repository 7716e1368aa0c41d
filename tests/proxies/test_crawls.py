"""Crawls through a pool of proxies on loopback."""

import gzip
import json
import re
import shlex
from itertools import pairwise

import pytest

from crawler_project import WebCrawler
from crawler_project.reports.listing import Listed
from crawler_project.reports.metrics import render_metrics
from tests.proxies.conftest import AUTHORIZATION, PASSWORD
from tests.support.cluster import ROOT, read_lines
from tests.support.site import Answer, links
from tests.support.waiting import wait_until
from tests.support.web import HANG_UP
from tests.worker.projects import notes, write_project

FAULTS = ("hangs", "resets", 407, 502, 503)


def flags(*urls):
    return [part for url in urls for part in ("--proxy", url)]


def with_threads(seed, **options):
    rows = {}
    WebCrawler(4, on_page=lambda r, _: rows.update({r.url: r.as_dict()}), **options).crawl(seed)
    return rows


def outcomes(rows):
    return {url: (row["status"], row["attempts"]) for url, row in rows.items()}


def routes(hits):
    return [hit.headers.get("via") for hit in hits]


def test_example_of_the_docs(alone, site, make_proxy):
    listing, commands = re.findall(
        r"```\w+\n(.*?)```", (ROOT / "docs/proxies.md").read_text(), re.S
    )
    one, two = make_proxy(), make_proxy()
    for old, new in (("proxy1", one), ("proxy2", two)):
        listing = listing.replace(f"{old}.example.com:3128", new.name)
    (alone.folder / "proxies.txt").write_text(listing.replace("secret", PASSWORD))
    for line in commands.replace("https://example.com", site.grow_tree(9).url).splitlines():
        said = alone.command(*shlex.split(line)[1:]).output
    assert set(routes(site.log)) == {one.name, two.name}
    assert f"{one.name}  working, {one.requests} answers, 0 failures" in said


def test_bad_proxies_cost_no_try_and_no_password_shows(
    cluster, make_site, tls, make_proxy, dead_proxy
):
    sites = [make_site().grow_tree(30), make_site("127.0.0.2", tls).grow_tree(30)]
    good, bad = make_proxy(), [make_proxy(fault) for fault in FAULTS]
    pool = flags(dead_proxy, *(each.url for each in (*bad, good)))
    cluster.environment |= {"no_proxy": "*", "all_proxy": "socks5://unused.test"}
    options = (
        "--retries",
        0,
        "--timeout",
        2,
        "--insecure",
        "--warc",
        "warc",
        "-s",
        "LOG_LEVEL=DEBUG",
    )
    rows = cluster.run(*(each.url for each in sites), *pool, *options, "--strict")
    assert outcomes(rows) == dict.fromkeys(sites[0].urls + sites[1].urls, (200, 1))
    assert set(routes(sites[0].log)) == {good.name}
    assert sum(each.repeats() for each in sites) == 0

    shown = cluster.command("status", "--json").stdout
    *failing, working = json.loads(shown)["proxies"]
    assert (working["state"], working["failures"]) == ("working", 0)
    assert all(each["failures"] and not each["answers"] for each in failing)
    assert (failing[0]["state"], failing[0]["why"]) == ("resting", "Connection refused")
    metrics = render_metrics([Listed(cluster.status())], is_up=True).decode()
    assert f'crawler_proxy_up{{crawl="site",proxy="{failing[0]["name"]}"}} 0' in metrics
    archive = [gzip.decompress(path.read_bytes()) for path in (cluster.folder / "warc").iterdir()]
    everything = repr([cluster.last.output, shown, metrics, rows, archive, [s.log for s in sites]])
    assert PASSWORD not in everything
    assert AUTHORIZATION.decode() not in everything


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_threads_use_the_pool_by_the_same_rule(make_site, tls, make_proxy, dead_proxy, scheme):
    site = make_site(tls=tls if scheme == "https" else None).grow_tree(20)
    pool = [dead_proxy, *(make_proxy(fault).url for fault in (None, "resets", 407, 502))]
    rows = with_threads(site.url, proxy=pool, retries=0, insecure=True)
    assert outcomes(rows) == dict.fromkeys(site.urls, (200, 1))


def test_addon_spider_and_its_own_downloads(cluster, site, make_site, tls, make_proxy, dead_proxy):
    secure, own, good = make_site("127.0.0.2", tls).grow_tree(12), make_proxy(), make_proxy()
    site.grow_tree(12)
    pool = [dead_proxy, good.url, *(make_proxy(fault).url for fault in (407, 503))]
    spider = """
    class Shop(Base):
        name = "shop"

        async def parse_page(self, response):
            note("meta", repr([response.meta, response.request.headers]))
            for extra in ("/extra", "/own")[: 1 + (response.url == SITE)]:
                meta = {"proxy": OWN} if extra == "/own" else {}
                request = Request(response.urljoin(extra), meta=meta)
                note("status", (await self.crawler.engine.download_async(request)).status)
            yield {"url": response.url}
    """
    settings = f"CRAWL_PROXY = {pool}\nRETRY_ENABLED = False"
    write_project(cluster, spider, settings, SITE=site.url, OWN=own.url)
    cluster.push(site.url, secure.url, key="shop:start_urls")
    cluster.finish(cluster.start_worker("shop"), name="shop")
    items = sorted(item["url"] for item in read_lines(cluster.folder / "items.jsonl"))
    assert (items, notes(cluster)["status"]) == (sorted(site.urls + secure.urls), [404] * 25)
    assert all(
        (via == own.name) == (hit.path == "/own")
        for via, hit in zip(routes(site.log), site.log, strict=True)
    )
    assert None not in routes(site.log)
    assert "proxy" not in "".join(notes(cluster)["meta"]).lower()


@pytest.mark.parametrize("client", ["scrapy", "threads"])
def test_broken_pages_fail_at_the_hosts_pace(request, site, make_proxy, client):
    site.pages = {"/": links("/a", "/b", "/c", "/500", "/reset"), "/500": Answer(status=500)}
    site.pages |= {"/reset": HANG_UP, "/a": "", "/b": "", "/c": ""}
    pool = [make_proxy().url for _ in range(2)]
    if client == "threads":
        rows = with_threads(site.url, proxy=pool, retries=0, delay=0.15)
    else:
        cluster = request.getfixturevalue("cluster")
        rows = cluster.run(site.url, *flags(*pool), "--retries", 0, "--delay", 0.15)
        assert [each.failures for each in cluster.status().proxies] == [0, 0]
    assert (rows[site.url + "500"]["status"], rows[site.url + "reset"]["status"]) == (500, None)
    assert (site.count("/500"), site.count("/reset")) == (2, 2)
    # Without the pace, a repeat would follow within a few ms.
    assert min(b.at - a.at for a, b in pairwise(site.log)) > 0.05


def test_a_session_keeps_its_proxy_on_all_workers_until_it_fails(cluster, site, make_proxy):
    site.grow_tree(90).delay = 0.02
    site.pages["/"] = Answer(site.pages["/"], headers={"Set-Cookie": "id=1"})
    site.pages["/page/40"] = Answer(status=500)
    pool = {each.name: each for each in (make_proxy() for _ in range(3))}

    def fail_midway(hit):
        if site.hits[59:60] == [hit]:
            pool[hit.headers["via"]].fault = 502

    site.override = fail_midway
    cluster.configure(proxy=[each.url for each in pool.values()], retries=0)
    workers = cluster.start_workers(2, CONCURRENT_REQUESTS=2)
    cluster.push(site.url)
    assert cluster.finish(*workers) == site.urls
    assert (cluster.status().failed, len({each.worker for each in cluster.records()})) == (1, 2)
    with_cookie = routes([site.hits[0], *(hit for hit in site.hits if "cookie" in hit.headers)])
    assert (len(set(with_cookie[:50])), len(set(with_cookie))) == (1, 2)


def test_a_crawl_with_credentials_uses_one_proxy(site, make_proxy):
    pool = [make_proxy().url for _ in range(3)]
    with_threads(site.grow_tree(12).url, proxy=pool, header="X-Key: 1")
    assert (len(site.hits), len(set(routes(site.log)))) == (12, 1)


def test_the_crawl_waits_for_its_proxies_and_takes_new_ones(cluster, site, make_proxy):
    first, second = make_proxy(), make_proxy()
    site.grow_tree(20).override = lambda hit: first.close() if hit.path == "/page/2" else None
    cluster.configure(proxy=first.url, retries=0)
    cluster.push(site.url)
    worker = cluster.start_worker(CRAWL_PER_HOST=1)
    worker.wait_to_say(f"cannot reach any host: connection: the proxy {first.name}")
    note = f"No request gets through any proxy: {first.name} (Connection refused)."
    wait_until(lambda: note in cluster.status().notes, "the note")
    cluster.configure(proxy=second.url)
    assert cluster.finish(worker) == site.urls
    assert (cluster.status().failed, set(routes(site.log))) == (0, {first.name, second.name})


def test_no_proxy_ever_works(cluster, site, make_proxy, dead_proxy):
    unpaid = make_proxy(407)
    cluster.run(site.url, *flags(unpaid.url, dead_proxy), "--give-up-after", 0, exits=1)
    assert not site.log
    assert f"{unpaid.name} (HTTP 407)" in cluster.last.stderr.partition("Nothing could be")[2]
