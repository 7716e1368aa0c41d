"""A user's code that raises fails its page, and code that hangs is cancelled."""

from tests.support.site import Answer, links
from tests.worker.projects import notes, warnings


def test_page_whose_code_raised_fails_and_can_be_retried(cluster, project, site, kind):
    faulty = ("callback", "input", "output", "pipeline")
    site.pages = {"/": links(*faulty, "dropped"), "/dropped": "", "/errback": Answer(raw=b"")}
    for name in faulty:
        site.pages |= {f"/{name}": links(f"/{name}/child"), f"/{name}/child": ""}
    project(
        """
        def fail(message, where):
            if message == "/" + where and not os.path.exists("mended"):
                raise KeyError(where)

        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                fail(path(response), "callback")
                yield {"page": path(response)}
                if path(response) == "/":
                    yield response.follow("/errback", errback=self.failed)

            def failed(self, failure):
                fail(path(failure.request), "errback")
                note("item", "/errback")

        class Faulty:
            def process_spider_input(self, response):
                fail(path(response), "input")

            async def process_spider_output(self, response, result):
                async for each in result:
                    fail(path(response), "output")
                    yield each

            def process_item(self, item):
                if item.get("page") == "/dropped":
                    raise DropItem("unwanted")
                if "page" in item:
                    fail(item["page"], "pipeline")
                    note("item", item["page"])
                return item
        """,
        "SPIDER_MIDDLEWARES = ITEM_PIPELINES = {'spider.Faulty': 500}; RETRY_ENABLED = False",
        kind,
    )
    cluster.push(site.url)
    assert cluster.start_worker().wait() == 0
    assert cluster.status().failed_by == {"callback": 4, "connection": 1}
    assert warnings(cluster)["callback-error"].count == 5
    # A RedisSpider's links are its callback's output, which ends where it raises.
    followed = faulty if kind == "site" else ["pipeline"]
    assert [path for path in site.paths if "child" in path] == [f"/{n}/child" for n in followed]

    (cluster.folder / "mended").touch()
    cluster.command("retry-failed")
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert sorted(notes(cluster)["item"]) == sorted(set(site.pages) - {"/dropped"})
    assert cluster.status().failed_by == {"connection": 1}


def test_close_spider_is_no_failure_and_unsafe_feeds_are_named(cluster, project, site, kind):
    site.grow_tree(1)
    project(
        """
        from scrapy.extensions.feedexport import BlockingFeedStorage

        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                yield {"n": 1}
                raise CloseSpider("enough")

        class Upload(BlockingFeedStorage):
            def __init__(self, uri, *, feed_options=None):
                pass

            def _store_in_thread(self, file):
                note("uploaded", file.tell() > 0)
                file.close()
        """,
        """
        FEED_STORAGES = {"upload": "spider.Upload"}
        FEEDS["upload://items"] = {"format": "json"}
        FEEDS["%(batch_id)d.csv"] = {"format": "csv", "batch_item_count": 1}
        FEEDS["items.gz"] = {
            "format": "jsonlines",
            "postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"],
        }
        """,
        kind,
    )
    cluster.push(site.url)
    worker = cluster.start_worker()
    assert cluster.finish(worker) == site.urls
    assert "Spider closed (enough)" in worker.output
    assert (cluster.status().failed, notes(cluster)) == (0, {"uploaded": [True]})
    (warning,) = warnings(cluster).values()
    assert warning.code == "unsafe-feed"
    assert sorted(uri.rpartition("/")[2] for uri in warning.examples) == ["items", "items.gz"]


def test_hung_code_is_cancelled_and_frees_its_slot(cluster, project, site, kind):
    hung = ("middleware", "coroutine", "generator", "pipeline")
    site.pages = {f"/{name}": "" for name in ("", *hung)}
    project(
        """
        async def hang_once(at, where):
            if at == "/" + where and not os.path.exists(where):
                open(where, "w").close()
                try:
                    await asyncio.Future()
                finally:
                    note(where, "cancelled")
            if at == "/" + where:
                note(where, "done")

        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                yield response.follow("/coroutine", self.coroutine)
                for to in ("/middleware", "/generator", "/pipeline"):
                    yield response.follow(to, self.generator)

            async def coroutine(self, response):
                await hang_once(path(response), "coroutine")

            async def generator(self, response):
                yield {"page": path(response)}
                await hang_once(path(response), "generator")

        class Hangs:
            async def process_request(self, request):
                await hang_once(path(request), "middleware")

            async def process_item(self, item):
                await hang_once(item.get("page"), "pipeline")
                return item
        """,
        """
        DOWNLOADER_MIDDLEWARES = ITEM_PIPELINES = {"spider.Hangs": 500}
        CONCURRENT_REQUESTS = CRAWL_LEASE_TIME = CRAWL_TIMEOUT = CRAWL_HUNG_AFTER = 1
        """,
        kind,
    )
    cluster.push(site.url)
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert notes(cluster) == {name: ["cancelled", "done"] for name in hung}
    assert (cluster.status().failed, cluster.status().items) == (0, 3)


def test_crawl_spiders_rules_are_followed_though_its_callback_raised(cluster, project, site):
    site.pages = {"/": links("/list/1"), "/list/1": links("/list/2", "/item"), "/list/2": ""}
    site.pages["/item"] = links("/list/3")
    project("""
        class Mine(RedisCrawlSpider):
            name = "site"
            rules = [
                Rule(LinkExtractor("/list/"), "broken", follow=True),
                Rule(LinkExtractor("/item"), "broken"),
            ]

            def broken(self, response):
                raise KeyError("price")
    """)
    cluster.push(site.url)
    assert cluster.start_worker().wait() == 0
    assert (site.paths, cluster.status().failed_by) == (sorted(site.pages), {"callback": 3})


def test_links_are_followed_if_a_middleware_raises_before_the_callback_runs(cluster, project, site):
    project(
        """
        class Mine(Base):
            name = "site"

        class Faulty:
            async def process_spider_output(self, response, result):
                if path(response) == "/":
                    raise KeyError("at once")
                async for each in result:
                    yield each
        """,
        "SPIDER_MIDDLEWARES = {'spider.Faulty': 500}",
        "site",
    )
    cluster.push(site.grow_tree(3).url)
    assert cluster.start_worker().wait() == 0
    assert (cluster.finish(), cluster.status().failed_by) == (site.urls, {"callback": 1})


def test_password_in_a_requests_url_is_not_logged(cluster, project, site, kind):
    site.pages = {"/": "", "/private": ""}
    project(
        """
        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                url = response.urljoin("/private").replace("//", "//ann:" + "sec" + "ret@")
                yield Request(url + "?1", meta={"file": open(os.devnull)})
                yield Request(url, self.broken)

            def broken(self, response):
                raise KeyError("broken")
        """,
        "LOG_LEVEL = 'DEBUG'",
        kind,
    )
    cluster.push(site.url)
    worker = cluster.start_worker()
    assert worker.wait() == 0
    assert "Cannot queue <GET http://ann:***@" in worker.output
    assert "secret" not in worker.output + cluster.command("status").output
