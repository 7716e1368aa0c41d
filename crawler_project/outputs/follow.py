"""Writing records to a file as they come, and perhaps deleting them from Redis."""

import contextlib
import fcntl
import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import records, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.model.record import Record
from crawler_project.outputs.atomic import explaining, replacing
from crawler_project.outputs.jsonfiles import json_line
from crawler_project.store.outage import Outage
from crawler_project.store.server import Unavailable

FORMAT = 1
SUFFIXES = (".jsonl", ".jl", ".ndjson")

_POLL = 0.2


class Follower:
    """Appends, syncs, notes its place in `FILE.place`, and only then deletes from Redis.

    After a kill it cuts the file back to the noted size and reads on from the noted
    positions, so no record is lost or written twice.
    """

    def __init__(self, crawl: Crawl, path: Path, drain: bool) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise UsageError(
                "--follow appends, so it needs a JSON Lines file, such as pages.jsonl."
            )
        self._crawl = crawl
        self._path = path
        self._note = path.with_name(path.name + ".place")
        self._drain = drain
        self._positions = [streams.START] * len(crawl.shards)
        self.written = 0

    def run(self, stop: threading.Event) -> bool:
        """Return True once the crawl is finished and the file whole; False if stopped before."""
        with explaining(self._path), self._path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CrawlError(f"Another export is writing to {self._path}.") from None
            resumed = self._resume(file)
            breaks, outage = self._crawl.server.breaks, Outage()
            while not stop.is_set():
                try:
                    finished = self._crawl.finished(self._crawl.options().max_pages)
                    moved = [self._move(shard, file) for shard in self._crawl.shards]
                    if finished and not any(moved):
                        # After a failover, a page that Redis forgot is recorded a second time.
                        doubt = resumed or breaks != self._crawl.server.breaks
                        if doubt or any(s.command("HLEN", "replaced") for s in self._crawl.shards):
                            self._keep_latest()
                        return True
                    outage.over("export")
                    stop.wait(0 if any(moved) else _POLL)
                except Unavailable as error:
                    stop.wait(outage.note("export", error))
        return False

    def _resume(self, file: BinaryIO) -> bool:
        size = file.seek(0, os.SEEK_END)
        place = self._read_note()
        if place is None or place["crawl"] != self._crawl.id:
            if size:
                raise CrawlError(
                    f"{self._path} holds something else. Move it away, or name another file."
                )
            self._write_note(0)
            return False
        if size < (place["size"] or 0):
            raise CrawlError(
                f"{self._path} is shorter than the last export left it. Name another file."
            )
        file.truncate(place["size"])
        file.seek(0, os.SEEK_END)
        self._positions = place["positions"]
        self._write_note(file.tell())
        return True

    def _read_note(self) -> dict[str, Any] | None:
        try:
            place: dict[str, Any] = json.loads(self._note.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if place["format"] > FORMAT:
            raise CrawlError(
                f"{self._note} is in format {place['format']}. Upgrade crawler-project."
            )
        return place

    def _write_note(self, size: int | None) -> None:
        """A size of None says that the whole file is good, however long."""
        place = {
            "format": FORMAT,
            "crawl": self._crawl.id,
            "size": size,
            "positions": self._positions,
        }
        with replacing(self._note) as temporary:
            temporary.write_text(json.dumps(place))

    def _move(self, shard: Shard, file: BinaryIO) -> bool:
        page = self._read(shard)
        if page:
            file.writelines(json_line(record) for _, record in page)
            file.flush()
            os.fsync(file.fileno())
            self._positions[shard.index] = page[-1][0]
            self._write_note(file.tell())
            self.written += len(page)
        if self._drain and self._positions[shard.index] != streams.START:
            if page:
                self._crawl.home.run("set", "drained", printable(str(self._path.resolve())))
            streams.drop_through(shard, "records", self._positions[shard.index])
        return bool(page)

    def _read(self, shard: Shard) -> list[tuple[str, Record]]:
        after = self._positions[shard.index]
        page = records.read_page(shard, after)
        if after == streams.START or streams.is_there(shard, "records", after):
            return page
        # It was drained, or lost in a failover. Positions are times, and those that a new
        # master gives out may lie before it.
        self._positions[shard.index] = streams.START
        return records.read_page(shard, streams.START)

    def _keep_latest(self) -> None:
        """Drop each line that a later one for the same URL replaces."""
        with contextlib.closing(sqlite3.connect("")) as index:  # on disk, and deleted on closing
            index.execute("CREATE TABLE latest (url PRIMARY KEY, line) WITHOUT ROWID")
            lines = ((json.loads(line)["url"], n) for n, line in enumerate(self._lines()))
            total = index.executemany("REPLACE INTO latest VALUES (?, ?)", lines).rowcount
            if index.execute("SELECT count(*) FROM latest").fetchone()[0] == total:
                return
            kept = (n for (n,) in index.execute("SELECT line FROM latest ORDER BY line"))
            self._write_note(None)
            with replacing(self._path) as temporary, temporary.open("wb") as file:
                wanted = next(kept, None)
                for n, line in enumerate(self._lines()):
                    if n == wanted:
                        file.write(line)
                        wanted = next(kept, None)
        self._write_note(self._path.stat().st_size)

    def _lines(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from file
