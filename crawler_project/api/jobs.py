"""The life of a job. A server keeps none of it, so any server of a Redis can take any step."""

import contextlib
import json
import logging
import secrets
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from crawler_project import service
from crawler_project.api.limits import MAX_JOB_HOURS, Limits, most_requests
from crawler_project.api.plans import Plan
from crawler_project.api.refusal import Refusal
from crawler_project.api.results import Cursor, error_of
from crawler_project.errors import CrawlError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.job_index import Ending, Entry, JobIndex
from crawler_project.model.job import BYTES, CRAWL_PREFIX, PAGES, SLOW_SELECTORS, Job, JobKind
from crawler_project.store.outage import Outage
from crawler_project.store.server import Gone, Server, Unavailable

logger = logging.getLogger(__name__)

_SWEEP_EVERY = 1.0
# A job that is still pending this long after its caller's timeout has lost its server.
_ABANDONED_AFTER = 60.0
# Workers get this long to leave a crawl before it is deleted.
_DELETE_AFTER = 3.0
# About what Redis needs for a URL that is queued.
_TASK_SIZE = 100
_MOST_SLOW_SELECTORS = 3


@dataclass(frozen=True)
class StoredJob:
    id: str
    crawl: Crawl
    job: Job
    # The crawl's `--max-pages`.
    limit: int

    def written(self) -> dict[str, str]:
        """Return `Plan.written`."""
        written: dict[str, str] = json.loads(self.crawl.fields("job_urls")[0] or "{}")
        return written


@dataclass(frozen=True)
class Progress:
    pages: int
    # The tasks that are not done, and those that are.
    left: int
    done: int
    size: int
    counters: Counter[str]

    @classmethod
    def of(cls, crawl: Crawl) -> "Progress":
        snapshots = crawl.snapshot()
        counters = sum((Counter(each.counters) for each in snapshots), Counter[str]())
        known = sum(each.discovered + each.deeper for each in snapshots)
        left = sum(each.queued + each.delayed + each.leased + each.deeper for each in snapshots)
        size = counters[BYTES] + _TASK_SIZE * left
        return cls(counters[PAGES], left, known - left, size, counters)


def not_found() -> Refusal:
    return Refusal(HTTPStatus.NOT_FOUND, "NOT_FOUND", "There is no such job, or it has expired.")


class Jobs:
    """Every method waits for Redis, and may be called from any thread."""

    def __init__(self, server: Server, limits: Limits, has_own_pool: bool = False) -> None:
        self.limits = limits
        # Whether this server runs a worker, so that one that is missing is only starting.
        self.has_own_pool = has_own_pool
        self._server = server
        self._index = JobIndex(server)

    def start(self, plan: Plan, idempotency_key: str = "") -> str:
        """Return the new job's ID. The same key and plan give the job that they gave before."""
        job_id = str(uuid.uuid4())
        if idempotency_key:
            job_id = str(uuid.uuid5(uuid.NAMESPACE_URL, ascii((idempotency_key, plan))))
        if self._admit(job_id, 0, self.limits.stored_bytes):
            stored = self._create(job_id, plan)
            if not self._index.start(job_id, MAX_JOB_HOURS * 3600):
                service.reset(stored.crawl)
                raise Unavailable("Redis took too long to store the job. Try again.")
        elif self._index.read(job_id).state in ("pending", "deleting"):
            message = "A job with this x-idempotency-key is being stored or deleted. Try again."
            raise Refusal(HTTPStatus.CONFLICT, "CONFLICT", message)
        return job_id

    def start_brief(self, plan: Plan, seconds: float) -> StoredJob:
        """Start a job whose caller waits for it. No ID leads to it; call `discard` afterwards."""
        job_id = str(uuid.uuid4())
        self._admit(job_id, seconds, 0)
        return self._create(job_id, plan)

    def _admit(self, job_id: str, seconds: float, most_bytes: int) -> bool:
        """Return False if there is a job with this ID."""
        most, mark = self.limits.jobs, secrets.token_hex(8)
        admission = self._index.admit(job_id, mark, seconds + _ABANDONED_AFTER, most, most_bytes)
        if admission == "too-many":
            message = f"{most} jobs run at once at most. Wait for one to end, or cancel one."
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "TOO_MANY_JOBS", message)
        if admission == "too-large":
            message = f"Stored results may take {most_bytes:,} bytes. Wait until some expire."
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "STORAGE_FULL", message)
        return admission == "admitted"

    def _create(self, job_id: str, plan: Plan) -> StoredJob:
        crawl = self._crawl(job_id)
        service.start_job(crawl, plan.job, plan.options, plan.seeds, plan.folder)
        if plan.written and plan.job.kind != "scrape":
            crawl.home.run("set", "job_urls", json.dumps(plan.written))
        return StoredJob(job_id, crawl, plan.job, plan.options.get("max_pages", 0))

    def _crawl(self, job_id: str) -> Crawl:
        return Crawl(self._server, CRAWL_PREFIX + job_id)

    def discard(self, stored: StoredJob) -> None:
        """Stop a brief job, and have it deleted soon."""
        self._index.discard(stored.id, "pending", _DELETE_AFTER)
        if not stored.crawl.finished(stored.limit):
            stored.crawl.pause()

    def find(self, job_id: str, kind: JobKind) -> tuple[StoredJob, Entry]:
        """Return the job, and its state as of now."""
        entry = self._index.read(job_id) if job_id.isascii() else None
        is_there = entry and entry.state not in ("", "pending", "deleting")
        stored = self._open(job_id) if is_there else None
        if not (entry and stored and stored.job.kind == kind):
            raise not_found()
        if entry.state == "scraping":
            self._review(stored)
            return stored, self._index.read(job_id)
        if entry.expires_at <= entry.now:
            raise not_found()
        return stored, entry

    def _open(self, job_id: str) -> StoredJob | None:
        crawl = self._crawl(job_id)
        if not (crawl.find() and (job := crawl.fields("job")[0])):
            return None
        return StoredJob(job_id, crawl, Job.from_json(job), crawl.options().max_pages)

    def cancel(self, job_id: str, kind: JobKind) -> None:
        stored, entry = self.find(job_id, kind)
        if entry.state == "scraping":
            self._stop(stored, "cancelled")
            entry = self._index.read(job_id)
        if entry.state != "cancelled":
            message = f"The job has {entry.state}, so there is nothing to cancel."
            raise Refusal(HTTPStatus.CONFLICT, "CONFLICT", message)

    def _stop(self, stored: StoredJob, ending: Ending, why: str = "") -> None:
        stored.crawl.pause()
        self._index.end(stored.id, ending, why, self.limits.keep_seconds)

    def _review(self, stored: StoredJob) -> None:
        """End a job that is finished, or beyond a limit."""
        is_finished = stored.crawl.finished(stored.limit)
        progress = Progress.of(stored.crawl)
        stored_in_all = self._index.set_size(stored.id, progress.size)
        if is_finished:
            why = "" if progress.pages else _why_no_page(stored)
            ending: Ending = "failed" if why else "completed"
            self._index.end(stored.id, ending, why, self.limits.keep_seconds)
        elif why := self._exceeded(stored, progress, stored_in_all):
            self._stop(stored, "failed", f"The job was stopped, because {why}.")

    def _exceeded(self, stored: StoredJob, progress: Progress, stored_in_all: int) -> str:
        limits, requests = self.limits, most_requests(stored.limit or self.limits.pages)
        if progress.size > limits.job_bytes:
            return f"one job may store {limits.job_bytes:,} bytes"
        if stored_in_all > limits.stored_bytes:
            return f"all jobs together may store {limits.stored_bytes:,} bytes"
        if progress.done > requests:
            return f"{requests:,} URLs gave only {progress.pages:,} pages"
        if progress.counters[SLOW_SELECTORS] >= _MOST_SLOW_SELECTORS:
            return "includeTags or excludeTags took too long on several pages"
        return ""

    def keep_sweeping(self, stop: threading.Event) -> None:
        """Until `stop` is set, end and delete jobs that no caller asks about."""
        outage, said = Outage(), ""
        known: dict[str, StoredJob] = {}
        while not stop.wait(_SWEEP_EVERY):
            try:
                self.sweep(known)
                outage.over("jobs")
            except Unavailable as error:
                outage.note("jobs", error)
            except Exception as error:
                if said != (said := str(error)):
                    is_bug = not isinstance(error, CrawlError)
                    logger.error("A job is not ended or deleted. %s", error, exc_info=is_bug)

    def sweep(self, known: dict[str, StoredJob]) -> None:
        """`known` keeps the running jobs from one call to the next, which saves reading them.

        A job that cannot be read holds up no other: the first error is raised at the end.
        """
        errors: list[Exception] = []
        for job_id in self._index.expired():
            with _collecting(errors):
                self._expire(job_id)
        running = self._index.running()
        for job_id in known.keys() - set(running):
            del known[job_id]
        for job_id in running:
            with _collecting(errors):
                self._review_running(job_id, known)
        if errors:
            raise errors[0]

    def _review_running(self, job_id: str, known: dict[str, StoredJob]) -> None:
        try:
            if job_id not in known and self._index.read(job_id).state == "scraping":
                known[job_id] = self._open_running(job_id)
            if job_id in known:
                self._review(known[job_id])
        except Gone:
            self._index.discard(job_id, "scraping")

    def _open_running(self, job_id: str) -> StoredJob:
        if stored := self._open(job_id):
            return stored
        raise Gone

    def _expire(self, job_id: str) -> None:
        entry = self._index.read(job_id)
        if entry.expires_at > entry.now:  # another server has been faster
            return
        if entry.state == "scraping" and (stored := self._open(job_id)):
            self._review(stored)  # it may have finished while no server ran
            why = f"The job was stopped, because it may run for {MAX_JOB_HOURS} hours."
            self._stop(stored, "failed", why)
        elif self._index.discard(job_id, entry.state):
            crawl = self._crawl(job_id)
            crawl.find()
            service.reset(crawl)
            self._index.forget(job_id)


@contextlib.contextmanager
def _collecting(errors: list[Exception]) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:
        errors.append(error)


def _why_no_page(stored: StoredJob) -> str:
    errors = (error_of(record, stored.job) for record in Cursor(stored.crawl))
    first = next(filter(None, errors), None)
    return f"No page came. {first.url}: {first.error}" if first else ""
