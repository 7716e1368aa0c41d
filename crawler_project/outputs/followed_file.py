"""A JSON Lines file that grows with a crawl, and its cursor in `FILE.place`."""

import contextlib
import fcntl
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.readers import FOLLOWER_LASTS, Reader
from crawler_project.outputs.atomic import explaining, replacing, sync_to_disk

FORMAT = 1
SUFFIXES = (".jsonl", ".jl", ".ndjson")


def check_suffix(path: Path, stream: streams.Stream) -> None:
    if path.suffix.lower() not in SUFFIXES:
        example = "pages.jsonl" if stream == "records" else "items.jsonl"
        raise UsageError(f"--follow appends, so it needs a JSON Lines file, such as {example}.")


class FollowedFile:
    """The cursor holds the size up to which the file is good, and a position for each shard.

    Lines are synced before the cursor moves past them. Opening the file cuts it back to the
    cursor's size, so a kill neither loses a line nor leaves one to be written twice.
    """

    _file: BinaryIO
    # Tells Redis how far this file has got. It is there once the file is opened.
    reader: Reader

    def __init__(
        self, path: Path, crawl: Crawl, stream: str, round_number: int | None = None
    ) -> None:
        """`stream` says what the file holds. With a `round_number`, it holds only that round."""
        self.path = path
        self.positions = [streams.START] * len(crawl.shards)
        # For a file of changes: each shard's last position when the file was begun.
        self.begun_at = [""] * len(crawl.shards)
        self.resumed = False
        # Tells Redis this file from others, wherever it is moved to with its cursor.
        self.id = secrets.token_hex(6)
        self._cursor_path = path.with_name(path.name + ".place")
        self._contents = {"crawl": crawl.id, "stream": stream, "round": round_number}
        self._size = 0

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with explaining(self.path), self.path.open("ab") as self._file:
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CrawlError(f"Another export is writing to {self.path}.") from None
            self._resume(self._file.seek(0, os.SEEK_END))
            self.reader = Reader(self.id, FOLLOWER_LASTS)
            yield

    def append(self, lines: Iterable[bytes], shard_index: int, position: str) -> int:
        """Add the lines of a shard up to `position`, and return how many they were."""
        count = self.append_tail(lines)
        self.positions[shard_index] = position
        self._size = self._file.tell()
        self._save_cursor(self._size)
        return count

    def append_tail(self, lines: Iterable[bytes]) -> int:
        """Write lines past the cursor. The next write, or the next export, cuts them off."""
        count = 0
        with explaining(self.path):
            self._cut_back()
            for line in lines:
                self._file.write(line)
                count += 1
            self._file.flush()
            sync_to_disk(self._file.fileno())
        return count

    def clear(self) -> None:
        self.positions = [streams.START] * len(self.positions)
        self._size = 0
        self._save_cursor(0)
        self._cut_back()

    def lines(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from file

    def rewrite(self, lines: Iterable[bytes]) -> None:
        """Replace the file's content. Nothing may be appended afterwards."""
        self._save_cursor(None)
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            file.writelines(lines)
        self._save_cursor(self.path.stat().st_size)

    def _cut_back(self) -> None:
        self._file.truncate(self._size)
        self._file.seek(0, os.SEEK_END)

    def _resume(self, size: int) -> None:
        cursor = self._read_cursor()
        if other := self._other_contents(cursor):
            if size:
                raise CrawlError(f"{self.path} holds {other}. Move it away, or name another file.")
        elif size < (cursor["size"] or 0):
            raise CrawlError(
                f"{self.path} is shorter than the last export left it. Name another file."
            )
        else:
            self._size = size if cursor["size"] is None else cursor["size"]
            self.positions, self.resumed = cursor["positions"], True
            self.id = cursor.get("id", self.id)
            self.begun_at = cursor.get("begun_at", self.begun_at)
            self._cut_back()
        self._save_cursor(self._size)

    def _other_contents(self, cursor: dict[str, Any]) -> str:
        """Say what the file holds, unless it is what this export writes."""
        if cursor.get("crawl") != self._contents["crawl"]:
            return "something else"
        if (stream := cursor.get("stream", "records")) != self._contents["stream"]:
            return f"the crawl's {printable(stream)}, not its {self._contents['stream']}"
        if cursor.get("round") != self._contents["round"]:
            return f"the {stream} of an earlier round"
        return ""

    def _read_cursor(self) -> dict[str, Any]:
        try:
            cursor: dict[str, Any] = json.loads(self._cursor_path.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        if cursor["format"] > FORMAT:
            raise CrawlError(
                f"{self._cursor_path} is in format {cursor['format']}. Upgrade crawler-project."
            )
        return cursor

    def _save_cursor(self, size: int | None) -> None:
        """A size of None says that the whole file is good, however long."""
        cursor: dict[str, Any] = {"format": FORMAT, "id": self.id, **self._contents}
        cursor |= {"size": size, "positions": self.positions, "begun_at": self.begun_at}
        with replacing(self._cursor_path) as temporary:
            temporary.write_text(json.dumps(cursor))
