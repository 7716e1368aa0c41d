"""Progress on standard error: a live bar on a terminal, plain lines in a pipe."""

import sys
import time
from collections.abc import Callable

from crawler_project.cli.common import say
from crawler_project.model.status import Status
from crawler_project.reports import text


class Lines:
    every = 2.0

    def __init__(self) -> None:
        self._due = time.monotonic() + self.every
        self._last = ""

    def tick(self, status: Callable[[], Status]) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self.every
            self._show(status())

    def _show(self, status: Status) -> None:
        if (line := text.progress(status)) != self._last:
            self._last = line
            say(line)

    def say(self, line: str) -> None:
        say(line)

    def close(self) -> None:
        pass


class Bar(Lines):
    every = 0.25

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        super().__init__()
        columns = TimeElapsedColumn(), BarColumn(20), TextColumn("{task.description}", markup=False)
        self._progress = Progress(*columns, console=Console(stderr=True), transient=True)
        self._task = self._progress.add_task("starting", total=None)
        self._progress.start()

    def _show(self, status: Status) -> None:
        line = text.progress(status)
        self._progress.update(
            self._task, description=line, completed=status.done, total=status.discovered or None
        )

    def say(self, line: str) -> None:
        self._progress.console.print(
            line, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def close(self) -> None:
        self._progress.stop()


def display() -> Lines:
    return Bar() if sys.stderr.isatty() else Lines()
