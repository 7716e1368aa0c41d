import contextlib
import signal

import pytest

from crawler_project import service
from crawler_project.frontier.records import read_records
from crawler_project.seed_input import Seeding
from tests.support.cluster import Cluster
from tests.support.redis_server import RedisServer
from tests.support.waiting import wait_until


class Pools(Cluster):
    def start_pool(self, *flags):
        pool = self.start_command("work", *flags)
        pool.wait_to_say("Working on every crawl")
        return pool

    def seed(self, name, *urls, **options):
        with self.crawl(name) as crawl:
            service.seed(crawl, Seeding(urls, (), print), options)

    def finished(self, name):
        """Wait for the crawl's end, and return its records."""
        with self.crawl(name) as crawl:
            try:
                wait_until(lambda: service.is_finished(crawl), f"the end of {name}")
            except AssertionError as error:
                raise AssertionError(f"{error}\n{self.processes[-1].output}") from None
            return list(read_records(crawl))

    def urls(self, name):
        return sorted(record.url for record in self.finished(name))

    def warning(self, name):
        warnings = wait_until(lambda: self.status(name).warnings, f"a warning of {name}")
        assert [(each.code, each.count) for each in warnings] == [("pool-error", 1)]
        return warnings[0].examples[0]

    def stop(self, pool):
        pool.signal(signal.SIGTERM)
        assert pool.wait() == 0, pool.output
        assert "Traceback" not in pool.output, pool.output


@pytest.fixture(scope="module")
def shared_pools(tmp_path_factory):
    """One Redis for a module, so that its tests can share a process."""
    folder = tmp_path_factory.mktemp("pool")
    redis = RedisServer(folder / "redis")
    with contextlib.closing(Pools(redis.url, folder)) as pools:
        pools.redis = redis
        yield pools
    redis.kill()


@pytest.fixture
def make_pools(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda url: stack.enter_context(contextlib.closing(Pools(url, tmp_path)))
