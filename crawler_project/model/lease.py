"""A lease: one worker's right, for now, to work on a task."""

from dataclasses import dataclass
from typing import Literal, Protocol

from crawler_project.model.task import Task

# page      a task from the queue, which ends in a record
# robots    the fetch of an origin's robots.txt
# probe     a request that shows whether a failing host is back
# download  any other request, such as a media pipeline's; it leaves no record
Purpose = Literal["page", "robots", "probe", "download"]


class RobotsRules(Protocol):
    def allows(self, url: str) -> bool: ...


@dataclass(slots=True, eq=False)
class Lease:
    """It comes with one of the host's slots, for one request."""

    # Starts with the crawl's id, so that it is unique among all crawls in a Redis.
    token: str
    task: Task
    purpose: Purpose = "page"
    # The host's delay. Where there is one, the host waits to hear that the request went out.
    pace: float = 0.0
    # The request must not start before this time, by time.monotonic().
    not_before: float = 0.0
    # How many workers died with this task in flight.
    deaths: int = 0
    # The error with which the origin was given up, if it was.
    given_up: str = ""
    # Whether the host's name has ever led to an address or an answer in this crawl.
    reached: bool = False
    # For a robots fetch or a probe: how often and how long it has failed so far, whether the
    # origin has answered since the last `retry-failed` or new round, and whether the crawl
    # has an older copy of its robots.txt.
    tries: int = 0
    waited: float = 0.0
    answered: bool = False
    has_copy: bool = False
    robots: RobotsRules | None = None
    shard: int = 0
    # Set by the worker when the response has begun to come, or the download has failed.
    has_response: bool = False
    # The seconds that its body has waited for the memory budget; infinite while it waits.
    paused: float = 0.0

    @property
    def is_host_check(self) -> bool:
        return self.purpose in ("robots", "probe")
