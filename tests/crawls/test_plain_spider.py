"""The plain `site` spider skips work that nobody can observe. The results must be the same."""

import json
import re

from tests.support.site import Answer, in_turn, links, redirect

OBSERVER = """
from crawler_project import SiteSpider

class Observed(SiteSpider):
    name = "observed"
"""


def test_plain_spider_and_a_subclass_send_and_record_the_same(cluster, site, make_site):
    other = make_site("127.0.0.2")
    (cluster.folder / "observer.py").write_text(OBSERVER)

    def crawl(name, **settings):
        site.log.clear()
        site.grow_tree(12).pages |= {"/old": redirect("/new?a=[1]"), "/new?a=[1]": links("/a|b")}
        site.pages["/page/3"] += links("/old", "/gone", "/flaky", other.url, "/x/x/x/x/x")
        site.pages["/flaky"] = in_turn(Answer(status=500), "")
        cluster.push(site.url, key=f"{name}:start_urls")
        worker = cluster.start_worker(name, **settings)
        cluster.finish(worker, name=name)
        rows = [record.as_dict() for record in cluster.records(name)]
        return (
            {row["url"]: row | {"fetched_at": "", "worker": ""} for row in rows},
            sorted((hit.path, sorted(hit.headers.items())) for hit in site.log),
            cluster.status(name).cut,
            re.findall(
                r"'(?:downloader/.*|item_scraped_count|response_received_count)': \d+",
                worker.output,
            ),
            "DepthMiddleware" in worker.output,
        )

    *plain, plain_has_all_middlewares = crawl("site")
    *observed, has_all_middlewares = crawl("observed", SPIDER_MODULES="observer")
    assert (plain_has_all_middlewares, has_all_middlewares) == (False, True)
    assert plain == observed
    assert (len(plain[0]), plain[2], len(plain[3])) == (17, {"scope": 1, "trap": 1}, 11)


def test_seeds_with_the_same_download_slot_share_its_delay(cluster, site, make_site):
    sites = site, make_site("127.0.0.2")
    for each in sites:
        each.pages["/"] = ""
        cluster.push(json.dumps({"url": each.url, "meta": {"download_slot": "one"}}))
    cluster.finish(cluster.start_worker(DOWNLOAD_DELAY=0.8))
    first, second = sorted(hit.at for each in sites for hit in each.hits)
    assert second - first >= 0.2  # Scrapy takes up to half off the delay of a slot


def test_limit_for_an_address_is_reported_as_ignored(cluster, site):
    cluster.push(site.grow_tree(3).url)
    worker = cluster.start_worker(CONCURRENT_REQUESTS_PER_IP=1)
    assert cluster.finish(worker) == site.urls
    assert "CONCURRENT_REQUESTS_PER_IP is ignored" in worker.output
