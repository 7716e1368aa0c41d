"""`export --changes --follow`: a file with a line for each change, as it is found."""

import json
import logging
from pathlib import Path

from crawler_project.frontier import records, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.readers import FOLLOWER_LASTS
from crawler_project.frontier.shard import Shard
from crawler_project.model.record import Record
from crawler_project.outputs import drained
from crawler_project.outputs.followed_file import FollowedFile
from crawler_project.outputs.jsonfiles import json_line
from crawler_project.rules.revisits import change_to_report, changes_in

logger = logging.getLogger(__name__)


class ChangeFollower:
    def __init__(self, crawl: Crawl, path: Path, drain: bool) -> None:
        self.file = FollowedFile(path, crawl, "changes")
        self.written = 0
        self._crawl = crawl
        self._drain = drain
        # For each shard, the server's `breaks` when its cursor was last checked.
        self._checked: dict[Shard, int] = {}
        self._has_warned = False
        crawl.set_everywhere("followed", 1)

    def move(self, shard: Shard) -> bool:
        """Write the shard's next changes, and return whether there may be more."""
        position, breaks = self.file.positions[shard.index], self._crawl.server.breaks
        if not self.file.reader.note(shard, position) and position != streams.START:
            self._warn_of_absence()
        if not self.file.begun_at[shard.index]:
            lists_all = position == streams.START and self._crawl.options().revisit
            last = streams.last_position(shard, "records") if lists_all else streams.START
            self.file.begun_at[shard.index] = last
        page = records.read_page(shard, position)
        if not self._checked.get(shard) == breaks == self._crawl.server.breaks:
            if position != streams.START and not streams.is_there(shard, "records", position):
                self._read_again(shard, position)
            self._checked[shard] = breaks
            return True
        if page:
            self._write(shard, page, page[-1][0])
        return bool(page)

    def finish(self) -> None:
        """Every line stays, also one that a later change of its page follows."""

    def _write(self, shard: Shard, page: list[tuple[str, Record]], cursor: str) -> None:
        begun_at = streams.order(self.file.begun_at[shard.index])
        for position, record in page:
            if record.change == "same" and streams.order(position) <= begun_at:
                record.change = "new"  # it has replaced a record that this file never got
        lines = map(json_line, changes_in(record for _, record in page))
        self.written += self.file.append(lines, shard.index, cursor)
        if self._drain and (written := [at for at, record in page if change_to_report(record)]):
            drained.note_records(self._crawl, self.file.path)
            streams.drop(shard, "records", written)

    def _read_again(self, shard: Shard, cursor: str) -> None:
        """Write what lies before a cursor whose record is gone, unless the file has it.

        After a failover, the positions that the new master gives out may lie before the cursor.
        """
        after, in_file = streams.START, None
        while page := records.read_page(shard, after, cursor):
            if in_file is None:
                rows = map(json.loads, self.file.lines())
                in_file = {hash((row["url"], row["fetched_at"])) for row in rows}
            after = page[-1][0]
            unwritten = [(at, r) for at, r in page if hash((r.url, r.fetched_at)) not in in_file]
            self._write(shard, unwritten, cursor)
        self.file.append((), shard.index, after)

    def _warn_of_absence(self) -> None:
        if self._crawl.options().revisit and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s was not followed for over %d days, or Redis has lost data. "
                "Of a page that changed several times since, it gets only the last change.",
                self.file.path,
                FOLLOWER_LASTS // 86400,
            )
