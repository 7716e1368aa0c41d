"""A task, the lease on it, and the ways in which a lease can end."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from crawler_project.web import urls
from crawler_project.web.cookies import Cookie, Jar
from crawler_project.web.record import Record
from crawler_project.web.robots import Robots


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


@dataclass(slots=True, eq=False)
class Lease:
    """One worker's right, for now, to make one request to a host."""

    token: str
    task: Task
    # A page, or an errand for the host: its robots.txt, or a probe of whether it is back.
    purpose: Literal["page", "robots", "probe"] = "page"
    # The host's delay. Where there is one, the host waits to hear that the request went out.
    pace: float = 0.0
    # How many workers died with this task in flight.
    deaths: int = 0
    # The error with which the origin was given up, if it was.
    given_up: str = ""
    # For an errand: how often and how long it has failed, and whether the origin ever answered.
    tries: int = 0
    waited: float = 0.0
    answered: bool = False
    robots: Robots | None = None
    cookies: Jar | None = None
    shard: int = 0


@dataclass(slots=True)
class Done:
    """The task has its record."""

    record: Record
    # What it adds to the crawl's counts, such as "fetched", "failed:dns" or "cut:scope".
    tally: Counter[str]
    # Links that nobody has checked against the scope; only the master strategy has any.
    raw: list[Task] = field(default_factory=list)
    # For a failure: the task that `retry-failed` queues.
    again: Task | None = None


@dataclass(slots=True)
class Retry:
    """The task goes back, and waits for `delay` seconds."""

    task: Task
    delay: float


@dataclass(slots=True)
class Release:
    """The task goes back untouched."""


@dataclass(slots=True)
class Report:
    """What came of an errand."""

    result: Literal["answered", "silent", "given-up"]
    # The robots.txt if it answered; the error for the origin's records if it is given up.
    text: str = ""
    crawl_delay: float = 0.0


@dataclass(slots=True)
class HostNews:
    """What one request showed about its host."""

    health: Literal["unknown", "working", "failing"] = "unknown"
    # Working: a URL that a probe can ask for.
    good_url: str = ""
    # Failing: whether this page is new to the run of failures, and from how many
    # such pages on the host is probed.
    new_page: bool = False
    probe_at: int = 0
    # No request for this many seconds, and why.
    hold: float = 0.0
    why: str = ""


@dataclass(slots=True)
class Outcome:
    """All that a worker tells the frontier at the end of a lease."""

    step: Done | Retry | Release | Report
    # When the request went out, by time.monotonic(); None if none did.
    sent_at: float | None = None
    news: HostNews = field(default_factory=HostNews)
    tasks: list[Task] = field(default_factory=list)
    roots: list[str] = field(default_factory=list)
    cookies: list[Cookie] = field(default_factory=list)
