"""The cookie jars that all workers share."""

import threading
from collections.abc import Iterable

from crawler_project.frontier.shard import Shard
from crawler_project.rules.cookies import Cookie, Jar, Jars

_AT_ONCE = 50


class SharedJars(Jars):
    """One worker's copy of the jars in Redis.

    A cookie that is stored here is used by this worker at once. `flush` sends it to
    Redis, which is done before any commit, so a page's links find its cookies.
    """

    def __init__(self, home: Shard) -> None:
        super().__init__()
        self._home = home
        # Counts the changes to all jars in Redis.
        self.version = 0
        # For each jar, the version at which it was read.
        self._read_at: dict[str, int] = {}
        self._size = 0
        self._unsent: list[tuple[str, Cookie]] = []
        # Held during calls to Redis. `store` does not take it, and so never waits for Redis.
        self._redis_lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self.version or self._jars)

    def follow(self, version: int, most_size: int) -> None:
        """Note the version that Redis has. Drop the copies if they take over `most_size` bytes."""
        if version < self.version or self._size > most_size:
            self.forget()
        self.version = version

    def forget(self) -> None:
        with self._lock:
            self._read_at, self._size = {}, 0
            self._jars = {key: self._jars[key] for key, _ in self._unsent}

    def cached(self, key: str, version: int) -> Jar | None:
        """Return the jar, unless Redis must be asked for it first."""
        with self._lock:
            return super().get(key) if self._read_at.get(key, 0) >= version else None

    def get(self, key: str, version: int = 0) -> Jar:
        while (jar := self.cached(key, min(version, self.version))) is None:
            self.load([key])
        return jar

    def load(self, keys: Iterable[str]) -> None:
        """Read those of these jars whose copies are not current."""
        with self._redis_lock:
            version = self.version
            if not (stale := [key for key in set(keys) if self._read_at.get(key, 0) < version]):
                return
            stored = self._home.command("HMGET", "cookies", *stale)
            with self._lock:
                for key, lines in zip(stale, stored, strict=True):
                    unsent = [cookie for jar, cookie in self._unsent if jar == key]
                    self._keep(key, Jar((lines or b"").decode()).updated(unsent))
                    self._read_at[key] = version

    def store(self, key: str, cookies: list[Cookie]) -> None:
        with self._lock:
            self._keep(key, super().get(key).updated(cookies))
            self._unsent += [(key, cookie) for cookie in cookies]

    def _keep(self, key: str, jar: Jar) -> None:
        old, self._jars[key] = self._jars.get(key), jar
        self._size += jar.size - (old.size if old else 0)

    def flush(self) -> None:
        while self._unsent:
            with self._redis_lock:
                some = self._unsent[:_AT_ONCE]
                self._home.run("cookies", *(p for key, c in some for p in (key, c.line())))
                with self._lock:
                    del self._unsent[: len(some)]
