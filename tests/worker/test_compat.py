"""If Scrapy changes a private part that a worker uses, the worker stops before it takes a task."""

import pytest

# Runs Scrapy with a regular expression replaced in some of its modules, as they are imported.
CHANGED_SCRAPY = """
import re, sys
from importlib.machinery import SourceFileLoader

modules, old, new = sys.argv[1:4]
del sys.argv[1:4]
get_code = SourceFileLoader.get_code

def get_changed_code(self, name):
    if not re.fullmatch(f"scrapy[.]({modules})", name):
        return get_code(self, name)
    return self.source_to_code(re.sub(old, new, self.get_source(name)), self.path)

SourceFileLoader.get_code = get_changed_code
import scrapy.cmdline
scrapy.cmdline.execute()
"""
FEEDS = "extensions.feedexport"


@pytest.mark.parametrize(
    ("modules", "old", "new", "named"),
    [
        ("core.scraper", r"\b_scrape\b", "_renamed", "scraper._scrape"),
        ("core.scraper", r"def _scrape\(self,", "def _scrape(self, more,", "scraper._scrape"),
        ("core.scraper", r"async def _scrape\(", "_scrape = 1\n    async def x(", "_scrape"),
        ("core.scraper", r"self\._scrape\(", "self._another(", "scraper._scrape"),
        ("core.engine", r"\b_slot\b", "_renamed", "_slot.nextcall"),
        ("core.engine", "nextcall", "renamed", "_slot.nextcall"),
        ("core.engine", "close_spider_async", "renamed", "close_spider_async"),
        ("core.downloader", r"self\.slots", "self.renamed", "downloader.slots"),
        ("core.downloader", "per_slot_settings", "renamed", "per_slot_settings"),
        ("core.downloader", "get_slot_key", "renamed", "get_slot_key"),
        ("crawler", r'getattr\(crawler, "spider", None\)', "True", "bootstrap_failed"),
        (FEEDS, r"\.slots\b", ".renamed", "FeedExporter.slots"),
        (FEEDS, r"\.file\b", ".renamed", "FeedSlot.file"),
        (FEEDS, r"\.storage\b", ".renamed", "FeedSlot.storage"),
        (FEEDS, r"\.uri_template\b", ".renamed", "FeedSlot.uri_template"),
        (FEEDS, r"\.feed_options\b", ".renamed", "FeedSlot.feed_options"),
        ("commands.fetch", r"def start\b", "def renamed", "`scrapy fetch`"),
        ("signalmanager", r"self\.sender: Any = sender", "self.sender = self", "signal receivers"),
    ],
)
def test_changed_part_stops_the_worker(cluster, redis_server, site, modules, old, new, named):
    (cluster.folder / "changed_scrapy.py").write_text(CHANGED_SCRAPY)
    cluster.push(site.grow_tree(1).url)
    worker = cluster.start("changed_scrapy", modules, old, new, "crawl", "site", "-L", "WARNING")
    assert worker.wait(30) == 1, worker.output
    (line,) = worker.output.splitlines()
    assert named in line
    assert "pip install 'scrapy>=" in line
    assert (site.log, redis_server.client.keys()) == ([], [b"site:start_urls"])
