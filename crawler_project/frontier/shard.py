"""One shard of a crawl: its keys, and how scripts are run on them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from crawler_project.frontier import shared_pace
from crawler_project.frontier.scripts import script
from crawler_project.store.server import Command, Full, Server, Unavailable

logger = logging.getLogger(__name__)

FORMAT = 2

Argument = str | bytes | int
# A script's name, and its arguments after the crawl's id.
Call = tuple[str, Sequence[Argument]]

# A call, and what takes its result.
Step = tuple[Call, Callable[[Any], object]]

# Every key of a shard, with its type. docs/storage.md says what each holds.
KEYS = {
    "meta": "hash",
    "seen": "hash",
    "recent": "zset",
    "requeued": "set",
    "queue": "zset",
    "deeper": "zset",
    "deeper_seen": "hash",
    "hosts": "hash",
    "ready": "zset",
    "domains": "hash",
    "waiting_hosts": "zset",
    "leases": "hash",
    "deadlines": "zset",
    "delayed": "zset",
    "robots": "hash",
    "records": "stream",
    "replaced": "hash",
    "latest": "hash",
    "before": "hash",
    "failed": "list",
    "items": "stream",
    "failed_items": "hash",
    "failed_redirects": "hash",
    "warnings": "hash",
    "counters": "hash",
    "found": "stream",
    "held": "hash",
    "answers": "hash",
    "transit": "list",
    "trap_scores": "hash",
    "trap_marks": "string",
    "trap_names": "set",
    "trap_links": "zset",
    "trap_counts": "zset",
    "render_kinds": "hash",
    "originals": "hash",
    "visits": "hash",
    "due": "zset",
    "failing": "hash",
    "lastmods": "hash",
    "superseded": "zset",
    "readers": "hash",
    # Only where the crawl cannot use those that all crawls share.
    **dict.fromkeys(shared_pace.NAMES, "hash"),
    # In the home shard only.
    "options": "hash",
    "scope": "list",
    "cookies": "hash",
    "cookie_versions": "zset",
    "proxies": "hash",
    "proxy_counts": "hash",
    "proxy_sessions": "hash",
    "session": "hash",
    "workers": "hash",
    "refused": "list",
    "feeds": "zset",
    "budget": "hash",
    "producer": "hash",
    "bloom": "string",
}

_REPLICA_WAIT_MS = 1000
# The scripts of a usual round trip. None reads from Redis what one before it has yet to save.
_JOINABLE = frozenset(
    {"cookie_changes", "observe", "commit", "commit_detailed", "host_checked", "start", "lease"}
)


def shard_tag(prefix: str, first_slot: int, index: int, shards: int) -> str:
    """Return a hash tag such that the shards lie evenly over a Cluster's slots."""
    width = REDIS_CLUSTER_HASH_SLOTS // shards
    start = first_slot + index * width
    tags = (f"{prefix}/{index}/{salt}" for salt in count())
    return next(
        tag
        for tag in tags
        if (key_slot(tag.encode()) - start) % REDIS_CLUSTER_HASH_SLOTS < width // 2
    )


class Shard:
    def __init__(
        self, server: Server, name: str, tag: str, index: int = 0, is_common: bool = False
    ) -> None:
        """`is_common` says that other crawls use the same tag for the same hosts."""
        self.common_tag = tag if is_common else ""
        self.server = server
        self.index = index
        self.crawl_id = ""
        self._prefix = f"{name}:{{{tag}}}"
        # The one key whose name no format will change: it says which format the rest has.
        self._meta = f"{self._prefix}:meta"
        self._heads: dict[str, list[Argument]] = {}
        # For each script, the server's `breaks` when its text was last sent.
        self._sent_whole: dict[str, int] = {}

    def key(self, name: str, stored_format: int = FORMAT) -> str:
        return self._meta if name == "meta" else f"{self._prefix}:v{stored_format}:{name}"

    def shared_key(self, name: str) -> str | None:
        """Return the key that all crawls use in place of one of `KEYS`, if there is one."""
        is_shared = name in shared_pace.NAMES
        return shared_pace.shared_key(self.server, name, self.common_tag) if is_shared else None

    def command(self, verb: str, key: str, *arguments: Argument) -> Any:
        """Run one Redis command on one of the shard's keys."""
        return self.server.call(self._meta, verb, self.key(key), *arguments)

    def commands(self, commands: Sequence[Command]) -> list[Any]:
        return [self.server.checked(reply) for reply in self.server.send(self._meta, commands)]

    def run(self, name: str, *arguments: Argument, durable: bool = False) -> Any:
        return next(self.run_all([(name, arguments)], durable))

    def run_all(self, calls: Sequence[Call], durable: bool = False) -> Iterator[Any]:
        """Run scripts in one round trip. A script's error is raised in place of its result.

        With `durable`, wait until a replica has the writes, if the node has one and
        allows WAIT.
        """
        commands: list[Command] = [
            [*self._head(name), self.crawl_id, *arguments] for name, arguments in calls
        ]
        breaks = self.server.breaks
        if len(calls) > 1:  # a script that Redis lacks would run last, so send its text at first
            for n, (name, _) in enumerate(calls):
                if self._sent_whole.get(name) != breaks:
                    commands[n] = ["EVAL", script(name).text, *commands[n][2:]]
                    self._sent_whole[name] = breaks
        replies = self._send(commands, durable)
        for (name, _), command, reply in zip(calls, commands, replies, strict=True):
            if isinstance(reply, redis.exceptions.NoScriptError):
                whole = ["EVAL", script(name).text, *command[2:]]
                reply = self._send([whole], durable)[0]
            yield self.server.checked(reply)

    def run_joined(self, calls: Sequence[Call]) -> Iterator[Any]:
        """Like `run_all`, but join the calls at the end in one script where that can be done."""
        first = len(calls)
        while first and calls[first - 1][0] in _JOINABLE:
            first -= 1
        names = [name for name, _ in calls[first:]]
        if len(set(names)) < max(2, len(names)):
            yield from self.run_all(calls)
            return
        joined: list[Argument] = []
        for _, arguments in calls[first:]:
            joined.append(len(arguments))
            joined += arguments
        results = self.run_all([*calls[:first], ("+".join(names), joined)])
        yield from islice(results, first)
        try:
            parts = next(results)
        except Full:  # alone, the acks get through
            parts = self.run_all(calls[first:])
        yield from parts

    def _send(self, commands: list[Command], durable: bool) -> list[Any]:
        if not (durable and self.server.can_wait and self.server.has_replica(self._meta)):
            return self.server.send(self._meta, commands)
        mark = ["EVAL", script("mark").text, *self._head("mark")[2:]]
        *replies, marked, replicas = self.server.send(
            self._meta, [*commands, mark, ("WAIT", 1, _REPLICA_WAIT_MS)]
        )
        self.server.checked(marked)
        if warning := self.server.note_wait_reply(replicas):
            logger.info(warning)  # `health.risks` is the warning for a run and its workers
        elif not replicas:
            raise Unavailable(f"A replica of Redis at {self.server.name} does not keep up.")
        return replies

    def _head(self, name: str) -> list[Argument]:
        if name not in self._heads:
            keys = [(self.shared_key(key) or self.key(key)).encode() for key in script(name).keys]
            self._heads[name] = [b"EVALSHA", script(name).sha.encode(), b"%d" % len(keys), *keys]
        return self._heads[name]

    def delete(self) -> None:
        self.server.call(self._meta, "UNLINK", *map(self.key, KEYS))
