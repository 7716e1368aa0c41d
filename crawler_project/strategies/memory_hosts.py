"""What the frontier in memory knows of each host and domain."""

from collections import deque
from dataclasses import dataclass, field, replace

from crawler_project.model.lease import Lease
from crawler_project.model.outcome import HostHealth, Outcome
from crawler_project.model.task import Task
from crawler_project.rules.pace import Pace, state_of
from crawler_project.rules.robots import Robots


@dataclass
class Domain:
    """frontier/lua/includes/domains.lua explains it."""

    busy: int = 0
    waiting: "deque[Host]" = field(default_factory=deque)


@dataclass
class Health:
    """The second line of a host in frontier/lua/includes/hosts.lua, which explains it."""

    fails: int = 0
    probing: bool = False
    tries: int = 0
    since: float | None = None
    # The origins that were given up.
    given_up: set[str] = field(default_factory=set)
    given_up_at: float = 0.0
    error: str = ""


@dataclass(eq=False)
class Host:
    """The first line of a host in frontier/lua/includes/hosts.lua, and its queue."""

    domain: Domain
    # Tasks that have been leased before. They go first, and are already counted against max-pages.
    requeued: deque[Task] = field(default_factory=deque)
    # A heap of the others: negated priority, order of arrival, task.
    fresh: list[tuple[int, int, Task]] = field(default_factory=list)
    busy: int = 0
    next: float = 0.0
    # Its entry in the ready index, as the band and the order of arrival.
    listed: tuple[int, int] | None = None
    # Whether its robots.txt has just come; and whether it was ever reached.
    checked: bool = False
    reached: bool = False
    waits_for_domain: bool = False
    gate: Lease | None = None
    delay: float = 0.0
    good: str = ""
    # For each origin, when its robots.txt was fetched, and its rules.
    robots: dict[str, tuple[float, Robots]] = field(default_factory=dict)
    health: Health = field(default_factory=Health)
    learnt: Pace | None = None

    @property
    def is_refusing(self) -> bool:
        return bool(self.learnt and self.learnt.refusals)

    @property
    def learnt_gap(self) -> float:
        return self.learnt.current_gap() / 1000 if self.learnt else 0.0

    def count_slot(self, change: int) -> None:
        self.busy += change
        self.domain.busy += change

    def learn_pace(self, lease: Lease, outcome: Outcome, now: float) -> HostHealth:
        """Return the outcome's health, with the hold that a refusal calls for."""
        seen, state = outcome.health, state_of(lease, outcome)
        if state == "refusing":
            self.learnt = self.learnt or Pace()
        if not (pace := self.learnt) or outcome.sent_at is None:
            return seen
        now_ms, age, gap = (round(t * 1000) for t in (now, now - outcome.sent_at, lease.pace))
        wait = pace.note(state, now_ms, age, gap, not seen.new_page) / 1000
        if state == "refusing":
            seen = replace(seen, hold=max(seen.hold, wait), new_page=seen.new_page and wait > 0)
        pace.held = round(max(seen.hold, self.next - now) * 1000)
        self.learnt = None if pace.is_forgotten else pace
        return seen
