"""What `--revisit` remembers of a page between two visits."""

from dataclasses import dataclass
from typing import NamedTuple

from crawler_project.model.task import Task


class History(NamedTuple):
    """It is stored by position in the task's `history`, so add fields only at the end.

    Times are in seconds, by the clocks of the workers.
    """

    # The id under which the page is scheduled.
    id: str
    visited_at: float
    # The wait that followed that visit.
    interval: float
    # When the page first came, or was last seen to have changed. 0 if it has never come.
    changed_at: float = 0.0
    # The usual time between its changes. 0 if none was seen.
    period: float = 0.0
    # Visits in a row that failed.
    failures: int = 0
    # Visits in a row that a sitemap's `lastmod` asked for, and that found no change.
    false_alarms: int = 0
    # A checksum of the items that were last stored.
    items: int = 0
    # What the page has added to the crawl's counters, which the next visit takes back.
    counts: dict[str, int] | None = None


@dataclass(slots=True)
class NextVisit:
    id: str
    task: Task
    # Seconds until it is due, and until a sitemap's `lastmod` may make it due.
    wait: float
    least_wait: float
    # Why the page fails, if it does.
    problem: str = ""
