"""What the pages of one worker share, so that a script or a style sheet is fetched once."""

import asyncio
import contextlib
import time
from collections.abc import Hashable, Iterator
from dataclasses import replace

from crawler_project.model.browser import Resource
from crawler_project.model.sized_cache import SizedCache

# For how many seconds a request that has used up its retries is tried only once.
_FAILED_FOR = 300.0
_ENTRY_SIZE = 1000


class ResourceCache:
    def __init__(self) -> None:
        self._kept: SizedCache[Hashable, tuple[Resource, float]] = SizedCache()
        self._failed: SizedCache[str, float] = SizedCache()
        self._loading: dict[Hashable, asyncio.Event] = {}

    def get(self, key: Hashable) -> Resource | None:
        resource, until = self._kept.get(key) or (None, 0.0)
        return resource if until > time.monotonic() else None

    def put(self, key: Hashable, resource: Resource, seconds: float, limit: int) -> None:
        headers = [pair for pair in resource.headers if pair[0].lower() != "set-cookie"]
        entry = replace(resource, headers=headers), time.monotonic() + seconds
        self._kept.put(key, entry, len(resource.body) + _ENTRY_SIZE, limit)

    async def wait_for(self, key: Hashable) -> None:
        """Wait while another page is loading this."""
        while loaded := self._loading.get(key):
            await loaded.wait()

    @contextlib.contextmanager
    def loading(self, key: Hashable) -> Iterator[None]:
        loaded = self._loading[key] = asyncio.Event()
        try:
            yield
        finally:
            del self._loading[key]
            loaded.set()

    def note_failure(self, url: str) -> None:
        self._failed.put(url.partition("?")[0], time.monotonic() + _FAILED_FOR, 1, 1000)

    def has_failed(self, url: str) -> bool:
        return (self._failed.get(url.partition("?")[0]) or 0) > time.monotonic()
