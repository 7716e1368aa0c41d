"""A task: one request that the crawl has yet to make."""

from dataclasses import dataclass
from typing import Any

from crawler_project.model.record import Record
from crawler_project.rules import urls


@dataclass(slots=True)
class Task:
    """A URL to fetch."""

    url: str
    depth: int = 0
    referrer: str | None = None
    # Among the tasks of one host, the highest goes first.
    priority: int = 0
    attempts: int = 0
    # The URLs that redirected here, in order.
    chain: tuple[str, ...] = ()
    sitemap: bool = False
    # Whether an earlier record of this URL may exist, which this task's replaces.
    replaces: bool = False
    # The record from the previous round.
    before: Record | None = None
    # Whatever a Scrapy request has beyond its URL, as JSON values.
    request: dict[str, Any] | None = None
    # A template and the ID that fills it, if that is where the URL came from.
    template: tuple[str, str] | None = None
    # What makes it a duplicate, if not the identity of its URL. It is not stored.
    key: str | None = None

    @property
    def fingerprint(self) -> bytes:
        return urls.fingerprint(self.key or urls.identity(self.url))

    @property
    def is_seed(self) -> bool:
        """True for a seed, and for the hops of its redirects."""
        return self.depth == 0 and not self.sitemap
