import contextlib
import ssl

import pytest

from tests.support.redis_groups import RedisCluster, Sentinel, SentinelGroup, ask, free_cluster_port
from tests.support.redis_server import free_port
from tests.support.waiting import wait_until


@pytest.fixture
def group(tmp_path, make_redis):
    with contextlib.closing(SentinelGroup(tmp_path, make_redis)) as group:
        yield group


@pytest.fixture
def nodes(make_redis):
    return RedisCluster(make_redis)


@pytest.fixture(params=["group", "nodes"])
def group_url(request):
    """The URL of a running Sentinel group, then of a running Cluster."""
    return request.getfixturevalue(request.param).url


@pytest.fixture
def strict_tls(monkeypatch):
    """The default of Python 3.13, on any version."""
    create = ssl.create_default_context

    def create_strict(*arguments, **keywords):
        context = create(*arguments, **keywords)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)


@pytest.fixture(params=["sentinel", "cluster"])
def tls_url(request, make_redis, tmp_path, tls_keys, strict_tls):
    """The URL of a group with one master that uses TLS. It ends with `ssl_ca_certs`."""
    ca_file = tls_keys / "trusted/ca.pem"
    tls = {"tls-cert-file": tls_keys / "site.pem", "tls-key-file": tls_keys / "site.key"}
    tls["tls-ca-cert-file"] = ca_file
    tls |= {"tls-auth-clients": "no", "tls-replication": "yes"}
    if request.param == "cluster":
        port = free_cluster_port()
        node = make_redis(
            **tls,
            tls_port=port,
            tls_cluster="yes",
            cluster_enabled="yes",
            cluster_announce_ip="127.0.0.1",
        )
        ask(node, "CLUSTER", "ADDSLOTS", *range(16384))
        wait_until(lambda: "cluster_state:ok" in ask(node, "CLUSTER", "INFO"))
        yield f"rediss+cluster://127.0.0.1:{port}?ssl_ca_certs={ca_file}"
        return
    master = make_redis(**tls, tls_port=(master_port := free_port()), requirepass="s3cret")
    port = free_port()
    config = [f"{name} {value}" for name, value in (tls | {"tls-port": port}).items()]
    sentinel = Sentinel(tmp_path / "sentinel", master, "w4tch", master_port, config)
    yield (
        f"rediss+sentinel://:s3cret@127.0.0.1:{port}/main"
        f"?sentinel_password=w4tch&ssl_ca_certs={ca_file}"
    )
    sentinel.kill()
