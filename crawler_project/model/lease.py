"""A lease: a task in the hands of one worker."""

from dataclasses import dataclass
from typing import Literal

from crawler_project.model.task import Task
from crawler_project.rules.cookies import Jar
from crawler_project.rules.robots import Robots


@dataclass(slots=True, eq=False)
class Lease:
    """One worker's right, for now, to make one request to a host."""

    token: str
    task: Task
    # A page, or a host check for the host: its robots.txt, or a probe of whether it is back.
    purpose: Literal["page", "robots", "probe"] = "page"
    # The host's delay. Where there is one, the host waits to hear that the request went out.
    pace: float = 0.0
    # How many workers died with this task in flight.
    deaths: int = 0
    # The error with which the origin was given up, if it was.
    given_up: str = ""
    # For a host check: how often and how long it has failed, and whether the origin ever answered.
    tries: int = 0
    waited: float = 0.0
    answered: bool = False
    robots: Robots | None = None
    cookies: Jar | None = None
    shard: int = 0
