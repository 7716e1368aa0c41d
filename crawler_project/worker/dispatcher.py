"""Sees each lease through Scrapy: request, download, callback, items, and only then commit."""

import asyncio
import logging
from typing import Protocol

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from crawler_project.errors import CrawlError, printable
from crawler_project.frontier.keeper import LeaseKeeper
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Release
from crawler_project.processing.hostcheck import HostCheckContext
from crawler_project.processing.page import PageContext
from crawler_project.rules.crawl import Rules
from crawler_project.worker.conduct import Conduct
from crawler_project.worker.engine import Download, Engine, Result
from crawler_project.worker.job import Job, current_job
from crawler_project.worker.replies import reply_of
from crawler_project.worker.values import Unpackable

logger = logging.getLogger(__name__)

_ERRAND_META = dict.fromkeys(
    (
        "verbatim_url",
        "dont_redirect",
        "dont_retry",
        "dont_obey_robotstxt",
        "allow_offsite",
        "dont_cache",
    ),
    True,
)


class Files(Protocol):
    """What a worker writes to its own disk. Either method may raise CrawlError."""

    def archive(self, rules: Rules, fetch: Fetch, reply: Reply) -> None: ...

    def keep(self, visit: PageContext) -> None: ...

    def close(self) -> None: ...


class Dispatcher:
    def __init__(
        self, crawler: Crawler, engine: Engine, keeper: LeaseKeeper, conduct: Conduct, files: Files
    ) -> None:
        self.conduct = conduct
        self.jobs: dict[Request, Job] = {}
        self._crawler = crawler
        self._engine = engine
        self._keeper = keeper
        self._files = files
        self._errands: set[asyncio.Task[None]] = set()
        self._loop = asyncio.get_running_loop()
        self._flush_due = False
        settings = crawler.settings
        # These pace by rules that only Scrapy knows, so it keeps doing so on top of the frontier.
        self._paced_twice = settings.getbool("AUTOTHROTTLE_ENABLED") or bool(
            settings.getdict("DOWNLOAD_SLOTS")
        )

    @property
    def rules(self) -> Rules:
        return self._keeper.frontier.rules

    def next_request(self) -> Request | None:
        current_job.set(None)  # the engine may have been woken from some page's callback
        while lease := self._keeper.take():
            if lease.purpose != "page":
                errand = self._loop.create_task(self._check_host(lease))
                self._errands.add(errand)
                errand.add_done_callback(self._errands.discard)
            elif request := self._begin_visit(lease):
                return request
        return None

    def _begin_visit(self, lease: Lease) -> Request | None:
        keeper = self._keeper
        visit = PageContext(self.rules, lease, keeper.start, keeper.name, keeper.frontier.raw_links)
        try:
            request = self.conduct.request_for(lease.task)
        except Exception as error:
            logger.error("Cannot rebuild the request for %s: %s", printable(lease.task.url), error)
            visit.refuse(
                FetchError("crashed", f"its request cannot be rebuilt ({printable(str(error))})")
            )
            self._end(Job(visit))
            return None
        if request.meta.get("dont_obey_robotstxt"):
            lease.robots = None
        self.jobs[request] = Job(visit, visit.refusal())
        return request

    async def _check_host(self, lease: Lease) -> None:
        errand = HostCheckContext(self.rules, lease, self._keeper.start)
        while True:
            job = Job(errand)
            fetch = job.fetch = errand.fetch()
            meta = _ERRAND_META | {"download_timeout": fetch.timeout}
            request = Request(fetch.url, NO_CALLBACK, meta=meta, dont_filter=True)
            self.jobs[request] = job
            try:
                reply = reply_of(await self._crawler.engine.download_async(request))
            except Exception as error:
                reply = reply_of(error)
            finally:
                self.jobs.pop(request, None)
            if job.over or errand.receive(
                job.reply if job.reply and self.conduct.by_the_rules else reply
            ):
                self._end(job)
                return
            await asyncio.sleep(lease.pace)

    async def transfer(self, request: Request, in_slot: Download, at_once: Download) -> Response:
        job = self.jobs.get(request)
        if job is None:  # such as a media pipeline's: not the frontier's to pace
            return await in_slot(request)
        paced_twice = self._paced_twice or "download_slot" in request.meta
        if self.conduct.by_the_rules:
            return await (in_slot if paced_twice else at_once)(request)
        job.trip.sent()
        try:
            response = await (in_slot if paced_twice else at_once)(request)
        except Exception as error:
            job.reply = reply_of(error)
            raise
        job.reply = reply_of(response)
        return response

    def archive(self, fetch: Fetch, reply: Reply) -> None:
        try:
            self._files.archive(self.rules, fetch, reply)
        except CrawlError as error:
            self._give_up(error)

    async def see_through(self, request: Request) -> None:
        if (job := self.jobs.get(request)) is None:
            return
        visit = job.trip
        assert isinstance(visit, PageContext)
        try:
            result = await self._engine.download(request)
            if not job.over and self._judge(job, visit, request, result):
                current_job.set(job)
                await self._engine.scrape(result, request)
        except CrawlError as error:
            self._give_up(error)
        except OSError as error:
            self._give_up(CrawlError(f"Cannot write the feed: {error.strerror}."))
        except Exception as error:
            logger.exception("Error while handling %s", request)
            visit.refuse(FetchError("crashed", printable(repr(error))))
        self.jobs.pop(request, None)
        self._end(job)
        # An exception's frames may keep the job until the next garbage collection.
        job.reply = job.response = visit.page = None

    def _judge(self, job: Job, visit: PageContext, request: Request, result: Result) -> bool:
        if job.refusal:
            visit.refuse(job.refusal)
            return True
        try:
            if not self.conduct.judge(job, visit, request, result):
                return False
        except Unpackable as error:
            logger.error("Cannot queue %s again: %s.", request, error)
            visit.refuse(FetchError("crashed", f"it cannot be queued again: {error}"))
            return False
        self._files.keep(visit)
        return True

    def _end(self, job: Job) -> None:
        if job.over:
            return
        job.over = True
        self._keeper.end(job.trip.lease, job.trip.outcome, flush=False)
        if not self._flush_due:  # pages that end in the same turn of the loop share a round trip
            self._flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_due = False
        self._keeper.flush()

    def _give_up(self, error: CrawlError) -> None:
        """A page whose file is missing must not be committed, and neither could the next be."""
        self._keeper.fail(error)
        self.hand_back()

    def hand_back(self) -> None:
        """Give up on all that is in flight."""
        jobs, self.jobs = self.jobs, {}
        for job in jobs.values():
            job.trip.outcome.step, job.trip.outcome.tasks = Release(), []
            self._end(job)
