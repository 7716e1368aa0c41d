"""The end of the request path: make the record, run the callback and pipelines, commit."""

import contextlib
import logging
from collections.abc import Iterator
from functools import cached_property

from scrapy import Request, signals
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler_project.errors import CrawlError, printable
from crawler_project.worker import compat, config
from crawler_project.worker.context import Cancellable, RequestContext, context_of, current_page
from crawler_project.worker.queue import Queue
from crawler_project.worker.replies import describe
from crawler_project.worker.shortcuts import DirectScraping
from crawler_project.worker.worker import Worker

logger = logging.getLogger(__name__)

# A cancelled callback or pipeline gets this long to return before Scrapy stops waiting for it.
_UNWIND_WITHIN = 0.2


class Committer:
    """Commits a page once its callback or errback has run and its items have left the pipelines."""

    def __init__(self, worker: Worker, queue: Queue) -> None:
        self._worker = worker
        self._queue = queue
        self._feeds = compat.Feeds(worker.crawler)
        self._reads_pages = config.is_site_spider(worker.crawler.settings)
        self._counts_depths = worker.crawler.settings.getbool("DEPTH_STATS_VERBOSE")
        compat.wrap_scraping(worker.crawler, self._scrape, self._scrape_at_once)
        worker.crawler.signals.connect(self._spider_error, signals.spider_error)
        worker.crawler.signals.connect(self._warn_of_unsafe_feeds, signals.engine_started)

    async def _scrape(
        self, scrape: compat.Scrape, result: Response | Failure, request: Request
    ) -> None:
        context = context_of(request)
        if context is None:
            self._worker.fail(compat.unsupported("how a request reaches the scraper"))
        elif not context.cancelled:
            with self._committing(context):
                self._make_record(context, result)
                if context.wants_text and self._reads_pages and isinstance(result, Response):
                    await self._extract_text(context, result)
                if not context.cancelled:
                    with Cancellable(context, after=_UNWIND_WITHIN):
                        await scrape(result, request)

    def _scrape_at_once(self, result: Response | Failure, request: Request) -> bool:
        """Return False if the page must go to Scrapy's scraper."""
        if not (self._direct and isinstance(result, Response) and (context := context_of(request))):
            return False
        if context.cancelled or context.task.request or context.wants_text:
            return False
        with self._committing(context):
            self._make_record(context, result)
            self._direct.scrape(context, result)
        return True

    @cached_property
    def _direct(self) -> DirectScraping | None:
        crawler = self._worker.crawler
        return DirectScraping(crawler) if DirectScraping.is_allowed(crawler) else None

    @contextlib.contextmanager
    def _committing(self, context: RequestContext) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logger.exception("Error while handling %s", context.request)
            context.fail(describe(error))
        self._commit(context)

    def _make_record(self, context: RequestContext, result: Response | Failure) -> None:
        if isinstance(result, Response):
            context.response, context.requested = result, True
            context.receive(context.url_of(result), context.reply_of(result))
            if self._counts_depths and context.task.depth == 0:
                # DepthMiddleware counts only a request with no depth, and ours all have one.
                self._worker.crawler.stats.inc_value("request_depth_count/0")
            return
        context.response = None
        reply = context.reply_of(result.value or RuntimeError())
        context.receive(context.url_of(context.request), reply)
        if reply.error and reply.error.code == "crashed" and not context.refusal():
            context.warn("callback-error", reply.error.details)

    async def _extract_text(self, context: RequestContext, response: Response) -> None:
        """This is here because a spider middleware cannot wait before the callback."""
        if document := context.document(context.url_of(response), context.reply_of(response)):
            try:
                self._worker.files.add_earlier_text(context, document)
                with Cancellable(context), context.paused():
                    context.extracted = await self._worker.extract(document)
            except CrawlError as error:
                self._worker.fail(error)

    def _commit(self, context: RequestContext) -> None:
        if context.unfollowed and context.record and context.record.error:
            context.follow(context.unfollowed)  # a spider middleware raised before they passed
        try:
            self._queue.use_own_fingerprints(context)
        except Exception as error:
            logger.exception("Cannot make the fingerprint of a link in %s", context.request)
            context.fail(describe(error))
        try:
            self._feeds.flush()
        except OSError as error:
            self._worker.fail(CrawlError(f"Cannot write the feed: {error.strerror}."))
        self._worker.end(context)

    def _spider_error(self, failure: Failure) -> None:
        text = describe(failure.value or RuntimeError())
        if context := current_page():
            context.fail(text)
        else:
            self._worker.keeper.warn("callback-error", f"start: {text}")

    def _warn_of_unsafe_feeds(self) -> None:
        for uri in self._feeds.unsafe():
            logger.warning(
                "The feed %s cannot be flushed before a commit, so a kill can cost items. "
                "`crawler export --items FILE` has them all.",
                printable(uri),
            )
            self._worker.keeper.warn("unsafe-feed", uri)
