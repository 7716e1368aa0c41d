"""redis-py clients for users' code (`spider.server`), made from a Sentinel or Cluster URL."""

import ssl
import threading
from typing import Any, NoReturn

import redis
from redis.cluster import ClusterNode
from redis.connection import parse_url

from crawler_project.errors import UsageError
from crawler_project.store.topology import Sentinels
from crawler_project.store.urls import Address, invalid_url, parse_group_url


def group_client(url: str, **params: Any) -> redis.Redis | redis.RedisCluster:
    """Return the redis-py client for a Sentinel group, a Cluster or a single server.

    `params` are connection options, and the URL outranks them. This function does not
    connect, and does not raise for a malformed URL: the client raises when it is first used.
    """
    try:
        return _make_client(url, params)
    except (ValueError, TypeError) as error:
        return redis.Redis(connection_pool=_InvalidUrlPool(invalid_url(url, error)))


class GroupRedis:
    """The value for scrapy-redis's `REDIS_PARAMS["redis_cls"]`, which calls only `from_url`."""

    from_url = staticmethod(group_client)


def with_tls_defaults(url: str | None, params: dict[str, Any]) -> dict[str, Any]:
    """Accept an authority from a plain `openssl req -x509`, which Python 3.13 would refuse."""
    if not (params.get("ssl") or (url or "").startswith("rediss")):
        return params
    if "VERIFY_X509_STRICT" in (url or "") or params.get("ssl_include_verify_flags"):
        return params
    return {"ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT]} | params


def _make_client(url: str, params: dict[str, Any]) -> redis.Redis | redis.RedisCluster:
    group = parse_group_url(url)
    params = with_tls_defaults(url, params)
    if group is None:
        return redis.Redis.from_url(url, **params)
    options = params | parse_url(group.node_url)  # type: ignore[no-untyped-call]
    for name in ("host", "port", "connection_class"):
        options.pop(name, None)
    options["ssl"] = group.uses_tls
    if not group.is_cluster:
        master: redis.Redis = Sentinels(group, options).master_for(group.master_name, **options)
        return master
    if options["db"] == 0:  # RedisCluster refuses the argument, whatever its value
        del options["db"]
    return _LazyCluster(group.nodes, options)


class _LazyCluster(redis.RedisCluster):
    """A RedisCluster that delays its constructor, which connects, until it is first used."""

    def __init__(self, nodes: list[Address], options: dict[str, Any]) -> None:
        self._arguments = nodes, options
        self._start_lock = threading.RLock()
        self._is_started = False

    def __getattr__(self, name: str) -> Any:
        # Python calls this for missing attributes only, such as those that the constructor sets.
        if name.startswith("__") or "_start_lock" not in vars(self):
            raise AttributeError(name)
        with self._start_lock:
            if not self._is_started:
                self._start()
        return object.__getattribute__(self, name)

    def _start(self) -> None:
        nodes, options = self._arguments
        before = dict(vars(self))
        self._is_started = True
        try:
            startup_nodes = [ClusterNode(*node) for node in nodes]  # type: ignore[no-untyped-call]
            super().__init__(startup_nodes=startup_nodes, **options)
        except BaseException:
            self.__dict__ = before  # so that the next use tries again
            raise

    def close(self) -> None:
        if self._is_started:
            super().close()


class _InvalidUrlPool(redis.ConnectionPool):
    """Raises the error for a malformed URL whenever a command needs a connection."""

    def __init__(self, error: UsageError) -> None:
        super().__init__()
        self._message = str(error)

    def get_connection(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError(self._message)
