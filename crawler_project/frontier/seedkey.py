"""The key that users push seeds to: a list, or by scrapy-redis's settings a set or sorted set."""

from typing import Literal

from crawler_project.errors import CrawlError
from crawler_project.store.server import Command, Server

Kind = Literal["list", "set", "zset"]

_COUNT = {"list": "LLEN", "set": "SCARD", "zset": "ZCARD"}


class WrongType(CrawlError):
    """The seed key holds something else."""


class SeedKey:
    """Entries are read without being removed, so that a worker that dies loses none."""

    def __init__(self, server: Server, key: str, kind: Kind = "list") -> None:
        self.key = key
        self.kind = kind
        self._server = server

    def check(self) -> None:
        found = self._server.call(self.key, "TYPE", self.key).decode()
        if found not in (self.kind, "none"):
            raise WrongType(
                f"The seed key {self.key} is a {found}, not a {self.kind}. "
                f"Delete it (redis-cli del {self.key}) and push the seeds again."
            )

    def count(self) -> int:
        """Return how many entries wait. A key of the wrong type has none; `check` says why."""
        return self.read_count(self._server.send(self.key, [self.count_command()])[0])

    def count_command(self) -> Command:
        return _COUNT[self.kind], self.key

    def read_count(self, reply: object) -> int:
        return 0 if "WRONGTYPE" in str(reply) else int(self._server.checked(reply))

    def peek(self, most: int) -> list[bytes]:
        command: tuple[str | int, ...] = ("SRANDMEMBER", self.key, most)
        if self.kind != "set":
            command = ("LRANGE" if self.kind == "list" else "ZREVRANGE", self.key, 0, most - 1)
        entries = self._server.send(self.key, [command])[0]
        if not isinstance(entries, list):
            self.check()
        return list(self._server.checked(entries))

    def remove(self, entries: list[bytes]) -> None:
        commands: list[tuple[str | bytes | int, ...]]
        if self.kind == "list":
            commands = [("LREM", self.key, 1, entry) for entry in entries]
        else:
            commands = [("SREM" if self.kind == "set" else "ZREM", self.key, *entries)]
        for reply in self._server.send(self.key, commands):
            self._server.checked(reply)

    def push(self, entries: list[str]) -> None:
        scored = [part for entry in entries for part in ("0", entry)]
        verb = {"list": "RPUSH", "set": "SADD", "zset": "ZADD"}[self.kind]
        self._server.call(self.key, verb, self.key, *(scored if self.kind == "zset" else entries))

    def delete(self) -> None:
        self._server.call(self.key, "UNLINK", self.key)
