"""Write a file so that a reader finds the old one or the new one, never a part."""

import errno
import fcntl
import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from crawler_project.errors import CrawlError, printable

_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")
_NOT_SUPPORTED = {errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY, errno.ENOSYS}
_NO_ROOM = "Free some space, or write to another disk."
_ADVICE: dict[int | None, str] = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EFBIG: "Write to a disk that allows larger files.",
    errno.ENOENT: "Create its folder first.",
}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file that takes the place of `path` if the block succeeds.

    A symbolic link is followed and a replaced file keeps its permissions. A pipe or a
    device cannot be replaced, so it is yielded itself. An OSError becomes a CrawlError.
    """
    with explaining(path):
        if is_stream(path):
            yield path
            return
        target = _target_of(path)
        temporary = _create_beside(target)
        try:
            with suppress(FileNotFoundError):
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield temporary
            _sync(temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
        with suppress(OSError):  # not every file system can sync a folder
            _sync(target.parent)


def sync_to_disk(descriptor: int) -> None:
    """Return once the file would survive a power cut.

    On macOS, fsync leaves the data in the drive's cache. F_FULLFSYNC does not, but some file
    systems, such as network ones, do not have it.
    """
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in _NOT_SUPPORTED:
                raise
    os.fsync(descriptor)


def open_output(path: Path) -> BinaryIO:
    """Open what `replacing` has yielded, without emptying a file that the shell appends to."""
    return path.open("ab")


def check_writable(path: Path) -> None:
    """Raise the CrawlError that `replacing` would start with, and leave nothing behind."""
    with explaining(path):
        if is_stream(path):
            _check_access(path)  # opening a FIFO would wait for its reader, then end its input
        else:
            _create_beside(_target_of(path)).unlink()


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device, or a descriptor that the shell has opened."""
    return bool(_DESCRIPTOR.fullmatch(str(path))) or (
        path.exists() and not path.is_file() and not path.is_dir()
    )


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into a message for the user."""
    try:
        yield
    except BrokenPipeError:
        raise  # `| head` has seen enough, which the command line takes as a quiet end
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno else printable(str(error))
        advice = _ADVICE.get(error.errno, "Choose another path.")
        raise CrawlError(f"Cannot write {printable(str(path))} ({cause}). {advice}") from error


def _target_of(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(target.stat().st_mode):
            raise OSError(errno.EISDIR, "")
        _check_access(target)  # a rename alone would replace a file marked read-only
    return target


def _check_access(path: Path) -> None:
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "")


def _create_beside(target: Path) -> Path:
    # Not mkstemp, whose files ignore the umask. The name is cut to stay within 255 bytes.
    temporary = target.with_name(f".{target.name[:50]}.{secrets.token_hex(6)}.tmp")
    temporary.touch(exist_ok=False)
    return temporary


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_to_disk(descriptor)
    finally:
        os.close(descriptor)
