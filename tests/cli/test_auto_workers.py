"""`crawler run --workers auto`."""

import pytest

from crawler_project.supervisor.cpu import usable_cores
from tests.support.cluster import read_lines

# The first worker is short of CPU until another one has taken a page.
SPIDER = """
import os, time
from crawler_project import SiteSpider

class Heavy(SiteSpider):
    def parse_page(self, response):
        open(f"worker-{os.getpid()}", "w").close()
        if sum(name.startswith("worker-") for name in os.listdir()) == 1:
            end = time.monotonic() + 0.1
            while time.monotonic() < end:
                pass
        yield {"worker": os.getpid()}
"""


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_worker_that_is_short_of_cpu_gets_help(cluster, site):
    (cluster.folder / "mine.py").write_text(SPIDER)
    site.grow_tree(300)
    flags = "--workers", "auto", "--spider", "mine:Heavy", "--items", "items.jsonl"
    assert sorted(cluster.run(site.url, *flags)) == site.urls
    assert f"Starting worker 2 of at most {usable_cores()}" in cluster.last.stderr
    items = read_lines(cluster.folder / "items.jsonl")
    assert len(items) == 300
    assert len({item["worker"] for item in items}) > 1


@pytest.mark.parametrize(
    ("files", "is_limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu.max": "9999900000 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_containers_cpu_limit_caps_the_cores(tmp_path, files, is_limited):
    all_cores = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if is_limited else all_cores)
