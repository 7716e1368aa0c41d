"""What the supervisor and its processes tell each other."""

from dataclasses import dataclass
from typing import Any

from crawler_project.errors import UsageError

# The exit status of a worker whose spider was to give the first request, and gave none.
NO_SEEDS = 4


class NoSeeds(UsageError):
    """A worker has exited with NO_SEEDS."""


@dataclass(frozen=True)
class WorkerConfig:
    # Scrapy settings, with REDIS_URL and CRAWL_NAME among them. A pool reads only REDIS_URL,
    # CONCURRENT_REQUESTS and CRAWL_STATE.
    settings: dict[str, Any]
    spider: str | None = None
    dedupe: str | None = None
    # Whether Redis is an embedded one, which ends with the supervisor.
    embedded: bool = False
    # Whether the crawl has no seeds but those of the spider's `start`.
    needs_start: bool = False
