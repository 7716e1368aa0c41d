import json
import subprocess
import sys

import pytest

from crawler_project.cli import crawler
from tests.support.cluster import ROOT, read_lines
from tests.support.docs import Page, code_blocks, commands_in
from tests.support.site import Answer, in_turn, links


def test_seed_says_what_became_of_each(cluster):
    (cluster.folder / "seeds.csv").write_text(
        "Our sites\nname;url\nA;a.test\nB;mailto:b\nC;<http://c.test/>\n", "utf-16"
    )
    done = cluster.command(
        "seed", "https://a.test/", "-", "--seeds", "seeds.csv", stdin=b"d.test\n"
    )
    assert done.stdout == "Seeds: 3 new, 1 known, 1 refused.\n"
    assert "line 4 of seeds.csv" in done.stderr
    status = json.loads(cluster.command("status", "--json").stdout)
    assert (status["state"], status["queued"]) == ("idle", 3)


def test_configure_shows_options_but_no_secret(cluster):
    cluster.command(
        "configure", "--header", "Authorization: s3cret", "--no-robots", "--max-size", "2M"
    )
    shown = dict(
        line.partition(" ")[::2] for line in cluster.command("configure").stdout.splitlines()
    )
    assert [shown[name].strip() for name in ("header", "robots", "max-size", "per-host")] == [
        "Authorization: ***",
        "off",
        "2097152",
        "4",
    ]


def test_workers_settings_fill_gaps_and_may_only_be_more_polite(cluster, site):
    cluster.command(
        "seed", site.grow_tree(1).url, "--max-depth", 5, "--delay", 0.1, "--per-host", 2
    )
    worker = cluster.start_worker(
        CRAWL_MAX_DEPTH=9, CRAWL_RETRIES=1, DOWNLOAD_DELAY=0.2, CRAWL_PER_HOST=8
    )
    cluster.finish(worker)
    with cluster.crawl() as crawl:
        assert crawl.stored_options() == {"max_depth": 5, "retries": 1, "delay": 0.2, "per_host": 2}
    assert "ask for --max-depth 9, but the crawl has 5" in worker.output


def test_retry_failed_replaces_the_record_and_follows_its_links(cluster, site):
    site.pages = {
        "/": links("/flaky"),
        "/flaky": in_turn(Answer(status=500), links("/new")),
        "/new": "",
    }
    assert cluster.run(site.url, "--retries", 0)[site.origin + "/flaky"]["status"] == 500
    cluster.command("retry-failed")
    assert {url: row["status"] for url, row in cluster.run().items()} == dict.fromkeys(
        site.urls, 200
    )


def test_cluster_example_in_the_docs(make_redis, make_cluster, site, tmp_path):
    (conf,) = code_blocks((ROOT / "docs/cluster.md").read_text(), "text")
    redis = make_redis(**dict(line.split() for line in commands_in(conf)))
    cluster = make_cluster(redis.url)
    del cluster.environment["REDIS_URL"], cluster.environment["SCRAPY_SETTINGS_MODULE"]
    ours = {"redis.internal:6379": f"127.0.0.1:{redis.port}", "https://example.com": site.origin}
    page = Page(cluster, "docs/cluster.md", ours)
    site.grow_tree(20)
    worker, _ = page.run(*page.blocks[:3])
    urls = sorted(row["url"] for row in read_lines(tmp_path / "pages.jsonl"))
    assert urls == cluster.finish(worker) == site.urls
    assert len(cluster.command("export", "--redis", redis.url).stdout.splitlines()) == 20


def test_reset_asks_and_deletes_only_this_crawl(cluster, redis_server):
    redis_server.client.set("site:somebody-elses", 1)
    cluster.command("seed", "a.test")
    assert "--yes" in cluster.command("reset", exits=2).stderr
    cluster.command("reset", stdin=b"n\n", exits=1)
    assert cluster.status().queued == 1
    cluster.command("reset", stdin=b"y\n")
    assert "waiting for seeds" in cluster.command("status").stdout
    assert redis_server.client.keys() == [b"site:somebody-elses"]


@pytest.mark.parametrize("key", ["site:start_urls", "site:{site}:v2:queue", "site:{site}:meta"])
def test_key_of_the_wrong_type(cluster, redis_server, site, key):
    redis_server.client.set(key, "mine")
    done = cluster.command("run", site.url, exits=1)
    assert (f"{key} is a string" in done.stderr, len(done.output.splitlines())) == (True, 1)
    assert redis_server.client.get(key) == b"mine"


def test_foreign_text_cannot_steer_the_terminal(cluster):
    (worker,) = cluster.start_workers(1)
    cluster.push("\x1b]0;owned\x07ftp://me:s3cret@a.test/")
    worker.wait_to_say("Seed set aside")
    shown = worker.output + cluster.command("status").stdout
    assert "\x1b" not in shown
    assert "s3cret" not in shown


def test_status_and_help_do_not_import_scrapy(cluster):
    for arguments in (["--help"], ["status"]):
        command = [sys.executable, "-X", "importtime", "-m", "crawler_project", *arguments]
        done = subprocess.run(
            command, env=cluster.environment, capture_output=True, text=True, check=True
        )
        assert "click" in done.stderr
        assert "scrapy" not in done.stderr


@pytest.mark.parametrize("name", crawler.commands)
def test_every_command_and_flag_has_help(name):
    command = crawler.commands[name]
    assert command.help
    assert all(option.help for option in command.params if option.param_type_name == "option")
    wanted = {"redis", "config"} | (set() if name in ("work", "serve") else {"name"})
    assert wanted <= {option.name for option in command.params}
