"""The whole cluster is as polite as one crawler."""

import time

from tests.support.site import Answer, in_turn, links, redirect
from tests.support.waiting import wait_until

# A server's thread may note a request's time this much later than it came.
SLACK = 0.1


def test_three_workers_keep_each_hosts_pace_and_fetch_robots_once(cluster, site, make_site):
    slow = make_site("127.0.0.2").grow_tree(6)
    slow.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 1"
    site.grow_tree(150).delay = 0.05
    workers = cluster.start_workers(3)
    cluster.push(slow.url, site.url)
    slow.wait_for_requests(2)
    assert "Crawl-delay of 1 s in robots.txt" in {host.why for host in cluster.status().hosts}
    assert cluster.finish(*workers) == sorted(site.urls + slow.urls)
    assert min(slow.gaps()) >= 1 - SLACK
    assert site.most_at_once == 4
    assert (site.count("/robots.txt"), slow.count("/robots.txt")) == (1, 1)


def test_delay_is_between_starts_however_slow_the_pages(crawl_site, site):
    site.grow_tree(5).delay = 1.5
    crawl_site(site.url, delay=0.3, robots=False)
    assert min(site.gaps()) >= 0.3 - SLACK
    assert site.most_at_once > 1


def test_retry_after_holds_the_whole_host_and_status_says_so(cluster, site):
    site.grow_tree(10).pages["/page/1"] = in_turn(
        Answer(status=429, headers={"Retry-After": 3}), ""
    )
    cluster.configure(per_host=1)
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    wait_until(lambda: any("HTTP 429 with Retry-After" in h.why for h in cluster.status().hosts))
    cluster.finish(*workers)
    assert site.gaps()[1] >= 3


def outage(site, after, seconds):
    """From the `after`-th request on, everything gets a 503 for a while."""

    def override(hit):
        if len(site.log) >= after and hit.at < site.log[after - 1].at + seconds:
            return Answer(status=503)
        return None

    site.override = override


def test_outage_does_not_burn_through_the_queue(crawl_site, site):
    site.grow_tree(200)
    outage(site, after=60, seconds=9)
    records = crawl_site(site.url)
    assert {url: row["status"] for url, row in records.items()} == dict.fromkeys(site.urls, 200)
    assert sum(hit.status == 503 for hit in site.log) <= 25


def test_outage_loses_no_page_of_a_site_that_is_one_long_chain(crawl_site, site):
    site.grow_tree(10, branches=1)
    outage(site, after=5, seconds=10)
    assert [row["status"] for row in crawl_site(site.url).values()] == [200] * 10


def test_broken_section_does_not_stop_the_site(crawl_site, site):
    broken = {f"/broken/{n}": Answer(status=500) for n in range(30)}
    site.pages = broken | {"/": links(*broken, "/last"), "/last": ""}
    statuses = [row["status"] for row in crawl_site(site.url, retries=1).values()]
    assert sorted(statuses) == [200] * 2 + [500] * 30


def test_host_is_given_up_and_retry_failed_brings_it_back(cluster, site):
    site.grow_tree(100)
    outage(site, after=30, seconds=1000)
    first = cluster.run(site.url, "--give-up-after", 2)
    failed = [row for row in first.values() if row["error"]]
    assert "the host stopped answering (HTTP 503)" in failed[0]["error"]
    assert len(site.log) < 60

    site.override = None
    assert f"Queued {len(failed)} failed URLs" in cluster.command("retry-failed").stdout
    assert {url: row["status"] for url, row in cluster.run().items()} == dict.fromkeys(
        site.urls, 200
    )
    assert "100 discovered = 100 fetched + 0 failed" in cluster.last.stdout


def test_retry_survives_its_worker(cluster, site):
    site.pages["/"] = in_turn(Answer(status=503, headers={"Retry-After": 3}), "fine")
    (worker,) = cluster.start_workers(1)
    cluster.push(site.url)
    wait_until(lambda: cluster.status().delayed)
    worker.kill()
    cluster.finish(cluster.start_worker())
    assert [(record.status, record.attempts) for record in cluster.records()] == [(200, 2)]


def test_configure_changes_a_running_crawl(cluster, site):
    site.grow_tree(300)
    cluster.configure(delay=0.5)
    (worker,) = cluster.start_workers(1)
    cluster.push(site.url)
    site.wait_for_requests(2)
    cluster.command("configure", "--delay", 0, "--per-host", 1, "--max-pages", 100)
    time.sleep(0.1)
    assert len(cluster.finish(worker)) == len(site.hits) == 100


def test_robots_fetches_that_are_redirected_keep_the_other_hosts_pace(crawl_site, site, make_site):
    central = make_site("127.0.0.2")
    others = [make_site(f"127.0.0.{n}").grow_tree(1) for n in range(3, 7)]
    for other in others:
        other.pages["/robots.txt"] = redirect(central.origin + "/rules")
    site.pages["/"] = links(*(other.url for other in others))
    assert len(crawl_site(site.url, scope="any", delay=0.4)) == 5
    assert [hit.path for hit in central.log] == ["/rules"] * 4
    assert min(central.gaps()) >= 0.4 - SLACK


def test_robots_fetches_that_redirect_to_each_other_both_end(crawl_site, site, make_site):
    pair = [make_site(f"127.0.0.{n}").grow_tree(1) for n in (2, 3)]
    for one, other in (pair, pair[::-1]):
        one.pages["/robots.txt"] = redirect(other.origin + "/rules")
        one.delay = 0.3
    site.pages["/"] = links(*(each.url for each in pair))
    rows = crawl_site(site.url, scope="any", per_host=1)
    assert [row["status"] for row in rows.values()] == [200] * 3
