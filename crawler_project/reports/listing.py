"""`crawler list`: the crawls in one Redis."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from crawler_project.errors import CrawlError, printable
from crawler_project.frontier import registry
from crawler_project.frontier.overview import Overview, read_overviews
from crawler_project.model.status import Status
from crawler_project.reports.summary import summarize, totals
from crawler_project.store.server import Server, Unavailable

UNREADABLE = "unreadable"

_COUNTS = ("discovered", "fetched", "failed", "skipped", "queued", "delayed", "leased", "seeds")
_HEADINGS = ("NAME", "STATE", "FETCHED", "FAILED", "SKIPPED", "LEFT", "PAGES/S", "WARNINGS")
# A longer name is shown whole, but does not widen the column.
_NAME_WIDTH = 48


@dataclass(frozen=True)
class Listed:
    """One crawl. If it has a `problem`, its state is `unreadable` and its counts are 0."""

    status: Status
    problem: str | None = None
    totals: dict[str, int] = field(default_factory=dict)
    # False if Redis has neither the crawl nor a seed for it.
    exists: bool = True

    def as_dict(self) -> dict[str, Any]:
        status = self.status
        names = "name", "state", *_COUNTS, "items", "rate"
        return {name: getattr(status, name) for name in names} | {
            "warnings": [asdict(warning) for warning in status.warnings],
            "problem": self.problem,
        }


def list_crawls(server: Server, also: str) -> list[Listed]:
    """Return the crawls by name. `also` is one that the registry may lack, as an old one does."""
    found = list(read_listed(server, sorted({also, *registry.all_names(server)})))
    names = {also, *registry.all_names(server)}  # again, in case a crawl was reset meanwhile
    return [each for each in found if each.exists and (each.status.name in names)]


def read_listed(
    server: Server, names: Sequence[str], describe: Callable[[Overview], Status] = summarize
) -> Iterator[Listed]:
    """Yield each crawl, whatever is wrong with the others. Only an outage of Redis raises."""
    for name, overview in read_overviews(server, names):
        try:
            if isinstance(overview, Exception):
                raise overview
            exists = bool(overview.snapshots or overview.seeds)
            yield Listed(describe(overview), None, totals(overview), exists)
        except Unavailable:
            raise
        except CrawlError as error:
            yield Listed(Status(name, UNREADABLE), str(error))
        except Exception as error:  # anything may have been written to its keys
            problem = f"Its keys hold something that this version cannot read ({error!r})."
            yield Listed(Status(name, UNREADABLE), problem)


def table(crawls: list[Listed]) -> Iterator[str]:
    """Yield a line for each crawl, with one more for a problem."""
    rows = [_HEADINGS, *(_cells(each) for each in crawls)]
    widths = [min(_NAME_WIDTH, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row, problem in zip(rows, [None, *(each.problem for each in crawls)], strict=True):
        cells = zip(row, "<<>>>>><", widths, strict=True)
        yield "  ".join(f"{text:{align}{width}}" for text, align, width in cells).rstrip()
        if problem:
            yield f"  {printable(problem, 1000)}"


def _cells(listed: Listed) -> tuple[str, ...]:
    status = listed.status
    counts = status.fetched, status.failed, status.skipped, status.left, round(status.rate)
    warnings = ", ".join(f"{printable(each.code)} ({each.count})" for each in status.warnings)
    numbers = ("-" if listed.problem else str(count) for count in counts)
    return printable(status.name), status.state, *numbers, warnings
