"""The ways to share a crawl. docs/strategies.md says which to pick."""

from pathlib import Path

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier

# Where the local strategy keeps its queues, unless told otherwise.
STATE = ".crawler"
# Requests at once for a worker that names no limit.
MOST_CONCURRENT = 1024


def join(crawl: Crawl, worker: str, concurrency: int, state: Path) -> Frontier:
    """Return a worker's frontier for the crawl's strategy."""
    match crawl.options().strategy:
        case "master":
            from crawler_project.strategies.master import MasterFrontier

            return MasterFrontier(crawl, worker, concurrency)
        case "local":
            from crawler_project.strategies.local import LocalFrontier

            return LocalFrontier(crawl, worker, concurrency, state)
    return Frontier(crawl, worker, concurrency)
