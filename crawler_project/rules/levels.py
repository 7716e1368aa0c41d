"""Crawling level by level, so that under `--max-depth` a page's depth is its shortest way.

The level is the depth that is being crawled. The links of its pages wait, and are not marked
as seen, until nothing else is left. Then the least deep of them become the next level.
"""

from collections.abc import Iterable

from crawler_project.model.task import Task
from crawler_project.options import Options


def is_on(options: Options) -> bool:
    return options.max_depth < Options.max_depth


def _waits(task: Task, parent: Task, level: int) -> bool:
    if task.sitemap:  # its depth counts sitemap indexes, not links
        return False
    if parent.sitemap or task.depth != parent.depth:
        return True
    # It stands in for its parent, as a redirect's target does. The parent is deeper than the
    # level after `--again` or `retry-failed`, and a link may then be the shorter way.
    return task.depth > level and not task.replaces


def split(found: Iterable[Task], parent: Task, level: int) -> tuple[list[Task], list[Task]]:
    """Return the tasks that are queued at once, and those that wait for their level."""
    at_once: list[Task] = []
    deeper: list[Task] = []
    for task in found:
        (deeper if _waits(task, parent, level) else at_once).append(task)
    return at_once, deeper


def is_too_deep(task: Task, options: Options) -> bool:
    """Whether a task that was within the limit is a link beyond one that was lowered since."""
    return task.depth > options.max_depth and not (task.role or task.request or task.chain)
