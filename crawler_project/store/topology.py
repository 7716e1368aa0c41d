"""Which node has a key."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import redis
from redis.crc import key_slot

Address = tuple[str, int]
# Sends one command to one node.
Ask = Callable[..., Any]
# For each range of slots: its master, then its replicas.
Owners = list[tuple[range, list[Address]]]
View = TypeVar("View")

_FRESH_FOR = 1.0
_LEAVE_SILENT_NODES_FOR = 30.0


class Topology:
    """A single server."""

    def locate(self, key: str) -> Address | None:
        """Return the node's address, or None for the server that the URL names."""
        return None

    def has_replica(self, key: str) -> bool:
        """Whether a write to `key` should wait for a replica."""
        return False

    def forget(self) -> None:
        """Find out afresh next time."""


class _Group(Topology, ABC, Generic[View]):
    """Nodes whose roles change. They are asked again every second, as no error need say so."""

    def __init__(self, nodes: list[Address], ask: Ask) -> None:
        self._nodes = nodes
        self._ask = ask
        self._known: View | None = None
        self._stale_at = 0.0

    @abstractmethod
    def _learn(self) -> View: ...

    def _view(self) -> View:
        view = self._known
        if view is None:
            view = self._known = self._learn()
            self._stale_at = time.monotonic() + _FRESH_FOR
        elif time.monotonic() > self._stale_at:
            # Set first, so that other threads do not ask too. With no answer, the old view holds.
            self._stale_at = time.monotonic() + _LEAVE_SILENT_NODES_FOR
            with contextlib.suppress(redis.RedisError):
                view = self._known = self._learn()
                self._stale_at = time.monotonic() + _FRESH_FOR
        return view

    def forget(self) -> None:
        self._known = None

    def _first_answer(self, *command: str) -> tuple[Address, Any]:
        """Return the first node that has an answer, with it; or else a node that has none."""
        failure: Exception = redis.ConnectionError()
        ignorant = None
        for node in self._nodes:
            try:
                if answer := self._ask(node, *command):
                    return node, answer
                ignorant = node
            except (redis.ConnectionError, redis.TimeoutError) as error:
                failure = error
            self._nodes = [*(other for other in self._nodes if other != node), node]
        if ignorant:
            return ignorant, []
        raise failure


class SentinelGroup(_Group[Address]):
    def __init__(self, sentinels: list[Address], service: str, ask: Ask) -> None:
        super().__init__(sentinels, ask)
        self._service = service

    def _learn(self) -> Address:
        _, master = self._first_answer("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
        if not master:
            raise redis.ConnectionError(f"no Sentinel knows a master named {self._service!r}")
        return master[0].decode(), int(master[1])

    def locate(self, key: str) -> Address:
        before, master = self._known, self._view()
        # A master that was replaced goes on taking writes for a while, and they are all lost.
        if before and master != before:
            raise redis.ConnectionError("the master has changed")
        return master


class Cluster(_Group[Owners]):
    def _learn(self) -> Owners:
        asked, ranges = self._first_answer("CLUSTER", "SLOTS")
        owners = [
            (range(first, last + 1), [((n[0] or b"").decode() or asked[0], n[1]) for n in nodes])
            for first, last, *nodes in ranges
        ]
        found = [node for _, nodes in owners for node in nodes]
        self._nodes = list(dict.fromkeys(self._nodes + found))
        return owners

    def _owners_of(self, key: str) -> list[Address]:
        slot = key_slot(key.encode())
        for slots, nodes in self._view():
            if slot in slots:
                return nodes
        raise redis.ConnectionError(f"no node of the Cluster serves slot {slot}")

    def locate(self, key: str) -> Address:
        return self._owners_of(key)[0]

    def has_replica(self, key: str) -> bool:
        return len(self._owners_of(key)) > 1
