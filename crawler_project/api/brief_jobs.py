"""`scrape` and `map`: jobs whose caller waits for the result, and which are then deleted."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from http import HTTPStatus

from crawler_project.api import plans
from crawler_project.api.jobs import Jobs, Progress, StoredJob
from crawler_project.api.refusal import Refusal
from crawler_project.api.requests import MapRequest, ScrapeRequest
from crawler_project.api.responses import Link, Mapped, PageError, Scraped
from crawler_project.api.results import Cursor, document_of, error_of, is_disallowed
from crawler_project.api.status import NO_WORKER
from crawler_project.errors import CrawlError
from crawler_project.frontier.workers import live_workers
from crawler_project.model.job import Job
from crawler_project.model.record import Record
from crawler_project.reports.http_server import run_in_thread
from crawler_project.rules.jobs import page_key
from crawler_project.rules.retry import TRANSIENT_STATUSES

# Redis is asked again after a twentieth of the time that has passed, within these bounds.
_SHORTEST_POLL, _LONGEST_POLL = 0.005, 0.25
_WORKER_WITHIN = 10.0
_STATUSES = {
    "BLOCKED_ADDRESS": HTTPStatus.FORBIDDEN,
    "TIMEOUT": HTTPStatus.REQUEST_TIMEOUT,
    **dict.fromkeys(
        ("UNSUPPORTED_TYPE", "TOO_LARGE", "SELECTORS"), HTTPStatus.UNPROCESSABLE_ENTITY
    ),
}


async def scrape(jobs: Jobs, request: ScrapeRequest) -> Scraped:
    plan = await run_in_thread(lambda: plans.for_scrape(request, jobs.limits))
    pages: list[Scraped] = []

    def take(record: Record) -> bool:
        if record.result is not None:
            pages.append(Scraped(data=document_of(record, record.result, plan.written)))
        elif error := error_of(record, plan.job):
            raise _refusal(record, error)
        return bool(pages)

    if not await _run(jobs, plan, request.timeout, take):
        raise _timed_out(request.timeout)
    if not pages:
        raise Refusal(HTTPStatus.BAD_GATEWAY, "REDIRECTS", "Its redirect cannot be followed.")
    return pages[0]


async def map_site(jobs: Jobs, request: MapRequest) -> Mapped:
    plan = await run_in_thread(lambda: plans.for_map(request, jobs.limits))
    site = _SiteMap(request, plan.job)
    is_in_time = await _run(jobs, plan, request.timeout, site.take)
    links = await run_in_thread(site.links)
    if not links and site.refusal:
        raise site.refusal
    if not (is_in_time or site.has_records):
        raise _timed_out(request.timeout)
    warning = None
    if not is_in_time:
        warning = f"The site may have more URLs: the timeout of {request.timeout} ms has passed."
    elif site.pages >= plan.options["max_pages"] and len(links) < request.limit:
        warning = f"The site may have more URLs: a map reads {site.pages} pages at most."
    return Mapped(links=links, warning=warning)


def _refusal(record: Record, error: PageError) -> Refusal:
    status = _STATUSES.get(error.code, HTTPStatus.BAD_GATEWAY)
    status = HTTPStatus.FORBIDDEN if is_disallowed(record) else status
    return Refusal(status, error.code, f"{error.url}: {error.error}")


def _timed_out(timeout: int, more: str = "") -> Refusal:
    message = f"No page came within the timeout of {timeout} ms. {more}".rstrip()
    return Refusal(HTTPStatus.REQUEST_TIMEOUT, "TIMEOUT", message)


class _SiteMap:
    """The URLs that a map has found. Those that were not fetched yet are taken to be pages."""

    def __init__(self, request: MapRequest, job: Job) -> None:
        self.has_records = False
        self.pages = 0
        # Why the first page did not come.
        self.refusal: Refusal | None = None
        self._job = job
        self._limit = request.limit
        self._words = request.search.casefold().split()
        self._links: dict[str, Link] = {}
        self._fetched: set[str] = set()

    def take(self, record: Record) -> bool:
        """Return whether there are enough links."""
        self.has_records = True
        self.pages += record.result is not None
        if record.depth == 0 and (error := error_of(record, self._job)):
            self.refusal = _refusal(record, error)
        if self._job.follows_links and not record.sitemap:
            self._take_page(record)
        for url in record.found or ():
            key = page_key(self._job, url)
            if key not in self._fetched and key not in self._links:
                self._add(key, Link(url=url))
        return len(self._links) >= self._limit

    def _take_page(self, record: Record) -> None:
        key = page_key(self._job, record.url)
        self._fetched.add(key)
        if record.ok or (record.error or "").startswith("too-large:"):
            description = record.result["meta"].get("description") if record.result else None
            self._add(key, Link(url=record.url, title=record.title, description=description))
        elif record.depth and record.status in TRANSIENT_STATUSES:
            self._add(key, Link(url=record.url))  # the site is busy, and the page may well exist
        elif key in self._links and self._links[key].url == record.url:
            del self._links[key]

    def _add(self, key: str, link: Link) -> None:
        if not self._words or self._score(link):
            self._links[key] = link

    def _score(self, link: Link) -> int:
        text = f"{link.url} {link.title or ''} {link.description or ''}".casefold()
        return sum(word in text for word in self._words)

    def links(self) -> list[Link]:
        return sorted(self._links.values(), key=self._score, reverse=True)[: self._limit]


async def _run(jobs: Jobs, plan: plans.Plan, timeout: int, take: Callable[[Record], bool]) -> bool:
    """Give each record to `take`, until that has enough or the crawl is finished.

    Return False if the timeout came first.
    """
    began, seconds = time.monotonic(), timeout / 1000
    stored = await run_in_thread(lambda: jobs.start_brief(plan, seconds))
    watch = _Watch(stored, take, jobs.limits.job_bytes)
    patience = seconds if jobs.has_own_pool else min(_WORKER_WITHIN, seconds)
    try:
        while not await run_in_thread(watch.is_over):
            waited = time.monotonic() - began
            if waited > patience and not watch.has_had_worker:
                if waited > seconds:
                    raise _timed_out(timeout, NO_WORKER)
                raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "NO_WORKER", NO_WORKER)
            if waited > seconds:
                return False
            await asyncio.sleep(min(max(waited / 20, _SHORTEST_POLL), _LONGEST_POLL))
        return True
    finally:
        with contextlib.suppress(CrawlError):  # then it expires
            await run_in_thread(lambda: jobs.discard(stored))


class _Watch:
    def __init__(self, stored: StoredJob, take: Callable[[Record], bool], most_bytes: int) -> None:
        self.has_had_worker = False
        self._stored = stored
        self._take = take
        self._most_bytes = most_bytes
        self._cursor = Cursor(stored.crawl)

    def is_over(self) -> bool:
        crawl = self._stored.crawl
        is_finished = crawl.finished(self._stored.limit)  # first, or a record could be missed
        for record in self._cursor:
            self.has_had_worker = True
            if self._take(record):
                return True
        if not self.has_had_worker:
            self.has_had_worker = bool(live_workers(crawl, crawl.snapshot()[0].now))
        elif self._stored.job.kind == "map" and Progress.of(crawl).size > self._most_bytes:
            message = f"One job may store {self._most_bytes:,} bytes. Map a part of the site."
            raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, "TOO_LARGE", message)
        return bool(is_finished)
