"""What callers of the API may ask for. docs/api.md lists these."""

from dataclasses import dataclass

MAX_REQUEST_SIZE = 2**20
MAX_PAGE_SIZE = 10 * 2**20
# The size of the documents in one answer. A document that is larger comes alone.
ANSWER_SIZE = 8 * 2**20
MAX_MAP_LINKS, MAX_MAP_PAGES = 100_000, 2000
# In ms, as callers give it.
MAX_TIMEOUT = 300_000
MAX_JOB_HOURS = 24


@dataclass(frozen=True)
class Limits:
    """The limits that the operator chooses."""

    allow_private: bool = False
    # Jobs that run at once, over all servers of a Redis.
    jobs: int = 250
    # Pages of a crawl, and URLs of a batch.
    pages: int = 10_000
    # The results of all jobs, before compression.
    stored_bytes: int = 2 * 2**30
    # For how long a job's results are kept once it has ended.
    keep_seconds: float = 24 * 3600

    @property
    def job_bytes(self) -> int:
        return self.stored_bytes // 4


def most_requests(pages: int) -> int:
    """Redirects, files and errors do not count as pages, but a site could have no end of them."""
    return 1000 + 10 * pages
