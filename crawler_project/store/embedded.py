"""The embedded Redis: redis-server on a Unix socket in a folder that no other user can enter."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from crawler_project.errors import CrawlError, printable
from crawler_project.store.server import Server, Unavailable

HOW_TO_INSTALL = "Install it with `apt install redis-server` or `brew install redis`."

# This shell script runs Redis, and stops it when the script's standard input closes. That
# happens however the parent process ends, SIGKILL included. $0 is the socket's folder.
_WRAPPER_SCRIPT = """umask 077; exec 3<&0
"$@" & server=$!
(read -r _ <&3; kill "$server") & watcher=$!
wait "$server"; kill "$watcher"; rm -rf "$0"
"""
_SETTINGS = {
    "port": "0",
    "unixsocketperm": "700",
    "appendonly": "yes",
    "save": "",
    "maxmemory-policy": "noeviction",
}
# The previous run's Redis may still be shutting down.
_LOCK_TIMEOUT = 5.0
_MAX_SOCKET_PATH = 100


def server_program() -> str | None:
    """Return the path of redis-server or valkey-server, if one is installed."""
    return shutil.which("redis-server") or shutil.which("valkey-server")


def socket_folder() -> Path:
    """Create a folder for this user only, with a path short enough for a Unix socket."""
    short_enough = len(tempfile.gettempdir()) < _MAX_SOCKET_PATH - 30
    return Path(tempfile.mkdtemp(prefix="crawler-", dir=None if short_enough else "/tmp"))


def socket_url(folder: Path) -> str:
    return f"unix://{quote(str(folder))}/redis"


def _responds(url: str) -> bool:
    server = Server(url)
    try:
        return bool(server.call("", "PING"))
    except Unavailable:
        return False
    finally:
        server.close()


def running_in(state: Path) -> str | None:
    """Return the URL of the Redis that another process runs on this state folder."""
    try:
        url = (state / "redis.url").read_text()
    except OSError:
        return None
    return url if url and _responds(url) else None


@contextlib.contextmanager
def on_disk(state: Path) -> Iterator[str]:
    """Run redis-server on a state folder, and yield its URL."""
    program = server_program()
    if program is None:
        raise CrawlError(f"--state needs redis-server, which is not on PATH. {HOW_TO_INSTALL}")
    lock = _lock(state)
    folder = socket_folder()
    settings = _SETTINGS | {"unixsocket": str(folder / "redis"), "dir": str(state.resolve())}
    flags = [part for name, value in settings.items() for part in (f"--{name}", value)]
    with (state / "redis.log").open("wb") as log:
        # Redis inherits the lock, so the folder stays locked for as long as it is written to.
        wrapper = subprocess.Popen(
            ["/bin/sh", "-c", _WRAPPER_SCRIPT, str(folder), program, *flags],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,  # Ctrl-C must not stop Redis before the workers
        )
    os.close(lock)
    url = socket_url(folder)
    try:
        while not _responds(url):
            if wrapper.poll() is not None:
                lines = (state / "redis.log").read_text(errors="replace").splitlines()
                logged = [line for line in lines if "kill:" not in line and line.strip()] or [""]
                raise CrawlError(f"redis-server did not start in {state}: {printable(logged[-1])}")
            time.sleep(0.01)
        (state / "redis.url").write_text(url)
        yield url
    finally:
        wrapper.communicate()


def _lock(state: Path) -> int:
    """Create and lock the state folder, and return the lock's file descriptor."""
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(state / "redis.lock", os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise CrawlError(f"Cannot keep state in {state}: {error.strerror}.") from None
    deadline = time.monotonic() + _LOCK_TIMEOUT
    while time.monotonic() < deadline:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(0.05)
    os.close(lock)
    raise CrawlError(f"Another `crawler run` is using the state folder {state}.")
