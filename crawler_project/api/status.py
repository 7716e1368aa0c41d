"""What a caller is told of a job that was started: its state, its warnings, and its pages."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from crawler_project import service
from crawler_project.api.jobs import Jobs, Progress, StoredJob
from crawler_project.api.responses import JobStatus
from crawler_project.api.results import Cursor, next_documents
from crawler_project.frontier.job_index import Entry
from crawler_project.model.job import JobKind
from crawler_project.rules.jobs import SLOW_PATTERNS

NO_WORKER = "No worker is working on this job. If that lasts, start one with `crawler work`."

# The crawl's own messages advise flags, which a caller does not have.
_WARNINGS = {
    "blocked": "A host turned most requests away.",
    "login-wall": "The site wants a login.",
    "needs-javascript": "Some pages need JavaScript, which jobs do not run.",
    "nofollow": "A robots rule or tag ended the crawl at its first page.",
    "trap": "Links that kept leading to nothing new were not followed.",
    "offline": "For a time, no worker could reach any host.",
}


def status_of(jobs: Jobs, job_id: str, kind: JobKind, after: str, own_url: str) -> JobStatus:
    # The state is read before the pages, so no page is missing from a job that has completed.
    stored, entry = jobs.find(job_id, kind)
    cursor = Cursor(stored.crawl, after)
    documents, has_more = next_documents(cursor, stored.written())
    progress = Progress.of(stored.crawl)
    expected = progress.pages + (progress.left if entry.state == "scraping" else 0)
    state: Any = entry.state
    return JobStatus(
        status=state,
        completed=progress.pages,
        total=max(progress.pages, min(expected, stored.limit or expected)),
        expires_at=datetime.fromtimestamp(entry.expires_at / 1000, UTC),
        warning=" ".join(_warnings(stored, entry)) or None,
        error=entry.detail or None,
        next=f"{own_url}?cursor={cursor}" if has_more else None,
        data=documents,
    )


def _warnings(stored: StoredJob, entry: Entry) -> Iterator[str]:
    if entry.detail:  # firecrawl-py shows a job's warning, and not its error
        yield entry.detail
    status = service.status(stored.crawl)
    if entry.state == "scraping" and status.state == "idle":
        yield NO_WORKER
    if entry.state == "scraping" and status.state == "paused":
        yield "The server's operator has paused this job."
    yield from (_WARNINGS[each.code] for each in status.warnings if each.code in _WARNINGS)
    if count := status.cut.get(SLOW_PATTERNS):
        yield f"{count} links were not followed, as includePaths or excludePaths took too long."
