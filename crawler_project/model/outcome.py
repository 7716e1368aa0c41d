"""The ways in which a lease can end."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.traps import Hold, Observation
from crawler_project.model.visits import NextVisit


@dataclass(slots=True)
class Done:
    """The task has its record."""

    record: Record
    # What it adds to the crawl's counts, such as "fetched", "failed:dns" or "cut:scope".
    counters: Counter[str]
    # Links that nobody has checked against the scope. Only the master strategy has any.
    raw: list[Task] = field(default_factory=list)
    # For a failure: the task that `retry-failed` queues.
    failed_task: Task | None = None
    # The spider's own items, each as JSON.
    items: list[bytes] = field(default_factory=list)
    # An example for each code of warning that this page adds to.
    warnings: dict[str, str] = field(default_factory=dict)
    # What it shows about whether its host lets the crawl in. See `rules.access`.
    access: str = ""
    # False after a visit of `--revisit` that leaves the page's earlier record in place.
    is_recorded: bool = True
    # Whether it leaves `--max-pages` as it was, though a request was made.
    is_refunded: bool = False


@dataclass(slots=True)
class Replaced:
    """Another task takes this one's place and gets the record, as after a middleware's rewrite."""


@dataclass(slots=True)
class Cut:
    """A limit stops the link after all. It leaves the queue without a record."""

    limit: str


@dataclass(slots=True)
class Retry:
    """The task goes back, and waits for `delay` seconds."""

    task: Task
    delay: float


@dataclass(slots=True)
class Defer:
    """The task goes back, and waits for a worker that has the spider."""


@dataclass(slots=True)
class Release:
    """The task goes back untouched."""


@dataclass(slots=True)
class HostChecked:
    """The result of a robots fetch or a probe."""

    # "kept": it failed, and the older copy of robots.txt stays in use.
    result: Literal["answered", "kept", "silent", "given-up"]
    # The robots.txt if it answered; the error for the origin's records if it is given up;
    # "no answer" if the copy is kept and the host gave none.
    text: str = ""
    crawl_delay: float = 0.0


@dataclass(slots=True)
class HostHealth:
    """What one request showed about its host."""

    # "refusing" is failing with HTTP 429, from which the host's pace is learnt.
    state: Literal["unknown", "working", "failing", "refusing"] = "unknown"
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

    step: Done | Replaced | Cut | Hold | Retry | Defer | Release | HostChecked
    # When the request went out, by time.monotonic(); None if none did.
    sent_at: float | None = None
    health: HostHealth = field(default_factory=HostHealth)
    # To be queued, if they are new.
    tasks: list[Task] = field(default_factory=list)
    # To be marked as seen, and not queued.
    seen: list[Task] = field(default_factory=list)
    scope_entries: list[str] = field(default_factory=list)
    # Whether the host's name led to an address or an answer.
    reached: bool = False
    # What the trap guard saw; and whether it wants the host's scores, though it saw nothing.
    observation: Observation | None = None
    wants_scores: bool = False
    # With `--revisit`: the page's next visit, and for a sitemap, the `lastmod` of its URLs.
    next_visit: NextVisit | None = None
    lastmods: dict[str, str] = field(default_factory=dict)
