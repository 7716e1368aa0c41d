"""What Scrapy's and scrapy-redis's settings mean for a crawl."""

import logging
from collections.abc import Mapping
from typing import Any, TypeVar

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object

from crawler_project.errors import UsageError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.seedkey import Kind, SeedKey
from crawler_project.options import OPTIONS, Options, clean_options
from crawler_project.rules import credentials
from crawler_project.store.clients import GroupRedis
from crawler_project.store.server import Server

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Internal settings. The spider is `SiteSpider` or a subclass; no code of the user's can see
# its requests; `crawler run` started this worker, and says some things itself.
SITE_SPIDER = "_CRAWL_SITE_SPIDER"
UNOBSERVED = "_CRAWL_UNOBSERVED"
STARTED_BY_RUN = "_CRAWL_STARTED_BY_RUN"
# By its name, because it is slow to import, and `unobserved.py` may take it out again.
COOKIES_MIDDLEWARE = "crawler_project.worker.middlewares.cookies.CookiesMiddleware"

# Scrapy's settings that become options of the crawl, where the user has set them.
_EQUIVALENTS = {
    "DOWNLOAD_DELAY": "delay",
    "CONCURRENT_REQUESTS_PER_DOMAIN": "per_host",
    "ROBOTSTXT_OBEY": "robots",
    "USER_AGENT": "user_agent",
    "ROBOTSTXT_USER_AGENT": "robots_user_agent",
    "DOWNLOAD_TIMEOUT": "timeout",
    "RETRY_TIMES": "retries",
    "DEPTH_LIMIT": "max_depth",
    "DOWNLOAD_MAXSIZE": "max_size",
    "REDIRECT_MAX_TIMES": "max_redirects",
    "URLLENGTH_LIMIT": "max_url_length",
}
_ZERO_IS_NO_LIMIT = ("per_host", "max_depth", "max_size", "timeout", "max_url_length")


def is_site_spider(settings: BaseSettings) -> bool:
    return settings.getbool(SITE_SPIDER)


def own_spider(spider: Spider) -> str:
    """Return the name of the spider's class, unless it is the plain `site` spider."""
    kind = type(spider)
    return "" if kind.__module__.startswith("crawler_project.spiders.site") else kind.__name__


def extended(theirs: type, ours: type[T]) -> type[T]:
    """Return a user's class, changed so that its calls of `super()` reach ours."""
    return theirs if issubclass(theirs, ours) else type(theirs.__name__, (theirs, ours), {})


def is_set(settings: BaseSettings, name: str) -> bool:
    """Whether the user, and not Scrapy or an add-on, gave the setting its value."""
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["addon"]


def slow_requests(settings: BaseSettings) -> int:
    """Return CRAWL_SLOW_REQUESTS. A CONCURRENT_REQUESTS that outranks it is a strict limit."""
    slow, strict = map(settings.getpriority, ("CRAWL_SLOW_REQUESTS", "CONCURRENT_REQUESTS"))
    return max(0, settings.getint("CRAWL_SLOW_REQUESTS")) if (slow or 0) >= (strict or 0) else 0


def crawl_of(spider: Spider) -> Crawl:
    settings = spider.settings
    params = settings.getdict("REDIS_PARAMS")
    params |= {
        key: value
        for key in ("host", "port", "db")
        if (value := settings.get(f"REDIS_{key.upper()}"))
    }
    url = settings.get("REDIS_URL") or params.pop("url", None)
    if (client := params.pop("redis_cls", GroupRedis)) is not GroupRedis:
        params["redis_cls"] = load_object(client)
    server = Server(url, **params)
    return Crawl(server, settings.get("CRAWL_NAME") or spider.name, seed_key_of(spider, server))


def seed_key_of(spider: Spider, server: Server) -> SeedKey:
    settings = spider.settings
    name = settings.get("CRAWL_NAME") or spider.name
    kind: Kind = "list"
    if settings.getbool("REDIS_START_URLS_AS_SET"):
        kind = "set"
    elif settings.getbool("REDIS_START_URLS_AS_ZSET"):
        kind = "zset"
    key = getattr(spider, "redis_key", None) or f"{name}:start_urls"
    return SeedKey(server, key, kind)


def options_in(settings: BaseSettings) -> dict[str, Any]:
    """Return the options that this worker's settings ask for."""
    wanted = {
        option: settings[name]
        for name, option in _EQUIVALENTS.items()
        if is_set(settings, name)
        and settings[name] is not None
        and not (option in _ZERO_IS_NO_LIMIT and str(settings[name]) == "0")
    }
    if not settings.getbool("RETRY_ENABLED") and is_set(settings, "RETRY_ENABLED"):
        wanted["retries"] = 0
    if is_set(settings, "DOWNLOAD_VERIFY_CERTIFICATES"):
        wanted["insecure"] = not settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
    if not is_site_spider(settings):  # Scrapy's defaults stay the spider's
        wanted.setdefault("robots", False)
        wanted["user_agent"] = (
            settings["ROBOTSTXT_USER_AGENT"] or settings["USER_AGENT"] or "Scrapy"
        )
    wanted |= {
        name: settings[o.setting] for name, o in OPTIONS.items() if settings[o.setting] is not None
    }
    return clean_options(wanted)


def check_session(options: Options, settings: BaseSettings, environment: Mapping[str, str]) -> None:
    """Raise CrawlError now if this worker could not keep the crawl's session."""
    credentials.check_login(options)
    credentials.login_values(options, environment)
    if credentials.has_session(options) and not settings.getbool("COOKIES_ENABLED"):
        raise UsageError("--login and --cookies need COOKIES_ENABLED, which is off.")


def _is_more_polite(name: str, value: Any, stored: Options) -> bool:
    if name == "per_domain":
        return bool(0 < value < stored.domain_slots)
    return (name == "delay" and value > stored.delay) or (
        name == "per_host" and value < stored.per_host
    )


def is_debug_logged(settings: BaseSettings) -> bool:
    return settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)


def apply_options(crawl: Crawl, settings: BaseSettings) -> None:
    """Store what the crawl leaves open, or what is more polite. Warn of the rest."""
    wanted = options_in(settings)
    crawl.configure(wanted, overwrite=False)
    stored = crawl.options()
    for name, value in wanted.items():
        current, option = getattr(stored, name), OPTIONS[name]
        if _is_more_polite(name, value, stored):
            crawl.configure({name: value})
        elif value != current and name == "user_agent" and not is_site_spider(settings):
            logger.warning(
                "This spider sends its own USER_AGENT. The crawl's --user-agent, %s, still picks "
                "the rules in robots.txt, unless --robots-user-agent is set.",
                option.show(current),
            )
        elif value != current:
            logger.warning(
                "This worker's settings ask for %s %s, but the crawl has %s, which all workers "
                "obey. Change it with `crawler configure`.",
                option.flag,
                option.show(value),
                option.show(current),
            )
