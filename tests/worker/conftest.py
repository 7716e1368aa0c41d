import textwrap

import pytest

STOCK_SETTINGS = """
SPIDER_MODULES = ["spider"]
SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
SCHEDULER_PERSIST = True
LOG_LEVEL = "INFO"
FEEDS = {"items.jsonl": {"format": "jsonlines"}}
ADDONS = {"crawler_project.Addon": 0}
"""
IMPORTS = """
import asyncio, dataclasses, os, time
import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider
from crawler_project import SiteSpider
"""


@pytest.fixture
def project(cluster):
    """Write somebody's scrapy-redis project around a spider's source, with the add-on on."""

    def write(source, settings=""):
        (cluster.folder / "spider.py").write_text(IMPORTS + textwrap.dedent(source))
        (cluster.folder / "theirs.py").write_text(STOCK_SETTINGS + textwrap.dedent(settings))
        cluster.environment["SCRAPY_SETTINGS_MODULE"] = "theirs"

    return write
