"""Credentials stay with the site that they were given for."""

import gzip

import pytest

from crawler_project import WebCrawler
from tests.support.site import Answer
from tests.worker.projects import write_project

KEY = "X-Key: plum"


def keys(site):
    return {hit.headers.get("x-key") for hit in site.log}


@pytest.fixture
def second(make_site):
    return make_site("127.0.0.2").grow_tree(2)


@pytest.mark.parametrize(
    "way", ["run", "seed", "lpush", "threads", "start_urls", "retry", "produce"]
)
def test_header_does_not_reach_a_site_that_is_seeded_after_the_end(cluster, site, second, way):
    site.grow_tree(2).pages["/page/1"] = Answer(status=500)
    cluster.configure(retries=0, strategy="master" if way == "produce" else "shared")
    cluster.run(site.url, "--header", KEY, "--header", "Accept-Language: de")
    if way == "run":
        cluster.run(second.url)
        assert "is not sent to the hosts of these seeds" in cluster.last.output
        assert all(word in cluster.last.output for word in ("--name", "crawler reset"))
    elif way == "retry":
        cluster.command("retry-failed")
        cluster.run(second.url)
    elif way == "produce":
        template = second.origin + "/{id}"
        (cluster.folder / "ids.txt").write_text("page/1")
        producer = cluster.start_command("produce", "--template", template, "--ids", "ids.txt")
        cluster.finish(producer, cluster.start_worker())
    elif way == "threads":
        WebCrawler(2, redis_url=cluster.url).crawl(second.url)
    elif way == "start_urls":
        source = "class Mine(Base): name, start_urls = 'site', [SITE]"
        write_project(cluster, source, kind="site", SITE=second.url)
        cluster.finish(cluster.start_worker())
    else:
        cluster.command("seed", second.url) if way == "seed" else cluster.push(second.url)
        cluster.run()
    cluster.run("--again")
    assert (keys(site), keys(second)) == ({"plum"}, {None})
    assert {hit.headers["accept-language"] for hit in site.log + second.log} == {"de"}


def test_each_site_keeps_its_own_header_and_can_be_given_another(cluster, site, second):
    cluster.run(site.grow_tree(2).url, "--header", KEY)
    cluster.run(second.url, "--header", "X-Key: pear")
    cluster.run("--again")
    assert (keys(site), keys(second)) == ({"plum"}, {"pear"})
    assert "give its URL" in cluster.command("configure", "--header", "X-Key: fig", exits=2).stderr
    site.log.clear()
    cluster.run(site.url, "--again", "--header", "X-Key: fig")
    assert (keys(site), keys(second)) == ({"fig"}, {"pear"})


def test_header_holds_for_all_seeds_of_an_unfinished_crawl(cluster, site, second):
    cluster.command("seed", site.grow_tree(2).url, "--header", KEY)
    cluster.run(second.url)
    assert keys(site) == keys(second) == {"plum"}


def test_archive_hides_the_header_of_an_earlier_site(cluster, site, second):
    cluster.run(site.grow_tree(2).url, "--header", KEY)
    cluster.run(second.url, "--again", "--warc", "warc")
    archived = b"".join(gzip.decompress(f.read_bytes()) for f in cluster.folder.glob("warc/*"))
    assert b"X-Key: ***" in archived
    assert b"plum" not in archived


def test_new_token_for_each_round_reaches_its_site_and_adds_nothing_to_redis(cluster, site):
    for token in "abc":
        cluster.run(
            site.grow_tree(1).url, "--header", f"X-Key: {token}", *["--again"] * (token > "a")
        )
    assert [hit.headers["x-key"] for hit in site.hits] == ["a", "b", "c"]
    with cluster.crawl() as crawl:
        assert len(crawl.scope_entries()) == 1
