"""Find the master that holds a key, with redis-py's Sentinel and Cluster discovery.

redis-py looks for a new master only after an error. A replaced master that still answers
gives no error, and every write to it is lost. So the lookup is repeated here every second.
"""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import redis
from redis.cluster import ClusterNode, NodesManager
from redis.crc import key_slot
from redis.exceptions import RedisClusterException
from redis.sentinel import MasterNotFoundError, Sentinel

from crawler_project.store.urls import Address, GroupUrl

_REFRESH_INTERVAL = 1.0
_REFRESH_INTERVAL_AFTER_FAILURE = 30.0
# Short, because another Sentinel or node can answer instead.
_DISCOVERY_TIMEOUTS = {"socket_timeout": 1.0, "socket_connect_timeout": 1.0}


class SentinelLoginError(redis.AuthenticationError):
    """A Sentinel, and not the master, refused the user or password."""


class Sentinels(Sentinel):
    """redis-py's Sentinel client for a group URL. `options` are the master's connection options."""

    def __init__(self, group: GroupUrl, options: dict[str, Any]) -> None:
        shared = {
            name: value
            for name, value in options.items()
            if name.startswith("ssl_")
            or (name == "credential_provider" and not group.sentinel_login)
        }
        own = {"ssl": group.uses_tls, "protocol": 2}
        super().__init__(
            group.nodes, sentinel_kwargs=shared | own | group.sentinel_login | _DISCOVERY_TIMEOUTS
        )

    def discover_master(self, service_name: str) -> Address:
        """Return the master's address, from the first Sentinel that knows it.

        redis-py's version reads SENTINEL MASTERS, which names the old master until every
        replica has been reconfigured. It also reports a wrong password as "no master found".
        """
        failure: Exception | None = None
        answered = False
        for sentinel in self.sentinels:
            try:
                found = sentinel.execute_command(  # type: ignore[no-untyped-call]
                    "SENTINEL", "GET-MASTER-ADDR-BY-NAME", service_name
                )
            except redis.AuthenticationError as error:
                raise SentinelLoginError(f"A Sentinel refused the login: {error}") from None
            except (redis.ConnectionError, redis.TimeoutError) as error:
                failure = error
                continue
            if found:
                others = [other for other in self.sentinels if other is not sentinel]
                self.sentinels = [sentinel, *others]
                return found[0].decode(), int(found[1])
            answered = True
        if failure and not answered:
            raise failure
        raise MasterNotFoundError(f"no Sentinel knows a master named {service_name!r}")


class Topology:
    """A single server. Subclasses cover a Sentinel group and a Cluster."""

    def locate(self, key: str) -> Address | None:
        """Return the master's address, or None for the server that the URL names."""
        return None

    def has_replica(self, key: str) -> bool:
        """Whether a write to `key` should wait for a replica."""
        return False

    def invalidate(self) -> None:
        """Make the next lookup ask the servers."""

    def close(self) -> None:
        """Close the connections used for discovery. The next lookup opens them again."""


class _Group(Topology, ABC):
    """Servers whose roles change. `on_failover` is called when a master has been replaced."""

    def __init__(self, on_failover: Callable[[], None]) -> None:
        self._on_failover = on_failover
        self._masters: set[Address] = set()
        self._is_valid = False
        self._refresh_at = 0.0

    @abstractmethod
    def _discover(self) -> set[Address]:
        """Ask the servers, and return the addresses of all masters."""

    def _refresh_if_due(self) -> None:
        if not self._is_valid:
            self._refresh()
        elif time.monotonic() > self._refresh_at:
            # Set first, so that other threads do not ask too. A failure keeps the old masters.
            self._refresh_at = time.monotonic() + _REFRESH_INTERVAL_AFTER_FAILURE
            with contextlib.suppress(redis.RedisError):
                self._refresh()

    def _refresh(self) -> None:
        before, self._masters = self._masters, self._discover()
        self._is_valid, self._refresh_at = True, time.monotonic() + _REFRESH_INTERVAL
        if before - self._masters:
            self._on_failover()

    def invalidate(self) -> None:
        self._is_valid = False


class SentinelGroup(_Group):
    """One master, named by the Sentinels."""

    def __init__(
        self, group: GroupUrl, options: dict[str, Any], on_failover: Callable[[], None]
    ) -> None:
        super().__init__(on_failover)
        self._master_name = group.master_name
        self._sentinels = Sentinels(group, options)

    def _discover(self) -> set[Address]:
        return {self._sentinels.discover_master(self._master_name)}

    def locate(self, key: str) -> Address:
        self._refresh_if_due()
        (master,) = self._masters
        return master

    def close(self) -> None:
        self._sentinels.close()


class Cluster(_Group):
    """A master for each slot, from the slot table of redis-py's NodesManager."""

    def __init__(
        self, group: GroupUrl, options: dict[str, Any], on_failover: Callable[[], None]
    ) -> None:
        super().__init__(on_failover)
        self._startup_nodes = group.nodes
        self._options: dict[str, Any] = options | _DISCOVERY_TIMEOUTS
        del self._options["host"]
        self._options.pop("port", None)
        self._manager: NodesManager | None = None

    def _discover(self) -> set[Address]:
        try:
            if self._manager is None:  # its constructor connects
                nodes = [ClusterNode(*node) for node in self._startup_nodes]  # type: ignore[no-untyped-call]
                self._manager = NodesManager(nodes, **self._options)
            else:
                # The URL's host names may still resolve after every node's address has changed.
                self._manager.initialize(additional_startup_nodes_info=self._startup_nodes)
        except RedisClusterException as error:
            raise _original_error(error) from None
        except IndexError:  # how NodesManager fails on an empty slot table
            raise redis.ConnectionError("no node of the Cluster serves a slot") from None
        masters = self._manager.get_nodes_by_server_type("primary")
        return {(node.host, node.port) for node in masters}

    def _nodes_for(self, key: str) -> list[ClusterNode]:
        """Return the master of the key's slot, then its replicas."""
        self._refresh_if_due()
        slot = key_slot(key.encode())
        if self._manager and (nodes := self._manager.slots_cache.get(slot)):
            return nodes
        raise redis.ConnectionError(f"no node of the Cluster serves slot {slot}")

    def locate(self, key: str) -> Address:
        master = self._nodes_for(key)[0]
        return master.host, master.port

    def has_replica(self, key: str) -> bool:
        return len(self._nodes_for(key)) > 1

    def close(self) -> None:
        if self._manager:
            self._manager.close()


def _original_error(error: RedisClusterException) -> redis.RedisError:
    """Return the node's error that redis-py wrapped, such as a refused connection or login."""
    cause: BaseException | None = error
    while isinstance(cause, RedisClusterException):
        cause = cause.__cause__ or cause.__context__
    return cause if isinstance(cause, redis.RedisError) else redis.ConnectionError(str(error))
