import errno
import os
import stat

import pytest

from crawler_project.errors import CrawlError
from crawler_project.outputs.atomic import check_writable, replacing


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "file.txt"
    path.write_text("old")
    return path


def test_old_file_stays_until_the_new_one_is_whole(old):
    with replacing(old) as temporary:
        temporary.write_text("new")
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert list(old.parent.iterdir()) == [old]


def test_interrupted_write_changes_nothing(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_full_disk_is_explained(old):
    with pytest.raises(CrawlError, match=r"no space left.*Free some space"), replacing(old):
        raise OSError(errno.ENOSPC, "")


def test_private_file_is_private_while_it_is_written_and_after(old):
    old.chmod(0o600)
    with replacing(old) as temporary:
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


def test_new_file_gets_the_permissions_of_any_other(old):
    new = old.with_name("n" * 255)
    with replacing(new) as temporary:
        temporary.write_text("new")
    assert new.stat().st_mode == old.stat().st_mode


def test_symbolic_link_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old.name)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert old.read_text() == "new"


def test_fifo_is_neither_opened_by_the_check_nor_replaced(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    check_writable(fifo)
    with replacing(fifo) as path:
        assert path == fifo
    assert fifo.is_fifo()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/file", "Create its folder"),
        (".", "is a directory"),
        ("file.txt/file", "not a directory"),
        ("loop", "symbolic links"),
        ("n" * 300, "too long"),
    ],
)
def test_check_names_what_is_wrong(old, name, cause):
    old.with_name("loop").symlink_to("loop")
    with pytest.raises(CrawlError, match=cause):
        check_writable(old.parent / name)


def test_read_only_file_is_refused(old, monkeypatch):
    if os.geteuid() == 0:  # root may write anything, so go by the owner's bits
        monkeypatch.setattr(os, "access", lambda path, _: bool(path.stat().st_mode & 0o200))
    old.chmod(0o444)
    with pytest.raises(CrawlError, match="permission denied"):
        check_writable(old)
