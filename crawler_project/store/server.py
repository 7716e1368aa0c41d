"""The way to Redis: one server, a Sentinel group or a Cluster, behind one method."""

import contextlib
import re
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection
from redis.retry import Retry

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.store.topology import Address, Cluster, SentinelGroup, Topology

Command = Sequence[str | bytes | int]

DEFAULT_URL = "redis://localhost:6379"
CLUSTER_SHARDS = 16
MAX_SHARDS = 1024
TIMEOUT = 5.0

# For asking a Sentinel or a Cluster's node who is master; there are others to ask.
_ASK_TIMEOUT = 1.0
# Most moves of a Cluster's slot are over by then, and so need no word to the user.
_MOVE_WAITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
_GROUP_URL = re.compile(r"(rediss?)\+(sentinel|cluster)://")
# Before version 7, an error inside a script has its code in the middle of the text.
_PASSING = re.compile(
    r"(?:^| -)(?:LOADING|BUSY|MASTERDOWN|MISCONF|NOREPLICAS|CLUSTERDOWN|READONLY|UNBLOCKED) "
    r"|^WAIT cannot be used with"
)
_PASSING_KINDS = (
    redis.exceptions.ReadOnlyError,
    redis.exceptions.AskError,
    redis.exceptions.TryAgainError,
    redis.exceptions.ClusterDownError,
)


class Unavailable(CrawlError):
    """Redis cannot serve just now. The same call may work later."""


class Full(Unavailable):
    """Redis has reached its maxmemory."""


class Gone(CrawlError):
    """The crawl that this process belongs to is no longer in Redis."""


def names_a_group(url: str) -> bool:
    return bool(_GROUP_URL.match(url))


class Server:
    """Safe to share between threads. `params` are arguments of `redis.Redis`."""

    def __init__(self, url: str | None, **params: Any) -> None:
        where = f"redis://{params.get('host', 'localhost')}:{params.get('port', 6379)}"
        self.name = printable(url or where)
        self.shards = 1
        # Grows whenever Redis may have lost writes that it had confirmed.
        self.breaks = 0
        self._url = url
        self._params = params
        self._topology = Topology()
        self._idle: dict[Address | None, list[AbstractConnection]] = {}
        try:
            if url and (group := _GROUP_URL.match(url)):
                self._join_group(url, group[1], group[2])
            self._connect(None)
        except (ValueError, TypeError) as error:
            # The error's own text may quote a password that holds a "/" or a "#".
            why = "" if "@" in (url or "") else f" ({error})"
            raise UsageError(
                f"{self.name} is not a Redis URL{why}. It looks like "
                "redis://:password@host:6379/0, with special characters percent-encoded."
            ) from None

    def _join_group(self, url: str, scheme: str, kind: str) -> None:
        parts = urlsplit(url.replace("[", "%5B").replace("]", "%5D"))
        userinfo, at, hosts = parts.netloc.rpartition("@")
        query = dict(parse_qsl(parts.query))
        nodes = [
            _address(unquote(one), 6379 if kind == "cluster" else 26379) for one in hosts.split(",")
        ]
        service, _, database = parts.path.strip("/").partition("/")
        self.shards = int(query.pop("shards", CLUSTER_SHARDS if kind == "cluster" else 1))
        if not 1 <= self.shards <= MAX_SHARDS:
            raise ValueError(f"shards must be from 1 to {MAX_SHARDS}")
        if kind == "cluster":
            self._topology = Cluster(nodes, self._ask)
        elif service:
            self._login = {k: query.pop("sentinel_" + k, None) for k in ("username", "password")}
            self._topology = SentinelGroup(nodes, service, self._ask_sentinel)
        else:
            raise ValueError("it must name the master, as in redis+sentinel://host:26379/mymaster")
        self._url = f"{scheme}://{userinfo}{at}localhost/{database or 0}?{urlencode(query)}"

    def _connect(self, address: Address | None, **overrides: Any) -> AbstractConnection:
        params: dict[str, Any] = {
            "socket_timeout": TIMEOUT,
            "socket_connect_timeout": TIMEOUT,
        } | self._params
        client_class = params.pop("redis_cls", redis.Redis)
        params |= {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}
        client = client_class.from_url(self._url, **params) if self._url else client_class(**params)
        pool = client.connection_pool
        arguments = pool.connection_kwargs | {"decode_responses": False} | overrides
        if address:
            arguments["host"], arguments["port"] = address
        connection: AbstractConnection = pool.connection_class(**arguments)
        if isinstance(connection, redis.Connection) and hasattr(socket, "TCP_USER_TIMEOUT"):
            # Or the kernel would deliver a call that timed out when a partition heals,
            # perhaps long after its repeat and the calls that followed it.
            limit = {socket.TCP_USER_TIMEOUT: int((connection.socket_timeout or 0) * 1000)}
            connection.socket_keepalive = True
            connection.socket_keepalive_options = limit | dict(connection.socket_keepalive_options)
        return connection

    def _ask(self, address: Address, *command: str, **overrides: Any) -> Any:
        connection = self._connect(
            address, socket_timeout=_ASK_TIMEOUT, socket_connect_timeout=_ASK_TIMEOUT, **overrides
        )
        try:
            connection.send_command(*command)  # type: ignore[no-untyped-call]
            return connection.read_response()
        finally:
            connection.disconnect()  # type: ignore[no-untyped-call]

    def _ask_sentinel(self, address: Address, *command: str) -> Any:
        try:
            return self._ask(address, *command, db=0, **self._login)
        except redis.AuthenticationError:
            raise CrawlError(
                f"The Sentinels of {self.name} want another user or password. "
                "Give them at the URL's end, as sentinel_username and sentinel_password."
            ) from None

    def has_replica(self, key: str) -> bool:
        with self._explaining():
            return self._topology.has_replica(key)

    def one_for_each_node(self, keys: Iterable[str]) -> list[str]:
        with self._explaining():
            return list({self._topology.locate(key): key for key in keys}.values())

    def send(self, key: str, commands: Sequence[Command]) -> list[Any]:
        """Send commands, all safe to repeat, to the node that has `key`.

        Errors for single commands come back in place of their replies; pass those
        to `checked`.
        """
        with self._explaining():
            replies = self._deliver(key, commands)
            for wait in _MOVE_WAITS:
                if not any(map(_is_on_the_move, replies)):
                    break
                time.sleep(wait)
                replies = self._deliver(key, commands)
            return replies

    def _deliver(self, key: str, commands: Sequence[Command]) -> list[Any]:
        try:
            replies = self._exchange(key, commands)
            if not any(isinstance(reply, redis.exceptions.MovedError) for reply in replies):
                return replies
        except redis.AuthenticationError:
            raise
        except redis.ConnectionError:
            pass  # perhaps only an idle connection that was closed
        self._reset()
        return self._exchange(key, commands)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OSError) as error:
            self._reset()
            raise self._explain(error) from None

    def _exchange(self, key: str, commands: Sequence[Command]) -> list[Any]:
        address = self._topology.locate(key)
        idle = self._idle.setdefault(address, [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = self._connect(address)
        replies = []
        connection.send_packed_command(connection.pack_commands(commands))  # type: ignore[no-untyped-call]
        for _ in commands:
            try:
                replies.append(connection.read_response())
            except redis.ResponseError as error:
                replies.append(error)
        idle.append(connection)
        return replies

    def checked(self, reply: Any) -> Any:
        if not isinstance(reply, redis.ResponseError):
            return reply
        error = self._explain(reply)
        if isinstance(error, Unavailable) and not isinstance(error, Full):
            self._reset()
        raise error

    def call(self, key: str, *command: str | bytes | int) -> Any:
        return self.checked(self.send(key, [command])[0])

    def _explain(self, error: Exception) -> CrawlError:
        text = printable(str(error))
        if isinstance(error, redis.AuthenticationError) or "WRONGPASS" in text:
            return CrawlError(
                f"Redis at {self.name} wants another user or password. "
                "Give them in the URL: redis://user:password@host:6379."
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
        if isinstance(error, redis.exceptions.MovedError) and not isinstance(
            self._topology, Cluster
        ):
            return CrawlError(f"Redis at {self.name} is a Cluster: name it with redis+cluster://.")
        if isinstance(error, _PASSING_KINDS) or _PASSING.search(text):
            cause = "a slot is being moved" if _is_on_the_move(error) else _without_script(text)
            return Unavailable(f"Redis at {self.name} cannot serve just now ({cause}).")
        if isinstance(error, redis.ResponseError):
            return CrawlError(f"Redis at {self.name} refused a command: {_without_script(text)}.")
        cause = re.sub(r"^Error -?\d+ [^ ]+ (?:to|from) \S+ ", "", text).rstrip(".")
        return Unavailable(f"Cannot reach Redis at {self.name} ({cause[:1].lower()}{cause[1:]}).")

    def _reset(self) -> None:
        self.breaks += 1
        self._topology.forget()
        self.close()

    def close(self) -> None:
        pools, self._idle = self._idle, {}
        for idle in list(pools.values()):
            with contextlib.suppress(IndexError):
                while True:
                    idle.pop().disconnect()  # type: ignore[no-untyped-call]


def _is_on_the_move(reply: Any) -> bool:
    return type(reply) in (redis.exceptions.AskError, redis.exceptions.TryAgainError)


def _without_script(text: str) -> str:
    """Leave out which script met an error. That tells a user nothing."""
    return re.sub(
        r"^Error running script .*? -(?=[A-Z])| script: .*@user_script.*", "", text
    ).rstrip(".")


def _address(text: str, default_port: int) -> Address:
    parts = urlsplit("//" + text)
    if not parts.hostname:
        raise ValueError("a host name is missing")
    return parts.hostname, parts.port or default_port
