"""The release that wrote format 1, and copies of what it stored."""

import contextlib
import io
import os
import signal
import subprocess
import tarfile

import psutil
import pytest

from crawler_project.frontier.crawl import Crawl
from crawler_project.store.server import Server
from tests.support.cluster import ROOT, Cluster

COMMIT = "385c60e"


def unpack_release(folder, commit=COMMIT):
    command = ["git", "archive", commit, "crawler_project"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"These tests run commit {commit}, which git cannot find here "
            f"({archive.stderr.decode().strip()}). Use a full clone: git fetch --unshallow.",
            pytrace=False,
        )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")


class OldCluster(Cluster):
    """Runs the commands and workers of the release that is unpacked in `release`."""

    def __init__(self, release, url, folder):
        folder.mkdir(exist_ok=True)
        super().__init__(url, folder)
        self.environment["PYTHONPATH"] = os.pathsep.join((str(release), str(folder)))

    def crawl(self, name="site"):
        raise AssertionError("This would open the crawl with the current code, and migrate it.")

    def close(self):
        """Kill every process and its workers. An embedded Redis then stops by itself."""
        for process in self.processes:
            if process.is_running:
                process.signal(signal.SIGSTOP)  # so that it replaces no worker
                for child in psutil.Process(process.pid).children():
                    if child.name() != "sh":
                        child.kill()
        super().close()


def migrate(url):
    with contextlib.closing(Server(url)) as server:
        assert Crawl(server).find()


def stored(*nodes):
    """Return every key with its content, in a form that can be compared."""
    readers = {
        b"hash": lambda client, key: client.hgetall(key),
        b"set": lambda client, key: client.smembers(key),
        b"zset": lambda client, key: client.zrange(key, 0, -1, withscores=True),
        b"list": lambda client, key: client.lrange(key, 0, -1),
        b"stream": lambda client, key: client.xrange(key),
        b"string": lambda client, key: client.get(key),
    }
    clients = [node.client for node in nodes]
    return {key.decode(): readers[c.type(key)](c, key) for c in clients for key in c.scan_iter()}


def old_keys(*nodes):
    return [key for node in nodes for key in node.client.scan_iter("*:v1:*")]


def dump(node):
    return {key: node.client.dump(key) for key in node.client.scan_iter()}


def restore(node, dumped):
    node.client.flushall()
    for key, value in dumped.items():
        node.client.restore(key, 0, value)


def old_key(name):
    """Return the name that format 1 gives to a key of the home shard."""
    return f"site:{{site}}:v1:{name}"
