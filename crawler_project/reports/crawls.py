"""What the dashboard reads from Redis, and what its buttons do."""

from collections.abc import Callable, Iterable, Sequence

from crawler_project.errors import CrawlError
from crawler_project.frontier import registry
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.overview import Overview
from crawler_project.model.status import Status
from crawler_project.reports.activity import Activity, read_activity
from crawler_project.reports.listing import Listed, read_listed
from crawler_project.reports.status import in_detail, with_gauges
from crawler_project.store.server import Server

ACTIONS: dict[str, Callable[[Crawl], object]] = {
    "pause": Crawl.pause,
    "resume": Crawl.resume,
    "retry": Crawl.retry_failed,
}


class Crawls:
    """The crawls in one Redis. Any thread may call the methods; each may raise `CrawlError`."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def names(self) -> list[str]:
        return registry.all_names(self._server)

    def read(self, names: Sequence[str]) -> Iterable[Listed]:
        return read_listed(self._server, names, with_gauges)

    def read_in_detail(self, name: str, earlier: Activity) -> tuple[Listed, Activity]:
        activity = Activity()

        def describe(overview: Overview) -> Status:
            nonlocal activity
            status = in_detail(overview)
            activity = read_activity(overview.crawl, status.hosts, earlier)
            return status

        (listed,) = read_listed(self._server, [name], describe)
        return listed, activity

    def act(self, name: str, action: str, create: bool) -> None:
        """With `create`, a crawl that does not exist yet can be made to start paused."""
        crawl = Crawl(self._server, name)
        if create:
            crawl.open()
        elif not crawl.find():
            raise CrawlError(f"The crawl {name!r} is no longer in Redis.")
        ACTIONS[action](crawl)
