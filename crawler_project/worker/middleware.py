"""The downloader middleware that the add-on installs."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from crawler_project.worker.scheduler import dispatcher_of


class LeaseMiddleware:
    """Stops a request that robots.txt forbids or whose host was given up.

    For the `site` spider it also adds the crawl's headers and cookies, where the
    request has none of its own.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        dispatcher = dispatcher_of(self._crawler)
        job = dispatcher.jobs.get(request)
        if job and job.refusal:
            raise IgnoreRequest(str(job.refusal))
        if not dispatcher.conduct.by_the_rules:
            return
        if job:
            job.fetch = job.fetch or job.trip.fetch()
        headers = (
            job.fetch.headers
            if job and job.fetch
            else dispatcher.rules.headers(request.url).items()
        )
        for name, value in headers:
            dict.setdefault(request.headers, name.encode(), [value.encode("latin-1")])
        if cookies := request.cookies:
            pairs = (
                cookies.items()
                if isinstance(cookies, dict)
                else ((c["name"], c["value"]) for c in cookies)
            )
            given = [f"{_text(name)}={_text(value)}".encode() for name, value in pairs]
            request.headers["Cookie"] = b"; ".join([*given, *request.headers.getlist("Cookie")])


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
