"""Which links a job follows. Its patterns are a stranger's, so they get bounded time."""

import time
from collections.abc import Sequence
from typing import Any

from crawler_project.errors import printable, require
from crawler_project.model.job import Job
from crawler_project.rules import urls

# RE2 takes time in proportion to a URL's length times the size of the compiled patterns.
MAX_PROGRAM_SIZE = 10_000
# A usual match takes microseconds. In each worker, a job's slow ones may take this long in all.
_SLOW, _SLOW_IN_ALL = 0.001, 1.0
# The name under which links are cut from then on.
SLOW_PATTERNS = "slow-patterns"


def compile_patterns(patterns: Sequence[str]) -> list[Any]:
    """Raise ValueError for a pattern that RE2 refuses, or if they are too large together."""
    if not patterns:
        return []
    require("re2", "api", "A job with includePaths or excludePaths")
    import re2

    settings = re2.Options()
    settings.log_errors, settings.never_capture, settings.max_mem = False, True, 2**20
    compiled, size = [], 0
    for pattern in patterns:
        try:
            compiled.append(re2.compile(pattern, settings))
        except re2.error as error:
            why = printable(error.args[0].decode(errors="replace"), 100)
            raise ValueError(f"RE2 refuses '{printable(pattern, 100)}' ({why})") from None
        if (size := size + compiled[-1].programsize) > MAX_PROGRAM_SIZE:
            raise ValueError(f"the patterns compile to over {MAX_PROGRAM_SIZE} instructions")
    return compiled


def page_key(job: Job, url: str) -> str:
    """Return what is equal for the URLs that the job takes for one page."""
    return urls.identity(url.partition("?")[0] if job.ignores_query else url)


def sitemap_priority(job: Job | None) -> int:
    """A map reads sitemaps first. A crawl reads them last, since it may need only a few pages."""
    return 0 if job is None else 1 if job.kind == "map" else -1


def path_of(url: str) -> str:
    return url.removeprefix(urls.origin_of(url)).partition("?")[0]


class PathFilter:
    def __init__(self, job: Job | None) -> None:
        self._full_url = bool(job and job.full_url)
        self._include = compile_patterns(job.include_paths if job else ())
        self._exclude = compile_patterns(job.exclude_paths if job else ())
        self._slow_time = 0.0

    def cut(self, url: str) -> str:
        """Return the name of the limit that stops a link, or an empty text if none does."""
        if not (self._include or self._exclude):
            return ""
        if self._slow_time > _SLOW_IN_ALL:
            return SLOW_PATTERNS
        began = time.thread_time()
        verdict = self._match(url if self._full_url else path_of(url))
        if (took := time.thread_time() - began) > _SLOW:
            self._slow_time += took
        return verdict

    def _match(self, text: str) -> str:
        if any(pattern.search(text) for pattern in self._exclude):
            return "exclude"
        is_included = not self._include or any(each.search(text) for each in self._include)
        return "" if is_included else "include"
