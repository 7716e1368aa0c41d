"""Every page is recorded once when Redis is killed, loses writes, fills up or is unreachable."""

import contextlib
import random
import signal
import socket
import time

import pytest
import trustme

from crawler_project.store.server import TIMEOUT, Server, Unavailable
from tests.support.cluster import read_lines
from tests.support.proxy import Proxy
from tests.support.redis_server import free_port
from tests.support.waiting import wait_until

LEASE_TIME = 2
WAITS = "The crawl waits"


@pytest.fixture
def proxy(redis_server):
    with contextlib.closing(Proxy(redis_server.port)) as proxy:
        yield proxy


def start_crawl(cluster, site, workers=2, **options):
    """Start a crawl, and return its workers once they have made 40 requests."""
    site.grow_tree(300).delay = 0.02
    cluster.configure(**{"lease_time": LEASE_TIME} | options)
    started = cluster.start_workers(workers)
    cluster.push(site.url)
    site.wait_for_requests(40)
    return started


def assert_waits_past_lease_time(site, *workers, saying):
    for worker in workers:
        worker.wait_to_say(saying)
    time.sleep(1)
    requests = len(site.log)
    time.sleep(LEASE_TIME - 0.5)
    assert len(site.log) == requests
    assert all(worker.is_running for worker in workers)


def exported(cluster):
    return sorted(row["url"] for row in read_lines(cluster.folder / "pages.jsonl"))


def test_killed_redis_comes_back_and_no_page_is_even_fetched_twice(cluster, redis_server, site):
    workers = start_crawl(cluster, site, lease_time=3)
    redis_server.kill()
    assert_waits_past_lease_time(site, *workers, saying="Cannot reach Redis")
    time.sleep(1)
    redis_server.start()
    assert cluster.finish(*workers) == site.urls
    assert site.repeats() == 0
    for worker in workers:
        assert worker.output.count(WAITS) == 1
        assert "Took back" not in worker.output


@pytest.mark.parametrize("strategy", ["shared", "master", "local"])
def test_cut_links_lost_replies_and_lost_scripts_cost_nothing(
    make_cluster, redis_server, proxy, site, strategy
):
    cluster = make_cluster(proxy.url)
    site.grow_tree(300).delay = 0.01
    run = cluster.start_command("run", site.url, "--strategy", strategy)
    faults = proxy.cut, proxy.lose_a_reply, redis_server.client.script_flush, proxy.lose_a_reply
    for turn, requests in enumerate(range(10, 250, 6)):
        site.wait_for_requests(requests)
        faults[turn % len(faults)]()
    assert run.wait() == 0, run.output
    assert exported(cluster) == site.urls
    assert site.repeats() == 0


def test_worker_behind_a_silent_partition_is_replaced_and_rejoins(cluster, proxy, site):
    site.grow_tree(200).delay = 0.02
    cluster.configure(lease_time=LEASE_TIME)
    (cut_off,) = cluster.start_workers(1, REDIS_URL=proxy.url + "?socket_timeout=1")
    cluster.push(site.url)
    site.wait_for_requests(40)
    proxy.fall_silent()
    cut_off.wait_to_say("Cannot reach Redis")
    assert cluster.finish(cluster.start_worker()) == site.urls
    assert cut_off.is_running
    proxy.heal()
    assert cluster.finish(cut_off) == site.urls
    assert cut_off.output.count(WAITS) == 1


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux has this")
def test_kernel_stops_resending_a_call_that_has_timed_out(redis_server):
    connection = Server(redis_server.url)._new_connection(None)
    connection.connect()
    limit = connection._sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT)
    connection.disconnect()
    assert limit == TIMEOUT * 1000


def test_read_only_redis_holds_the_crawl(cluster, redis_server, site):
    workers = start_crawl(cluster, site, workers=1)
    redis_server.client.replicaof("127.0.0.1", 1)
    assert_waits_past_lease_time(site, *workers, saying="read only replica")
    redis_server.client.replicaof("NO", "ONE")
    assert cluster.finish(*workers) == site.urls
    assert (site.repeats(), workers[0].output.count(WAITS)) == (0, 1)
    assert "user_script" not in workers[0].output


def test_master_that_lacks_replicas_is_only_unavailable(crawl, redis_server):
    redis_server.client.config_set("min-replicas-to-write", 1)
    with pytest.raises(Unavailable, match=r"\(NOREPLICAS Not enough good replicas to write\)"):
        crawl.seeds.push(["http://127.0.0.1/"])


def test_redis_that_is_loading_is_only_unavailable(make_redis):
    slow = make_redis(appendonly="no", rdbcompression="no")
    slow.client.mset(dict.fromkeys(range(2000), "x" * 5000))  # it answers after every 2 MB
    slow.client.save()
    slow.kill()
    slow.settings["key_load_delay"] = 500
    slow.launch()
    server, errors = Server(slow.url), set()

    def answers():
        try:
            return server.call("1", "GET", "1")
        except Unavailable as error:
            errors.add(str(error))

    wait_until(answers)
    assert any("loading the dataset" in error for error in errors)


def test_full_redis_holds_the_crawl_until_there_is_room(cluster, redis_server, site):
    workers = start_crawl(cluster, site)
    redis_server.client.config_set("maxmemory", 1)
    assert_waits_past_lease_time(site, *workers, saying="is full (maxmemory)")
    assert (cluster.status().state, cluster.status().leased) == ("running", 0)
    redis_server.client.config_set("maxmemory", 0)
    assert cluster.finish(*workers) == site.urls
    assert site.repeats() == 0
    assert [worker.output.count(WAITS) for worker in workers] == [1, 1]


def test_draining_makes_room_in_a_full_redis(cluster, redis_server, site):
    site.grow_tree(400)
    for path in site.pages:
        site.pages[path] += f"<p>{random.Random(path).randbytes(4000).hex()}</p>"
    cluster.configure(select=["text=p"])
    (worker,) = cluster.start_workers(1)
    cluster.push(site.url)
    site.wait_for_requests(1)
    redis_server.client.config_set("maxmemory", redis_server.client.info()["used_memory"] + 900_000)
    worker.wait_to_say("crawler export --follow --drain")
    cluster.command("export", "--follow", "--drain", "-o", "pages.jsonl")
    assert (cluster.finish(worker), exported(cluster)) == ([], site.urls)


def test_redis_that_comes_back_empty_is_an_error(make_cluster, make_redis, site):
    volatile = make_redis(appendonly="no")
    cluster = make_cluster(volatile.url)
    export = cluster.start_command("export", "--follow", "-o", "pages.jsonl")
    (worker,) = start_crawl(cluster, site, workers=1)
    wait_until(lambda: exported(cluster))
    volatile.kill()
    volatile.start()
    for process in (worker, export):
        assert process.wait() == 1
        assert process.output.count("The crawl's state is gone") == 1
        assert "Traceback" not in process.output


@pytest.mark.parametrize("strategy", ["shared", "master"])
def test_redis_without_its_last_writes_only_costs_fetches(make_cluster, make_redis, site, strategy):
    redis_server = make_redis(appendonly="no")
    cluster = make_cluster(redis_server.url)
    site.grow_tree(300).delay = 0.01
    flags = "--strategy", strategy, "--lease-time", LEASE_TIME, "-o", "run.jsonl"
    export = cluster.start_command("export", "--follow", "--drain", "-o", "pages.jsonl")
    run = cluster.start_command("run", site.url, *flags)
    site.wait_for_requests(30)
    redis_server.client.save()
    site.wait_for_requests(len(site.hits) + 100)
    redis_server.kill()
    redis_server.start()
    assert cluster.finish(run, export) == []
    assert exported(cluster) == site.urls
    assert site.repeats() > 50


def test_producer_does_not_take_a_new_plan_for_one_that_redis_lost(cluster, crawl, site):
    site.grow_tree(30)
    crawl.home.run("add", 0, 1, 700_000, "", 0)  # a part of the seventh plan, and no plan
    assert sorted(cluster.run(site.url, "--strategy", "master")) == site.urls


@pytest.mark.parametrize("drain", [[], ["--drain"]])
def test_export_follows_a_new_master_whose_clock_is_behind(cluster, crawl, site, drain):
    site.grow_tree(20)
    cluster.run(site.url, "--max-pages", 10)
    (cluster.folder / "pages.jsonl").unlink()
    entries = crawl.home.command("XRANGE", "records", "-", "+")
    crawl.home.command("DEL", "records")
    for second, (_, fields) in enumerate(entries, int(time.time()) + 3600):
        crawl.home.command("XADD", "records", f"{second * 1000}-0", *fields)
    cluster.command("export", "--follow", *drain, "-o", "pages.jsonl")

    crawl.home.command("DEL", "records")
    cluster.command("run", "--max-pages", 0, "-o", "rest.jsonl")
    cluster.command("export", "--follow", *drain, "-o", "pages.jsonl")
    assert exported(cluster) == site.urls


def test_killed_drains_lose_and_double_no_record(cluster, site):
    site.grow_tree(600).delay = 0.02
    path, drain = cluster.folder / "pages.jsonl", ("export", "--follow", "--drain", "-o")
    path.touch()
    cluster.push(site.url)
    worker = cluster.start_worker()
    for _ in range(4):
        size, export = path.stat().st_size, cluster.start_command(*drain, path)
        wait_until(lambda: path.stat().st_size > size or not export.is_running)  # noqa: B023
        export.signal(signal.SIGKILL)
        if export.wait() == 0:
            break
        with path.open("a") as file:
            file.write('{"url": "half a li')
    cluster.command(*drain, path)
    assert (cluster.finish(worker), exported(cluster)) == ([], site.urls)


def test_password_is_needed_and_never_shown(make_cluster, make_redis, site):
    protected = make_redis(requirepass="s3cret")
    cluster = make_cluster(protected.url)
    assert sorted(cluster.run(site.grow_tree(5).url)) == site.urls
    assert "s3cret" not in cluster.last.output
    for login in ("", ":n0tthis@"):
        url = f"redis://{login}127.0.0.1:{protected.port}"
        (line,) = cluster.command("status", "--redis", url, exits=1).output.splitlines()
        assert "wants another user or password" in line
        assert "n0tthis" not in line


def test_acl_user_needs_only_the_keys_of_its_crawl(make_cluster, redis_server, site):
    rules = "on >s3cret ~site:* +@all -@admin -@dangerous +info"
    redis_server.client.execute_command("ACL", "SETUSER", "crawler", *rules.split())
    cluster = make_cluster(f"redis://crawler:s3cret@127.0.0.1:{redis_server.port}")
    cluster.push(site.grow_tree(5).url)
    assert cluster.finish(cluster.start_worker()) == site.urls
    cluster.command("export", "--follow", "--drain", "-o", "pages.jsonl")
    cluster.command("reset", "--yes")
    # redis-py tries CLIENT SETINFO, which Redis 6 keeps for administrators.
    assert {entry["object"] for entry in redis_server.client.acl_log()} <= {"client"}
    (line,) = cluster.command("status", "--name", "other", exits=1).output.splitlines()
    assert "refused a command" in line

    redis_server.client.execute_command("ACL", "SETUSER", "crawler", "-info")
    assert sorted(cluster.run(site.url)) == site.urls


def test_tls_is_verified(make_cluster, make_redis, site, tmp_path):
    authority, port = trustme.CA(), free_port()
    ca_file, key_file = tmp_path / "ca.pem", tmp_path / "redis.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key_file)
    make_redis(tls_port=port, tls_cert_file=key_file, tls_key_file=key_file, tls_auth_clients="no")
    url = f"rediss://127.0.0.1:{port}"
    cluster = make_cluster(f"{url}?ssl_ca_certs={ca_file}")
    assert sorted(cluster.run(site.grow_tree(5).url)) == site.urls
    (line,) = cluster.command("status", "--redis", url, exits=1).output.splitlines()
    assert "certificate verify failed" in line


def test_redis_that_evicts_or_does_not_persist_gets_a_warning(make_cluster, make_redis, site):
    unsafe = make_redis(appendonly="no", maxmemory_policy="allkeys-lru")
    cluster = make_cluster(unsafe.url)
    cluster.run(site.grow_tree(2).url)
    (worker,) = cluster.start_workers(1)
    for output in (cluster.last.output, worker.output):
        assert output.count("Set it to noeviction") == output.count("Set appendonly yes") == 1
