"""A user's middlewares may see, drop, rewrite and answer requests."""

import pytest

from tests.support.site import Answer, in_turn, links, redirect
from tests.worker.projects import notes, warnings

MINE = """
class Mine(Base):
    name = "site"

    def parse_page(self, response):
        note("page", path(response))
"""


def test_spider_middleware_sees_drops_and_rewrites_links(cluster, project, site, kind):
    site.pages = {"/": links("/keep", "/drop", "/old"), "/keep": "", "/new": ""}
    project(
        """
        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                note(path(response), response.meta.get("mark"))

        class Links:
            async def process_spider_output(self, response, result):
                async for each in result:
                    if not isinstance(each, Request):
                        yield each
                    elif path(each) != "/drop":
                        each.meta["mark"] = path(each)
                        yield each.replace(url=each.url.replace("/old", "/new"))
        """,
        "SPIDER_MIDDLEWARES = {'spider.Links': 500}",
        kind,
    )
    cluster.push(site.url)
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert notes(cluster) == {"/": [None], "/keep": ["/keep"], "/new": ["/old"]}
    assert warnings(cluster) == {}


def test_downloader_middleware_rewrites_drops_raises_and_answers(compare):
    def build(site, other):
        asked = ["sign", "away", "many1", "many2", "many3", "drop", "raise", "self"]
        asked += ["twice", "rescue", "swap"]
        site.pages = dict.fromkeys(("/sign?key=1", "/one", "/token", "/swap", "/swapped"), "")
        site.pages |= {"/": links(*asked), "/twice": in_turn(Answer(status=403), "")}
        site.pages["/rescue"] = Answer(raw=b"")
        other.pages["/api"] = ""

    plain, *ours = compare(
        build,
        MINE
        + """
    allowed_domains = ["127.0.0.1"]
    start_urls = [SITE + "/"]

class Middleware:
    @classmethod
    def from_crawler(cls, crawler):
        cls.crawler = crawler
        return cls()

    async def token(self):
        return await self.crawler.engine.download_async(Request(SITE + "/token"))

    async def process_request(self, request):
        match path(request):
            case "/sign":
                return request.replace(url=request.url + "?key=1")
            case "/away":
                return request.replace(url=OTHER + "/api", dont_filter=True)
            case "/many1" | "/many2" | "/many3":
                return request.replace(url=SITE + "/one")
            case "/drop":
                raise IgnoreRequest
            case "/raise":
                raise KeyError("mine")
            case "/self":
                return scrapy.http.HtmlResponse(request.url, body=b"<p>mine")
            case "/twice":
                await self.token()

    async def process_response(self, request, response):
        if response.status == 403:
            await self.token()
            return request.replace(dont_filter=True)
        return request.replace(url=SITE + "/swapped") if path(request) == "/swap" else response

    def process_exception(self, request, exception):
        if path(request) == "/rescue":
            return scrapy.http.HtmlResponse(request.url, body=b"<p>mine")
""",
        """
        DOWNLOADER_MIDDLEWARES = {"spider.Middleware": 560}
        CRAWL_PER_HOST, CRAWL_ALLOW_PRIVATE = 1, True
        """,
    )

    def paths(run):  # a client may try a kept-alive connection that was closed once more
        return [path for path in run.site.paths + run.other.paths if path != "/rescue"]

    assert {"/api", "/one", "/self", "/rescue", "/twice"} <= set(plain.notes["page"])
    for run in ours:
        assert sorted(run.notes["page"]) == sorted(plain.notes["page"])
        assert paths(run) == paths(plain)
        status = run.cluster.status()
        assert (status.failed_by, status.skipped_by) == ({"crashed": 1}, {"ignored": 1})
        assert "KeyError" in warnings(run.cluster)["callback-error"].examples[0]


def test_downloads_outside_a_page_and_endless_reissues_end(cluster, project, site, kind):
    site.pages = dict.fromkeys(("/", "/token", "/opened", "/started"), "")
    site.pages["/wall"] = Answer(status=403)
    project(
        MINE
        + """
    async def start(self):
        await self.crawler.engine.download_async(Request(SITE + "/started"))
        yield Request(SITE + "/")
        yield Request(SITE + "/wall")

class Middleware:
    @classmethod
    def from_crawler(cls, crawler):
        cls.crawler, self = crawler, cls()
        crawler.signals.connect(self.opened, signals.spider_opened)
        return self

    async def opened(self):
        await self.crawler.engine.download_async(Request(SITE + "/opened"))

    async def process_request(self, request):
        if path(request) == "/robots.txt":
            await self.crawler.engine.download_async(Request(SITE + "/token"))

    def process_response(self, request, response):
        return request.replace(dont_filter=True) if response.status == 403 else response
""",
        """
        DOWNLOADER_MIDDLEWARES = {"spider.Middleware": 500}
        CRAWL_PER_HOST = 1
        ROBOTSTXT_OBEY = CRAWL_ALLOW_PRIVATE = True
        """,
        kind,
        SITE=site.origin,
    )
    worker = cluster.start_worker()
    assert worker.wait(30) == 0
    assert set(site.paths) == set(site.pages)
    assert 20 < site.count("/wall") < 30
    assert cluster.status().failed_by == {"crashed": 1}
    assert "asked again" in worker.output


SCRAPYS = {
    "retry.RetryMiddleware": 550,
    "redirect.RedirectMiddleware": 600,
    "cookies.CookiesMiddleware": 700,
    "useragent.UserAgentMiddleware": 500,
}


@pytest.mark.parametrize("subclassed", [False, True])
def test_scrapys_middlewares_can_be_turned_off_or_subclassed(compare, subclassed):
    def build(site, other):
        site.pages = {"/": Answer(links("/old", "/flaky"), headers={"Set-Cookie": "a=1"})}
        site.pages |= {"/old": redirect("/new"), "/new": links("/last"), "/last": ""}
        site.pages["/flaky"] = in_turn(Answer(status=500), "")

    source = MINE + "    start_urls = [SITE + '/']\n"
    middlewares = {f"scrapy.downloadermiddlewares.{name}": None for name in SCRAPYS}
    for name, order in SCRAPYS.items() if subclassed else ():
        module, base = name.split(".")
        source += f"from scrapy.downloadermiddlewares.{module} import {base}\n"
        source += f"class My{base}({base}): pass\n"
        middlewares[f"spider.My{base}"] = order
    plain, addon, site = compare(
        build, source, f"DOWNLOADER_MIDDLEWARES = {middlewares}; USER_AGENT = 'mine'"
    )
    assert ("/last" in plain.site.paths) == subclassed
    for run in (addon, site):
        assert run.site.paths == plain.site.paths
        assert sorted(run.notes["page"]) == sorted(plain.notes["page"])
        for header in ("cookie", "user-agent"):
            assert run.sent(header) == plain.sent(header)
        assert ("MyCookiesMiddleware keeps" in run.output) == subclassed
    assert ("MyRedirectMiddleware follows" in site.output) == subclassed


def test_http_cache_answers_a_second_crawl_under_autothrottle(cluster, project, site, kind):
    site.pages = {"/": links("/old"), "/old": redirect("/new"), "/new": "", "/fresh": ""}
    project(
        MINE
        + """
        note("cached", "cached" in response.flags)
        note("delay", [slot.delay for slot in self.crawler.engine.downloader.slots.values()])
        yield response.follow("/fresh", meta={"dont_cache": True})
""",
        f"""
        HTTPCACHE_ENABLED, HTTPCACHE_DIR = True, "{cluster.folder}/cache"
        AUTOTHROTTLE_ENABLED, AUTOTHROTTLE_START_DELAY = True, 0.2
        """,
        kind,
    )
    for _ in range(2):
        with cluster.crawl() as crawl:
            crawl.reset()
        cluster.push(site.url)
        worker = cluster.start_worker()
        assert cluster.finish(worker) == site.urls
    assert site.paths == ["/", "/fresh", "/fresh", "/new", "/old"]
    assert sorted(notes(cluster)["cached"]) == [False] * 4 + [True] * 2
    assert 0 < notes(cluster)["delay"][0][0] != 0.2
    assert "AUTOTHROTTLE_ENABLED holds for each worker" in worker.output


FILTERS = """
import hashlib, scrapy.dupefilters, scrapy_redis.dupefilter

class Fingerprinter:
    def fingerprint(self, request):
        return hashlib.sha1(request.url.partition("?")[0].encode()).digest()

class OfRedis(scrapy_redis.dupefilter.RFPDupeFilter):
    def request_fingerprint(self, request):
        return request.url.partition("?")[0]

class OfScrapy(scrapy.dupefilters.BaseDupeFilter):
    def open(self):
        self.seen = set()

    def request_seen(self, request):
        before = len(self.seen)
        self.seen.add(request.url.partition("?")[0])
        return len(self.seen) == before

    def close(self, reason):
        note("closed", reason)
"""


@pytest.mark.parametrize(
    "setting",
    [
        "REQUEST_FINGERPRINTER_CLASS = 'spider.Fingerprinter'",
        "DUPEFILTER_CLASS = 'spider.OfRedis'",
        "DUPEFILTER_CLASS = 'spider.OfScrapy'",
    ],
)
def test_user_says_which_requests_are_the_same(cluster, project, site, kind, setting):
    site.pages = {"/": links("/a?s=1", "/a?s=2"), "/a?s=1": links("/a?s=3", "/b"), "/b": ""}
    project(MINE + FILTERS, setting, kind)
    cluster.push(site.url)
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert site.paths == sorted(site.pages)
    assert notes(cluster).get("closed") == (["finished"] if "OfScrapy" in setting else None)
