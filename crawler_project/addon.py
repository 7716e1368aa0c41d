"""The add-on: one line that gives a scrapy-redis project this frontier."""

import os
from pathlib import Path

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from scrapy.utils.reactor import is_reactor_installed, set_asyncio_event_loop
from scrapy_redis.dupefilter import RFPDupeFilter

from crawler_project import strategies
from crawler_project.errors import UsageError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.outputs.files import WorkerFiles
from crawler_project.store.server import Server, names_a_group
from crawler_project.worker.config import BY_THE_RULES, RoutedRedis
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.handler import DownloadHandler
from crawler_project.worker.lean import (
    DownloaderStats,
    QuietLogFormatter,
    collect_garbage_less_often,
)
from crawler_project.worker.middleware import LeaseMiddleware
from crawler_project.worker.scheduler import FrontierScheduler

_SITE_DEFAULTS = {
    BY_THE_RULES: True,
    "SCHEDULER_PERSIST": True,
    "CONCURRENT_ITEMS": 1,
    "DEFAULT_REQUEST_HEADERS": {},
    "LOG_FORMATTER": QuietLogFormatter,
}
# What `site` does its own way, so that workers agree and no page goes unrecorded.
_REPLACED = (
    "downloadermiddlewares.cookies.CookiesMiddleware",
    "downloadermiddlewares.downloadtimeout.DownloadTimeoutMiddleware",
    "downloadermiddlewares.redirect.MetaRefreshMiddleware",
    "downloadermiddlewares.redirect.RedirectMiddleware",
    "downloadermiddlewares.retry.RetryMiddleware",
    "downloadermiddlewares.stats.DownloaderStats",
    "downloadermiddlewares.useragent.UserAgentMiddleware",
    "spidermiddlewares.httperror.HttpErrorMiddleware",
    "spidermiddlewares.urllength.UrlLengthMiddleware",
)
# These cost time on every page, and act only on what a user's code or settings bring in.
_IDLE_WITHOUT_USERS_CODE = (
    "downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware",
    "downloadermiddlewares.httpauth.HttpAuthMiddleware",
    "downloadermiddlewares.httpcompression.HttpCompressionMiddleware",
    "downloadermiddlewares.offsite.OffsiteMiddleware",
    "spidermiddlewares.depth.DepthMiddleware",
    "spidermiddlewares.metacopy.MetaCopyDetectionMiddleware",
    "spidermiddlewares.referer.RefererMiddleware",
    "spidermiddlewares.start.StartSpiderMiddleware",
)
_SIGNS_OF_USERS_CODE = (
    "DEFAULT_REQUEST_HEADERS",
    "DOWNLOAD_HANDLERS",
    "DOWNLOADER_MIDDLEWARES",
    "HTTPAUTH_USER",
    "SPIDER_MIDDLEWARES",
)


class Scheduler(FrontierScheduler):
    def join(self, crawl: Crawl, worker: str) -> Frontier:
        settings = self.crawler.settings
        concurrency = settings.getint("CONCURRENT_REQUESTS") or strategies.MOST_CONCURRENT
        return strategies.join(
            crawl, worker, concurrency, Path(settings.get("CRAWL_STATE") or strategies.STATE)
        )

    def open_files(self, worker: str) -> WorkerFiles:
        return WorkerFiles(worker)


class Addon:
    """`ADDONS = {"crawler_project.Addon": 0}`. docs/migrating.md says what changes."""

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        # This early, because a RedisSpider reads the connection's settings as it is made.
        for name, value in os.environ.items():
            is_the_url = name == "REDIS_URL" and not settings.get("REDIS_HOST")
            if value and (is_the_url or name.startswith("CRAWL_")):
                settings.set(name, value, "addon")
        _switch_event_loop(settings["ASYNCIO_EVENT_LOOP"])
        if _is_beyond_redis_py(settings.get("REDIS_URL")):
            _force(
                settings,
                "REDIS_PARAMS",
                settings.getdict("REDIS_PARAMS") | {"redis_cls": RoutedRedis},
            )

    def update_settings(self, settings: BaseSettings) -> None:
        if not issubclass(load_object(settings["SCHEDULER"]), Scheduler):
            _force(settings, "SCHEDULER", Scheduler)
        dupefilter = load_object(settings["DUPEFILTER_CLASS"])
        if dupefilter is RFPDupeFilter or not issubclass(dupefilter, RFPDupeFilter):
            _force(settings, "DUPEFILTER_CLASS", DupeFilter)
        middlewares = settings["DOWNLOADER_MIDDLEWARES_BASE"]
        middlewares[LeaseMiddleware] = 450
        middlewares["scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware"] = None
        settings.setdict({"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}, "addon")


def prepare_site_spider(settings: BaseSettings, is_customised: bool) -> None:
    """Set Scrapy up for a spider that goes by the crawl's rules, in any project."""
    Addon.update_pre_crawler_settings(settings)
    if not any(load_object(addon) is Addon for addon in settings.getdict("ADDONS")):
        settings["ADDONS"][Addon] = 0
    settings.setdict(_SITE_DEFAULTS, "addon")
    handlers = settings["DOWNLOAD_HANDLERS_BASE"]
    handlers.update(dict.fromkeys(handlers) | dict.fromkeys(("http", "https"), DownloadHandler))

    unwanted = list(_REPLACED)
    if not (is_customised or any(settings.get(name) for name in _SIGNS_OF_USERS_CODE)):
        unwanted += _IDLE_WITHOUT_USERS_CODE
    for name in unwanted:
        kind = "DOWNLOADER" if name.startswith("downloader") else "SPIDER"
        settings[f"{kind}_MIDDLEWARES_BASE"][f"scrapy.{name}"] = None
    settings["DOWNLOADER_MIDDLEWARES_BASE"][DownloaderStats] = 850
    collect_garbage_less_often()


def _switch_event_loop(wanted: str | None) -> None:
    """Scrapy is about to do this, but leaves the old loop open, to end in a stray traceback."""
    if wanted and not is_reactor_installed():
        old = set_asyncio_event_loop(None)
        if not old.is_running() and set_asyncio_event_loop(wanted) is not old:
            old.close()


def _force(settings: BaseSettings, name: str, value: object) -> None:
    """Project settings outrank an add-on's, and the project may still name scrapy-redis's."""
    settings.set(name, value, settings.getpriority(name) or "addon")


def _is_beyond_redis_py(url: str | None) -> bool:
    try:
        Server(url)
    except UsageError:
        return True  # the scheduler will say so in one line
    return names_a_group(url or "")
