import contextlib
from functools import partial

import pytest

from tests.support.cluster import Cluster
from tests.worker.projects import BASES, Run, write_project


@pytest.fixture
def project(cluster):
    """Write somebody's scrapy-redis project around a spider's source, with the add-on on."""
    return partial(write_project, cluster)


@pytest.fixture(params=["addon", "site"])
def kind(request):
    """A RedisSpider with the add-on, or a subclass of SiteSpider."""
    return request.param


@pytest.fixture
def compare(tmp_path, make_redis, make_site):
    """Run the spider `site` on plain Scrapy, with the add-on, and as a SiteSpider.

    `build` fills in the two sites of each run. The three runs are returned in that order.
    """
    with contextlib.ExitStack() as stack:

        def run_all(build, source, settings=""):
            runs = []
            for name in BASES:
                (tmp_path / name).mkdir()
                cluster = Cluster(None if name == "plain" else make_redis().url, tmp_path / name)
                stack.callback(cluster.close)
                site, other = make_site(), make_site("127.0.0.2")
                build(site, other)
                write_project(cluster, source, settings, name, SITE=site.origin, OTHER=other.origin)
                runs.append((Run(cluster, site, other), cluster.start_worker()))
            for run, worker in runs:
                assert worker.wait(60) == 0, worker.output
                run.output = worker.output
                if run.cluster.url:
                    run.cluster.finish()
            return [run for run, _ in runs]

        yield run_all
