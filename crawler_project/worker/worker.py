"""One Scrapy process's part in a crawl: its leases, as the event loop sees them."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from crawler_project import strategies
from crawler_project.frontier.batching import Batcher
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.frontier.seeding import EntryReader
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release, Retry
from crawler_project.model.text import Document, Extracted
from crawler_project.options import Options
from crawler_project.outputs.files import WorkerFiles
from crawler_project.processing.context import LeaseContext
from crawler_project.rules import urls
from crawler_project.rules.cookies import Jar
from crawler_project.rules.crawl import Rules
from crawler_project.worker import config
from crawler_project.worker.context import RequestContext
from crawler_project.worker.resources import Resources

logger = logging.getLogger(__name__)

T = TypeVar("T")


def worker_of(crawler: Crawler) -> "Worker":
    """Return what the scheduler, the queue and the middlewares of one crawler share."""
    if "crawl_worker" not in vars(crawler):
        Worker(crawler, Resources())
    worker: Worker = vars(crawler)["crawl_worker"]
    return worker


class Worker:
    """Only `crawler` and `slots` may be used before `join`."""

    crawl: Crawl
    keeper: LeaseKeeper
    files: WorkerFiles

    def __init__(self, crawler: Crawler, resources: Resources) -> None:
        vars(crawler)["crawl_worker"] = self
        self.crawler = crawler
        self.resources = resources
        self.joined = False
        self.has_left = False
        # Changes whenever a finished crawl is started again.
        self.run = ""
        self.joined_when_finished = False
        self.pages: dict[Lease, RequestContext] = {}
        # For each request that is past the middlewares: the lease whose slot it uses.
        self.slots: dict[Request, LeaseContext] = {}
        # Downloads that wait for a slot.
        self.waiting: set[asyncio.Future[Lease]] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._crawl_id = ""

    @property
    def rules(self) -> Rules:
        return self.keeper.frontier.rules

    def prepare(
        self, crawl: Crawl, reader: EntryReader | None, encoding: str, on_change: Callable[[], None]
    ) -> None:
        """Do the part of joining that needs no Redis. `on_change` runs on the event loop."""
        self.crawl, self._loop = crawl, asyncio.get_running_loop()
        self._reads_seeds = reader is not None
        self.keeper = self._new_keeper(
            crawl,
            self._join_frontier,
            lambda: self.call_soon(on_change),
            lambda lease: self.call_soon(self._cancel_hung, lease),
            reader,
            encoding,
        )
        self._batcher = Batcher(self.keeper, self._loop)
        self.keeper.starting = True  # until StartMiddleware has seen the end of `Spider.start`
        settings = self.crawler.settings
        resolvers = "DNS_RESOLVER", "TWISTED_DNS_RESOLVER"
        self.keeper.uplink.checks_resolver = config.is_site_spider(settings) or not any(
            config.is_set(settings, name) for name in resolvers
        )
        wanted = config.options_in(settings)
        self.keeper.gives_headers = "header" in wanted
        self.keeper.gives_cookies = "cookies" in wanted
        self.files = WorkerFiles(self.keeper.name)

    def _new_keeper(self, *arguments: Any) -> LeaseKeeper:
        return LeaseKeeper(*arguments)

    def join(self) -> None:
        """Raise CrawlError if the crawl cannot be joined."""
        self.keeper.open()
        self.joined = True

    def _join_frontier(self, crawl: Crawl, name: str) -> Frontier:
        settings = self.crawler.settings
        if crawl.id != self._crawl_id:  # the first time, or after a reset
            config.apply_options(crawl, settings)
            options = crawl.options()
            config.check_session(options, settings, self.login_environment(options))
            self._announce_spider(crawl)
            self.run, self._crawl_id = crawl.current_run(), crawl.id
            self.joined_when_finished = bool(crawl.finished(crawl.options().max_pages))
        concurrency = settings.getint("CONCURRENT_REQUESTS") or strategies.MOST_CONCURRENT
        state = Path(settings.get("CRAWL_STATE") or strategies.STATE)
        frontier = strategies.join(crawl, name, concurrency, state)
        frontier.most_slow = config.slow_requests(settings)
        return frontier

    def _announce_spider(self, crawl: Crawl) -> None:
        assert self.crawler.spider
        crawl.announce_spider(config.own_spider(self.crawler.spider), self._reads_seeds)

    def login_environment(self, options: Options) -> Mapping[str, str]:
        """Return the variables that `--login-field NAME=env:VARIABLE` may read."""
        return os.environ

    async def extract(self, document: Document) -> Extracted:
        return await asyncio.wrap_future(self.resources.extractor.submit(document))

    async def before_browser(self) -> None:
        """Wait until this worker may start a browser."""

    def task_url(self, url: str) -> str | None:
        """Return the URL of a request's task. It keeps its route where routes are pages."""
        resolved = urls.resolve(url)
        keeps_route = "#" in url and self.joined and self.rules.renders
        return (
            resolved + urls.route_of(urls.parse(url) or "")
            if resolved and keeps_route
            else resolved
        )

    async def jar(self, key: str) -> Jar:
        jars = self.keeper.frontier.cache.jars
        return jars.cached(key) or await self.ask(partial(jars.get, key))

    def call_soon(self, function: Callable[..., None], *arguments: Any) -> None:
        """Run a function on the event loop. May be called from any thread."""
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(function, *arguments)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work that no page waits for. `hand_back` cancels it."""
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def ask(self, call: Callable[[], T]) -> T:
        """Return the result of a call to Redis. During an outage, this waits."""
        return await asyncio.shield(asyncio.wrap_future(self.keeper.submit(call)))

    def begin(self, lease: Lease) -> RequestContext:
        keeper = self.keeper
        context = self.pages[lease] = RequestContext(
            self.rules, lease, keeper.start, keeper.name, keeper.frontier.raw_links
        )
        self.files.check_markdown(context)
        return context

    def end(self, context: LeaseContext) -> None:
        """Send the lease's outcome to Redis: for a page, this is its commit."""
        if isinstance(context, RequestContext) and not self._forget(context):
            return  # it was cancelled
        self._batcher.end(context.lease, context.close())

    def free_slot(self, request: Request) -> None:
        """Note that the request's download is over. A page's own lease lasts until its commit."""
        if (holder := self.slots.pop(request, None)) and holder.lease.purpose == "download":
            self.end(holder)

    def _forget(self, context: RequestContext) -> bool:
        context.ended = True
        context.forget_response()
        return self.pages.pop(context.lease, None) is not None

    def _cancel_hung(self, lease: Lease) -> None:
        """The lease is no longer renewed, so Redis takes it back and counts a death."""
        if context := self.pages.get(lease):
            self._forget(context)
            context.cancel()

    def release(self, context: RequestContext, retry: Retry | None = None) -> None:
        """Cancel a page, and return its task to the queue."""
        if self._forget(context):
            context.cancel()
            self.keeper.end(context.lease, Outcome(retry or Release(), context.outcome.sent_at))

    def hand_back(self) -> None:
        """Cancel all that is in flight, and return its tasks to the queue."""
        for context in list(self.pages.values()):
            self.release(context)
        for task in self._tasks:
            task.cancel()
        for future in self.waiting:
            if not future.done():
                future.set_exception(IgnoreRequest("The worker is stopping"))

    def leave(self) -> None:
        self.has_left = True
        self.hand_back()

    def close(self) -> None:
        """Close what stays open until the worker has left the crawl."""
        self.resources.close()
        self.crawl.server.close()

    def fail(self, error: Exception) -> None:
        """Stop without committing what is in flight, because its results would be incomplete."""
        self.keeper.fail(error)
        self.hand_back()
