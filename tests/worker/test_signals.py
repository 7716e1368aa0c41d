"""Signals and stats are those of plain Scrapy, which gives the expected values."""

import gzip

from tests.support.site import Answer, in_turn

SPIDER = """
class Mine(Base):
    name = "site"
    allowed_domains = ["127.0.0.1"]

    async def start(self):
        yield Request(SITE + "/", self.home)

    def home(self, response):
        for to in ("/a", "/a", "/flaky", "/raises", OTHER, "/unwanted"):
            yield response.follow(to, self.got)
        for to in ("/head", "/part", "/fail", "/secret"):
            yield response.follow(to, self.got, errback=self.failed)
        yield from ({"do": what} for what in ("keep", "drop", "raise"))

    def got(self, response):
        note("got " + path(response), [len(response.body) > 0, response.flags])
        if path(response) == "/raises":
            raise KeyError

    def failed(self, failure):
        had_response = hasattr(failure.value, "response")
        note("failed " + path(failure.request), [failure.type.__name__, had_response])

    def closed(self, reason):
        note("stats", self.crawler.stats.get_stats())

class Pipeline:
    def process_item(self, item):
        if error := {"drop": DropItem, "raise": ValueError}.get(item["do"]):
            raise error("no")
        return item

class Listener:
    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.receivers = []
        for name, signal in vars(signals).items():
            if type(signal) is object:
                self.receivers.append(receiver_for(name))
                crawler.signals.connect(self.receivers[-1], signal)
        return self

def receiver_for(name):
    def receive(**given):
        about = path(given["request"]) if "request" in given and name != "robots_parsed" else ""
        note("signal", f"{name} {about} {sorted(given)}")
        if (name, about) == ("request_scheduled", "/unwanted"):
            raise IgnoreRequest
        if (name, about) in (("headers_received", "/head"), ("bytes_received", "/part")):
            raise StopDownload(fail=False)
        if (name, about) == ("headers_received", "/fail"):
            raise StopDownload
    return receive
"""
SETTINGS = """
EXTENSIONS = {"spider.Listener": 1}
ITEM_PIPELINES = {"spider.Pipeline": 1}
FEEDS = {"items.jsonl": {"format": "jsonlines"}}
ROBOTSTXT_OBEY = DEPTH_STATS_VERBOSE = True
"""
# These depend on the time, the machine, the headers that are sent, or the kind of queue.
NOT_COMPARED = ("_time", "_per_minute", "_bytes", "memusage", "log_count", "/memory")


def build(site, other):
    site.pages = dict.fromkeys(("/", "/raises", "/head", "/part", "/fail"), "text")
    site.pages["/a"] = Answer(gzip.compress(b"text"), headers={"Content-Encoding": "gzip"})
    site.pages["/flaky"] = in_turn(Answer("no", status=500), "text")
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /secret"


def test_every_signal_is_sent_and_every_stat_is_kept(compare):
    plain, *ours = compare(build, SPIDER, SETTINGS)
    expected = plain.notes
    sent, (stats,) = set(expected.pop("signal")), expected.pop("stats")
    assert len({line.split()[0] for line in sent}) >= 20
    stats = {k: v for k, v in stats.items() if not any(part in k for part in NOT_COMPARED)}
    for run in ours:
        found = run.notes
        assert set(found.pop("signal")) == sent
        (kept,) = found.pop("stats")
        assert {name: kept.get(name) for name in stats} == stats
        assert found == expected
        assert run.site.paths == plain.site.paths
        assert "request_dropped is sent only" in run.output
        assert "robots_parsed is sent only" in run.output


def test_spider_closed_handler_can_still_download(cluster, project, site, kind):
    site.pages = {"/": "", "/done": ""}
    project(
        f"""
        class Mine(Base):
            name = "site"

            async def closed(self, reason):
                from twisted.internet.defer import AlreadyCalledError
                try:
                    await self.crawler.engine.download_async(Request("{site.origin}/done"))
                except AlreadyCalledError:
                    pass  # Scrapy's closed engine raises this, after the download
        """,
        "ROBOTSTXT_OBEY = True",
        kind,
    )
    cluster.push(site.url)
    worker = cluster.start_worker()
    assert cluster.finish(worker) == [site.url]
    assert site.paths == ["/", "/done"]
    assert "is not paced with the cluster" in worker.output
