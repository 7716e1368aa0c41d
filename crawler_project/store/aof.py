"""Repair the end of a stopped Redis's append-only file (AOF) after a crash or a power cut.

A script's writes are logged as one MULTI/EXEC block. If the file ends inside a command of such a
block, Redis removes only that command and leaves the block open. At the start after that, it
applies the half block. And it refuses to load a file that ends with zeros.

redis-check-aof finds the last whole block. But its `--fix` cuts there whatever follows, so this
module first makes sure that no later write does.
"""

import contextlib
import mmap
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from crawler_project.errors import CrawlError, printable
from crawler_project.startup import lazy_pattern
from crawler_project.store.launcher import server_program

_ARRAY = lazy_pattern(rb"\*(\d{1,10})\r\n")
_STRING = lazy_pattern(rb"\$(\d{1,10})\r\n")
_COMMAND = lazy_pattern(rb"\*\d{1,10}\r\n\$\d{1,2}\r\n[A-Za-z]+\r\n")
_MULTI = lazy_pattern(rb"\*1\r\n\$5\r\nMULTI\r\n", re.IGNORECASE)


def repair(folder: Path) -> list[str]:
    """Cut an unfinished write off the log in Redis's data folder. Return a line for each cut.

    Redis must not be running. If whole writes follow the damage, raise CrawlError and change
    nothing.
    """
    try:
        files = log_files(folder)
        for index, file in enumerate(files):
            if (good := _good_size(file)) < file.stat().st_size:
                _check_nothing_follows(file, good, files[index + 1 :])
                cuts = [(file, good), *((later, 0) for later in files[index + 1 :])]
                return [_cut(*cut) for cut in cuts if cut[0].stat().st_size]
    except OSError as error:
        raise CrawlError(
            f"Cannot check Redis's log {printable(str(error.filename or folder))}: "
            f"{error.strerror}. Restore the folder from a copy, or use another one."
        ) from None
    return []


def log_files(folder: Path) -> list[Path]:
    """Return the files that Redis has appended to, oldest first.

    Redis 6.2 has one. Later versions list theirs in a manifest, beside a base file that is
    synced before it is used.
    """
    if manifest := _find(folder, "*/*.manifest"):
        text = manifest.read_text(errors="replace")
        names = re.findall(r'^file "?(.+?)"? seq \d+ type i\b', text, re.MULTILINE)
        return [manifest.with_name(name) for name in names]
    single = _find(folder, "*.aof")
    return [single] if single else []


def _find(folder: Path, pattern: str) -> Path | None:
    found = (path for path in sorted(folder.glob(pattern)) if not path.name.startswith("temp-"))
    return next(found, None)


def _good_size(file: Path) -> int:
    """Return the offset at which the last whole write before any damage ends."""
    if not file.stat().st_size:
        return 0
    found = re.search(r"ok_up_to=(\d+)", _run_checker(file))
    if not found:
        # Redis 7.0 takes a log for a manifest if a line of a stored value starts with "file".
        with tempfile.TemporaryDirectory() as name:
            Path(name, "log").symlink_to(file.resolve())
            Path(name, "manifest").write_text("file log seq 1 type b\n")
            output = _run_checker(Path(name, "manifest"))
        found = re.search(r"filename=log, .*ok_up_to=(\d+)", output)
    if found and (int(found[1]) or not _may_be_snapshot(file)):
        return int(found[1])
    raise CrawlError(
        f"Redis's log {printable(str(file))} cannot be read: it is damaged, or a newer Redis "
        "wrote it. Nothing was changed. Restore the folder from a copy, or use another one."
    )


def _may_be_snapshot(file: Path) -> bool:
    """Whether the file has data, but no command first. Redis 6.2 starts one with a snapshot."""
    with _mapped(file) as data:
        return data[:1] != b"*" and bool(re.search(rb"[^\0]", data))


@contextlib.contextmanager
def _mapped(file: Path) -> Iterator[mmap.mmap]:
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as data:
        yield data


def _run_checker(file: Path) -> str:
    # redis-server is the checker when it is called by that name, so their versions match.
    return subprocess.run(
        ["redis-check-aof", file.absolute()],
        executable=server_program(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    ).stdout.decode(errors="replace")


def _check_nothing_follows(file: Path, good: int, later_files: list[Path]) -> None:
    with_writes = [later for later in later_files if _has_later_write(later, None)]
    if not (with_writes or _has_later_write(file, good)):
        return
    cuts = [(file, good), *((later, 0) for later in with_writes)]
    count = sum(path.stat().st_size - size for path, size in cuts)
    # Not `redis-check-aof --fix`, which cuts only the last file, and fails in Valkey 9.1.
    command = " && ".join(
        f"truncate -s {size} {shlex.quote(printable(str(path)))}" for path, size in cuts
    )
    raise CrawlError(
        f"Redis's log {printable(str(file))} is damaged after byte {good:,}, and later writes "
        "follow. Nothing was changed. Restore the folder from a copy, or give up the last "
        f"{count:,} bytes with: {command}"
    )


def _has_later_write(file: Path, broken_write: int | None) -> bool:
    """Whether the file has a command after the damage in the write at that offset; or any."""
    if not file.stat().st_size:
        return False
    with _mapped(file) as data:
        start = 0 if broken_write is None else _damage_offset(data, broken_write)
        return bool(_COMMAND.search(data, start))


def _damage_offset(data: mmap.mmap, start: int) -> int:
    """Skip what is intact of the write at `start`. Its values may look like commands."""
    at = start
    while (array := _ARRAY.match(data, at)) and (at == start or not _MULTI.match(data, at)):
        at = array.end()
        for _ in range(int(array[1])):
            if not (string := _STRING.match(data, at)):
                return at
            at = string.end() + int(string[1])
            if data[at : at + 2] != b"\r\n":
                return at
            at += 2
    return at


def _cut(file: Path, size: int) -> str:
    count = file.stat().st_size - size
    with file.open("r+b") as opened:
        opened.truncate(size)
    return (
        f"Repaired Redis's log {printable(str(file))}: cut {count:,} bytes of an unfinished write "
        "from its end. Pages whose records were lost are fetched again."
    )
