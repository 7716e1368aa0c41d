"""A clock that only the test moves, for the Lua scripts and for Python."""

from crawler_project.frontier import acks, frontier, levels, revisits, scripts, waiters
from crawler_project.processing import context, hostcheck
from crawler_project.strategies import memory

_KEY = "test:now"
_EPOCH_MS = 1_700_000_000_000


class Clock:
    """Stands in for the module `time`, and for Redis's TIME command."""

    def __init__(self, monkeypatch, client=None):
        self.ms = 0
        self._client = client
        source = scripts.source
        stand_in = f"{{ 0, call('GET', '{_KEY}') * 1000 }}"
        monkeypatch.setattr(
            scripts, "source", lambda path: source(path).replace("call('TIME')", stand_in)
        )
        for module in (acks, frontier, levels, memory, revisits, waiters, context, hostcheck):
            monkeypatch.setattr(module, "time", self)
        scripts.script.cache_clear()
        self.advance(1000)

    def monotonic(self):
        return self.ms / 1000

    def time(self):
        return (_EPOCH_MS + self.ms) / 1000

    def advance(self, seconds):
        self.ms += round(seconds * 1000)
        if self._client:
            self._client.set(_KEY, _EPOCH_MS + self.ms)

    def close(self):
        scripts.script.cache_clear()
