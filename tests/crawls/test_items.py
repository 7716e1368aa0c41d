"""The spider's own items reach their file exactly once."""

import json
import os
import signal

import psutil
import pytest

from tests.support.cluster import read_lines
from tests.support.waiting import wait_until

SPIDER = """
import os
from crawler_project import SiteSpider

class Mine(SiteSpider):
    custom_settings = {"ITEM_PIPELINES": {"mine.Database": 1}}

    def parse_page(self, response):
        for n in range(3):
            yield {"page": response.url, "n": n}

class WithRequests(Mine):
    def parse_page(self, response):
        yield from super().parse_page(response)
        yield response.follow("/extra", self.extra, dont_filter=True, meta={"from": response.url})

    def extra(self, response):
        yield {"page": response.meta["from"], "n": 3}

class Database:
    def process_item(self, item):
        if item.get("n") == 1 and item["page"].endswith("7") and os.path.exists("broken"):
            raise ConnectionError("the database is away")
        return item
"""
MINE = "--spider", "mine:Mine"
FOLLOW = "export", "--follow", "--items", "items.jsonl"


@pytest.fixture(autouse=True)
def spider(tmp_path):
    (tmp_path / "mine.py").write_text(SPIDER)


def items_in(cluster, name="items.jsonl"):
    return sorted((item["page"], item["n"]) for item in read_lines(cluster.folder / name))


def items_of(site, per_page=3):
    return [(url, n) for url in site.urls if "extra" not in url for n in range(per_page)]


def test_each_item_is_there_once_after_five_kills(cluster, site):
    site.grow_tree(150).delay = 0.05
    site.pages["/extra"] = ""
    flags = "--spider", "mine:WithRequests", "--items", "items.jsonl", "--lease-time", 1
    run = cluster.start_command("run", site.url, *flags)
    for kills in range(1, 6):
        site.wait_for_requests(len(site.hits) + 25)
        (worker,) = psutil.Process(run.pid).children()
        os.kill(worker.pid, signal.SIGKILL)
        wait_until(lambda: run.output.count("Starting another") == kills)  # noqa: B023
    assert run.wait() == 0, run.output
    assert items_in(cluster) == items_of(site, 4)


def test_retry_after_a_failing_pipeline_gives_each_item_once(cluster, site):
    (cluster.folder / "broken").touch()
    site.grow_tree(20)
    run = cluster.start_command("run", site.url, *MINE, "--items", "first.jsonl")
    assert run.wait() == 0
    assert len(items_in(cluster, "first.jsonl")) == 58
    cluster.command(*FOLLOW[:-1], "followed.jsonl")
    (cluster.folder / "broken").unlink()
    cluster.command("retry-failed")
    cluster.run(*MINE, "--items", "items.jsonl")
    cluster.command(*FOLLOW[:-1], "followed.jsonl")
    assert items_in(cluster) == items_in(cluster, "followed.jsonl") == items_of(site)


def test_drained_file_has_each_item_once_after_a_retry(cluster, site):
    (cluster.folder / "broken").touch()
    assert cluster.start_command("run", site.grow_tree(20).url, *MINE).wait() == 0
    for _ in range(2):
        cluster.command(*FOLLOW, "--drain")
        assert len(items_in(cluster)) == 58
    (cluster.folder / "broken").unlink()
    cluster.command("retry-failed")
    assert "would lose them" in cluster.command("run", "--items", "items.jsonl", exits=1).stderr
    assert sorted(cluster.run(*MINE)) == site.urls
    assert "lost" not in cluster.command(*FOLLOW, "--drain").stderr
    assert items_in(cluster) == items_of(site)
    done = cluster.command("export", "--items", "-")
    assert done.stdout == ""
    assert f"drained to {cluster.folder / 'items.jsonl'}" in done.stderr


def test_killed_drains_lose_and_double_no_item(cluster, site):
    site.grow_tree(300).delay = 0.05
    path, drain = cluster.folder / "items.jsonl", (*FOLLOW, "--drain", "-o", "records.jsonl")
    path.touch()
    run = cluster.start_command("run", site.url, *MINE)
    for _ in range(3):
        size, export = path.stat().st_size, cluster.start_command(*drain)
        wait_until(lambda: path.stat().st_size > size or not export.is_running)  # noqa: B023
        export.kill()
        with path.open("a") as file:
            file.write('{"page": "half a li')
    cluster.command(*drain)
    assert (run.wait(), items_in(cluster)) == (0, items_of(site))
    assert sorted(row["url"] for row in read_lines(cluster.folder / "records.jsonl")) == site.urls


def test_followed_file_takes_nothing_of_another_kind_or_round(cluster, site):
    cluster.run(site.grow_tree(3).url, *MINE)
    cluster.command(*FOLLOW, "-o", "records.jsonl")
    # A cursor as format 1 was released.
    place = cluster.folder / "records.jsonl.place"
    cursor = json.loads(place.read_text())
    place.write_text(json.dumps({k: cursor[k] for k in ("format", "crawl", "size", "positions")}))
    assert "records, not its items" in cluster.command(*FOLLOW[:-1], place.stem, exits=1).stderr
    assert "Added 0 records" in cluster.command("export", "--follow", "-o", place.stem).stderr
    done = cluster.command("export", "--follow", "-o", "items.jsonl", exits=1)
    assert "items, not its records" in done.stderr
    cluster.run("--again", *MINE)
    assert "an earlier round" in cluster.command(*FOLLOW, exits=1).stderr
    assert items_in(cluster) == items_of(site)


@pytest.mark.parametrize("drain", [[], ["--drain"]])
def test_redis_that_lost_writes(make_cluster, make_redis, site, drain):
    redis_server = make_redis(appendonly="no")
    cluster = make_cluster(redis_server.url)
    cluster.run(site.grow_tree(10).url, *MINE, "--max-pages", 4)
    cluster.command(*FOLLOW, *drain)
    redis_server.client.save()
    for _ in range(2):
        redis_server.kill()
        redis_server.start()
        cluster.run(*MINE, "--max-pages", 0)
        done = cluster.command(*FOLLOW, *drain)
    assert ("their items twice" if drain else "written anew") in done.stderr
    found = items_in(cluster)
    assert (sorted(set(found)) if drain else found) == items_of(site)


def test_export_writes_only_what_is_asked_for(cluster, crawl, site):
    cluster.run(site.grow_tree(2).url, *MINE)
    assert "crawler export --items FILE" in cluster.last.stdout
    assert cluster.command("export", "--items", "items.jsonl").stdout == ""
    assert items_in(cluster) == items_of(site)
    crawl.home.run("set", "migrated_from", 1)
    done = cluster.command("export", "--items", "items.csv", "-o", "-")
    assert sorted(json.loads(line)["url"] for line in done.stdout.splitlines()) == site.urls
    assert "Wrote 6 items to items.csv. Pages fetched before the crawl was migrated" in done.stderr


def test_items_are_kept_without_records_if_a_file_is_named(cluster, site):
    done = cluster.command("run", site.grow_tree(2).url, *MINE, "--no-records", "--items", "-")
    assert len([json.loads(line) for line in done.stdout.splitlines()]) == 6
