"""Many hosts: pages start at once, and slow hosts leave room for the others."""

import pytest

from tests.support.site import Answer, links
from tests.support.waiting import wait_until
from tests.support.web import Web


@pytest.mark.parametrize("flags", [[], ["--delay", 1], ["--strategy", "local"]], ids=str)
def test_small_budget_fetches_few_robots_files(cluster, site, flags):
    web = Web(site, 1000, 2)
    (cluster.folder / "seeds.txt").write_text("\n".join(web.seeds))
    cluster.environment["http_proxy"] = web.proxy
    assert len(cluster.run("--seeds", "seeds.txt", "--max-pages", 20, *flags)) == 20
    assert len(site.log) <= 20 + 20 + 2 * 64


def hanging(make_site, count):
    sites = [make_site(f"127.0.1.{n + 1}") for n in range(count)]
    for site in sites:
        site.pages = {f"/{n}": Answer(delay=100) for n in range(8)}
        site.pages["/"] = links(*site.pages)
    return sites


def test_hosts_that_hang_leave_room_within_a_strict_limit(cluster, site, make_site):
    bad, site.delay = hanging(make_site, 4), 0.01
    seeds = [each.url for each in (site.grow_tree(100), *bad)]
    cluster.start_command("run", *seeds, "--concurrency", 8)
    wait_until(lambda: len(site.hits) == 100, "the healthy host's pages", 25)
    assert sum(len(each.hits) - 1 for each in bad) <= 8


def test_hosts_that_hang_in_every_slot_do_not_stop_a_later_one(cluster, site, make_site):
    bad = hanging(make_site, 20)
    cluster.start_command("run", *(each.url for each in bad))
    wait_until(lambda: sum(len(each.hits) - 1 for each in bad) >= 64, "every slot to hang")
    cluster.push(site.grow_tree(50).url)
    wait_until(lambda: len(site.hits) == 50, "the healthy host's pages", 25)
    assert max(each.most_at_once for each in bad) == 4
