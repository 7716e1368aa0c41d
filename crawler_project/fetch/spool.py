"""Where a large payload is kept until it is archived and decoded."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO

from crawler_project.errors import CrawlError, printable
from crawler_project.fetch.budget import Budget
from crawler_project.rules.memory import Share

PART_SIZE = 256 * 1024
_MOST_IN_MEMORY = 2**20


class Spool:
    """In memory while the budget has room, and then in a temporary file. It never waits."""

    def __init__(self, budget: Budget, memory: int) -> None:
        self.size = 0
        self._budget = budget
        self._memory = memory
        self._parts: list[bytes] = []
        self._file: IO[bytes] | None = None

    def write(self, part: bytes) -> None:
        """Raise CrawlError if the disk fails."""
        is_small = self._file is None and self.size + len(part) <= _MOST_IN_MEMORY
        if is_small and self._budget.try_take(Share.RECEIVING, len(part), self._memory):
            self._parts.append(part)
        else:
            try:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                self._file.writelines([*self._take_parts(), part])
                self._file.flush()
            except OSError as error:
                folder = printable(tempfile.tempdir or "any temporary folder")
                raise CrawlError(
                    f"Cannot keep a large download in {folder}: {error.strerror}. "
                    "Make room there, or set TMPDIR to another folder."
                ) from None
        self.size += len(part)

    def parts(self) -> Iterator[bytes]:
        if self._file is None:
            yield from self._parts
        else:
            for at in range(0, self.size, PART_SIZE):
                self._file.seek(at)
                yield self._file.read(PART_SIZE)

    def close(self) -> None:
        self._take_parts()
        if self._file:
            with contextlib.suppress(OSError):  # `write` has reported that
                self._file.close()

    def _take_parts(self) -> list[bytes]:
        parts, self._parts = self._parts, []
        self._budget.give_back(Share.RECEIVING, sum(map(len, parts)))
        return parts
