"""Files are synced as macOS needs it. Other systems get a stand-in for F_FULLFSYNC."""

import errno
import fcntl
import os

import pytest

from crawler_project.errors import CrawlError
from crawler_project.outputs.followed_file import FollowedFile
from crawler_project.strategies.disk import Disk


@pytest.fixture
def file(crawl, tmp_path):
    followed = FollowedFile(tmp_path / "pages.jsonl", crawl, "records")
    with followed.opened():
        yield followed


@pytest.fixture
def watch_syncs(monkeypatch):
    def watch(error_number=0):
        calls = []

        def full_sync(descriptor, command):
            assert command == fcntl.F_FULLFSYNC
            if error_number:
                raise OSError(error_number, "")
            calls.append(("full", os.fstat(descriptor).st_ino))

        monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", full_sync)
        monkeypatch.setattr(os, "fsync", lambda fd: calls.append(("plain", os.fstat(fd).st_ino)))
        return calls

    return watch


@pytest.mark.parametrize(("error_number", "kind"), [(0, "full"), (errno.ENOTSUP, "plain")])
def test_lines_then_cursor_then_folder_are_synced(file, watch_syncs, error_number, kind):
    calls = watch_syncs(error_number)
    file.append([b"{}\n"], 0, "1-0")
    paths = file.path, file.path.with_suffix(".jsonl.place"), file.path.parent
    assert calls == [(kind, path.stat().st_ino) for path in paths]


def test_failed_sync_is_an_error_and_the_cursor_stays(file, watch_syncs):
    watch_syncs(errno.EIO)
    with pytest.raises(CrawlError, match="Cannot write"):
        file.append([b"{}\n"], 0, "1-0")
    assert file.positions != ["1-0"]


def test_local_queue_asks_sqlite_for_full_syncs(tmp_path):
    queue = Disk.create(tmp_path)
    assert queue._db.execute("PRAGMA fullfsync").fetchone() == (1,)
    queue.close()
