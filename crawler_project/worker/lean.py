"""Savings on what Scrapy and Python do for every page of the `site` spider."""

import gc
import logging
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.logformatter import LogFormatter, LogFormatterResult


def collect_garbage_less_often() -> None:
    """A page makes thousands of short-lived objects; by default 700 start a collection."""
    if gc.get_threshold()[0]:
        gc.set_threshold(max(gc.get_threshold()[0], 20_000))


class QuietLogFormatter(LogFormatter):
    """Does not prepare the two DEBUG lines of each page unless LOG_LEVEL shows them."""

    debug = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        formatter.debug = crawler.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)
        return formatter

    def crawled(self, *args: Any) -> LogFormatterResult | None:  # type: ignore[override]
        return super().crawled(*args) if self.debug else None

    def scraped(self, *args: Any) -> LogFormatterResult | None:  # type: ignore[override]
        return super().scraped(*args) if self.debug else None


class DownloaderStats:
    """Scrapy's counts, less the size of headers, which costs more than all the rest."""

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("DOWNLOADER_STATS"):
            raise NotConfigured
        self._count = crawler.stats.inc_value

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        self._count("downloader/request_count")
        self._count("downloader/response_count")
        self._count(f"downloader/response_status_count/{response.status}")
        self._count("downloader/response_bytes", len(response.body))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._count("downloader/request_count")
        self._count("downloader/exception_count")
