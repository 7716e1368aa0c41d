"""The parent process of the embedded Redis. It stops Redis when no command uses it any more.

Each command holds a shared lock on one file, which the kernel releases however the command
ends, SIGKILL included. This process waits for the exclusive lock, and keeps it until Redis has
exited, so that no command connects to a Redis that is shutting down.

This file runs as a script with the standard library alone, so that it starts fast.
"""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import threading

SECONDS_TO_STOP = 30.0


def server_program() -> str | None:
    """Return the path of redis-server or valkey-server, if one is installed."""
    return shutil.which("redis-server") or shutil.which("valkey-server")


def main(users_lock: str, socket_folder: str, server_lock: str, *command: str) -> int:
    """Return 1 if Redis exited with an error, and 0 if it was stopped or killed.

    `server_lock` is a locked descriptor. Redis inherits it, in case this process is killed.
    """
    os.umask(0o077)
    users = os.open(users_lock, os.O_RDWR)
    server = subprocess.Popen(command, pass_fds=[int(server_lock)], process_group=0)
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    is_unused = threading.Event()

    def stop_when_unused() -> None:
        fcntl.flock(users, fcntl.LOCK_EX)
        is_unused.set()
        server.terminate()
        threading.Event().wait(SECONDS_TO_STOP)
        server.kill()

    threading.Thread(target=stop_when_unused, daemon=True).start()
    code = server.wait()
    with contextlib.suppress(OSError):
        os.killpg(server.pid, signal.SIGKILL)  # a child that was rewriting the log has the lock too
    if is_unused.is_set():
        shutil.rmtree(socket_folder, ignore_errors=True)
    return int(code > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
