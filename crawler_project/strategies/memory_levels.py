"""What is new, and what waits for its level, for the frontier in memory."""

from collections.abc import Callable

from crawler_project.model.outcome import Outcome
from crawler_project.model.task import Task
from crawler_project.rules import levels, urls
from crawler_project.rules.crawl import Rules


class MemoryLevels:
    """`claim` marks a task's key as seen, and returns False if it already was."""

    def __init__(self, rules: Rules, claim: Callable[[str], bool]) -> None:
        self._rules = rules
        self._claim = claim
        self._level = 0
        # The tasks that wait, by depth and key.
        self._deeper: dict[int, dict[str, Task]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._deeper.values()))

    def admit(self, parent: Task, outcome: Outcome) -> list[Task]:
        """Return those of the outcome's tasks that are new and need not wait."""
        for task in outcome.seen:
            self._claim(urls.identity(task.url))
        found = outcome.tasks
        if levels.is_on(self._rules.options):
            found, deeper = levels.split(found, parent, self._level)
            for task in deeper:
                self._deeper.setdefault(task.depth, {}).setdefault(_key_of(task), task)
        return self._new(found)

    def open_next(self) -> list[Task]:
        """Return the new tasks of the next level that has any."""
        while self._deeper:
            self._level = min(self._deeper)
            if new := self._new(list(self._deeper.pop(self._level).values())):
                return new
        return []

    def _new(self, found: list[Task]) -> list[Task]:
        self._rules.known.update([task.url for task in found if not task.undecided])
        return [task for task in found if self._claim(_key_of(task))]


def _key_of(task: Task) -> str:
    return task.key or urls.identity(task.url)
