"""The cookie jars that all workers share."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from crawler_project.frontier.shard import Argument, Call, Shard, Step
from crawler_project.rules.cookies import Cookie, Jar, Jars

# Each one rewrites its jar, which takes a quarter of a millisecond if that is full.
_AT_ONCE = 16
# In place of a session's number, for a cookie that has nothing to do with a login.
ANY_SESSION = -1


class SharedJars(Jars):
    """One worker's copy of the jars in Redis.

    A cookie that is stored here is used by this worker at once. It reaches Redis before the
    next commit, so a page's links find its cookies. The jars that have changed come back with
    the next leases. `cached`, `get` and `store` may be called from any thread.
    """

    def __init__(self, home: Shard) -> None:
        super().__init__()
        self._home = home
        # Counts the changes to all jars in Redis. The copies are at least this new.
        self.version = 0
        # The session that the copies belong to. It grows with each login.
        self.session = 0
        # The size of each copy. Other jars must be read first, unless there are no others.
        self._sizes: dict[str, int] = {}
        self._size = 0
        self._has_all = True
        self._unsent: list[tuple[str, Cookie, int]] = []

    def __bool__(self) -> bool:
        return bool(self.version or self._jars)

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def cached(self, key: str) -> Jar | None:
        """Return the jar, unless Redis must be asked for it first."""
        with self._lock:
            return super().get(key) if self._has_all or key in self._sizes else None

    def get(self, key: str) -> Jar:
        while (jar := self.cached(key)) is None:
            self.load([key])
        return jar

    def load(self, keys: Iterable[str]) -> None:
        """Read those of these jars of which there is no copy."""
        sizes = self._sizes
        if self._has_all or not (missing := [key for key in set(keys) if key not in sizes]):
            return
        stored = self._home.command("HMGET", "cookies", *missing)
        with self._lock:
            for key, lines in zip(missing, stored, strict=True):
                if sizes is self._sizes and key not in sizes:  # or a newer copy came meanwhile
                    self._keep(key, lines or b"")

    def store(self, key: str, cookies: list[Cookie], session: int = ANY_SESSION) -> None:
        """Cookies that answer a request of an earlier `session` are dropped."""
        with self._lock:
            if session in (ANY_SESSION, self.session):
                self._jars[key] = super().get(key).updated(cookies)
                self._unsent += [(key, cookie, session) for cookie in cookies]

    def round_trip(self) -> tuple[list[Call], Step]:
        """Return the calls that store the unsent cookies, and the step that reads the changes."""
        unsent: list[Argument] = []
        for key, cookie, session in self._unsent.copy():
            unsent += key, cookie.line(), session
        starts = range(0, len(unsent), 3 * _AT_ONCE)
        writes: list[Call] = [("cookies", unsent[at : at + 3 * _AT_ONCE]) for at in starts]
        return writes, (("cookie_changes", [self.version]), partial(self._take, len(unsent) // 3))

    def sync(self) -> None:
        """Do that in a round trip of its own."""
        writes, (read, take) = self.round_trip()
        take(list(self._home.run_all([*writes, read]))[-1])

    def _take(self, sent: int, result: list[Any]) -> None:
        version, session, is_complete, *flat = result
        with self._lock:
            self._unsent = [
                each for each in self._unsent[sent:] if each[2] in (ANY_SESSION, session)
            ]
            if not is_complete:
                self._forget()
            for key, lines in zip(flat[::2], flat[1::2], strict=True):
                self._keep(key.decode(), lines)
            self.version, self.session = version, session

    def _keep(self, key: str, lines: bytes) -> None:
        unsent = [cookie for jar, cookie, _ in self._unsent if jar == key]
        jar = Jar(lines.decode())
        self._jars[key] = jar.updated(unsent) if unsent else jar
        self._size += jar.size - self._sizes.get(key, 0)
        self._sizes[key] = jar.size

    def limit(self, most_size: int) -> None:
        """Drop the copies if they take over `most_size` bytes. They are read again as needed."""
        if self._size > most_size:
            self.forget()

    def forget(self) -> None:
        with self._lock:
            self._forget()

    def _forget(self) -> None:
        self._sizes, self._size, self._has_all = {}, 0, False
        self._jars = {key: self._jars[key] for key, *_ in self._unsent}
