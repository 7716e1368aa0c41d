"""Starting a process quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """What imports create lives as long as the process, so the garbage collector can skip it.

    That saves about a third of their time, and most of the time that exiting takes.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
