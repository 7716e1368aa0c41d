"""The settings, spider and pipeline of the chaos run's workers."""

from pathlib import Path

from crawler_project import SiteSpider
from crawler_project.settings import *  # noqa: F403

SPIDER_MODULES = [__name__]
ITEM_PIPELINES = {f"{__name__}.Pipeline": 1}

# While this file exists, the pipeline raises for some pages.
BROKEN = "pipeline-is-broken"


class PlannedError(Exception):
    pass


class Spider(SiteSpider):
    name = "site"

    def parse_page(self, response):
        yield {"page": response.url, "part": 1}
        yield {"page": response.url, "part": 2}


class Pipeline:
    def process_item(self, item):
        if item.get("part") == 2 and item["page"].endswith("7") and Path(BROKEN).exists():
            raise PlannedError
        return item
