"""A real redis-server on loopback."""

import shutil
import socket
import subprocess

import pytest
import redis

from tests.support.waiting import wait_until


def free_port():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


def program():
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    if not found:
        pytest.skip("needs redis-server on PATH (apt install redis-server, brew install redis)")
    return found


class RedisServer:
    """`settings` are Redis's, with _ for -. It can be killed and started again on its folder."""

    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = settings.get("port") or free_port()
        self.settings = {"bind": "127.0.0.1", "port": self.port, "dir": folder, "save": ""}
        self.settings |= {"appendonly": "yes", "appendfsync": "no"} | settings
        password = settings.get("requirepass")
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, protocol=2)
        self.start()

    def start(self):
        self.launch()
        wait_until(self._answers, "Redis to answer")

    def launch(self):
        flags = []
        for name, value in self.settings.items():
            flags += ["--" + name.replace("_", "-"), *str(value).split(" ")]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([program(), *flags], stdout=log, stderr=log)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            socket.create_connection(("127.0.0.1", self.port)).close()
            return self.client.ping()
        except (OSError, redis.ConnectionError):
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.close()
