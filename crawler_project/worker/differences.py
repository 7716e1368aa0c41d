"""Where a worker differs from plain Scrapy. Each difference is logged when a user meets it.

docs/scrapy.md has the table.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.dupefilters import RFPDupeFilter as ScrapyDupeFilter
from scrapy.utils.misc import load_object
from scrapy_redis.dupefilter import RFPDupeFilter

from crawler_project.frontier.crawl import Crawl
from crawler_project.options import OPTIONS
from crawler_project.worker import compat, config
from crawler_project.worker.dupefilter import DupeFilter

logger = logging.getLogger(__name__)

_IGNORED = "has no meaning for this frontier and is ignored"
_EACH_WORKER = "holds for each worker by itself, not for the cluster"
# What is said of a setting that the user has set, by the start of its name.
SETTINGS = {
    "SCHEDULER_FLUSH_ON_START": _IGNORED,
    "SCHEDULER_QUEUE_": _IGNORED,
    "SCHEDULER_SERIALIZER": _IGNORED,
    "SCHEDULER_DUPEFILTER_KEY": _IGNORED,
    "SCHEDULER_IDLE_BEFORE_CLOSE": _IGNORED,
    "SCHEDULER_DISK_QUEUE": _IGNORED,
    "SCHEDULER_MEMORY_QUEUE": _IGNORED,
    "SCHEDULER_PRIORITY_QUEUE": _IGNORED,
    "SCHEDULER_START_": _IGNORED,
    "JOBDIR": "keeps only `spider.state`: the queue and the seen set are in Redis",
    "DOWNLOAD_DELAY_JITTER": "is ignored: a host's delay is exact",
    "RANDOMIZE_DOWNLOAD_DELAY": "is ignored: a host's delay is exact",
    "RETRY_PRIORITY_ADJUST": "is ignored: a retry waits 1, 2, 4... seconds, and then goes first",
    "ROBOTSTXT_PARSER": "is ignored: all workers read robots.txt by RFC 9309",
    "DEPTH_PRIORITY": "orders the requests of each host; hosts take turns",
    "DEPTH_LIMIT": "below 1000 makes each request wait until all less deep ones are done",
    "CONCURRENT_REQUESTS_PER_IP": _EACH_WORKER,
    "AUTOTHROTTLE_ENABLED": _EACH_WORKER,
    "DOWNLOAD_SLOTS": _EACH_WORKER,
    "CLOSESPIDER_": _EACH_WORKER,
}
_OWN_CLIENT = "is ignored by the HTTP client of SiteSpider"
SITE_SPIDER_SETTINGS = {
    "HTTPERROR_": "is ignored: SiteSpider's callbacks get every response",
    "METAREFRESH_": "is ignored: SiteSpider follows a meta refresh as a link",
    "REDIRECT_PRIORITY_ADJUST": "is ignored: a redirect's target goes before other links",
    "CONCURRENT_REQUESTS_PER_IP": "is ignored: SiteSpider goes by --per-host and --per-domain",
    "DNS": _OWN_CLIENT,
    "TWISTED_DNS_RESOLVER": _OWN_CLIENT,
    "DOWNLOADER_CLIENTCONTEXTFACTORY": _OWN_CLIENT,
    "DOWNLOADER_CLIENT_TLS_METHOD": _OWN_CLIENT,
    "DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING": _OWN_CLIENT,
}
_SITE_SPIDER_OPTIONS = (
    *("scope", "include", "exclude", "sitemaps", "header", "select", "text", "markdown"),
    *("warc", "assets", "audit", "external"),
)
META = {
    "priority_adjust": SETTINGS["RETRY_PRIORITY_ADJUST"],
    "download_slot": "paces each worker by itself; the host's limit and delay hold as well",
    "depth_reset": "resets meta['depth'], but not the depth that records and --max-depth use",
    "verbatim_url": "keeps the URL as it is, but duplicates are judged on its normal form",
    "http_user": "does not follow a redirect to another host, unless http_auth_domain allows it",
}
# What is said of a user's subclass of one of Scrapy's downloader middlewares.
SUBCLASSES = {
    "CookiesMiddleware": "keeps cookies in each worker by itself, so workers share no session",
    "RobotsTxtMiddleware": "cannot allow what the crawl forbids: use dont_obey_robotstxt",
}
SITE_SPIDER_SUBCLASSES = {
    "RedirectMiddleware": "follows redirects as in Scrapy, without regard to the crawl's scope",
    "RetryMiddleware": "goes by RETRY_TIMES and RETRY_HTTP_CODES, not by --retries",
    "UserAgentMiddleware": "goes by USER_AGENT, not by --user-agent",
    "DownloadTimeoutMiddleware": "goes by DOWNLOAD_TIMEOUT, not by --timeout",
}


def log_at_start(crawler: Crawler, crawl: Crawl) -> None:
    for sentence in chain(
        _in_settings(crawler),
        _in_middlewares(crawler),
        _in_components(crawler),
        _in_options(crawler, crawl),
        _in_redis(crawler, crawl),
    ):
        logger.warning(sentence)


def log_once(crawler: Crawler, name: str, sentence: str) -> None:
    """Log a difference the first time that it is met, and count it every time."""
    if not crawler.stats.get_value(f"differences/{name}"):
        logger.warning(sentence)
    crawler.stats.inc_value(f"differences/{name}")


def log_meta(crawler: Crawler, key: str) -> None:
    log_once(crawler, key, f"The meta key {key} {META[key]}.")


def log_request(crawler: Crawler, request: Request, parent: Request | None) -> None:
    """Log what differs in the meta of a request that the spider has made."""
    meta = request.meta
    for key in meta.keys() & {"priority_adjust", "verbatim_url"}:
        log_meta(crawler, key)
    if "download_slot" in meta and not (
        parent and parent.meta.get("download_slot") == meta["download_slot"]
    ):
        log_meta(crawler, "download_slot")
    if parent and meta.get("depth") == 0:  # DepthMiddleware has removed the key itself
        log_meta(crawler, "depth_reset")


def log_start_item(crawler: Crawler) -> None:
    log_once(
        crawler,
        "start_item",
        "Every worker runs `start`, so the pipelines and feeds of each get its items. "
        "`crawler export --items FILE` has each of them once.",
    )


def log_second_start(crawler: Crawler, joined_when_finished: bool) -> None:
    if joined_when_finished:
        log_once(
            crawler,
            "second_start",
            "The crawl was finished, and this worker starts it again: start requests with "
            "dont_filter, such as those of start_urls, are fetched and give their items again.",
        )


def _in_middlewares(crawler: Crawler) -> Iterator[str]:
    settings = crawler.settings
    table = SUBCLASSES | (SITE_SPIDER_SUBCLASSES if config.is_site_spider(settings) else {})
    for name, order in settings.getdict("DOWNLOADER_MIDDLEWARES").items():
        if order is not None and isinstance(kind := load_object(name), type):
            is_ours = any(b.__module__.startswith(f"{__package__}.") for b in kind.__mro__)
            bases = {b.__name__ for b in kind.__mro__ if b.__module__.startswith("scrapy.")}
            for scrapys, text in table.items():
                if scrapys in bases and not is_ours:
                    yield f"{kind.__name__} {text}."


def _in_settings(crawler: Crawler) -> Iterator[str]:
    settings = crawler.settings
    table = SETTINGS | (SITE_SPIDER_SETTINGS if config.is_site_spider(settings) else {})
    for name in settings:
        if config.is_set(settings, name) and settings[name]:
            yield from (f"{name} {text}." for key, text in table.items() if name.startswith(key))


def _in_components(crawler: Crawler) -> Iterator[str]:
    if compat.has_receivers(crawler, signals.request_dropped):
        yield (
            "request_dropped is sent only for the duplicates that this worker knows of. "
            "Redis drops the others in the commit."
        )
    if compat.has_receivers(crawler, signals.robots_parsed):
        yield (
            "robots_parsed is sent only in the worker that fetches robots.txt, and its "
            "`request` is the one for that file."
        )
    if config.is_site_spider(crawler.settings) and crawler.settings.getdict("ITEM_PIPELINES"):
        logger.info("Your pipelines also get each URL's record from SiteSpider, as a dict.")
    dupefilter = load_object(crawler.settings["DUPEFILTER_CLASS"])
    known = (BaseDupeFilter, ScrapyDupeFilter, RFPDupeFilter, DupeFilter)
    is_ours = issubclass(dupefilter, RFPDupeFilter) and any(
        dupefilter.request_seen is kind.request_seen for kind in known
    )
    if dupefilter not in known and not is_ours:
        yield (
            f"{dupefilter.__name__}.request_seen is asked, and then Redis has the last word. If "
            "it remembers requests by itself, a page that is fetched again after a kill loses them."
        )


def _in_options(crawler: Crawler, crawl: Crawl) -> Iterator[str]:
    settings = crawler.settings
    if config.is_site_spider(settings):
        return
    options = replace(crawl.options(), **config.options_in(settings))
    # Scrapy's own middleware keeps to DEPTH_LIMIT.
    for name in _SITE_SPIDER_OPTIONS + (() if settings.getint("DEPTH_LIMIT") else ("max_depth",)):
        if getattr(options, name) != OPTIONS[name].default:
            yield f"The crawl's {OPTIONS[name].flag} is for a SiteSpider. This spider ignores it."


def _in_redis(crawler: Crawler, crawl: Crawl) -> Iterator[str]:
    assert crawler.spider
    has_own = config.is_set(crawler.settings, "REQUEST_FINGERPRINTER_CLASS")
    if has_own and crawl.fields("migrated_from")[0]:
        yield "REQUEST_FINGERPRINTER_CLASS does not decide duplicates in a crawl from format 1."
    pattern = crawler.settings.get("SCHEDULER_QUEUE_KEY", "%(spider)s:requests")
    key = pattern % {"spider": crawler.spider.name}
    if crawl.server.call(key, "EXISTS", key):
        yield (
            f"{key} holds a queue of stock scrapy-redis, which is pickled and will not be read. "
            "To drain it, run a worker without this add-on until the key is gone; to drop it, "
            "delete the key."
        )
