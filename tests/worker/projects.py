"""A user's Scrapy project, written around one spider that can be of each kind."""

import textwrap
from dataclasses import dataclass

from tests.support.cluster import Cluster, read_lines
from tests.support.site import Site

STOCK_SETTINGS = """
SPIDER_MODULES = ["spider"]
SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
SCHEDULER_PERSIST = True
LOG_LEVEL = "INFO"
FEEDS = {"items.jsonl": {"format": "jsonlines"}}
ADDONS = {"crawler_project.Addon": 0}
"""
PLAIN_SETTINGS = """
SPIDER_MODULES = ["spider"]
LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
"""
IMPORTS = """
import asyncio, dataclasses, json, os, time
import scrapy
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DropItem, IgnoreRequest, StopDownload
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider
from crawler_project import SiteSpider

def note(key, value=True):
    with open("notes.jsonl", "a") as file:
        file.write(json.dumps([key, value], default=repr) + "\\n")

def path(message):
    return "/" + message.url.split("/", 3)[-1]
"""
# Each is called `Base`. It passes every page to `parse_page`, and then follows its links.
_FOLLOWER = """
class Base({}):
    async def parse(self, response):
        output = self.parse_page(response)
        if hasattr(output, "__aiter__"):
            async for each in output:
                yield each
        else:
            for each in output or ():
                yield each
        for request in response.follow_all(css="a"):
            yield request

    def parse_page(self, response):
        pass
"""
BASES = {
    "plain": _FOLLOWER.format("scrapy.Spider"),
    "addon": _FOLLOWER.format("RedisSpider"),
    "site": "Base = SiteSpider\n",
}


def write_project(cluster, source, settings="", kind="addon", **constants):
    """`constants` become names in the spider's module."""
    head = IMPORTS + "".join(f"{name} = {value!r}\n" for name, value in constants.items())
    (cluster.folder / "spider.py").write_text(head + BASES[kind] + textwrap.dedent(source))
    stock = PLAIN_SETTINGS if kind == "plain" else STOCK_SETTINGS
    (cluster.folder / "theirs.py").write_text(stock + textwrap.dedent(settings))
    cluster.environment["SCRAPY_SETTINGS_MODULE"] = "theirs"


def notes(cluster):
    """Return what the spider has passed to `note`: the list of values for each key."""
    found = {}
    for key, value in read_lines(cluster.folder / "notes.jsonl"):
        found.setdefault(key, []).append(value)
    return found


def warnings(cluster):
    return {warning.code: warning for warning in cluster.status().warnings}


@dataclass
class Run:
    """One kind of spider's crawl. The spider knows the sites' origins as SITE and OTHER."""

    cluster: Cluster
    site: Site
    other: Site
    output: str = ""

    @property
    def notes(self):
        return notes(self.cluster)

    def sent(self, header):
        """Return the header's value in the last request for each path, on either site."""
        return {hit.path: hit.headers.get(header) for hit in self.site.hits + self.other.hits}
