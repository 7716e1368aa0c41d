"""Send commands to a single Redis, a Sentinel group or a Cluster, and explain its errors."""

import contextlib
import re
import socket
import time
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import parse_qs, urlsplit

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection
from redis.retry import Retry

from crawler_project.errors import CrawlError, printable
from crawler_project.store.clients import GroupRedis, with_tls_defaults
from crawler_project.store.socket_folder import SocketFolder
from crawler_project.store.topology import Cluster, SentinelGroup, SentinelLoginError, Topology
from crawler_project.store.urls import Address, invalid_url, parse_group_url
from crawler_project.store.urls import names_a_group as names_a_group

Command = Sequence[str | bytes | int]

DEFAULT_URL = "redis://localhost:6379"
TIMEOUT = 5.0

_RESTART_POLL = 0.05
# Most slot migrations end within these delays, and then the user sees no warning.
_MIGRATION_RETRY_DELAYS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
# Before version 7, an error inside a script has its code in the middle of the text.
_TRANSIENT_TEXT = re.compile(
    r"(?:^| -)(?:LOADING|BUSY|MASTERDOWN|MISCONF|NOREPLICAS|CLUSTERDOWN|READONLY|UNBLOCKED) "
    r"|^WAIT cannot be used with"
)
# Asking first keeps a refusal out of the administrator's ACL log.
_MAY_RUN = "return not rawget(redis, 'acl_check_cmd') or redis.acl_check_cmd(unpack(ARGV))"
_CLIENT_ERRORS = (redis.RedisError, OSError)
_TRANSIENT_ERRORS = (
    redis.exceptions.ReadOnlyError,
    redis.exceptions.AskError,
    redis.exceptions.TryAgainError,
    redis.exceptions.ClusterDownError,
)


class Unavailable(CrawlError):
    """Redis cannot serve commands now. The same call may work later."""


class Full(Unavailable):
    """Redis has reached its maxmemory."""


class Gone(CrawlError):
    """The crawl that this process belongs to is no longer in Redis."""


class Server:
    """The crawl's connection to Redis. It connects on first use, and is thread-safe.

    `params` are arguments of `redis.Redis`, and the URL outranks them.
    """

    def __init__(self, url: str | None, **params: Any) -> None:
        where = url or f"redis://{params.get('host', 'localhost')}:{params.get('port', 6379)}"
        self.name = printable(where)
        # How many shards a new crawl gets.
        self.shards = 1
        # Increases whenever Redis may have lost writes that it had confirmed.
        self.breaks = 0
        # False once Redis has refused WAIT, as some managed services do.
        self.can_wait = True
        self._topology = Topology()
        # Not redis-py's ConnectionPool. That silently replaces a closed connection, so `breaks`
        # would miss a restart of Redis, and it takes about 15% more CPU for a round trip.
        self._idle: dict[Address | None, list[AbstractConnection]] = {}
        try:
            group = parse_group_url(where)
            pool = _configured_pool(group.node_url if group else url, params)
            self._connection_class = pool.connection_class
            self._options: dict[str, Any] = pool.connection_kwargs | {"decode_responses": False}
            path = self._options.get("path")
            self._embedded = SocketFolder.of_socket(path) if path else None
            self._new_connection(None)  # checks the options, and does not connect
            if group:
                self.shards = group.shards
                topology = Cluster if group.is_cluster else SentinelGroup
                options = self._options | {"connection_class": self._connection_class}
                self._topology = topology(group, options, self._note_break)
        except (ValueError, TypeError) as error:
            raise invalid_url(where, error) from None

    @property
    def is_cluster(self) -> bool:
        return isinstance(self._topology, Cluster)

    def note_wait_reply(self, reply: Any) -> str:
        """Return a warning if Redis refuses WAIT for good. Raise Unavailable if only for now."""
        try:
            self.checked(reply)
        except Unavailable:
            raise
        except CrawlError:
            self.can_wait = False
            return (
                f"Redis at {self.name} does not allow WAIT, so the crawl goes on without waiting "
                "for replicas. A failover can then repeat drained items, and lose links between "
                "shards unless the crawl was created with ?shards=1 in the URL."
            )
        return ""

    def allows(self, key: str, *command: str) -> bool:
        """Whether the user may run a command. Redis 6.2 cannot be asked, and says yes to all."""
        return bool(self.call(key, "EVAL", _MAY_RUN, 0, *command))

    def has_replica(self, key: str) -> bool:
        """Whether `key` is on a Cluster's master that has a replica."""
        try:
            return self._topology.has_replica(key)
        except _CLIENT_ERRORS as error:
            raise self._fail(error) from None

    def one_for_each_node(self, keys: Iterable[str]) -> list[str]:
        """Return one of the keys for each master that holds any of them."""
        listed = list(keys)
        return [listed[positions[-1]] for positions in self.by_node(listed)]

    def by_node(self, keys: Sequence[str]) -> list[list[int]]:
        """Return the positions of the keys, in one list for each master that holds any."""
        nodes: dict[Address | None, list[int]] = {}
        try:
            for position, key in enumerate(keys):
                nodes.setdefault(self._topology.locate(key), []).append(position)
        except _CLIENT_ERRORS as error:
            raise self._fail(error) from None
        return list(nodes.values())

    def call(self, key: str, *command: str | bytes | int) -> Any:
        """Send one command to the master that holds `key`. Return its reply, or raise."""
        return self.checked(self.send(key, [command])[0])

    def send(self, key: str, commands: Sequence[Command]) -> list[Any]:
        """Send commands in one round trip, on one connection, to the master that holds `key`.

        The commands must be safe to repeat. A command's error is returned in place of its
        reply; pass each reply to `checked`.
        """
        try:
            replies = self._send_with_retry(key, commands)
            for delay in _MIGRATION_RETRY_DELAYS:
                if not any(map(_is_migrating, replies)):
                    break
                time.sleep(delay)
                replies = self._send_with_retry(key, commands)
        except _CLIENT_ERRORS as error:
            raise self._fail(error) from None
        return replies

    def checked(self, reply: Any) -> Any:
        """Return a reply from `send`, or raise a CrawlError if it is an error."""
        if not isinstance(reply, redis.ResponseError):
            return reply
        error = self._explain(reply)
        if isinstance(error, Unavailable) and not isinstance(error, Full):
            self._reset()
        raise error

    def close(self) -> None:
        """Close the connections. A later command opens new ones."""
        self._close_idle()
        self._topology.close()

    def _send_with_retry(self, key: str, commands: Sequence[Command]) -> list[Any]:
        """Send the commands, and once more after a lost connection or a MOVED reply."""
        try:
            replies = self._round_trip(key, commands)
            if not any(isinstance(reply, redis.exceptions.MovedError) for reply in replies):
                return replies
        except redis.AuthenticationError:
            raise
        except redis.ConnectionError:
            pass  # Redis may only have closed an idle connection
        self._reset()
        if self._embedded:
            return self._send_after_restart(self._embedded, key, commands)
        return self._round_trip(key, commands)

    def _send_after_restart(
        self, folder: SocketFolder, key: str, commands: Sequence[Command]
    ) -> list[Any]:
        """Wait for the embedded Redis, so that its restart fails no command."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            try:
                return self._round_trip(key, commands)
            except redis.ConnectionError:
                if failure := folder.failure():
                    raise CrawlError(failure) from None
                if time.monotonic() > deadline:
                    raise
            self._reset()
            time.sleep(_RESTART_POLL)

    def _round_trip(self, key: str, commands: Sequence[Command]) -> list[Any]:
        # Not a redis-py pipeline: a Cluster's sends WAIT to another node than the writes,
        # and a single server's takes about 60% more CPU for a round trip.
        address = self._topology.locate(key)
        idle = self._idle.setdefault(address, [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = self._new_connection(address)
        replies = []
        # redis-py would first encode each argument in Python, which is a third of a round trip.
        packed = b"".join([hiredis.pack_command(tuple(command)) for command in commands])  # type: ignore[arg-type]
        connection.send_packed_command([packed])  # type: ignore[no-untyped-call]
        for _ in commands:
            try:
                replies.append(connection.read_response())
            except redis.ResponseError as error:
                replies.append(error)
        idle.append(connection)
        return replies

    def _new_connection(self, address: Address | None) -> AbstractConnection:
        node: dict[str, Any] = {"host": address[0], "port": address[1]} if address else {}
        connection: AbstractConnection = self._connection_class(**self._options | node)
        if isinstance(connection, redis.Connection) and hasattr(socket, "TCP_USER_TIMEOUT"):
            # Without this, the kernel delivers a timed-out command when a partition ends,
            # possibly long after its retry and the commands that followed it.
            limit = {socket.TCP_USER_TIMEOUT: int((connection.socket_timeout or 0) * 1000)}
            connection.socket_keepalive = True
            connection.socket_keepalive_options = limit | dict(connection.socket_keepalive_options)
        return connection

    def _fail(self, error: Exception) -> CrawlError:
        """Reset the connections, and return the error to raise."""
        self._reset()
        return self._explain(error)

    def _reset(self) -> None:
        self._topology.invalidate()
        self._note_break()

    def _note_break(self) -> None:
        self.breaks += 1
        self._close_idle()

    def _close_idle(self) -> None:
        # A connection in use returns to its old list, and is closed when that list is collected.
        old, self._idle = self._idle, {}
        for idle in list(old.values()):
            with contextlib.suppress(IndexError):
                while True:
                    idle.pop().disconnect()  # type: ignore[no-untyped-call]

    def _explain(self, error: Exception) -> CrawlError:
        """Turn redis-py's error into one line that says what to do, without a password."""
        text = printable(str(error))
        if isinstance(error, SentinelLoginError):
            return CrawlError(
                f"The Sentinels of {self.name} want another user or password. "
                "Give them at the URL's end, as sentinel_username and sentinel_password."
            )
        if isinstance(error, redis.AuthenticationError) or "WRONGPASS" in text:
            return CrawlError(
                f"Redis at {self.name} wants another user or password. "
                "Give them in the URL: redis://user:password@host:6379."
            )
        if isinstance(error, redis.exceptions.NoPermissionError) and "'cluster" in text:
            return CrawlError(
                f"The user of {self.name} may not read the Cluster's slot table. "
                "Allow that on each node: ACL SETUSER NAME '+cluster|slots'"
            )
        if "GONE the crawl" in text:
            return Gone(
                f"The crawl's state is gone from {self.name}: it was reset, or Redis lost it."
            )
        if isinstance(error, redis.exceptions.OutOfMemoryError) or "OOM command" in text:
            return Full(
                f"Redis at {self.name} is full (maxmemory). Give it more memory, "
                "or move the records out with `crawler export --follow --drain`."
            )
        if isinstance(error, redis.exceptions.MovedError) and not self.is_cluster:
            return CrawlError(f"Redis at {self.name} is a Cluster: name it with redis+cluster://.")
        if isinstance(error, _TRANSIENT_ERRORS) or _TRANSIENT_TEXT.search(text):
            cause = "a slot is being moved" if _is_migrating(error) else _without_script(text)
            return Unavailable(f"Redis at {self.name} cannot serve just now ({cause}).")
        if isinstance(error, redis.ResponseError):
            return CrawlError(f"Redis at {self.name} refused a command: {_without_script(text)}.")
        cause = re.sub(r"^Error -?\d+ [^ ]+ (?:to|from) \S+ ", "", text).rstrip(".")
        return Unavailable(f"Cannot reach Redis at {self.name} ({cause[:1].lower()}{cause[1:]}).")


def _configured_pool(url: str | None, params: dict[str, Any]) -> Any:
    """Let redis-py, or the user's `redis_cls`, turn the URL and `params` into a pool's options."""
    params = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT} | params
    params = with_tls_defaults(url, params)
    client_class = params.pop("redis_cls", redis.Redis)
    if client_class is GroupRedis:  # it would hide a malformed URL until the first command
        client_class = redis.Redis
    params |= {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}
    client = client_class.from_url(_with_resp2(url), **params) if url else client_class(**params)
    return client.connection_pool


def _with_resp2(url: str) -> str:
    """The crawl reads replies in their RESP2 form. `protocol=3` is for the user's own client."""
    if not set(parse_qs(urlsplit(url).query).get("protocol", ())) <= {"2", "3"}:
        raise ValueError("protocol must be 2 or 3")
    return re.sub(r"(?<=[?&])protocol=3\b", "protocol=2", url)


def _is_migrating(reply: Any) -> bool:
    return type(reply) in (redis.exceptions.AskError, redis.exceptions.TryAgainError)


def _without_script(text: str) -> str:
    """Remove the script's hash and line number from an error's text."""
    return re.sub(
        r"^Error running script .*? -(?=[A-Z])| script: .*@user_script.*", "", text
    ).rstrip(".")
