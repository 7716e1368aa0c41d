"""One child process. It starts on its imports at once, and gets its worker config later."""

import contextlib
import gc
import logging
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from crawler_project.errors import CrawlError
from crawler_project.supervisor import child


class Process:
    """It has a process group of its own: Ctrl-C is passed on once, as twice would force it."""

    def __init__(self, role: str, is_plain: bool, may_fork: bool = False) -> None:
        """`is_plain` says that it will run no code of the user's. Only then is it ever forked."""
        self.role = role
        # The exit status, or minus the signal that killed it. `begin` starts the wait for it.
        self.code: int | None = None
        self._threads: list[threading.Thread] = []
        start = self._fork if may_fork and is_plain and _is_safe_to_fork() else self._spawn
        try:
            stdin, self._config_pipe = os.pipe()
            self._output, stdout = os.pipe()
            start([role, child.PLAIN] if is_plain else [role], stdin, stdout)
        except OSError as error:
            raise CrawlError(
                f"Cannot start a {role}: {error.strerror}. Raise the limit, or start fewer workers."
            ) from None
        os.close(stdin)
        os.close(stdout)

    def _spawn(self, arguments: list[str], stdin: int, stdout: int) -> None:
        popen = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__, *arguments],
            stdin=stdin,
            stdout=stdout,
            stderr=stdout,
            process_group=0,
        )
        self.pid = popen.pid
        self._wait: Callable[[], int] = popen.wait

    def _fork(self, arguments: list[str], stdin: int, stdout: int) -> None:
        """This saves it from importing again what this process has imported."""
        sys.stdout.flush()
        sys.stderr.flush()
        self.pid = os.fork()
        if not self.pid:
            _run_forked(arguments, stdin, stdout)
        self._wait = lambda: os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def begin(self, config: str, say: Callable[[str], None], on_end: Callable[[], None]) -> None:
        """Send the config. Other threads call `say` with each line of output, and `on_end`."""

        def relay() -> None:
            with os.fdopen(self._output, errors="replace") as output:
                for line in output:
                    say(line.rstrip("\n"))

        def wait() -> None:
            self.code = self._wait()
            on_end()

        self._threads = [threading.Thread(target=each, daemon=True) for each in (wait, relay)]
        for thread in self._threads:
            thread.start()
        unsent = config.encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[os.write(self._config_pipe, unsent) :]

    def send(self, number: signal.Signals) -> None:
        if self.code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def join(self, timeout: float | None) -> None:
        """Wait until a process that has begun has ended."""
        self._threads[0].join(timeout)

    def close(self) -> None:
        """Kill it if it still runs, and pass on the last of its output."""
        self.send(signal.SIGKILL)
        if self._threads:
            self.join(None)
            self._threads[1].join(0.2)  # a process that it started may keep the pipe open
        else:
            self._wait()
            os.close(self._output)
        os.close(self._config_pipe)


def _is_safe_to_fork() -> bool:
    """A lock of another thread would stay locked. On macOS, system libraries forbid it."""
    with contextlib.suppress(OSError):
        has_streams = (sys.stdin, sys.stdout) == (sys.__stdin__, sys.__stdout__) and sys.stdin
        is_alone = sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1
        return bool(has_streams and is_alone)
    return False


def _run_forked(arguments: list[str], stdin: int, stdout: int) -> NoReturn:
    """Become what a new interpreter would be, and never return into the parent's code."""
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.freeze()  # a file object that was collected would close a descriptor in new use
        for old, new in ((stdin, 0), (stdout, 1), (stdout, 2)):
            os.dup2(old, new)
        os.closerange(3, 1 + max(int(each.name) for each in Path("/proc/self/fd").iterdir()))
        if not sys.flags.safe_path:
            del sys.path[0]
        logging.root.handlers.clear()
        logging.getLogger("crawler_project").setLevel(logging.NOTSET)
        child.main(*arguments)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)
