"""Callbacks and pipelines that are slow, hang or kill their worker."""

import signal

import pytest

from tests.support.cluster import read_lines
from tests.support.site import links
from tests.support.waiting import wait_until


def test_users_middlewares_pipelines_and_signals_see_every_page(cluster, project, site):
    site.grow_tree(5).pages["/extra"] = ""
    project(
        """
        class Mine(SiteSpider):
            name = "mine"

            async def parse_page(self, response):
                yield {"heading": response.css("title::text").get()}
                if response.meta["depth"] == 0:
                    yield response.follow("/extra", self.extra)
                    raise ValueError("after its output")

            def extra(self, response):
                yield {"heading": "extra"}

        class Stamp:
            def process_request(self, request):
                request.headers["User-Agent"] = "theirs"

            def process_response(self, request, response):
                return response.replace(body=response.body.replace(b"Page", b"Leaf"))

            async def process_spider_output(self, response, result):
                async for output in result:
                    if "url" not in getattr(output, "keys", list)():
                        yield output

            def process_item(self, item):
                return {"heading": item["heading"].upper()}
        """,
        "DOWNLOADER_MIDDLEWARES = SPIDER_MIDDLEWARES = ITEM_PIPELINES = {'spider.Stamp': 543}",
    )
    cluster.push(site.url, key="mine:start_urls")
    worker = cluster.start_worker("mine")
    assert worker.wait() == 0
    assert cluster.finish(name="mine") == site.urls
    headings = sorted(item["heading"] for item in read_lines(cluster.folder / "items.jsonl"))
    assert headings == ["EXTRA", *(f"LEAF {n}" for n in range(5))]
    assert {hit.headers["user-agent"] for hit in site.log} == {"theirs"}
    for said in ("'response_received_count': 7", "'item_scraped_count': 6", "after its output"):
        assert said in worker.output


TROUBLED = """
class Mine(SiteSpider):
    name = "site"

    async def parse_page(self, response):
        if response.url.endswith("/trouble"):
            open("reached", "w").close()
            {}
        yield None
"""


def test_long_blocking_callback_keeps_its_lease(cluster, project, site):
    site.pages["/trouble"] = ""
    project(TROUBLED.format("time.sleep(4)"), "CRAWL_LEASE_TIME = 1.5")
    workers = cluster.start_workers(2)
    cluster.push(*site.urls)
    assert (cluster.finish(*workers), site.repeats()) == (site.urls, 0)


def test_hung_callback_loses_its_lease_and_is_recorded_as_crashed(cluster, project, site):
    site.pages = {"/": links("/trouble"), "/trouble": ""}
    project(
        TROUBLED.format("await asyncio.Future()"),
        "CRAWL_LEASE_TIME = CRAWL_TIMEOUT = CRAWL_HUNG_AFTER = 1",
    )
    cluster.push(site.url)
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert cluster.status().failed_by == {"crashed": 1}


def test_page_that_kills_its_worker_is_blamed_alone(cluster, project, site):
    site.grow_tree(30).delay = 0.05
    site.pages["/page/2"] += links("/trouble")
    site.pages["/trouble"] = ""
    project(TROUBLED.format("os.kill(os.getpid(), 9)"))
    records = cluster.run(site.url, "--spider", "spider:Mine", "--lease-time", 1)
    assert sorted(records) == site.urls
    assert [url for url, row in records.items() if row["error"]] == [site.origin + "/trouble"]


@pytest.mark.parametrize(
    ("trouble", "status"), [("await asyncio.Future()", 0), ("time.sleep(100)", 1)]
)
def test_sigterm_ends_a_worker_whose_callback_never_returns(
    cluster, project, site, trouble, status
):
    site.pages["/trouble"] = ""
    project(TROUBLED.format(trouble))
    cluster.push(*site.urls)
    worker = cluster.start_worker()
    wait_until((cluster.folder / "reached").exists)
    worker.signal(signal.SIGTERM)
    assert worker.wait(25) == status
    assert "Traceback" not in worker.output
    assert (cluster.status().queued, cluster.status().leased) == (1, 0)
