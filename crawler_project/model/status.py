"""What can be said of a crawl at one moment."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    leased: int
    pages: int
    rate: float


@dataclass(frozen=True)
class HeldHost:
    """A host that holds the crawl back. `seconds` is how much longer, where that is known."""

    host: str
    why: str
    seconds: float
    queued: int


@dataclass(frozen=True)
class ProxyStatus:
    """One proxy of the pool. `seconds` is how much longer it rests, and `why` its last failure."""

    name: str
    # unused, working, resting, unsure (a request failed, which may have been the site's fault)
    state: str
    answers: int
    failures: int
    seconds: float
    why: str


@dataclass(frozen=True)
class Problem:
    """A URL that failed or a seed that was set aside."""

    subject: str
    reason: str


@dataclass(frozen=True)
class CrawlWarning:
    """Something that went wrong in a crawl. `message` says what, and what to do next."""

    code: str
    message: str
    count: int
    examples: list[str]


@dataclass(frozen=True)
class Status:
    """discovered = fetched + failed + skipped + queued + delayed + leased."""

    name: str
    # waiting (for a first seed), running, paused, idle (work but no worker), finished
    state: str
    discovered: int = 0
    fetched: int = 0
    failed: int = 0
    skipped: int = 0
    queued: int = 0
    delayed: int = 0
    leased: int = 0
    # Entries of the seed key that no worker has read yet.
    seeds: int = 0
    # Pages per second over the last few seconds.
    rate: float = 0.0
    # Counts by reason. `cut` counts links that were not followed.
    failed_by: dict[str, int] = field(default_factory=dict)
    skipped_by: dict[str, int] = field(default_factory=dict)
    cut: dict[str, int] = field(default_factory=dict)
    # In a later round: records by `change`. With `--revisit`: visits.
    changes: dict[str, int] = field(default_factory=dict)
    workers: list[WorkerStatus] = field(default_factory=list)
    hosts: list[HeldHost] = field(default_factory=list)
    latest_errors: list[Problem] = field(default_factory=list)
    refused: int = 0
    refused_seeds: list[Problem] = field(default_factory=list)
    # Whole sentences on anything else that holds the crawl back.
    notes: list[str] = field(default_factory=list)
    # Records by HTTP status, such as {"200": 12}.
    by_status: dict[str, int] = field(default_factory=dict)
    # The spider's own items that were stored with their pages.
    items: int = 0
    warnings: list[CrawlWarning] = field(default_factory=list)
    # Pages whose markup was too heavy to be read or converted as it is.
    simplified: int = 0
    proxies: list[ProxyStatus] = field(default_factory=list)
    # With `--render`: "pages", "unsettled", and "missed:REASON" for their own requests.
    browser: dict[str, int] = field(default_factory=dict)
    # With `--revisit`: the "pages" on the schedule, those that are "due", those that are
    # "failing", and the "visits" after each page's first.
    revisits: dict[str, int] = field(default_factory=dict)

    @property
    def done(self) -> int:
        return self.fetched + self.failed + self.skipped

    @property
    def left(self) -> int:
        return self.queued + self.delayed + self.leased
