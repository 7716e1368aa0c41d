"""Scrapy's downloader, told about leases. The add-on names it in the setting DOWNLOADER."""

import asyncio
import logging
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request, Spider
from scrapy.core.downloader import Downloader as ScrapyDownloader
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached
from twisted.internet.defer import Deferred, fail

from crawler_project.model.http import FetchError, Reply
from crawler_project.model.outcome import Release
from crawler_project.rules import redirects, urls
from crawler_project.rules.retry import MAX_REISSUES
from crawler_project.worker import config, differences
from crawler_project.worker.context import RequestContext, context_of
from crawler_project.worker.middlewares.retry import most_retries
from crawler_project.worker.proxies import PoolDownloads
from crawler_project.worker.replies import exception_for
from crawler_project.worker.requests import has_grown
from crawler_project.worker.shortcuts import DirectDownloads
from crawler_project.worker.worker import worker_of

logger = logging.getLogger(__name__)

_UNPACED = {"concurrency": 2**31, "delay": 0}
_IDLE_SLOTS = 2000


class Downloader(ScrapyDownloader):
    """Sees how each download ends, after all the middlewares.

    A response or an error goes on to the spider, and `commit.py` ends the lease. A request
    that a middleware returned goes to the scheduler instead, so its lease is ended here.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._worker = worker_of(crawler)
        download = PoolDownloads(crawler, self.handlers.download_request_async)
        vars(self.handlers)["download_request_async"] = download
        self._users_slots = crawler.settings.getdict("DOWNLOAD_SLOTS")
        self._throttled = crawler.settings.getbool("AUTOTHROTTLE_ENABLED")
        self._most_slow = config.slow_requests(crawler.settings)
        self._most_slots = _IDLE_SLOTS
        # For downloads outside the queue: how many requests came before this one.
        self._reissues: WeakKeyDictionary[Request, int] = WeakKeyDictionary()

    def needs_backout(self) -> bool:
        most = self.total_concurrency
        return 0 < most <= len(self.active) - self._most_slow

    def get_slot_key(self, request: Request) -> str:
        """The frontier paces each host, so the host's slot here must not pace it again."""
        key = super().get_slot_key(request)
        if key not in self.slots and not self._throttled:
            self._drop_idle_slots()
            is_host = key == urlparse_cached(request).hostname
            self.per_slot_settings = ({key: _UNPACED} if is_host else {}) | self._users_slots
        return key

    def _drop_idle_slots(self) -> None:
        """Scrapy keeps each for up to two minutes, in which a broad crawl makes very many."""
        if len(self.slots) > self._most_slots:
            for key in [key for key, slot in self.slots.items() if not (slot.active or slot.delay)]:
                self.slots.pop(key).close()
            self._most_slots = 2 * len(self.slots) + _IDLE_SLOTS

    @cached_property
    def _direct(self) -> DirectDownloads | None:
        """This waits for the first request, because a script may connect to signals until then."""
        return DirectDownloads(self) if DirectDownloads.is_allowed(self.crawler) else None

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        context = context_of(request)
        if context and (refusal := context.refusal()):
            return fail(exception_for(Reply(error=refusal)))
        direct = None if self.DOWNLOAD_SLOT in request.meta else self._direct
        download = direct.fetch(request) if direct else super().fetch(request)
        if context:
            context.cancellers.append(download.cancel)
        return download.addBoth(self._fetched, request, context)

    def _fetched(self, result: Any, request: Request, context: RequestContext | None) -> Any:
        self._worker.free_slot(request)
        if context:
            context.cancellers.clear()
        if isinstance(result, Request) and (context or result is not request):
            self._limit_reissues(request, result, context)
            if has_grown("redirect_times", request, result):
                self._keep_login_on_its_host(request, result)
            if context:
                context.reissue = result
                # The engine passes it to the scheduler as soon as this method returns.
                asyncio.get_running_loop().call_soon(self._end_reissued, context)
        return result

    def _limit_reissues(self, old: Request, new: Request, context: RequestContext | None) -> None:
        """Stop a middleware that would ask again for ever. Redirects have a limit of their own."""
        if context:
            count = context.task.reissues + context.task.retries
        else:
            count = self._reissues.pop(old, 0)
            self._reissues[new] = count + (not has_grown("redirect_times", old, new))
        if count >= MAX_REISSUES + most_retries(old, self._worker):
            why = f"a downloader middleware asked again {count} times"
            logger.error("Gave up on %s: %s. RETRY_TIMES raises this limit.", old, why)
            raise exception_for(Reply(error=FetchError("crashed", why)))

    def _keep_login_on_its_host(self, old: Request, new: Request) -> None:
        source, target = urls.resolve(old.url), urls.resolve(new.url)
        keys = redirects.login_keys(new.meta)
        if keys and not (source and target and redirects.keeps_login(source, target)):
            differences.log_meta(self.crawler, "http_user")
            for key in keys:
                del new.meta[key]

    def _end_reissued(self, context: RequestContext) -> None:
        if not context.record and isinstance(context.outcome.step, Release):
            # The new request is a task of its own, or it was dropped. Record the old one.
            dropped = Reply(error=FetchError("ignored", "the request in its place was dropped"))
            reply = context.reply_of(context.response) if context.response else dropped
            context.receive(context.url_of(context.request), reply)
        self._worker.end(context)
