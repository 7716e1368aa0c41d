"""A worker's own queue, in SQLite."""

import contextlib
import secrets
import socket
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from crawler_project.errors import CrawlError, printable
from crawler_project.frontier import codec

# The tables are those of format 1, but a task's line may be in the form of format 2.
FORMAT = 2

# host, priority, context, line
Row = tuple[str, str, str, str]

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE tasks (id INTEGER PRIMARY KEY, shard, host, priority, context, line);
    CREATE INDEX by_host ON tasks (host, priority, id);
    CREATE TABLE journal (name, number, call);
    INSERT INTO journal VALUES (NULL, 0, NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Disk:
    """A queue that one process has locked, with a journal of one round trip to Redis.

    Its calls are journalled before they are made, and cleared in the transaction that
    stores their answers. Redis repeats its answer to a repeated call, so a kill between
    "Redis says it is mine" and "it is on my disk" loses nothing.
    """

    def __init__(self, path: Path, create: bool) -> None:
        self.path = path
        uri = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        self._db = sqlite3.connect(
            uri, uri=True, timeout=1 if create else 0, check_same_thread=False
        )
        try:
            self._open(create)
        except BaseException:
            self._db.close()
            raise

    def _open(self, create: bool) -> None:
        self._db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync stays in a cache
        self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
        if create:
            self._db.executescript("PRAGMA journal_mode = WAL;" + _SCHEMA)
            with self._db:
                name = printable(f"{socket.gethostname()}:{self.path.resolve()}", 1000)
                self._db.execute("UPDATE journal SET name = ?", [name])
        if (found := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise CrawlError(
                f"The queue {self.path} is in format {found}. Upgrade crawler-project."
            )
        if 0 < found < FORMAT:
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        self._db.execute("PRAGMA synchronous = NORMAL")
        name, self.number, call = self._db.execute("SELECT * FROM journal").fetchone()
        # The queue's name in Redis. It stays the same if the folder is moved.
        self.name: str = name
        self.pending: list[Any] | None = call and codec.unpack(call)
        if self.pending and isinstance(self.pending[1], str):  # format 1 journalled a single call
            self.pending = [self.pending[0], [self.pending[1:]]]

    @classmethod
    def create(cls, folder: Path) -> Self:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            return cls(folder / f"{secrets.token_hex(4)}.sqlite", create=True)
        except (OSError, sqlite3.Error) as error:
            raise CrawlError(f"Cannot keep a queue in {folder}: {error}.") from None

    @classmethod
    def adopt(cls, folder: Path, but: Path | None = None) -> Self | None:
        """Return a queue that has work and no worker."""
        for path in sorted(set(folder.glob("*.sqlite")) - {but}, key=str):
            with contextlib.suppress(sqlite3.OperationalError):  # locked, or still being created
                disk = cls(path, create=False)
                if disk.has_work:
                    return disk
                disk.close()
        return None

    @property
    def has_work(self) -> bool:
        return bool(self.pending or self._db.execute("SELECT 1 FROM tasks LIMIT 1").fetchone())

    def hosts(self) -> Iterator[str]:
        return (host for (host,) in self._db.execute("SELECT DISTINCT host FROM tasks"))

    def first(self, host: str, most: int) -> list[tuple[int, str, str, str]]:
        query = """SELECT id, priority, context, line FROM tasks
                   WHERE host = ? ORDER BY priority, id LIMIT ?"""
        return self._db.execute(query, [host, most]).fetchall()

    def newest(self, shard: int, most: int) -> list[tuple[int, str, str, str, str]]:
        query = """SELECT id, host, priority, context, line FROM tasks
                   WHERE shard = ? ORDER BY id DESC LIMIT ?"""
        return self._db.execute(query, [shard, most]).fetchall()

    def begin(self, shard: int, calls: list[Any]) -> None:
        call = [shard, calls]
        with self._db:
            self._db.execute("UPDATE journal SET number = number + 1, call = ?", [codec.pack(call)])
        self.number, self.pending = self.number + 1, call

    def finish(self, shard: int, added: Iterable[Row], removed: Iterable[int]) -> None:
        with self._db:
            self._db.executemany(f"INSERT INTO tasks VALUES (NULL, {shard}, ?, ?, ?, ?)", added)
            self._db.executemany("DELETE FROM tasks WHERE id = ?", ([each] for each in removed))
            self._db.execute("UPDATE journal SET call = NULL")
        self.pending = None

    def close(self) -> None:
        """Unlock the queue, and delete it if it is empty."""
        if self.name and not self.has_work:
            for suffix in ("", "-wal"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        self._db.close()
