"""Starting a process quickly."""

import contextlib
import gc
import re
from collections.abc import Iterator
from typing import Any, AnyStr, cast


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


class _LazyPattern:
    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, value := getattr(re.compile(*self._arguments), name))
        return value


def lazy_pattern(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile` for a pattern that most crawls never use: it is compiled at its first use.

    Call its methods. The functions of `re` do not take it.
    """
    return cast(re.Pattern[AnyStr], _LazyPattern(pattern, flags))
