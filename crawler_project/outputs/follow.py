"""Writing records and items to files as they come, and perhaps deleting them from Redis."""

import contextlib
import json
import logging
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from crawler_project.errors import CrawlError
from crawler_project.frontier import items, records, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.model.record import Record
from crawler_project.outputs import drained
from crawler_project.outputs.follow_changes import ChangeFollower
from crawler_project.outputs.followed_file import FollowedFile
from crawler_project.outputs.jsonfiles import json_line, parse_item
from crawler_project.store.outage import Outage
from crawler_project.store.server import Unavailable

logger = logging.getLogger(__name__)

_POLL = 0.2


def follow(crawl: Crawl, followers: Sequence["Follower"], stop: threading.Event) -> bool:
    """Return True once the crawl is finished and the files whole; False if stopped before."""
    with contextlib.ExitStack() as stack:
        for follower in followers:
            stack.enter_context(follower.file.opened())
        outage = Outage()
        while not stop.is_set():
            try:
                finished = crawl.finished(crawl.options().max_pages)
                moved = [each.move(shard) for each in followers for shard in crawl.shards]
                if finished and not any(moved):
                    for follower in followers:
                        follower.finish()
                    return True
                outage.over("export")
                stop.wait(0 if any(moved) else _POLL)
            except Unavailable as error:
                stop.wait(outage.note("export", error))
    return False


def _round_of(shard: Shard) -> int:
    return int(shard.command("HGET", "meta", "round") or 0)


class RecordFollower:
    def __init__(self, crawl: Crawl, path: Path, drain: bool) -> None:
        self.file = FollowedFile(path, crawl, "records")
        self.written = 0
        self._crawl = crawl
        self._drain = drain
        self._breaks = crawl.server.breaks
        crawl.set_everywhere("followed", 1)  # so that no commit deletes the record at a cursor

    def move(self, shard: Shard) -> bool:
        """Write the shard's next records, and return whether there were any."""
        self.file.reader.note(shard, self.file.positions[shard.index])
        if page := self._read(shard):
            lines = (json_line(record) for _, record in page)
            self.written += self.file.append(lines, shard.index, page[-1][0])
        if self._drain and (position := self.file.positions[shard.index]) != streams.START:
            if page:
                drained.note_records(self._crawl, self.file.path)
            streams.drop_through(shard, "records", position)
        return bool(page)

    def finish(self) -> None:
        # After a failover, a page that Redis forgot is recorded a second time.
        doubt = self.file.resumed or self._breaks != self._crawl.server.breaks
        if doubt or any(shard.command("HLEN", "replaced") for shard in self._crawl.shards):
            self._keep_latest()

    def _read(self, shard: Shard) -> list[tuple[str, Record]]:
        after = self.file.positions[shard.index]
        page = records.read_page(shard, after)
        if after == streams.START or streams.is_there(shard, "records", after):
            return page
        # It was drained, or lost in a failover. Positions are times, and those that a new
        # master gives out may lie before it.
        self.file.positions[shard.index] = streams.START
        return records.read_page(shard, streams.START)

    def _keep_latest(self) -> None:
        """Drop each line that a later one for the same URL replaces."""
        with contextlib.closing(sqlite3.connect("")) as index:  # on disk, and deleted on closing
            index.execute("CREATE TABLE latest (url PRIMARY KEY, line) WITHOUT ROWID")
            lines = ((json.loads(line)["url"], n) for n, line in enumerate(self.file.lines()))
            total = index.executemany("REPLACE INTO latest VALUES (?, ?)", lines).rowcount
            if index.execute("SELECT count(*) FROM latest").fetchone()[0] != total:
                kept = (n for (n,) in index.execute("SELECT line FROM latest ORDER BY line"))
                self.file.rewrite(self._lines_numbered(kept))

    def _lines_numbered(self, numbers: Iterator[int]) -> Iterator[bytes]:
        wanted = next(numbers, None)
        for n, line in enumerate(self.file.lines()):
            if n == wanted:
                yield line
                wanted = next(numbers, None)


class ItemFollower:
    """Items have no key, so a repeat cannot be removed later as a record's can.

    If Redis loses writes, their pages are fetched again. While nothing has been drained, the
    file is then written anew. A drain waits until a replica has the items before it writes
    them, so that a failover does not lose them.
    """

    def __init__(self, crawl: Crawl, path: Path, drain: bool) -> None:
        self._round = _round_of(crawl.home)
        self.file = FollowedFile(path, crawl, "items", self._round)
        self.written = 0
        self._crawl = crawl
        self._drain = drain
        self._warned = False

    def move(self, shard: Shard) -> bool:
        """Write the shard's next items, and return whether there may be more."""
        position = self.file.positions[shard.index]
        page = items.read_page(shard, position)
        is_there = position != streams.START and streams.is_there(shard, "items", position)
        is_missing = position != streams.START and not is_there
        if is_missing:  # drained or lost; a new master's positions may lie before it
            page = items.read_page(shard, streams.START)
        if not self._is_in_this_round(shard):
            return False
        if is_missing:
            if not drained.items_file(self._crawl):
                self._start_over()
                return True
            self._warn_if_lost(shard, position)
        position = page[-1][0] if page else position
        drain = self._drain and bool(page or is_there)
        if drain and not self._announce_drain(shard, position):
            return True
        if page:
            lines = _item_lines(item for _, some in page for item in some)
            self.written += self.file.append(lines, shard.index, position)
        if drain:
            streams.drop_through(shard, "items", position)
        return bool(page)

    def finish(self) -> None:
        """Add the items of failed pages past the cursor, because `retry-failed` replaces them."""
        failed = (item for shard in self._crawl.shards for item in items.of_failed_pages(shard))
        self.written += self.file.append_tail(_item_lines(failed))

    def _is_in_this_round(self, shard: Shard) -> bool:
        """Ask this after reading. A shard is a round behind while `--again` is starting."""
        current = _round_of(shard)
        if current > self._round:
            raise CrawlError(
                f"A new round has begun, and {self.file.path} holds the items of an earlier "
                "round. Name another file."
            )
        if not current:
            shard.run("snapshot")  # raises Gone, with the usual message
        return current == self._round

    def _announce_drain(self, shard: Shard, position: str) -> bool:
        """Wait for a replica, if any. Return False if a failover has lost `position` by then."""
        drained.note_items(shard, self._round, self.file.path, position)
        return streams.is_there(shard, "items", position)

    def _start_over(self) -> None:
        logger.warning("Redis has lost its last writes, so %s is written anew.", self.file.path)
        self.file.clear()
        self.written = 0

    def _warn_if_lost(self, shard: Shard, position: str) -> None:
        is_lost = streams.order(drained.items_position(shard)) < streams.order(position)
        if is_lost and not self._warned:
            self._warned = True
            logger.warning(
                "Redis has lost its last writes. Their pages are fetched again, so %s may have "
                "their items twice.",
                self.file.path,
            )


Follower = RecordFollower | ItemFollower | ChangeFollower


def _item_lines(stored: Iterable[bytes]) -> Iterator[bytes]:
    return (json_line(parse_item(item)) for item in stored)
