"""A real Sentinel group and a real Redis Cluster on loopback."""

import socket
import subprocess

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from crawler_project.frontier.crawl import pairs
from tests.support.redis_server import RedisServer, free_port, program
from tests.support.waiting import wait_until


def ask(server, *command):
    """Send one command, and return its reply unparsed."""
    connection = redis.Connection(
        **{
            key: server.client.get_connection_kwargs().get(key)
            for key in ("host", "port", "password")
        },
        protocol=2,
        decode_responses=True,
    )
    try:
        connection.send_command(*command)
        return connection.read_response()
    finally:
        connection.disconnect()


def wait_for_sync(master, replica):
    master.client.publish("sync", "")

    def caught_up():
        state = master.client.info("replication").get("slave0", {}).get("state")
        return state == "online" and replica.client.info()["master_link_status"] == "up"

    wait_until(caught_up, "the replica to catch up")


def refuse_reconfiguration(server):
    """Keep a Sentinel from changing the server's role or closing its connections."""
    ask(server, "ACL", "SETUSER", "default", "-replicaof", "-slaveof", "-client")


class Sentinel(RedisServer):
    def __init__(self, folder, master, password, master_port=None, config=()):
        self._lines = [
            *config,
            f"sentinel monitor main 127.0.0.1 {master_port or master.port} 1",
            f"sentinel auth-pass main {master.settings['requirepass']}",
            "sentinel down-after-milliseconds main 1000",
            "sentinel failover-timeout main 3000",
        ]
        super().__init__(folder, requirepass=password)

    def launch(self):
        own = [f"{name} {self.settings[name]}" for name in ("bind", "port", "requirepass")]
        config = self.folder / "sentinel.conf"
        config.write_text("\n".join([*own, *self._lines, ""]))
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [program(), config, "--sentinel"], stdout=log, stderr=log
            )


class SentinelGroup:
    """A master, its replicas and a Sentinel. The URL first names a Sentinel that is down.

    Only `replica`, the first of `replicas`, can be promoted.
    """

    def __init__(self, folder, make_redis, replicas=1):
        shared = {"requirepass": "s3cret", "masterauth": "s3cret", "repl_diskless_sync_delay": 0}
        self.master = make_redis(**shared)
        shared["replicaof"] = f"127.0.0.1 {self.master.port}"
        self.replicas = [
            make_redis(**shared, replica_priority=0 if n else 100) for n in range(replicas)
        ]
        self.replica = self.replicas[0]
        for replica in self.replicas:
            wait_for_sync(self.master, replica)
        self.sentinel = Sentinel(folder / "sentinel", self.master, "w4tch")
        self.url = (
            f"redis+sentinel://:s3cret@127.0.0.1:1,127.0.0.1:{self.sentinel.port}"
            "/main?sentinel_password=w4tch"
        )
        wait_until(self._could_fail_over, "the Sentinel to find the replica")

    def _could_fail_over(self):
        found = (dict(pairs(each)) for each in ask(self.sentinel, "SENTINEL", "REPLICAS", "main"))
        states = [(each["flags"], each["master-link-status"]) for each in found]
        return states == [("slave", "ok")] * len(self.replicas)

    def replace_master(self):
        """Promote the replica, and leave the old master running and taking writes."""
        refuse_reconfiguration(self.master)
        ask(self.sentinel, "SENTINEL", "FAILOVER", "main")

    def close(self):
        self.sentinel.kill()


def free_cluster_port():
    """Return a free port whose cluster bus port, 10000 higher, is free too."""
    while True:
        bus = free_port()
        with socket.socket() as sock:
            try:
                sock.bind(("127.0.0.1", bus - 10000))
            except OSError:
                continue
        return bus - 10000


class RedisCluster:
    """Three masters with equal shares of the slots."""

    def __init__(self, make_redis, node_timeout=15_000):
        self._make_redis = make_redis
        self._node_timeout = node_timeout
        self.nodes = [self._start_node() for _ in range(3)]
        self.url = f"redis+cluster://127.0.0.1:{self.nodes[0].port}"
        share = REDIS_CLUSTER_HASH_SLOTS // len(self.nodes) + 1
        for index, node in enumerate(self.nodes):
            slots = range(REDIS_CLUSTER_HASH_SLOTS)[index * share : (index + 1) * share]
            ask(node, "CLUSTER", "ADDSLOTS", *slots)
            ask(node, "CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for node in self.nodes[1:]:
            self._meet(node)
        self._wait_for(lambda node: "cluster_state:ok" in ask(node, "CLUSTER", "INFO"))

    def _start_node(self):
        return self._make_redis(
            port=free_cluster_port(),
            cluster_enabled="yes",
            cluster_node_timeout=self._node_timeout,
            repl_diskless_sync_delay=0,
            repl_ping_replica_period=1,
        )

    def _meet(self, new_node):
        for node in self.nodes:
            if node is not new_node:
                ask(new_node, "CLUSTER", "MEET", "127.0.0.1", node.port)

    def _wait_for(self, condition):
        wait_until(lambda: all(map(condition, self.nodes)), "the Cluster to agree")

    def owner_of(self, key):
        slot, ranges = key_slot(key.encode()), ask(self.nodes[0], "CLUSTER", "SLOTS")
        port = next(master[1] for first, last, master, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def add_replica(self, master):
        replica, name = self._start_node(), ask(master, "CLUSTER", "MYID")
        self._meet(replica)
        wait_until(lambda: name in ask(replica, "CLUSTER", "NODES"), "the replica to join")
        ask(replica, "CLUSTER", "REPLICATE", name)
        wait_for_sync(master, replica)
        self._wait_for(lambda node: f", {replica.port}," in str(ask(node, "CLUSTER", "SLOTS")))
        return replica

    def move_slot(self, key, halfway):
        """Move the key's slot as redis-cli does, and call `halfway` with its keys on two nodes."""
        slot, source = key_slot(key.encode()), self.owner_of(key)
        target = next(node for node in self.nodes if node is not source)
        target_name = ask(target, "CLUSTER", "MYID")
        ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", ask(source, "CLUSTER", "MYID"))
        ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target_name)
        migrate = "MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS"
        ask(source, *migrate, *ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 3))
        halfway()
        while keys := ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 100):
            ask(source, *migrate, *keys)
        for node in (target, source, *self.nodes):
            ask(node, "CLUSTER", "SETSLOT", slot, "NODE", target_name)
