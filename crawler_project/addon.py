"""The add-on: one line that gives a scrapy-redis project this frontier.

It puts our scheduler, downloader and item processor in place, and turns middlewares on.
`SiteSpider` uses it too, with more middlewares.
"""

import gc
import logging
import os
from typing import Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter as ScrapyDupeFilter
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from scrapy.utils.reactor import is_reactor_installed, set_asyncio_event_loop
from scrapy_redis.dupefilter import RFPDupeFilter

from crawler_project.errors import UsageError
from crawler_project.options import Options
from crawler_project.store.clients import GroupRedis, with_tls_defaults
from crawler_project.store.server import Server, names_a_group
from crawler_project.worker import compat, config, seeding, unobserved
from crawler_project.worker.downloader import Downloader
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.handler import DownloadHandler
from crawler_project.worker.items import ItemProcessor
from crawler_project.worker.middlewares import (
    cancel,
    crawlspider,
    headers,
    login,
    pace,
    page,
    proxy,
    redirect,
    render,
    retry,
    robots,
    start,
    timeout,
    uplink,
    useragent,
)
from crawler_project.worker.scheduler import Scheduler

__all__ = ["Addon", "Scheduler"]

logger = logging.getLogger(__name__)

# Each of our middlewares has its order, or names the one of Scrapy's whose place it takes.
# If the user has moved that one or turned it off, the same goes for ours.
Middlewares = dict[type | str, int | str]

_DOWNLOADER_MIDDLEWARES: Middlewares = {
    login.RenderedLoginMiddleware: 59,
    render.RenderMiddleware: 60,
    robots.RobotsTxtMiddleware: 100,
    login.LoginMiddleware: 650,
    config.COOKIES_MIDDLEWARE: "cookies.CookiesMiddleware",
    proxy.ProxyMiddleware: "httpproxy.HttpProxyMiddleware",
    pace.PaceMiddleware: 100_000,
    uplink.UplinkMiddleware: 100_001,
}
_SPIDER_MIDDLEWARES: Middlewares = {
    cancel.CancelMiddleware: -100_000,
    start.StartMiddleware: -99_999,
    crawlspider.CrawlSpiderMiddleware: 100_000,
}
_SITE_DOWNLOADER_MIDDLEWARES: Middlewares = {
    timeout.TimeoutMiddleware: "downloadtimeout.DownloadTimeoutMiddleware",
    headers.HeadersMiddleware: 450,
    useragent.UserAgentMiddleware: "useragent.UserAgentMiddleware",
    retry.RetryMiddleware: "retry.RetryMiddleware",
    redirect.RedirectMiddleware: "redirect.RedirectMiddleware",
}
_SITE_SPIDER_MIDDLEWARES: Middlewares = {page.PageMiddleware: -99_998}
# Off by default. Scrapy would import them only to hear that from them.
_SLOW_EXTENSIONS = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
}
_SITE_DEFAULTS = {
    config.SITE_SPIDER: True,
    "SCHEDULER_PERSIST": True,
    "CONCURRENT_ITEMS": 1,
    "DEFAULT_REQUEST_HEADERS": {},
    "USER_AGENT": Options.user_agent,
    "RETRY_GIVE_UP_LOG_LEVEL": "INFO",  # the record says so
}


class Addon:
    """`ADDONS = {"crawler_project.Addon": 0}`. docs/scrapy.md says what changes."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        # This early, because a RedisSpider reads the connection's settings as it is made.
        for name, value in os.environ.items():
            is_the_url = name == "REDIS_URL" and not settings.get("REDIS_HOST")
            if value and (is_the_url or name.startswith("CRAWL_")):
                settings.set(name, value, "addon")
        _switch_event_loop(settings["ASYNCIO_EVENT_LOOP"])
        url, given = settings.get("REDIS_URL"), settings.getdict("REDIS_PARAMS")
        params = with_tls_defaults(url or given.get("url"), given)
        if _is_beyond_redis_py(url):
            params = params | {"redis_cls": GroupRedis}
        if params != given:
            _force(settings, "REDIS_PARAMS", params)

    def update_settings(self, settings: BaseSettings) -> None:
        settings.setdict(dict.fromkeys(_SLOW_EXTENSIONS, False), "addon")
        for name, path in _SLOW_EXTENSIONS.items():
            if not settings.getbool(name):
                settings["EXTENSIONS_BASE"].pop(path, None)
        if compat.is_debugging_command(self._crawler):
            _use_plain_scrapy(settings, self._crawler.spider)
            return
        _use_frontier(settings)
        if config.is_site_spider(settings):
            _use_site_middlewares(settings)
            assert self._crawler.spider
            unobserved.skip_needless_work(self._crawler.spider, settings)


def enable_for_site_spider(settings: BaseSettings) -> None:
    """Turn the add-on on for a `SiteSpider`, in any project."""
    Addon.update_pre_crawler_settings(settings)
    if not any(load_object(addon) is Addon for addon in settings.getdict("ADDONS")):
        settings["ADDONS"][Addon] = 0
    settings.setdict(_SITE_DEFAULTS, "addon")


def _use_plain_scrapy(settings: BaseSettings, spider: Spider | None) -> None:
    """`scrapy shell`, `fetch`, `view`, `parse` and `check` neither need nor touch the crawl."""
    _force(settings, "SCHEDULER", "scrapy.core.scheduler.Scheduler")
    if hasattr(load_object(settings["DUPEFILTER_CLASS"]), "from_spider"):  # it is in Redis
        _force(settings, "DUPEFILTER_CLASS", "scrapy.dupefilters.RFPDupeFilter")
    if settings["CRAWL_PROXY"]:
        logger.warning("This command ignores CRAWL_PROXY. It obeys http_proxy and https_proxy.")
    if spider:
        seeding.stop_popping_seeds(spider)


def _use_frontier(settings: BaseSettings) -> None:
    named = load_object(settings["SCHEDULER"])
    if not issubclass(named, Scheduler):
        if not named.__module__.startswith(("scrapy.", "scrapy_redis.")):
            logger.warning("SCHEDULER %s is ignored: the add-on has its own.", named.__name__)
        _force(settings, "SCHEDULER", Scheduler)
    if load_object(settings["DUPEFILTER_CLASS"]) in (RFPDupeFilter, ScrapyDupeFilter):
        _force(settings, "DUPEFILTER_CLASS", DupeFilter)
    for name, ours in (("DOWNLOADER", Downloader), ("ITEM_PROCESSOR", ItemProcessor)):
        theirs = load_object(settings[name])
        _force(settings, name, ours if issubclass(ours, theirs) else config.extended(theirs, ours))
    _turn_on(settings, "DOWNLOADER_MIDDLEWARES", _DOWNLOADER_MIDDLEWARES)
    _turn_on(settings, "SPIDER_MIDDLEWARES", _SPIDER_MIDDLEWARES)
    order = _turn_off(settings, "DOWNLOADER_MIDDLEWARES", "robotstxt.RobotsTxtMiddleware")
    if order is None and (config.is_site_spider(settings) or settings.getbool("ROBOTSTXT_OBEY")):
        logger.warning(
            "Turning RobotsTxtMiddleware off does not change the crawl: ROBOTSTXT_OBEY does."
        )


def _use_site_middlewares(settings: BaseSettings) -> None:
    _turn_on(settings, "DOWNLOADER_MIDDLEWARES", _SITE_DOWNLOADER_MIDDLEWARES)
    _turn_on(settings, "SPIDER_MIDDLEWARES", _SITE_SPIDER_MIDDLEWARES)
    # Each URL gets its own record: an error page, and a page with a meta refresh too.
    _turn_off(settings, "SPIDER_MIDDLEWARES", "httperror.HttpErrorMiddleware")
    _turn_off(settings, "DOWNLOADER_MIDDLEWARES", "redirect.MetaRefreshMiddleware")
    if not config.is_set(settings, "URLLENGTH_LIMIT"):  # `--max-url-length` is the limit for links
        _turn_off(settings, "SPIDER_MIDDLEWARES", "urllength.UrlLengthMiddleware")
    # A crawled page must not lead to `file:` or another scheme that passes the guards by.
    handlers = settings["DOWNLOAD_HANDLERS_BASE"]
    handlers.update({scheme: None for scheme in handlers if scheme != "data"})
    handlers.update({"http": DownloadHandler, "https": DownloadHandler})
    # A page makes thousands of short-lived objects; by default, 700 start a collection.
    if threshold := gc.get_threshold()[0]:
        gc.set_threshold(max(threshold, 20_000))


def _turn_on(settings: BaseSettings, name: str, middlewares: Middlewares) -> None:
    for ours, order in middlewares.items():
        settings[f"{name}_BASE"][ours] = (
            _turn_off(settings, name, order) if isinstance(order, str) else order
        )


def _turn_off(settings: BaseSettings, name: str, short_path: str) -> Any:
    """Turn one of Scrapy's middlewares off. Return the order that it had."""
    path = f"scrapy.{name.lower().replace('_', '')}.{short_path}"
    base = settings[f"{name}_BASE"]
    order, base[path] = base.get(path), None
    for key in list(settings[name]):
        if key in (path, load_object(path)):
            order = settings[name][key]
            settings[name].set(key, None, settings[name].getpriority(key))
    return order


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
