"""Which node has a key."""

from collections.abc import Callable
from typing import Any

import redis
from redis.crc import key_slot

Address = tuple[str, int]
# Sends one command to one node.
Ask = Callable[..., Any]


class Topology:
    """A single server."""

    def locate(self, key: str) -> Address | None:
        """Return the node's address, or None for the server that the URL names."""
        return None

    def has_replica(self, key: str) -> bool:
        return False

    def forget(self) -> None:
        """Find out afresh next time."""


def _first_answer(nodes: list[Address], ask: Ask, *command: str) -> tuple[Address, Any]:
    failure: Exception = redis.ConnectionError("no node knows the master")
    for node in list(nodes):
        try:
            if answer := ask(node, *command):
                return node, answer
        except (redis.ConnectionError, redis.TimeoutError) as error:
            failure = error
        nodes[:] = [*(other for other in nodes if other != node), node]  # ask it last next time
    raise failure


class SentinelGroup(Topology):
    def __init__(self, sentinels: list[Address], service: str, ask: Ask) -> None:
        self._sentinels = sentinels
        self._service = service
        self._ask = ask
        self._master: Address | None = None

    def locate(self, key: str) -> Address:
        master = self._master
        if master is None:
            question = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
            _, (host, port) = _first_answer(self._sentinels, self._ask, *question)
            master = self._master = host.decode(), int(port)
        return master

    def forget(self) -> None:
        self._master = None


class Cluster(Topology):
    def __init__(self, nodes: list[Address], ask: Ask) -> None:
        self._nodes = nodes
        self._ask = ask
        # For each range of slots: its master, then its replicas.
        self._owners: list[tuple[range, list[Address]]] = []

    def _owners_of(self, key: str) -> list[Address]:
        owners = self._owners or self._learn()
        slot = key_slot(key.encode())
        for slots, nodes in owners:
            if slot in slots:
                return nodes
        raise redis.ConnectionError(f"no node of the Cluster serves slot {slot}")

    def _learn(self) -> list[tuple[range, list[Address]]]:
        asked, ranges = _first_answer(self._nodes, self._ask, "CLUSTER", "SLOTS")
        self._owners = owners = [
            (range(first, last + 1), [((n[0] or b"").decode() or asked[0], n[1]) for n in nodes])
            for first, last, *nodes in ranges
        ]
        self._nodes += {node for _, nodes in owners for node in nodes} - set(self._nodes)
        return owners

    def locate(self, key: str) -> Address:
        return self._owners_of(key)[0]

    def has_replica(self, key: str) -> bool:
        return any(key_slot(key.encode()) in slots and nodes[1:] for slots, nodes in self._owners)

    def forget(self) -> None:
        self._owners = []
