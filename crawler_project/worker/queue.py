"""scrapy-redis's queue class, on the frontier: `pop` leases, and `push` stages for the commit."""

import contextlib
import json
import logging
import secrets
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from scrapy import Request, Spider
from scrapy_redis.queue import Base

from crawler_project.errors import printable
from crawler_project.model.http import FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Replaced, Retry
from crawler_project.model.task import Task
from crawler_project.rules import tasks, urls
from crawler_project.worker import config, differences, hostchecks
from crawler_project.worker.context import RequestContext, current, current_page
from crawler_project.worker.dupefilter import DupeFilter
from crawler_project.worker.middlewares.retry import most_retries
from crawler_project.worker.requests import RequestCodec, has_grown
from crawler_project.worker.values import Unpackable
from crawler_project.worker.worker import worker_of

logger = logging.getLogger(__name__)

# A link's request has this in its meta, so that RefererMiddleware agrees with `referer_of`.
LINK_META = {"referrer_policy": "same-origin"}
# What is stored of a request from `start_urls`.
_PLAIN_START_REQUEST = {"meta": {"is_start_request": True}}


class Queue(Base):  # type: ignore[misc]
    """Neither `pop` nor `push` waits for Redis.

    A request that is pushed while a page is processed is queued by that page's commit.
    So the page is either done with all its requests queued, or not done.
    """

    dupefilter: DupeFilter

    def __init__(self, server: Any, spider: Spider, key: str, serializer: Any = None) -> None:
        super().__init__(server, spider, key, serializer)
        self._worker = worker_of(spider.crawler)
        self._codec = RequestCodec(spider, spider.settings.getbool("CRAWL_PICKLE"))
        self._is_site_spider = config.is_site_spider(spider.settings)
        self._start_requests: Counter[bytes] = Counter()
        self._seeds: tuple[str, list[Task]] | None = None

    def __len__(self) -> int:
        return sum(s.queued + s.deeper + s.delayed for s in self._worker.crawl.snapshot())

    def clear(self) -> None:
        self._worker.crawl.reset()

    def pop(self, timeout: float = 0) -> Request | None:
        """Return the request of a leased task, and make its context the current one."""
        current.set(None)  # the engine may have been woken from some page's callback
        while lease := self._worker.keeper.take():
            if lease.is_host_check:
                self._worker.spawn(hostchecks.run(self._worker, lease))
            elif request := self._request_for(lease):
                return request
        return None

    def _request_for(self, lease: Lease) -> Request | None:
        context = self._worker.begin(lease)
        if context.ends_without_request():
            self._worker.end(context)
            return None
        try:
            context.request = self._codec.unpack(lease.task)
        except Exception as error:
            why = f"its request cannot be rebuilt ({printable(str(error))})"
            logger.error("Cannot fetch %s: %s.", printable(lease.task.url), why)
            context.receive(lease.task.url, Reply(error=FetchError("crashed", why)))
            context.warn("callback-error", why)
            self._worker.end(context)
            return None
        current.set(context)
        return context.request

    def push(self, request: Request) -> None:
        """Raise Unpackable if the request cannot be stored."""
        context = current_page()
        if request.meta and not (
            context and (context.reissue is request or request.url in context.links)
        ):
            parent = context.request if context else None
            differences.log_request(self.spider.crawler, request, parent)
        if self._seeds:
            origin, seeds = self._seeds
            seeds.append(self._task_for(request, None, f"{origin} {len(seeds)}"))
        elif context is None and request.meta.get("is_start_request"):
            self._push_start_request(request)
        elif context is None:
            self._worker.keeper.add(self._task_for(request, None, secrets.token_hex(12)))
        elif context.reissue is request:
            self._push_reissue(request, context)
        else:
            self._stage(request, context, Task("", context.task.depth + 1, context.task.url))

    def use_own_fingerprints(self, context: RequestContext) -> None:
        """Give the user's fingerprint to tasks that no request was pushed for.

        They are a redirect's target, sitemap entries and assets, and a seed itself.
        """
        if not self.dupefilter.is_customized:
            return
        outcome = context.outcome
        if context.task.is_seed and not context.task.request:
            outcome.seen.append(Task(context.task.url))
        for task in (*outcome.tasks, *outcome.seen):
            if task.key == tasks.request_key(task.url, task.request or {}):
                task.key, task.replaces = self.dupefilter.key_for(self._codec.unpack(task)), True

    @contextlib.contextmanager
    def collecting_seeds(self, origin: str) -> Iterator[list[Task]]:
        """Gather the tasks of what is pushed in this block, and do not queue them."""
        self._seeds = origin, []
        try:
            yield self._seeds[1]
        finally:
            self._seeds = None

    def _push_start_request(self, request: Request) -> None:
        """Every worker runs `start`. Each of its requests is queued once for them all."""
        if self._is_site_spider:
            self._push_seed(request)
            return
        task = self._task_for(request, None, "")
        content = urls.fingerprint(json.dumps([task.url, task.request], sort_keys=True))
        if request.dont_filter:
            differences.log_second_start(self._worker.crawler, self._worker.joined_when_finished)
            self._start_requests[content] += 1
            origin = f"start {self._worker.run} {content.hex()} {self._start_requests[content]}"
            task.key = tasks.unfiltered_key(task, origin)
        self._worker.keeper.add(task)

    def _push_seed(self, request: Request) -> None:
        """The first start request for a URL is a seed, so that no link fetches it again."""
        url, userinfo = urls.split_userinfo(urls.parse(request.url) or request.url)
        task = self._task_for(request.replace(url=url, dont_filter=False), None, "")
        fingerprint = tasks.fingerprint_of(task)
        earlier = self._start_requests[fingerprint]
        self._start_requests[fingerprint] += 1
        if request.dont_filter and (earlier or task.request != _PLAIN_START_REQUEST):
            task.request = {**(task.request or {}), "dont_filter": True}  # for its redirects
        if request.dont_filter and earlier:
            differences.log_second_start(self._worker.crawler, self._worker.joined_when_finished)
            task.key = tasks.unfiltered_key(task, f"start {self._worker.run} {earlier}")
            task.replaces = True
        self._worker.keeper.add(task, self._worker.rules.scope.entry("seed", url, userinfo))

    def _stage(self, request: Request, context: RequestContext, child: Task) -> None:
        task = self._task_for(request, child, "", is_link=request.url in context.links)
        fingerprint = tasks.fingerprint_of(task)
        if request.dont_filter or not (self.dupefilter.is_on or request.url in context.links):
            fingerprint = b"unfiltered " + fingerprint
            origin = f"{tasks.id_of(context.task)} {context.staged[fingerprint]}"
            task.key = tasks.recent_key(tasks.unfiltered_key(task, origin))
            task.replaces = task.remade = True
            task.request = task.request or {}  # so that it is stored with its id
        context.staged[fingerprint] += 1
        context.outcome.tasks.append(task)

    def _push_reissue(self, request: Request, context: RequestContext) -> None:
        """Queue what a downloader middleware returned in place of a response."""
        old, task = context.request, context.task
        is_redirect = has_grown("redirect_times", old, request)
        if has_grown("retry_times", old, request) and not is_redirect:
            same = self._same_task(request, context)
            context.retry(same, most_retries(old, self._worker))
        elif is_redirect or (context.response and not self.dupefilter.is_same(old, request)):
            hop = Task("", task.depth, task.referrer, reissues=task.reissues + (not is_redirect))
            self._stage(request, context, hop)
        elif request.dont_filter or self.dupefilter.is_same(old, request):
            same = self._same_task(request, context)
            same.attempts, same.reissues = task.attempts + context.requested, task.reissues + 1
            context.outcome.step = Retry(same, 0)
        else:
            # Rewritten before any response. It keeps its URL in the record, and is dropped
            # if another request was rewritten to the same.
            new = self._same_task(request, context)
            new.key = self.dupefilter.fingerprint(request)
            new.id, new.reissues, new.priority = "", task.reissues + 1, request.priority + 1
            context.outcome.tasks.append(new)
            context.outcome.step = Replaced()

    def _same_task(self, request: Request, context: RequestContext) -> Task:
        """Return the context's task, with the request as a middleware has changed it."""
        old = context.request
        # With `dont_filter`, a middleware takes a request past `allowed_domains`.
        dont_filter = old.dont_filter or (request.dont_filter and request.url != old.url)
        request = request.replace(dont_filter=dont_filter, priority=old.priority)
        stored = self._codec.pack(request, context.task, self._implied_meta())
        if "spider" in (context.task.request or {}):
            stored["spider"] = 1
        return replace(context.task, request=stored or None)

    def _task_for(
        self, request: Request, task: Task | None, origin: str, is_link: bool = False
    ) -> Task:
        """Fill in `task`. A `dont_filter` request gets its key from `origin`, if that is given."""
        url = self._worker.task_url(request.url)
        if url is None and self._is_site_spider:
            raise Unpackable("only http and https are fetched")
        task = task or Task("")
        task.url, task.priority = url or request.url, request.priority
        task.referrer = task.referrer and self._worker.task_url(task.referrer)
        task.retries = request.meta.get("retry_times", 0)
        implied = self._implied_meta()
        if is_link:
            implied |= {**LINK_META, "verbatim_url": True}
        stored = self._codec.pack(request, task, implied)
        # Mark what a link could not stand for, so that threads leave it to the spider.
        if not (
            self._is_site_spider
            and (is_link or not task.depth or task.url in self._worker.rules.scope)
        ):
            stored["spider"] = 1
        task.request, task.key = stored or None, self.dupefilter.key_for(request)
        task.replaces = request.dont_filter or request.method != "GET" or bool(request.body)
        if self._is_site_spider and task.key:
            task.replaces = True  # a link to the same URL is another task
        if request.dont_filter and origin:
            task.key = tasks.recent_key(tasks.unfiltered_key(task, origin))
        return task

    def _implied_meta(self) -> dict[str, Any]:
        if self._is_site_spider:
            return {"download_timeout": self._worker.rules.options.timeout}
        return {"download_timeout": self.spider.settings.getfloat("DOWNLOAD_TIMEOUT")}
