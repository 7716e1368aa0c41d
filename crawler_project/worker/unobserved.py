"""Work that the plain `site` spider skips, because no code of a user's could observe it.

The requests that are sent, the records and the feeds are the same either way.
"""

from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.stats import DownloaderStats, get_status_size
from scrapy.http import Headers, Response
from scrapy.logformatter import LogFormatter, LogFormatterResult
from scrapy.settings import BaseSettings
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import load_object

from crawler_project.worker import compat, config
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.middlewares.cancel import CancelMiddleware
from crawler_project.worker.middlewares.cookie_jars import CookieJarsMiddleware

# A setting whose name starts like this can bring in a user's code, or act on link requests.
_OBSERVING_SETTINGS = (
    "DEFAULT_REQUEST_HEADERS",
    "DEPTH_",
    "DOWNLOAD_HANDLERS",
    "DOWNLOADER",
    "EXTENSIONS",
    "ITEM_P",
    "LOG_FORMATTER",
    "REFER",
    "REQUEST_FINGERPRINTER_CLASS",
    "SPIDER_MIDDLEWARES",
    "STATS_CLASS",
    "URLLENGTH_LIMIT",
)
# What `scrapy crawl site -a NAME=VALUE` can set that acts on requests.
_OBSERVING_ATTRIBUTES = ("allowed_domains", "start_urls")
# A script that runs the spider can connect to these.
_OBSERVING_SIGNALS = (signals.request_scheduled, signals.request_dropped)
# These show a response to their receivers.
_BODY_SIGNALS = (
    signals.response_downloaded,
    signals.response_received,
    signals.item_scraped,
    signals.item_dropped,
    signals.item_error,
    signals.spider_error,
)
# These act only on requests that a callback yields, or on settings that are not set.
_IDLE_MIDDLEWARES: dict[str, tuple[Any, ...]] = {
    "DOWNLOADER_MIDDLEWARES_BASE": (
        "scrapy.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware",
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware",
    ),
    "SPIDER_MIDDLEWARES_BASE": (
        "scrapy.spidermiddlewares.depth.DepthMiddleware",
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware",
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware",
        CancelMiddleware,
    ),
}
_SCRAPYS_STATS = "scrapy.downloadermiddlewares.stats.DownloaderStats"


def skip_needless_work(spider: Spider, settings: BaseSettings) -> None:
    if _is_observed(spider, settings):
        return
    settings.set(config.UNOBSERVED, True, "addon")  # the spider then makes no request for a link
    for name, middlewares in _IDLE_MIDDLEWARES.items():
        settings[name].update(dict.fromkeys(middlewares))
    downloader_middlewares = settings["DOWNLOADER_MIDDLEWARES_BASE"]
    for usual, quick in (
        (_SCRAPYS_STATS, _QuickStats),
        (config.COOKIES_MIDDLEWARE, CookieJarsMiddleware),
    ):
        downloader_middlewares[quick] = downloader_middlewares[usual]
        downloader_middlewares[usual] = None
    if not config.is_debug_logged(settings):
        settings.set("LOG_FORMATTER", _NoDebugLines, "addon")


def are_bodies_observed(crawler: Crawler) -> bool:
    """Whether a user's code, or Scrapy's HTTP cache, may look at the body of a response."""
    settings = crawler.settings
    if not settings.getbool(config.UNOBSERVED) or settings.getbool("HTTPCACHE_ENABLED"):
        return True
    modules = (name for each in _BODY_SIGNALS for name in compat.receiving_modules(crawler, each))
    return not all(name.startswith(("scrapy.", "crawler_project.")) for name in modules)


def _is_observed(spider: Spider, settings: BaseSettings) -> bool:
    return bool(
        config.own_spider(spider)
        or any(getattr(spider, name, None) for name in _OBSERVING_ATTRIBUTES)
        or len(settings.getdict("ADDONS")) > 1
        or load_object(settings["DUPEFILTER_CLASS"]) is not DupeFilter
        or any(
            name.startswith(_OBSERVING_SETTINGS) and config.is_set(settings, name)
            for name in settings
        )
        or any(compat.has_receivers(spider.crawler, signal) for signal in _OBSERVING_SIGNALS)
    )


class _NoDebugLines(LogFormatter):
    """Does not prepare the two DEBUG lines of each page, which the log would not show."""

    def crawled(self, *args: Any) -> LogFormatterResult | None:  # type: ignore[override]
        return None

    def scraped(self, *args: Any) -> LogFormatterResult | None:  # type: ignore[override]
        return None


class _QuickStats(DownloaderStats):
    """Scrapy's counts, without writing out each request and its headers to measure them."""

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        url = urlparse_cached(request)
        target = len(request.url) - len(url.scheme) - len("://") - len(url.netloc)
        start = len(f"{request.method}  HTTP/1.1\r\nHost: {url.hostname}\r\n\r\n") + target
        size = start + _size_of(request.headers) + len(request.body)
        self._count("downloader/request", f"method_count/{request.method}", size)

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        size = get_status_size(response.status) + _size_of(response.headers) + len(b"\r\n")
        kind = f"status_count/{response.status}"
        self._count("downloader/response", kind, size + len(response.body))
        return response

    def _count(self, what: str, kind: str, size: int) -> None:
        stats = self.stats.get_stats()  # each call of the collector costs more than the counting
        for name, more in (f"{what}_count", 1), (f"{what}_{kind}", 1), (f"{what}_bytes", size):
            stats[name] = stats.get(name, 0) + more


def _size_of(headers: Headers) -> int:
    """Each value is a line, with ": " and a line ending."""
    return sum([len(k) + len(v) + 4 for k, values in dict.items(headers) for v in values])
