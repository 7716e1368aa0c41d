import contextlib
import gc
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from crawler_project.frontier.crawl import Crawl
from crawler_project.store.server import Server
from tests.support.cluster import Cluster
from tests.support.redis_server import RedisServer
from tests.support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    variants = set(Path(__file__).with_name("variants.txt").read_text().splitlines())
    for item in items:
        if item.name in variants:
            item.add_marker("variant")


def pytest_collection_finish():
    """The sites run in this process. Going through all its objects would stall their clocks."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI skips no test: {report.longrepr[-1]}"
    return report


@pytest.fixture
def make_site():
    with contextlib.ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(contextlib.closing(Site(*args, **kwargs)))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def make_redis(tmp_path):
    servers = []

    def make(**given):
        servers.append(RedisServer(tmp_path / f"redis-{len(servers)}", **given))
        return servers[-1]

    yield make
    for server in servers:
        server.kill()


@pytest.fixture
def redis_server(make_redis):
    return make_redis()


@pytest.fixture
def make_cluster(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda url: stack.enter_context(contextlib.closing(Cluster(url, tmp_path)))


@pytest.fixture
def cluster(redis_server, make_cluster):
    return make_cluster(redis_server.url)


@pytest.fixture
def alone(make_cluster):
    """The command line with no Redis named."""
    return make_cluster(None)


@pytest.fixture
def crawl(redis_server):
    with contextlib.closing(Server(redis_server.url)) as server:
        opened = Crawl(server)
        opened.open()
        yield opened


@pytest.fixture(scope="session")
def tls_keys(tmp_path_factory):
    """An authority and a server's certificate, made as most guides say."""
    folder = tmp_path_factory.mktemp("keys")
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1")
    (folder / "trusted").mkdir()
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out trusted/ca.pem",
        "req -newkey rsa:2048 -nodes -subj /CN=site -keyout site.key -out site.csr",
        "x509 -req -in site.csr -CA trusted/ca.pem -CAkey ca.key -set_serial 1 -extfile names"
        " -out site.pem",
        "rehash trusted",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder
