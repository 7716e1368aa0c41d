"""What our middlewares share."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from crawler_project.rules import urls
from crawler_project.worker.context import context_of
from crawler_project.worker.requests import Added
from crawler_project.worker.worker import worker_of


class WorkerMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.worker = worker_of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


def http_url(request: Request) -> str | None:
    """Return the request's URL in the form that the rules take; None for other schemes."""
    context = context_of(request)
    url = context.url_of(request) if context else urls.resolve(request.url)
    return url if url and urls.is_http(url) else None


def add_header(request: Request, name: str, value: str) -> None:
    """Set a header for this download only, unless the request has it."""
    # `Headers.setdefault` would check and convert the name and the value again.
    dict.setdefault(request.headers, name.encode(), [Added(value.encode("latin-1"))])
