"""Links whose scope depends on a seed that has not answered yet.

With `--scope prefix`, the seed /journal stands for /journal/ if it redirects there, and else
for /. Until that is known, a link to /shop/ is queued as a stand-in, which is never requested.
It waits for the seed's answer, and then gives way to the link's real task, or to nothing.
"""

from dataclasses import replace

from crawler_project.model.outcome import Cut, Outcome, Replaced, Retry
from crawler_project.model.task import Task
from crawler_project.rules import tasks, urls
from crawler_project.rules.crawl import Rules

# About a minute in all. A seed that the crawl had fetched before is never requested.
_MOST_WAITS = 64
_FIRST_WAIT, _LONGEST_WAIT = 0.05, 1.0


def stand_in(link: Task) -> Task:
    """It has a key of its own, so the URL stays new to the crawl if the link is cut."""
    key = tasks.recent_key(f"undecided {urls.identity(link.url)}")
    return replace(link, undecided=True, key=key)


def end_without_request(task: Task, rules: Rules, outcome: Outcome) -> bool:
    """Fill in the outcome of a stand-in, or of a sitemap that must wait. False for other tasks."""
    scope = rules.scope
    if task.undecided:
        folders = scope.undecided_folders(task.url)
    elif task.sitemap:
        folders = scope.undecided_on_site(task.url)  # or most of its entries would be stand-ins
    else:
        return False
    if folders and task.waits < _MOST_WAITS:
        wait = min(_FIRST_WAIT * 2**task.waits, _LONGEST_WAIT)
        outcome.step = Retry(replace(task, waits=task.waits + 1), wait)
        return True
    outcome.scope_entries += [scope.entry("wider", folder) for folder in folders]
    if task.undecided:
        limit = rules.cut_at(task.url, task.depth)
        outcome.step = Cut(limit) if limit else Replaced()
        if not limit:
            outcome.tasks.append(replace(task, undecided=False, waits=0, id=""))
    return task.undecided
