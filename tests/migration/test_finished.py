"""One finished crawl of format 1. Each test gets its own copy."""

import contextlib
import json
import signal
from collections import Counter
from types import SimpleNamespace

import pytest

from crawler_project.frontier import registry
from tests.migration.release import (
    OldCluster,
    dump,
    migrate,
    old_key,
    old_keys,
    restore,
    stored,
)
from tests.migration.sites import TaggedSite
from tests.support.cluster import read_lines
from tests.support.redis_server import RedisServer
from tests.support.site import Answer, links


@pytest.fixture(scope="module")
def original(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with contextlib.ExitStack() as stack:
        site = stack.enter_context(contextlib.closing(TaggedSite()))
        server = RedisServer(folder / "redis")
        stack.callback(server.kill)
        old = OldCluster(release, server.url, folder)
        old.run(site.url, "--audit", "--select", "heading=h1", "--retries", 0, "--lease-time", 2)
        yield SimpleNamespace(
            site=site,
            export=(folder / "pages.jsonl").read_text(),
            status=json.loads(old.command("status", "--json").stdout),
            report=json.loads(old.command("report", "--json").stdout),
            keys=dump(server),
        )


@pytest.fixture(autouse=True)
def site(original, redis_server):
    restore(redis_server, original.keys)
    original.site.restart()
    return original.site


def exported(cluster):
    return cluster.command("export", "-o", "-").stdout


def test_export_status_and_report_are_the_same(original, cluster, site):
    assert exported(cluster) == original.export
    assert len(original.export.splitlines()) == len(site.urls)
    for command, before in [("status", original.status), ("report", original.report)]:
        now = json.loads(cluster.command(command, "--json").stdout)
        assert {name: now[name] for name in before} == before
    assert "nowhere" in json.dumps(original.report)
    assert not site.log


def test_crawl_is_listed_and_no_old_key_is_left(redis_server):
    before = stored(redis_server)
    migrate(redis_server.url)
    after = stored(redis_server)
    assert after.pop(registry.KEY) == {b"site"}
    assert len(after) == len(before)
    assert not old_keys(redis_server)


def test_reset_deletes_everything(cluster, redis_server):
    cluster.command("reset", "--yes")
    assert stored(redis_server) == {}


def test_retry_failed_replaces_the_record_and_the_counts(cluster, site):
    site.pages["/down"] = links("/", "/behind")
    site.pages["/behind"] = "new"
    assert "Queued 1 failed" in cluster.command("retry-failed").stdout
    records = cluster.run()
    assert (sorted(records), site.paths) == (site.urls, ["/behind", "/down"])
    assert records[site.origin + "/down"]["status"] == 200
    status = cluster.status()
    assert (status.fetched, status.failed) == (len(site.urls), 0)
    assert status.by_status == {"200": 2}  # it starts at the migration


def edit(site):
    site.publish("/page/2", "other text" + links("/added"))
    site.publish("/added", "added")
    site.pages["/page/3"] = Answer(status=404)


def check_second_round(original, site, records):
    assert sorted(records) == site.urls
    assert site.answered == Counter(list(site.pages))
    changes = {url.removeprefix(site.origin): record["change"] for url, record in records.items()}
    expected = {"/page/2": "changed", "/page/3": "gone", "/added": "new"}
    assert changes == dict.fromkeys(site.pages, "same") | expected
    for before in map(json.loads, original.export.splitlines()):
        now = records[before["url"]]
        if before["status"] == 200 and now["change"] == "same":
            assert now["status"] == 304
            for name in ("title", "sha256", "data", "referrer", "depth"):
                assert now[name] == before[name]


def test_next_round_asks_only_for_what_changed(original, cluster, site):
    edit(site)
    records = cluster.run("--again")
    check_second_round(original, site, records)
    status = cluster.status()
    assert status.by_status == Counter(str(record["status"]) for record in records.values())
    assert status.changes == Counter(record["change"] for record in records.values())


def test_half_done_round_goes_on(original, old, cluster, redis_server, site):
    edit(site)
    site.stalls = lambda hit: len(site.hits) > 6
    old.start_command("run", "--again", "--per-host", 1)
    site.wait_for_stalled(1)
    old.close()
    site.answer_all()
    assert redis_server.client.xlen(old_key("records")) == 6
    check_second_round(original, site, cluster.run("--again"))


DIES_BEFORE_DELETING_RECORDS = """
import os, signal
from crawler_project.cli import main
from crawler_project.frontier import records

records.drop_through = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def kill_before_deleting_records(old, *command):
    (old.folder / "dying.py").write_text(DIES_BEFORE_DELETING_RECORDS)
    process = old.start("dying", *command)
    assert process.wait() == -signal.SIGKILL, process.output


def test_half_begun_round_queues_no_page_twice(original, old, cluster, site):
    edit(site)
    kill_before_deleting_records(old, "run", "--again")
    check_second_round(original, site, cluster.run("--again"))


def test_draining_export_goes_on_from_its_place_file(original, old, cluster, site, tmp_path):
    file = tmp_path / "drained.jsonl"
    command = "export", "--follow", "--drain", "-o", file
    kill_before_deleting_records(old, *command)
    assert file.read_text() == original.export
    with file.open("a") as torn:
        torn.write('{"url": "half a li')

    site.pages["/later"] = "later"
    cluster.push(site.origin + "/later")
    cluster.finish(cluster.start_worker(), cluster.start_command(*command))
    assert file.read_text().startswith(original.export)
    assert sorted(row["url"] for row in read_lines(file)) == site.urls
    assert (cluster.records(), site.paths) == ([], ["/later"])


def test_release_refuses_format_2_and_leaves_it_untouched(old, redis_server, site):
    migrate(redis_server.url)
    before = stored(redis_server)
    for command in (["run", site.url], ["reset", "--yes"]):
        assert "stored in format 2" in old.command(*command, exits=1).stderr
    worker = old.start_worker()
    assert worker.wait() == 1
    assert "stored in format 2" in worker.output
    assert (stored(redis_server), site.log) == (before, [])


def test_heartbeat_from_a_clock_that_was_ahead_does_not_block(redis_server):
    tomorrow = (redis_server.client.time()[0] + 86400) * 1000
    redis_server.client.hset(old_key("workers"), "killed", f"{tomorrow} {{}}")
    migrate(redis_server.url)
    assert not old_keys(redis_server)


def test_user_who_has_only_the_crawls_keys_can_migrate(original, make_cluster, redis_server):
    rules = "on >secret ~site:* +@all -@admin -@dangerous +info"
    redis_server.client.execute_command("ACL", "SETUSER", "crawler", *rules.split())
    cluster = make_cluster(redis_server.url.replace("//", "//crawler:secret@"))
    assert exported(cluster) == original.export
    assert not old_keys(redis_server)


def test_full_redis_can_be_migrated_and_drained(original, cluster, redis_server):
    redis_server.client.config_set("maxmemory", 1)
    cluster.command("export", "--follow", "--drain", "-o", "drained.jsonl")
    assert (cluster.folder / "drained.jsonl").read_text() == original.export
    assert not old_keys(redis_server)
    assert redis_server.client.smembers(registry.KEY) == {b"site"}
