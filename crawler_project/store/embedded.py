"""The embedded Redis: one redis-server for a state folder, shared by the commands that use it.

Three files in the folder are locked with flock, so that the kernel unlocks them after any kill:

- `redis.lock`, by the server, or by the command that is starting it. So there is only one.
- `users.lock`, shared, by each command. The server stops after the last one (`launcher.py`).
- `run.lock`, by `crawler run`, which assumes that the only workers are its own.
"""

import contextlib
import fcntl
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from crawler_project.errors import CrawlError, printable
from crawler_project.store import aof, launcher
from crawler_project.store.launcher import server_program as server_program
from crawler_project.store.socket_folder import SocketFolder, last_start, stored_url

logger = logging.getLogger(__name__)

HOW_TO_INSTALL = "Install it with `apt install redis-server` or `brew install redis`."
MOST_RESTARTS = 20

_SETTINGS = {
    "port": "0",
    "unixsocketperm": "700",
    "appendonly": "yes",
    "aof-load-truncated": "no",  # Redis's own repair can leave half a script's writes
    "save": "",
    "maxmemory-policy": "noeviction",
}
_POLL = 0.01
_WATCH_INTERVAL = 0.1
# A process that was just killed, or told to stop, may still be exiting.
_EXIT_TIMEOUT = 2.0
_SLOW_START = 5.0


def running_in(state: Path) -> str | None:
    """Return the URL of the Redis that runs on this state folder, if any."""
    url = stored_url(state)
    with contextlib.suppress(OSError):
        if (reply := _ask(url, "CONFIG", "GET", "dir")) and state.samefile(os.fsdecode(reply[1])):
            return url
    return None


def has_state(state: Path) -> bool:
    return (state / "redis.lock").exists()


@contextlib.contextmanager
def on_disk(
    state: Path, say: Callable[[str], None] = logger.warning, for_run: bool = False
) -> Iterator[str]:
    """Yield the URL of the state folder's Redis. Start it if need be, and again if it dies.

    `say` gets a line for each repair and restart, from any thread.
    """
    with contextlib.ExitStack() as stack:
        with _explaining(state):
            if not has_state(state):
                _program()
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
            if for_run and not _lock(stack.enter_context(_open(state / "run.lock")), _EXIT_TIMEOUT):
                raise CrawlError(
                    f"Another `crawler run` is using the state folder {state}. Wait until it "
                    "ends, or add URLs to its crawl with `crawler seed`."
                )
            users = stack.enter_context(_open(state / "users.lock"))
            fcntl.flock(users, fcntl.LOCK_SH)
            stack.callback(_leave, state, users)
            server = _Embedded(state, say)
            folder = server.connect()
        stack.enter_context(server.watched(folder))
        yield folder.url


class _Embedded:
    """Starts and restarts Redis. Whichever command first finds `redis.lock` free does that."""

    def __init__(self, state: Path, say: Callable[[str], None]) -> None:
        self._state = state.absolute()
        self._log = state / "redis.log"
        self._say = say
        self._restarts = 0
        self._launcher: subprocess.Popen[bytes] | None = None

    def connect(self) -> SocketFolder:
        """Return the socket's folder once Redis answers."""
        slow_at = time.monotonic() + _SLOW_START
        while True:
            self._start_if_down(is_restart=self._launcher is not None)
            folder = SocketFolder.of_state(self._state)
            if folder and _ask(folder.url, "PING"):
                return folder
            if time.monotonic() > slow_at:
                slow_at = float("inf")
                self._say(f"Waiting for the embedded Redis to start. Its log is {self._log}.")
            time.sleep(_POLL)

    @contextlib.contextmanager
    def watched(self, folder: SocketFolder) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._watch, args=[folder, stop], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            if self._launcher:  # it outlives this command if another one still uses Redis
                threading.Thread(target=self._launcher.wait, daemon=True).start()

    def _watch(self, folder: SocketFolder, stop: threading.Event) -> None:
        try:
            with _explaining(self._state):
                known_start = last_start(self._state)
                while not stop.wait(_WATCH_INTERVAL):
                    if SocketFolder.of_state(self._state) != folder:
                        raise CrawlError(
                            f"The embedded Redis cannot be reached: {self._state} or "
                            f"{folder.path} was moved or deleted while in use."
                        )
                    is_ours = not folder.failure() and self._start_if_down(is_restart=True)
                    start = last_start(self._state)
                    if start != known_start and not is_ours:
                        self._say("The embedded Redis stopped. Another command started it again.")
                    known_start = start
        except CrawlError as error:
            folder.set_failure(str(error))  # `Server` raises it, in the workers too

    def _start_if_down(self, is_restart: bool) -> bool:
        with _open(self._state / "redis.lock") as lock:
            if not _lock(lock) or self._runs_without_lock():
                return False
            if is_restart:
                self._note_restart()
            program = _program()
            for line in aof.repair(self._state):
                self._say(line)
            folder = SocketFolder.of_state(self._state) or SocketFolder.create(self._state)
            folder.store_url(self._state)
            folder.set_failure("")
            with self._log.open("ab" if is_restart else "wb") as log:
                self._launch(program, folder, lock, log)
        return True

    def _note_restart(self) -> None:
        if self._launcher and self._launcher.wait() > 0:
            lines = self._log.read_text(errors="replace").strip().splitlines() or [""]
            raise CrawlError(f"redis-server failed in {self._state}: {printable(lines[-1])}")
        if self._restarts == MOST_RESTARTS:
            raise CrawlError(
                f"The embedded Redis stopped again after {MOST_RESTARTS} restarts. Check that the "
                f"machine has enough memory, and read {self._log}."
            )
        self._restarts += 1
        self._say("The embedded Redis stopped. Starting it again.")

    def _runs_without_lock(self) -> bool:
        """Redis does if `redis.lock` was deleted, or if an earlier release started it."""
        deadline = time.monotonic() + _EXIT_TIMEOUT
        while running_in(self._state):
            if SocketFolder.of_state(self._state):
                return True
            if time.monotonic() > deadline:
                raise CrawlError(
                    f"A command of an earlier release is using the state folder {self._state}. "
                    "Stop it, then repeat this command."
                )
            time.sleep(_WATCH_INTERVAL)
        return False

    def _launch(self, program: str, folder: SocketFolder, lock: BinaryIO, log: BinaryIO) -> None:
        settings = _SETTINGS | {"unixsocket": str(folder.socket), "dir": str(self._state)}
        flags = [part for name, value in settings.items() for part in (f"--{name}", value)]
        arguments = [str(self._state / "users.lock"), str(folder.path), str(lock.fileno())]
        self._launcher = subprocess.Popen(
            [sys.executable, "-I", "-S", launcher.__file__, *arguments, program, *flags],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,  # Ctrl-C must not stop Redis before the workers
        )


def _leave(state: Path, users: BinaryIO) -> None:
    """Give up the shared lock. If no other command has one, return once Redis has exited."""
    # Straight from shared to exclusive, ahead of the launcher: Redis obeys SHUTDOWN at once,
    # and the launcher's SIGTERM only at its next tick.
    is_last = _lock(users)
    if not is_last:
        fcntl.flock(users, fcntl.LOCK_UN)
    if not (is_last or _lock(users)):
        fcntl.flock(users, fcntl.LOCK_SH)  # waits only if the launcher is stopping Redis
    elif folder := SocketFolder.of_state(state):
        deadline = time.monotonic() + launcher.SECONDS_TO_STOP
        with contextlib.suppress(OSError), _open(state / "redis.lock") as lock:
            while not _lock(lock) and time.monotonic() < deadline:
                _ask(folder.url, "SHUTDOWN")
                time.sleep(_POLL / 5)
        folder.remove()


def _program() -> str:
    if program := server_program():
        return program
    raise CrawlError(f"--state needs redis-server, which is not on PATH. {HOW_TO_INSTALL}")


def _ask(url: str, *command: str) -> Any:
    """Return Redis's reply, or None if it cannot give one now."""
    with contextlib.suppress(redis.RedisError, OSError, ValueError):
        pool = redis.ConnectionPool.from_url(
            url, protocol=2, socket_timeout=_SLOW_START, retry=Retry(NoBackoff(), 0)
        )
        with contextlib.closing(pool):
            connection = pool.get_connection()
            connection.send_command(*command)  # type: ignore[no-untyped-call]
            return connection.read_response()
    return None


def _open(lock_file: Path) -> BinaryIO:
    return os.fdopen(os.open(lock_file, os.O_RDWR | os.O_CREAT, 0o600), "rb")


def _lock(file: BinaryIO, timeout: float = 0.0) -> bool:
    """Take the exclusive lock, and return whether that worked."""
    deadline = time.monotonic() + timeout
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL)


@contextlib.contextmanager
def _explaining(state: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrawlError(f"Cannot keep state in {state}: {error.strerror}.") from None
