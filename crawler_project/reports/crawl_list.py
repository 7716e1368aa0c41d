"""All crawls as the dashboard last read them, and the pages of its list."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crawler_project.errors import printable
from crawler_project.model.job import CRAWL_PREFIX
from crawler_project.reports.listing import UNREADABLE, Listed

# Unix time, and pages per second then.
History = tuple[tuple[float, float], ...]

PAGE_SIZE = 50
# In the order of the list.
_URGENT = ("running", UNREADABLE)
_STATES = (*_URGENT, "paused", "idle", "waiting", "finished")


@dataclass(frozen=True)
class CrawlList:
    """While there is a `problem`, the rest is the last that could be read."""

    crawls: tuple[Listed, ...] = ()
    history: History = ()
    problem: str | None = None
    # Why some crawls may be missing.
    note: str | None = None

    def page(self, search: str, show: str, number: int) -> dict[str, Any]:
        """Return a page of the crawls whose names have `search`. `show` is one of `_filters`."""
        search = search.casefold()
        found = [
            each
            for each, name, filters in self._in_order
            if search in name and (not show or show in filters)
        ]
        number = max(0, min(number, (len(found) - 1) // PAGE_SIZE))
        first = number * PAGE_SIZE
        return self._common | {
            "crawls": [_row(each) for each in found[first : first + PAGE_SIZE]],
            "page": number,
            "first": first,
            "found": len(found),
        }

    @cached_property
    def _in_order(self) -> list[tuple[Listed, str, tuple[str, ...]]]:
        def order(listed: Listed) -> tuple[object, ...]:
            """What needs a look comes first. The API's jobs can be many, so they go last."""
            status, state = listed.status, _STATES.index(listed.status.state)
            is_job = status.name.startswith(CRAWL_PREFIX)
            return min(state, len(_URGENT)), is_job, not status.warnings, state, status.name

        crawls = sorted((each for each in self.crawls if each.exists), key=order)
        return [(each, each.status.name.casefold(), _filters(each)) for each in crawls]

    @cached_property
    def _common(self) -> dict[str, Any]:
        sums = {
            name: sum(getattr(each.status, name) for each in self.crawls)
            for name in ("rate", "fetched", "left", "failed")
        }
        return {
            "counts": Counter(name for *_, filters in self._in_order for name in filters),
            "sums": sums,
            "history": self.history,
            "problem": self.problem,
            "note": self.note,
        }


def _filters(listed: Listed) -> tuple[str, ...]:
    return ("all", listed.status.state) + ("warnings",) * bool(listed.status.warnings)


def _row(listed: Listed) -> dict[str, Any]:
    return listed.as_dict() | {"label": printable(listed.status.name)}
