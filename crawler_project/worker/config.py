"""What Scrapy's and scrapy-redis's settings mean for a crawl."""

import logging
from typing import Any, Self

import redis
from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.seedkey import Kind, SeedKey
from crawler_project.options import OPTIONS, clean_options
from crawler_project.store.server import Server

logger = logging.getLogger(__name__)

# Settings by which the project's own parts tell the scheduler that the spider is `site` or
# a subclass of it, and that `crawler run` has already warned of Redis's configuration.
BY_THE_RULES = "_CRAWL_BY_THE_RULES"
REDIS_IS_CHECKED = "_CRAWL_REDIS_IS_CHECKED"

# Scrapy's settings that become options of the crawl, where the user has set them.
_EQUIVALENTS = {
    "DOWNLOAD_DELAY": "delay",
    "CONCURRENT_REQUESTS_PER_DOMAIN": "per_host",
    "ROBOTSTXT_OBEY": "robots",
    "USER_AGENT": "user_agent",
    "DOWNLOAD_TIMEOUT": "timeout",
    "RETRY_TIMES": "retries",
    "DEPTH_LIMIT": "max_depth",
    "DOWNLOAD_MAXSIZE": "max_size",
}
_ZERO_IS_NO_LIMIT = ("per_host", "max_depth", "max_size", "timeout")
_MEANINGLESS = (
    "SCHEDULER_FLUSH_ON_START",
    "SCHEDULER_QUEUE_CLASS",
    "SCHEDULER_QUEUE_KEY",
    "SCHEDULER_SERIALIZER",
    "SCHEDULER_DUPEFILTER_KEY",
    "SCHEDULER_IDLE_BEFORE_CLOSE",
)


class RoutedRedis(redis.Redis):
    """`spider.server` where REDIS_URL is one that redis-py does not read, such as a Cluster's."""

    _url: str
    _server: Server | None = None

    @classmethod
    def from_url(cls, url: str, **kwargs: Any) -> Self:
        client = cls(protocol=2)
        client._url = url
        return client

    def execute_command(self, *args: Any, **options: Any) -> Any:
        self._server = self._server or Server(self._url)
        reply = self._server.call(str(args[1]) if args[1:] else "", *args)
        options.pop("keys", None)
        convert = dict.get(self.response_callbacks, args[0].upper())
        return convert(reply, **options) if convert else reply


def is_set(settings: BaseSettings, name: str) -> bool:
    """Whether the user, and not Scrapy or an add-on, gave the setting its value."""
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["addon"]


def crawl_of(spider: Spider) -> Crawl:
    settings = spider.settings
    params = settings.getdict("REDIS_PARAMS")
    params |= {
        key: value
        for key in ("host", "port", "db")
        if (value := settings.get(f"REDIS_{key.upper()}"))
    }
    url = settings.get("REDIS_URL") or params.pop("url", None)
    if (client := params.pop("redis_cls", RoutedRedis)) is not RoutedRedis:
        params["redis_cls"] = load_object(client)
    server = Server(url, **params)

    name = settings.get("CRAWL_NAME") or spider.name
    kind: Kind = "list"
    if settings.getbool("REDIS_START_URLS_AS_SET"):
        kind = "set"
    elif settings.getbool("REDIS_START_URLS_AS_ZSET"):
        kind = "zset"
    key = getattr(spider, "redis_key", None) or f"{name}:start_urls"
    return Crawl(server, name, SeedKey(server, key, kind))


def options_in(settings: BaseSettings, by_the_rules: bool) -> dict[str, Any]:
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
    if not by_the_rules:  # Scrapy's defaults stay the spider's
        wanted.setdefault("robots", False)
        wanted["user_agent"] = (
            settings["ROBOTSTXT_USER_AGENT"] or settings["USER_AGENT"] or "Scrapy"
        )
    wanted |= {
        name: settings[o.setting] for name, o in OPTIONS.items() if settings[o.setting] is not None
    }
    return clean_options(wanted)


def apply_options(crawl: Crawl, wanted: dict[str, Any]) -> None:
    """Store what the crawl leaves open, or what is more polite. Warn of the rest."""
    crawl.configure(wanted, overwrite=False)
    stored = crawl.options()
    for name, value in wanted.items():
        current, option = getattr(stored, name), OPTIONS[name]
        if (name == "delay" and value > current) or (name == "per_host" and value < current):
            crawl.configure({name: value})
        elif value != current:
            logger.warning(
                "This worker's settings ask for %s %s, but the crawl has %s, which all workers "
                "obey. Change it with `crawler configure`.",
                option.flag,
                option.show(value),
                option.show(current),
            )


def warn_of_leftovers(settings: BaseSettings, spider: Spider, crawl: Crawl) -> None:
    """Speak of what stock scrapy-redis would have used, and this frontier does not."""
    for name in _MEANINGLESS:
        if settings.get(name):
            logger.warning("%s has no meaning for this frontier and is ignored.", name)
    key = settings.get("SCHEDULER_QUEUE_KEY", "%(spider)s:requests") % {"spider": spider.name}
    if crawl.server.call(key, "EXISTS", key):
        logger.warning(
            "%s holds a queue of stock scrapy-redis, which is pickled and will not be read. "
            "To drain it, run a worker without this add-on until the key is gone; to drop it, "
            "delete the key.",
            key,
        )
