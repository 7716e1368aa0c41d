"""A web server's log: the one account of a crawl that is the same for every crawler."""

from pathlib import Path
from typing import NamedTuple


class Hit(NamedTuple):
    at: float
    host: str
    path: str


class RequestLog:
    """Follows a file whose lines are: time, host, path. Requests for robots.txt are left out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = path.stat().st_size
        self._hits: list[Hit] = []

    def hits(self) -> list[Hit]:
        """Return the requests since this object was made."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines + newline)
        for line in whole_lines.decode().splitlines():
            at, host, path = line.split(" ", 2)
            if path != "/robots.txt":
                self._hits.append(Hit(float(at), host, path))
        return self._hits
