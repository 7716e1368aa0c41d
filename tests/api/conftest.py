"""One Redis and one pool for all tests. Servers run in threads, so each test can have its own."""

import contextlib
import http.client
import json
import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest

from crawler_project.api.app import create_app
from crawler_project.api.jobs import Jobs
from crawler_project.api.limits import Limits
from crawler_project.reports.access import Access
from crawler_project.reports.http_server import HttpServer
from crawler_project.store.server import Server
from tests.support.cluster import Cluster
from tests.support.redis_server import RedisServer
from tests.support.waiting import wait_until

TOKEN = "fc-plum"


@dataclass
class Reply:
    status: int
    headers: object
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)


class Api:
    """A client."""

    def __init__(self, url, jobs=None):
        self.url, self.jobs = url.removesuffix("/"), jobs

    def send(self, method, path, body=None, **headers):
        given = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        given |= {name.replace("_", "-").title(): value for name, value in headers.items()}
        data = json.dumps(body) if isinstance(body, dict) else body
        with contextlib.closing(http.client.HTTPConnection(urlsplit(self.url).netloc)) as link:
            link.request(method, path.removeprefix(self.url), data, given)
            response = link.getresponse()
            return Reply(response.status, response.headers, response.read())

    def ask(self, method, path, body=None, status=200, **headers):
        reply = self.send(method, path, body, **headers)
        assert (reply.status, reply.json["success"]) == (status, status == 200), reply.data[:500]
        return reply.json

    def scrape(self, url, **fields):
        return self.ask("POST", "/v2/scrape", {"url": url, **fields})["data"]

    def refusal(self, status, route, **fields):
        return self.ask("POST", f"/v2/{route}", fields, status)["error"]

    def start(self, route, **fields):
        """Return the job's URL."""
        return self.ask("POST", f"/v2/{route}", fields)["url"]

    def wait(self, job):
        wait_until(lambda: self.ask("GET", job)["status"] != "scraping", "the job to end")
        return self.ask("GET", job)

    def crawl(self, url, **fields):
        """Return the paths of the pages that a crawl gives."""
        job = self.wait(self.start("crawl", url=url, **fields))
        assert (job["status"], job["completed"]) == ("completed", len(job["data"]))
        return sorted(page["metadata"]["url"].split("/", 3)[3] for page in job["data"])


@contextlib.contextmanager
def serving(redis_url, token=TOKEN, **limits):
    with contextlib.closing(Server(redis_url)) as server:
        jobs, listener = Jobs(server, Limits(**limits)), HttpServer("127.0.0.1", 0)
        app = create_app(server, Access.for_address(listener.address, token), jobs)
        thread = threading.Thread(target=listener.serve_forever, args=[app])
        thread.start()
        try:
            yield Api(listener.url, jobs)
        finally:
            listener.close()
            thread.join()


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    redis = RedisServer(folder / "redis")
    with contextlib.closing(Cluster(redis.url, folder)) as cluster:
        process = cluster.start("tests.api.pool", "work")
        process.wait_to_say("Working on every crawl")
        yield cluster
    redis.kill()
    assert "Traceback" not in process.output, process.output


@pytest.fixture
def make_api():
    with contextlib.ExitStack() as stack:
        yield lambda url, **given: stack.enter_context(serving(url, **given))


@pytest.fixture(scope="session")
def api(pool):
    with serving(pool.url, allow_private=True) as client:
        yield client


@pytest.fixture(scope="session")
def no_worker(tmp_path_factory):
    """A server whose Redis has no worker, so that nothing is ever fetched."""
    redis = RedisServer(tmp_path_factory.mktemp("no_worker"))
    with serving(redis.url) as client:
        yield client
    redis.kill()
