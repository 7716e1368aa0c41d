"""The spiders that a pool has, their settings, and which of them a crawl needs."""

import logging
import os
import pickle
from typing import Self

from scrapy.settings import Settings
from scrapy.utils.project import get_project_settings

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import migrations
from crawler_project.frontier.crawl import Crawl
from crawler_project.options import OPTIONS
from crawler_project.pool.plan import Plan
from crawler_project.seeds.sources import load
from crawler_project.settings import ASYNCIO_EVENT_LOOP, CRAWL_SLOW_REQUESTS
from crawler_project.spiders.site import SiteSpider

logger = logging.getLogger(__name__)

_OUR_SETTINGS = "crawler_project.settings"
# Enough for the plain spider: each of the others takes time to load, and has nothing to do.
_EXTENSIONS = {"scrapy.extensions.corestats.CoreStats": 0}


class NotOurs(CrawlError):
    """The crawl needs a spider that this pool does not have."""


class _PlainSettings(Settings):
    def copy(self) -> Self:
        """Scrapy's deep copy takes a third of a crawler's start. These have only plain values."""
        copy: Self = pickle.loads(pickle.dumps(self))
        return copy


def drop_options_from_environment() -> None:
    """A worker stores these with its crawl. A pool would store them with every crawl."""
    names = ["CRAWL_NAME", *(option.setting for option in OPTIONS.values())]
    if dropped := [name for name in names if os.environ.pop(name, None)]:
        logger.warning(
            "Ignoring %s: each crawl has its own options. Set them with `crawler configure`.",
            ", ".join(dropped),
        )


class Spiders:
    def __init__(self, plan: Plan) -> None:
        self._by_class: dict[str, type[SiteSpider]] = {}
        for path in plan.spiders:
            spider = load(path)
            if not (isinstance(spider, type) and issubclass(spider, SiteSpider)):
                raise UsageError(
                    f"{printable(path)} is not a subclass of crawler_project.SiteSpider."
                )
            if self._by_class.setdefault(spider.__name__, spider) is not spider:
                raise UsageError(f"Two spiders are called {spider.__name__}. Rename one of them.")
        # A spider with a name of its own has the crawl of that name, as under `scrapy crawl`.
        self.by_name = {s.name: s for s in self._by_class.values() if s.name != SiteSpider.name}
        self.plain_settings = _PlainSettings()
        self.plain_settings.setmodule(_OUR_SETTINGS, "project")
        self.plain_settings.set("EXTENSIONS_BASE", _EXTENSIONS, "default")
        os.environ.setdefault("SCRAPY_SETTINGS_MODULE", _OUR_SETTINGS)
        self.own_settings = get_project_settings() if plan.spiders else Settings()
        for settings in (self.plain_settings, self.own_settings):
            settings.setdict(_settings_of(plan), "cmdline")

    def seed_keys(self) -> dict[str, str]:
        """Return the crawls that a pushed seed starts, each with its seed key."""
        return {
            name: (spider.redis_key or "%(name)s:start_urls") % {"name": name}
            for name, spider in ({SiteSpider.name: SiteSpider} | self.by_name).items()
        }

    def for_crawl(self, crawl: Crawl) -> type[SiteSpider]:
        """Raise NotOurs if the pool must leave the crawl, and its seed key, alone."""
        if needed := crawl.fields("spider")[0]:
            if needed not in self._by_class:
                raise NotOurs(
                    f"Left alone, because it needs the spider {printable(needed)}. Start that "
                    "spider's workers, or for a SiteSpider give it to the pool with --spider."
                )
            return self._by_class[needed]
        # These are the keys of scrapy-redis's own scheduler.
        for key in (f"{crawl.name}:requests", f"{crawl.name}:dupefilter"):
            if crawl.server.call(key, "EXISTS", key):
                raise NotOurs(f"Left alone, because another spider has the key {printable(key)}.")
        if crawl.name not in self.by_name and migrations.has_unknown_spider(crawl.home):
            raise NotOurs(
                "Left alone, because the earlier release did not store which spider it needs. "
                "Start one of its own workers once, such as with `crawler run`."
            )
        return self.by_name.get(crawl.name, SiteSpider)

    def settings_for(self, spider: type[SiteSpider]) -> Settings:
        return self.plain_settings if spider is SiteSpider else self.own_settings


def _settings_of(plan: Plan) -> dict[str, object]:
    return {
        "REDIS_URL": plan.redis,
        "SCHEDULER": "crawler_project.pool.member.PoolScheduler",
        "SCHEDULER_PERSIST": True,
        "CONCURRENT_REQUESTS": plan.concurrency,
        "CRAWL_SLOW_REQUESTS": CRAWL_SLOW_REQUESTS,
        "CRAWL_KEEP_ALIVE": False,
        "ASYNCIO_EVENT_LOOP": ASYNCIO_EVENT_LOOP,
        "LOG_LEVEL": "WARNING",
    } | ({"CRAWL_STATE": plan.state} if plan.state else {})
