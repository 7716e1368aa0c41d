"""The keys of `Request.meta` do what they do in plain Scrapy, which gives the expected values."""

import gzip

from crawler_project.frontier.rounds import begin_round
from tests.support.site import Answer, in_turn, links, redirect
from tests.worker.projects import notes, warnings

SPIDER = """
class Mine(Base):
    name = "site"
    allowed_domains = ["127.0.0.1"]

    async def start(self):
        yield Request(SITE + "/", self.home)

    def ask(self, to, meta=None, **arguments):
        arguments.setdefault("callback", self.got)
        url = to if "://" in to else SITE + to
        return Request(url, errback=self.failed, meta=meta, **arguments)

    def got(self, response):
        meta = response.meta
        seen = {key: meta[key] for key in self.KEYS if key in meta}
        seen["from"] = [url.rpartition("/")[2] for url in meta.get("redirect_urls", ())]
        note(path(response), [response.status, response.text[:20], response.flags, seen])

    def failed(self, failure):
        note(path(failure.request), failure.type.__name__)

    KEYS = "retry_times redirect_times redirect_reasons depth is_start_request mine".split()

    def home(self, response):
        self.got(response)
        ask = self.ask
"""


def spider(body):
    return SPIDER + body.lstrip("\n").rstrip(" ")


def answer_everything(*sites):
    for site in sites:
        site.override = lambda hit, site=site: None if hit.path in site.pages else "ok"


def test_retries_and_redirects(compare):
    def build(site, other):
        answer_everything(site, other)
        site.pages = dict.fromkeys(("/once", "/twice"), Answer(status=500))
        site.pages |= {"/flaky": in_turn(Answer(status=500), "ok"), "/empty": in_turn("", "ok")}
        site.pages |= dict.fromkeys(("/stay", "/listed", "/all"), redirect("/never"))
        site.pages |= {"/a": redirect("/b", 301), "/b": redirect("/c")}
        site.pages |= {f"/{n}": redirect(f"/after{n}", n) for n in (302, 303, 307, 308)}

    plain, addon, site = compare(
        build,
        spider("""
        errors = {"handle_httpstatus_list": [500]}
        yield ask("/once", {"dont_retry": True, **errors}, method="POST")
        yield ask("/twice", {"max_retry_times": 1, **errors})
        yield ask("/flaky", {"priority_adjust": 5})
        yield ask("/empty", callback=self.retry_if_empty)
        yield ask("/stay", {"dont_redirect": True, "handle_httpstatus_list": [302]})
        yield ask("/listed", {"handle_httpstatus_list": [302]})
        yield ask("/all", {"handle_httpstatus_all": True})
        yield ask("/a", {"mine": (1, 2)})
        for status in (302, 303, 307, 308):
            yield ask(f"/{status}", {"mine": status}, method="POST", body="n=1")

    def retry_if_empty(self, response):
        from scrapy.downloadermiddlewares.retry import get_retry_request
        return self.got(response) if response.body else get_retry_request(
            response.request, spider=self
        )
        """),
    )

    def requests(run):
        return sorted((hit.path, hit.method, hit.body) for hit in run.site.hits)

    assert ("/after307", "POST", b"n=1") in requests(plain)
    assert requests(addon) == requests(site) == requests(plain)
    assert addon.notes == plain.notes
    redirects = {"/a", "/b", "/302", "/303", "/307", "/308"}
    assert {k: v for k, v in site.notes.items() if k not in redirects} == plain.notes
    assert redirects <= set(site.notes)
    assert "also get redirects and error pages" in site.output
    for run in (addon, site):
        assert "priority_adjust is ignored" in run.output


def test_downloads_and_their_errors(compare):
    def build(site, other):
        answer_everything(site, other)
        broken = Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf")
        zipped = Answer(gzip.compress(b"x" * 5000), headers={"Content-Encoding": "gzip"})
        site.pages = {"/slow": Answer(delay=60), "/lost": broken, "/kept": broken}
        site.pages |= dict.fromkeys(("/large", "/warned", "/unlimited"), "x" * 5000)
        site.pages |= {"/zipped": zipped, "/inflates": zipped, "/hangs-up": Answer(raw=b"")}
        site.pages["/robots.txt"] = "User-agent: *\nDisallow: /secret"

    plain, addon, site = compare(
        build,
        spider("""
        yield ask("/slow", {"download_timeout": 0.5})
        yield ask("/large", {"download_maxsize": 100})
        yield ask("/inflates", {"download_maxsize": 100})
        yield ask("/zipped")
        yield ask("/unlimited", {"download_maxsize": 0})
        yield ask("/warned", {"download_warnsize": 100})
        yield ask("/lost")
        yield ask("/kept", {"download_fail_on_dataloss": False})
        yield ask("/hangs-up")
        yield ask("/secret/no")
        yield ask("/secret/yes", {"dont_obey_robotstxt": True})
        yield ask(OTHER + "/offsite")
        yield ask(OTHER + "/allowed", {"allow_offsite": True})
        yield ask("/proxied", {"proxy": OTHER.replace("//", "//me:pw@")})
        yield ask("/slot", {"download_slot": "mine"}, callback=self.timed)
        yield ask("/deep", callback=self.deep)
        yield ask("/raw/%7e/../a|b[1]?q=%2f", {"verbatim_url": True})

    def timed(self, response):
        note("timed", [response.meta["download_slot"], response.meta["download_latency"] > 0])
        note("connection", [str(response.ip_address), response.protocol, response.certificate])

    def deep(self, response):
        yield self.ask("/deeper")
        yield self.ask("/reset", {"depth_reset": True})
        """),
        "RETRY_ENABLED = False; ROBOTSTXT_OBEY = CRAWL_ALLOW_PRIVATE = True",
    )
    assert plain.notes["/slow"] == ["DownloadTimeoutError"]
    for run in (addon, site):
        assert run.notes == plain.notes
        assert set(run.site.paths) == set(plain.site.paths)
        assert run.other.paths == ["/allowed", run.site.origin + "/proxied"]
        assert run.sent("proxy-authorization")[run.site.origin + "/proxied"] == "Basic bWU6cHc="
        assert "download warn size" in run.output
        assert "download_slot paces" in run.output
    assert "depth_reset" in site.output


def test_cookies_and_headers(compare):
    def build(site, other):
        answer_everything(site, other)
        site.pages = {"/": Answer(headers={"Set-Cookie": "sid=1"})}
        site.pages["/unmerged"] = Answer(headers={"Set-Cookie": "never=1"})
        site.pages["/jar"] = redirect("/jar2", **{"Set-Cookie": "in=jar"})

    plain, addon, site = compare(
        build,
        spider("""
        yield ask("/same")
        yield ask("/jar", {"cookiejar": 2})
        yield ask("/unmerged", {"dont_merge_cookies": True}, cookies={"a": "b"}, callback=self.on)
        yield ask("/given", {"cookiejar": "g"}, cookies={"n": 1}, callback=self.on)
        some = [{"name": "p", "value": "1", "path": "/in"}, {"name": "q", "value": "2"}]
        yield ask("/listed", {"cookiejar": "l"}, cookies=some)
        yield ask("/header", {"cookiejar": "h"}, headers={"Cookie": "own=1"})
        yield ask("/hidden", {"referrer_policy": "no-referrer"})
        yield ask("/origin", {"referrer_policy": "origin"})
        yield ask("/auth", {"http_user": "me", "http_pass": "pw"})
        yield ask("/no-auth", {"http_user": "me", "http_auth_domain": "elsewhere.test"})
        yield ask("/nameless", headers={"User-Agent": None, "X-Mine": None})

    def on(self, response):
        yield self.ask(path(response) + "-next", {"cookiejar": response.meta.get("cookiejar")})
        """),
        "USER_AGENT = 'mine'; DEFAULT_REQUEST_HEADERS = {'X-Mine': 'default'}",
    )
    assert (plain.sent("cookie")["/same"], plain.sent("cookie")["/jar2"]) == ("sid=1", "in=jar")

    def referers(run):
        return {k: v and v.removeprefix(run.site.origin) for k, v in run.sent("referer").items()}

    for run in (addon, site):
        assert run.sent("cookie") == plain.sent("cookie") | {"/header": "own=1"}
        assert "Cookie header" in run.output
        for header in ("authorization", "user-agent", "x-mine"):
            assert run.sent(header) == plain.sent(header)
        assert referers(run) == referers(plain) | {"/jar2": referers(run)["/jar2"]}


def test_bindaddress_and_a_refused_connection(compare):
    plain, addon, site = compare(
        answer_everything,
        spider("""
        import socket
        self.taken = socket.socket()  # it does not listen, so it refuses connections
        self.taken.bind(("127.0.0.1", 0))
        address = self.taken.getsockname()
        yield ask("http://%s:%d/refused" % address)
        yield ask(OTHER + "/bound", {"bindaddress": address}, dont_filter=True)
        """),
        "RETRY_ENABLED = ROBOTSTXT_OBEY = False; CRAWL_ALLOW_PRIVATE = True",
    )
    assert plain.notes["/refused"] == ["DownloadConnectionRefusedError"]
    for run in (addon, site):
        assert run.notes["/refused"] == plain.notes["/refused"]
        assert run.other.log == plain.other.log == []
    # For an address that is in use, plain Scrapy lets one of Twisted's exceptions through.
    assert (addon.notes["/bound"], site.notes["/bound"]) == (
        plain.notes["/bound"],
        ["DownloadFailedError"],
    )


def test_credentials_do_not_follow_a_redirect_to_another_host(cluster, project, make_site, kind):
    site, other = make_site(), make_site("127.0.0.2")
    names = ("header", "meta", "setting", "file-header", "file-meta", "file-seed")
    site.pages = {f"/{name}": redirect(f"{other.origin}/{name}") for name in names}
    site.pages["/"] = Answer(headers={"Set-Cookie": "sid=1"})
    answer_everything(other)
    project(
        """
        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                if path(response) == "/":
                    yield from asked(response.url, callback=self.got)
                    yield response.follow("/setting", self.got)
                    yield {"files": response.url + "file-"}

            def got(self, response):
                pass

        def asked(start, **more):
            yield Request(start + "header", headers={"Authorization": "a", "Cookie": "b=1"}, **more)
            yield Request(start + "meta", meta={"http_user": "me", "http_pass": "pw"}, **more)

        class Pipeline:
            async def process_item(self, item):
                if "files" in item:
                    for request in (*asked(item["files"]), Request(item["files"] + "seed")):
                        await self.crawler.engine.download_async(request)
                return item

            @classmethod
            def from_crawler(cls, crawler):
                cls.crawler = crawler
                return cls()
        """,
        f"""
        ITEM_PIPELINES = {{"spider.Pipeline": 1}}
        HTTPAUTH_USER, HTTPAUTH_DOMAIN = "me", "{site.host}"
        CRAWL_ALLOW_PRIVATE = True
        CRAWL_HEADER = ["X-Key: secret"]
        """,
        kind,
    )
    cluster.push(site.url)
    worker = cluster.start_worker()
    cluster.finish(worker)
    assert other.paths == sorted(f"/{name}" for name in names)
    assert all("authorization" in hit.headers for hit in site.hits)
    assert all(("x-key" in hit.headers) == (kind == "site") for hit in site.hits)
    secrets = {"authorization", "cookie", "x-key"}
    assert [hit.path for hit in other.log if secrets & set(hit.headers)] == []
    assert "http_auth_domain" in worker.output


def test_redirects_target_is_asked_for_again_as_it_was(cluster, project, site, kind):
    site.pages = {"/": "", "/old": redirect("/new", 307), "/new": "x"}
    project(
        """
        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                yield response.follow("/old", self.got, method="PUT", body="n=1", meta={"m": 7})

            def got(self, response):
                if response.status == 200:
                    note("got", response.meta["m"])
                    os.stat("mended")
        """,
        kind=kind,
    )
    cluster.push(site.url)
    assert cluster.start_worker().wait() == 0
    (cluster.folder / "mended").touch()
    cluster.command("retry-failed")
    cluster.finish(cluster.start_worker())
    with cluster.crawl() as crawl:
        assert begin_round(crawl)  # what `run --again` does
    cluster.finish(cluster.start_worker())
    assert [(hit.method, hit.body) for hit in site.hits if hit.path == "/new"] == [
        ("PUT", b"n=1")
    ] * 3
    assert (notes(cluster), cluster.status().failed) == ({"got": [7] * 3}, 0)


def test_login_and_a_request_for_a_linked_page(cluster, project, site, kind):
    def home(hit):
        return links("/inside") if "cookie" in hit.headers else "<form>" + links("/next")

    site.pages = {"/": home, "/next": "", "/inside": ""}
    site.pages["/login"] = redirect("/", **{"Set-Cookie": "in=1"})
    project(
        """
        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                note(path(response), response.meta.get("mine"))
                if response.css("form"):
                    yield response.follow("/next", meta={"mine": "kept"})
                    yield response.follow("/login", method="POST")
        """,
        kind=kind,
    )
    cluster.push(site.url)
    cluster.finish(cluster.start_worker())
    assert notes(cluster) == {"/": [None, None], "/next": ["kept"], "/inside": [None]}


def test_only_crawl_pickle_lets_an_item_loader_travel(cluster, project, site, kind):
    site.pages = {"/a": "", "/b": "", "/price": "12"}
    project(
        """
        from scrapy.loader import ItemLoader

        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                loader = ItemLoader(item={"from": path(response)})
                yield response.follow("/price", self.price, meta={"loader": loader})

            def price(self, response):
                response.meta["loader"].add_value("price", response.text)
                note("item", response.meta["loader"].load_item())
        """,
        kind=kind,
    )
    cluster.push(site.origin + "/a")
    worker = cluster.start_worker()
    cluster.finish(worker)
    (line,) = (line for line in worker.output.splitlines() if "Cannot queue" in line)
    assert "ItemLoader. Set CRAWL_PICKLE = True" in line
    assert (list(warnings(cluster)), notes(cluster)) == (["callback-error"], {})
    cluster.push(site.origin + "/b")
    cluster.finish(cluster.start_worker(CRAWL_PICKLE=True))
    assert notes(cluster) == {"item": [{"from": ["/b"], "price": ["12"]}]}
