"""A crawl of format 2 that was stored before hosts had domains, and before levels."""

import contextlib

from tests.migration.release import OldCluster, unpack_release
from tests.support.web import Web

BEFORE_DOMAINS = "cd8da08"


def test_killed_crawl_goes_on_within_the_limit_of_its_domain(cluster, site, tmp_path):
    web = Web(site, hosts=40, pages=3, delay=0.1, name="http://u{}.a.test/")
    unpack_release(tmp_path / "release", BEFORE_DOMAINS)
    with contextlib.closing(OldCluster(tmp_path / "release", cluster.url, tmp_path / "old")) as old:
        old.environment["http_proxy"] = cluster.environment["http_proxy"] = web.proxy
        old.start_command("run", *web.seeds, "--max-depth", 1, "--lease-time", 1, "--no-robots")
        site.wait_for_requests(30)
    assert cluster.status().leased
    cluster.configure(per_domain=8)
    worker = cluster.start_worker()
    worker.wait_to_say("joined the crawl")
    site.most_at_once = 0
    assert cluster.finish(worker) == web.urls
    assert 1 < site.most_at_once <= 8
