"""`spider.server` for a Sentinel or Cluster URL is a redis-py client that connects on first use."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import redis
from redis.exceptions import RedisClusterException
from scrapy.settings import Settings
from scrapy_redis.connection import get_redis_from_settings
from scrapy_redis.pipelines import RedisPipeline

from crawler_project.addon import Addon
from crawler_project.errors import UsageError
from crawler_project.store.clients import GroupRedis, group_client
from crawler_project.store.server import Server
from tests.support.redis_groups import RedisCluster, ask
from tests.support.redis_server import free_port
from tests.support.waiting import wait_until

CLIENT_ERRORS = (redis.RedisError, RedisClusterException)


def spider_server(url, **settings):
    """Return the client as scrapy-redis makes it."""
    settings |= {"REDIS_URL": url, "REDIS_PARAMS": {"redis_cls": GroupRedis}}
    return get_redis_from_settings(Settings(settings))


def wait_for_write(client, key, value):
    def written():
        try:
            return client.set(key, value)
        except CLIENT_ERRORS:
            return False

    wait_until(written, "a write to succeed")


def test_commands_pipelines_and_scripts_work(group_url):
    with spider_server(group_url, REDIS_DECODE_RESPONSES=True) as client:
        assert isinstance(client, redis.RedisCluster if "cluster" in group_url else redis.Redis)
        with client.pipeline() as pipeline:
            for key in "abc":  # on three nodes of the Cluster
                pipeline.hset(key, "name", key).hgetall(key)
            assert pipeline.execute()[1::2] == [{"name": key} for key in "abc"]
        assert client.pipeline(transaction=True).incr("n").incr("n").execute() == [1, 2]
        assert client.register_script("return redis.call('GET', KEYS[1])")(["n"]) == "2"
        assert sorted(client.scan_iter()) == ["a", "b", "c", "n"]


def test_item_pipeline_can_make_the_first_use_from_many_threads(group_url):
    with spider_server(group_url) as client, ThreadPoolExecutor(8) as threads:
        pipeline, spider = RedisPipeline(client), SimpleNamespace(name="shop")
        # This is the method that RedisPipeline.process_item runs in a thread.
        list(threads.map(lambda n: pipeline._process_item({"n": n}, spider), range(40)))
        assert len(set(client.lrange("shop:items", 0, -1))) == 40


def test_client_uses_the_same_database_as_the_crawl(group_url):
    for n, url in enumerate([group_url, group_url.replace("/main", "/main/3")]):
        with spider_server(url, REDIS_DB=5, REDIS_HOST="127.0.0.1", REDIS_PORT=1) as client:
            client.set("key", n)
        assert Server(url, db=5).call("key", "GET", "key") == b"%d" % n


def test_client_verifies_tls(tls_url):
    with group_client(tls_url) as client:
        assert client.incr("key") == 1
    with pytest.raises(CLIENT_ERRORS, match="certificate verify failed"):
        group_client(tls_url.partition("ssl_ca_certs")[0]).incr("key")


def test_plain_openssl_authority_is_trusted_unless_the_url_asks_for_strict_checks(
    make_redis, tls_keys, strict_tls
):
    files = {"tls_cert_file": tls_keys / "site.pem", "tls_key_file": tls_keys / "site.key"}
    make_redis(tls_port=(port := free_port()), tls_auth_clients="no", **files)
    url = f"rediss://127.0.0.1:{port}?ssl_ca_certs={tls_keys}/trusted/ca.pem"
    Addon.update_pre_crawler_settings(settings := Settings({"REDIS_URL": url}))
    with get_redis_from_settings(settings) as client, contextlib.closing(Server(url)) as server:
        assert (client.incr("key"), server.call("key", "INCR", "key")) == (1, 2)
    with pytest.raises(CLIENT_ERRORS, match="certificate verify failed"):
        group_client(url + "&ssl_include_verify_flags=VERIFY_X509_STRICT").ping()


def test_client_follows_a_sentinel_failover(group):
    with spider_server(group.url) as client:
        client.set("key", "before")
        group.master.kill()
        wait_for_write(client, "key", "after")
        assert client.pipeline().get("key").execute() == [b"after"]
    assert ask(group.replica, "GET", "key") == "after"


def test_client_follows_a_cluster_failover(make_redis):
    nodes = RedisCluster(make_redis, node_timeout=1000)
    master = nodes.nodes[0]  # the only node in the URL
    replica = nodes.add_replica(master)
    assert nodes.owner_of("b") is master
    with spider_server(nodes.url) as client:
        client.set("b", "before")
        master.kill()
        wait_for_write(client, "b", "after")
        assert client.pipeline().get("b").execute() == [b"after"]
    assert ask(replica, "GET", "b") == "after"


@pytest.mark.parametrize("url", ["redis+sentinel://{}/main", "redis+cluster://{}"])
def test_making_and_closing_a_client_does_not_connect(redis_server, url):
    before = redis_server.client.info()["total_connections_received"]
    with spider_server(url.format(f"127.0.0.1:{redis_server.port}")) as client:
        repr(client)
    del client
    gc.collect()
    assert redis_server.client.info()["total_connections_received"] == before


def test_cluster_that_is_down_raises_at_first_use_and_works_once_it_is_up(nodes):
    nodes.nodes[0].kill()
    with spider_server(nodes.url) as client:
        with pytest.raises(RedisClusterException, match="Connection refused"):
            client.get("key")
        nodes.nodes[0].start()
        wait_for_write(client, "key", "value")
        assert client.get("key") == b"value"


@pytest.mark.parametrize(
    "url",
    [
        "redis+sentinel://:s3cret@127.0.0.1:1",
        "redis+cluster://:s3cret@127.0.0.1:1?shards=0",
        "redis+cluster://:s3cret/x@127.0.0.1:1",
        "redis+cluster://",
        "redis://:s3cret@127.0.0.1:port",
        "127.0.0.1:1",
    ],
)
def test_malformed_url_raises_at_first_use_without_the_password(url):
    client = spider_server(url)
    for use in (client.ping, client.pipeline().get("key").execute):
        with pytest.raises(UsageError, match="is not a Redis URL") as raised:
            use()
        assert "s3cret" not in str(raised.value)
    with pytest.raises(UsageError, match="is not a Redis URL"):
        Server(url, redis_cls=GroupRedis)
