"""The process in which a worker has text extracted. `processing/extractor.py` starts it.

Its arguments are a socket, which carries pickled documents and results, and the time limit.
Its standard input is a pipe that closes when the worker ends, however it ends.
"""

import contextlib
import fcntl
import gc
import math
import os
import pickle
import resource
import signal
import sys

from crawler_project.extract.job_content import extract_content
from crawler_project.extract.text import extract_text
from crawler_project.model.text import Document, Extracted
from crawler_project.rules.documents import memory_limit


def _end_with_the_worker() -> None:
    """Have the closing pipe send SIGIO, which on Linux ends even a call into a C library."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def _limit(kind: int, value: int) -> None:
    with contextlib.suppress(ValueError, OSError):  # the system's own limit is lower
        resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))


def _extract(document: Document) -> Extracted:
    limit = memory_limit(document.memory)
    _limit(resource.RLIMIT_DATA, limit)
    try:
        if document.content:
            return extract_content(document, document.content)
        return extract_text(document)
    except MemoryError:
        pass  # the traceback holds the memory until this block is left
    except Exception as error:
        return Extracted(error=f"crashed: the extraction raised {type(error).__name__}")
    return Extracted(error=f"memory: the extraction needs over {limit >> 20} MiB (--memory)")


def main(descriptor: int, seconds: float) -> None:
    _end_with_the_worker()
    _limit(resource.RLIMIT_CORE, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    gc.disable()  # nearly all objects live until their document is done
    with os.fdopen(descriptor, "rb") as documents, os.fdopen(os.dup(descriptor), "wb") as results:
        result = Extracted()  # the first one says that the process has started
        while True:
            pickle.dump(result, results)
            results.flush()
            signal.alarm(0)
            gc.collect(0)
            document = pickle.load(documents)
            # The worker keeps the time. This is for one that is frozen, or gone without SIGIO.
            signal.alarm(math.ceil(seconds) + 1)
            result = _extract(document)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        main(int(sys.argv[1]), float(sys.argv[2]))
