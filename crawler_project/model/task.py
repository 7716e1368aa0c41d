"""A task: one request that the crawl has yet to make."""

from dataclasses import dataclass
from typing import Any

from crawler_project.model.record import Record


@dataclass(slots=True)
class Task:
    """A URL to fetch.

    Fields are stored by name, and only where they differ from their default. So a
    feature can add a field, and tasks that are already stored get its default.
    """

    url: str
    depth: int = 0
    referrer: str | None = None
    # Among the tasks of one host, the highest goes first.
    priority: int = 0
    # Requests that were made for it so far.
    attempts: int = 0
    # How many of those were followed by a retry.
    retries: int = 0
    # How often a downloader middleware has put another request in its place.
    reissues: int = 0
    # How often it was fetched again because the session had ended.
    walls: int = 0
    # The URLs that redirected here, in order, and the status of each redirect.
    chain: tuple[str, ...] = ()
    chain_statuses: tuple[int, ...] = ()
    # The id of each of those tasks, if they had a `request`.
    chain_ids: tuple[str, ...] = ()
    # Whether that chain began with a POST, or with another method that may change the site.
    after_post: bool = False
    sitemap: bool = False
    # "asset", or "guess" for a sitemap that nobody has named. Empty for a seed or a link.
    role: str = ""
    # Whether it stands in for a link whose scope is not known yet, and how often it has
    # waited for that. See `processing/undecided.py`.
    undecided: bool = False
    waits: int = 0
    # "later" once the trap guard has put it behind the other links, and "passed" once the
    # guard must let it through.
    guard: str = ""
    # Whether an earlier record of this URL may exist, which this task's record replaces.
    replaces: bool = False
    # Whether its page makes it anew in every round, as it does a `dont_filter` request.
    remade: bool = False
    # The ids of such tasks that its earlier, failed tries have queued.
    spawned: tuple[str, ...] = ()
    # The record from the previous round or visit.
    before: Record | None = None
    # With `--revisit`, from the second visit on: the fields of `model.visits.History`.
    history: tuple[Any, ...] = ()
    # What a Scrapy request has beyond its URL, as JSON values: method, callback, meta...
    request: dict[str, Any] | None = None
    # Tells it from other requests for the same URL. See `rules.tasks.id_of`.
    id: str = ""
    # A template and the ID that fills it, if the URL was made from those.
    template: tuple[str, str] | None = None
    # What makes it a duplicate, if not the identity of its URL. This is not stored.
    key: str | None = None

    @property
    def is_seed(self) -> bool:
        """True for a seed, and for the hops of its redirects."""
        return self.depth == 0 and not self.sitemap

    @property
    def method(self) -> str:
        return str(self.request.get("method", "GET")) if self.request else "GET"
