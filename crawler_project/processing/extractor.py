"""Extraction of text in child processes, so that no document can block or end a worker."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from concurrent.futures import CancelledError, Future

from crawler_project.errors import CrawlError
from crawler_project.model.text import Document, Extracted
from crawler_project.rules.documents import TIME_LIMIT

# Once a document has taken this long, a second process takes those that wait behind it.
_SLOW = 1.0
_IDLE_FOR = 60.0
_START_WITHIN = 60.0
# A process does not give back the memory that a body of this size took, so it is replaced.
_LARGE = 4 * 2**20
# Importing numpy would start a thread for each core, and their buffers count as memory.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
_ENDED = (OSError, EOFError, pickle.UnpicklingError)


class _Process:
    """One child process. Only `kill` may be called from another thread."""

    def __init__(self, time_limit: float) -> None:
        self._time_limit, self.has_started = time_limit, False
        self._socket, theirs = socket.socketpair()
        with theirs:
            arguments = str(theirs.fileno()), str(time_limit)
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "crawler_project.extract.text_process", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is for the worker, which first finishes its pages
            )
        self._results = self._socket.makefile("rb")

    def extract(self, document: Document) -> Extracted:
        """Raise one of `_ENDED`; after the time limit, that is TimeoutError."""
        if not self.has_started:
            self._socket.settimeout(_START_WITHIN)
            pickle.load(self._results)
            self._socket.settimeout(self._time_limit)
            self.has_started = True
        self._socket.sendall(pickle.dumps(document))
        result: Extracted = pickle.load(self._results)
        return result

    def kill(self) -> None:
        self._child.kill()

    @property
    def was_killed(self) -> bool:
        """Once it is closed: False if it ended by its own fault."""
        return self._child.returncode in (-signal.SIGKILL, -signal.SIGTERM)

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()
        self._results.close()
        self._socket.close()


class Extractor:
    """Extracts documents in their order. Safe to share between threads.

    A process starts when it is needed, and ends after a minute without work. The documents that
    wait are bounded by the callers, whose bodies stay in the memory budget until they are done.
    """

    def __init__(self, time_limit: float = TIME_LIMIT) -> None:
        self._time_limit = time_limit
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Document, Future[Extracted]]] = deque()
        self._threads: list[threading.Thread] = []
        # The first thread's process, and the second's.
        self._processes: list[_Process | None] = [None, None]
        self._first_busy_since: float | None = None
        self._is_closed = False

    def submit(self, document: Document) -> Future[Extracted]:
        """The future raises CrawlError if no process starts, and CancelledError after `close`."""
        future: Future[Extracted] = Future()
        with self._changed:
            if self._is_closed:
                future.cancel()
                return future
            self._waiting.append((document, future))
            self._changed.notify_all()
            while (number := len(self._threads)) < len(self._processes):
                thread = threading.Thread(None, self._serve, "crawl-text", [number], daemon=True)
                self._threads.append(thread)
                thread.start()
        return future

    def _serve(self, number: int) -> None:
        while not self._is_closed:
            if not self._serve_one(number):
                self._end_process(number)
        self._end_process(number)

    def _serve_one(self, number: int) -> bool:
        """Return False if no document came for a long time."""
        if not (job := self._take(number)):
            return False
        document, future = job
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._extract(number, document))
            except Exception as error:
                future.set_exception(error)
        if number == 0:
            self._first_busy_since = None
        return True

    def _take(self, number: int) -> tuple[Document, Future[Extracted]] | None:
        deadline = time.monotonic() + _IDLE_FOR
        with self._changed:
            while not self._is_closed and (now := time.monotonic()) < deadline:
                wait = (self._first_busy_since or now) + _SLOW - now if number else 0
                if self._waiting and wait <= 0:
                    if number == 0:
                        self._first_busy_since = now
                    return self._waiting.popleft()
                self._changed.wait(wait if self._waiting else deadline - now)
        return None

    def _extract(self, number: int, document: Document) -> Extracted:
        # If the process was killed from outside, that need not be the document's fault.
        for is_last_try in (False, True):
            process = self._process(number)
            try:
                result = process.extract(document)
            except _ENDED as error:
                self._end_process(number)
                if self._is_closed:
                    raise CancelledError from None
                if isinstance(error, TimeoutError) and process.has_started:
                    return Extracted(error=f"timeout: no text after {self._time_limit:g} s")
                if is_last_try and not process.has_started:
                    raise CrawlError(
                        "The process that extracts text does not start. Check the machine's free "
                        "memory, and that the package is installed with all that it requires."
                    ) from None
                if process.has_started and not process.was_killed:
                    break
            else:
                if len(document.body) > _LARGE or (result.error or "").startswith("memory:"):
                    self._end_process(number)
                return result
        return Extracted(
            error="crashed: the extraction ended its process, perhaps for lack of memory"
        )

    def _process(self, number: int) -> _Process:
        try:
            process = self._processes[number] or _Process(self._time_limit)
        except OSError as error:
            raise CrawlError(f"Cannot start a process to extract text: {error.strerror}.") from None
        with self._changed:
            self._processes[number] = process
            if self._is_closed:
                raise CancelledError
        return process

    def _end_process(self, number: int) -> None:
        process, self._processes[number] = self._processes[number], None
        if process:
            process.close()

    def close(self) -> None:
        """Cancel what is not done, and end the processes."""
        with self._changed:
            self._is_closed = True
            while self._waiting:
                self._waiting.pop()[1].cancel()
            for process in filter(None, self._processes):
                with contextlib.suppress(OSError):
                    process.kill()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
