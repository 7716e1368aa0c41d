"""A lease on its way through Scrapy."""

from contextvars import ContextVar
from dataclasses import dataclass

from scrapy.http import Response

from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.page import PageContext


@dataclass(slots=True, eq=False)
class Job:
    trip: LeaseContext
    # Why no request is made, if none is.
    refusal: FetchError | None = None
    fetch: Fetch | None = None
    # What the download handler gave, before any middleware saw it.
    reply: Reply | None = None
    response: Response | None = None
    over: bool = False


# Set while a page's callback, middlewares and pipelines run, so that the
# requests they make are committed together with the page.
current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)


def current_visit() -> PageContext | None:
    """Return the visit whose response is being parsed."""
    job = current_job.get()
    return job.trip if job and not job.over and isinstance(job.trip, PageContext) else None
