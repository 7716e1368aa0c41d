"""A distributed web crawler on Scrapy and Redis.

The names below are the whole public Python surface. They are imported on first
use, so that the command line does not wait for Scrapy.
"""

from importlib import import_module

from crawler_project.version import VERSION as __version__  # noqa: N811

_HOMES = {
    "Addon": "addon",
    "CrawlError": "errors",
    "LinkExtractor": "worker.linkextractor",
    "Record": "model.record",
    "SeenSet": "frontier.seen",
    "SiteSpider": "spiders.site",
    "WebCrawler": "strategies.threaded",
}

__all__ = ["__version__"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
