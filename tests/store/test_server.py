"""What `Server` guarantees beyond redis-py's own clients."""

import contextlib

import pytest
import redis

from crawler_project.errors import CrawlError
from crawler_project.frontier.crawl import pairs
from crawler_project.store.server import Server, Unavailable
from tests.support.redis_groups import (
    SentinelGroup,
    ask,
    free_cluster_port,
    refuse_reconfiguration,
)
from tests.support.waiting import wait_until


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda url: stack.enter_context(contextlib.closing(Server(url)))


def port_of(server, key):
    return int(server.call(key, "CONFIG", "GET", "port")[1])


def test_restart_between_two_commands_counts_as_a_break(redis_server, connect):
    server = connect(redis_server.url)
    server.call("key", "SET", "key", 1)
    assert server.breaks == 0
    redis_server.kill()
    redis_server.start()
    assert server.call("key", "PING") == b"PONG"
    assert server.breaks == 1


def test_errors_come_in_place_and_wait_goes_to_the_node_that_was_written(nodes, connect):
    server = connect(nodes.url)
    for key in "abc":
        commands = [("INCR", key), ("EVALSHA", "0" * 40, 1, key), ("WAIT", 0, 10)]
        count, missing, replicas = server.send(key, commands)
        assert (count, type(missing), replicas) == (1, redis.exceptions.NoScriptError, 0)
        assert nodes.owner_of(key).client.info("commandstats")["cmdstat_wait"]["calls"] == 1
    assert server.breaks == 0


def test_new_master_is_used_before_all_replicas_follow_it(tmp_path, make_redis, connect):
    with contextlib.closing(SentinelGroup(tmp_path, make_redis, replicas=2)) as group:
        server = connect(group.url)
        assert port_of(server, "key") == group.master.port
        slow = group.replicas[1]
        refuse_reconfiguration(slow)
        ask(group.sentinel, "SENTINEL", "SET", "main", "failover-timeout", 180_000)
        group.replace_master()
        wait_until(lambda: port_of(server, "key") == group.replica.port, "the new master")
        listed = dict(pairs(ask(group.sentinel, "SENTINEL", "MASTER", "main")))
        assert int(listed["port"]) == group.master.port  # what redis-py's discovery would use
        assert server.breaks == 1


def test_cluster_failover_that_gives_no_error_counts_as_a_break(nodes, connect):
    replica = nodes.add_replica(nodes.owner_of("b"))
    server = connect(nodes.url)
    assert server.has_replica("b")
    ask(replica, "CLUSTER", "FAILOVER")
    # A keyless command gets no MOVED, so only the periodic lookup can find the new master.
    wait_until(lambda: port_of(server, "b") == replica.port, "the new master")
    assert server.breaks


def test_known_master_is_used_while_the_sentinels_are_down(group, connect, monkeypatch):
    monkeypatch.setattr("crawler_project.store.topology._REFRESH_INTERVAL", 0)
    server = connect(group.url)
    assert server.call("key", "INCR", "key") == 1
    group.sentinel.kill()
    assert (server.call("key", "INCR", "key"), server.breaks) == (2, 0)


def test_cluster_faults_get_one_plain_line(make_redis, connect):
    node = make_redis(port=free_cluster_port(), cluster_enabled="yes", requirepass="s3cret")

    def error_for(password):
        with pytest.raises(CrawlError) as raised:
            connect(f"redis+cluster://:{password}@127.0.0.1:{node.port}").call("key", "PING")
        assert password not in str(raised.value)
        return str(raised.value)

    assert "wants another user or password" in error_for("n0tthis")
    assert error_for("s3cret").endswith("(no node of the Cluster serves a slot).")
    node.kill()
    assert error_for("s3cret").endswith("(connection refused).")


def test_group_verifies_tls(tls_url, connect):
    assert connect(tls_url).call("key", "INCR", "key") == 1
    with pytest.raises(Unavailable, match="certificate verify failed"):
        connect(tls_url.partition("ssl_ca_certs")[0]).call("key", "PING")
