"""The folder that holds the embedded Redis's Unix socket. No other user can enter it."""

import contextlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

_MAX_SOCKET_PATH = 100
_PREFIX = "crawler-"
_URL_FILE = "redis.url"
_LINK = "state-folder"
# Failures that could not be written to their folder, as on a full disk.
_unwritten_failures: dict[Path, str] = {}


@dataclass(frozen=True)
class SocketFolder:
    """The state folder names this one in `redis.url`, and this one links back to it."""

    path: Path

    @classmethod
    def create(cls, state: Path | None = None) -> Self:
        short_enough = len(tempfile.gettempdir()) < _MAX_SOCKET_PATH - 30
        path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=None if short_enough else "/tmp"))
        if state:
            (path / _LINK).symlink_to(state.resolve())
        return cls(path)

    @classmethod
    def of_state(cls, state: Path) -> Self | None:
        """Return the state folder's own socket folder, if that still exists.

        A copy of a state folder names the original's. And after a reboot, another user could
        create a folder of the same name.
        """
        if folder := cls.of_socket(unquote(stored_url(state).removeprefix("unix://"))):
            with contextlib.suppress(OSError):
                has_same_owner = folder.path.lstat().st_uid == (state / _URL_FILE).stat().st_uid
                if has_same_owner and (folder.path / _LINK).samefile(state):
                    return folder
        return None

    @classmethod
    def of_socket(cls, socket: str) -> Self | None:
        """Return None unless this is the socket of an embedded redis-server."""
        path = Path(socket).parent
        with contextlib.suppress(OSError):
            if path.name.startswith(_PREFIX) and (path / _LINK).is_symlink():
                return cls(path)
        return None

    @property
    def socket(self) -> Path:
        return self.path / "redis"

    @property
    def url(self) -> str:
        return f"unix://{quote(str(self.socket))}"

    def store_url(self, state: Path) -> None:
        temporary = state / f"{_URL_FILE}.tmp"
        temporary.write_text(self.url)
        temporary.replace(state / _URL_FILE)

    def failure(self) -> str:
        """Return why Redis is not restarted any more, or an empty text."""
        with contextlib.suppress(OSError):
            if message := (self.path / "failure").read_text(errors="replace"):
                return message
        return _unwritten_failures.get(self.path, "")

    def set_failure(self, message: str) -> None:
        """Tell every process that uses the socket. An empty message clears the failure."""
        _unwritten_failures.pop(self.path, None)
        try:
            (self.path / "failure").write_text(message, errors="replace")
        except OSError:
            _unwritten_failures[self.path] = message

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def last_start(state: Path) -> int:
    """Return a number that changes whenever a command starts the state folder's Redis."""
    return (state / _URL_FILE).stat().st_mtime_ns


def stored_url(state: Path) -> str:
    """Return the URL on which the state folder's Redis was last started, or an empty text."""
    try:
        return (state / _URL_FILE).read_text(errors="replace")
    except OSError:
        return ""
