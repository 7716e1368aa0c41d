"""A pipeline's downloads obey the crawl's robots.txt, pace and guards."""

from itertools import pairwise

from tests.support.cluster import read_lines
from tests.support.site import Answer, in_turn, links, redirect

SPIDER = """
class Mine(Base):
    name = "site"

    def parse_page(self, response):
        yield {"file_urls": [response.urljoin(to) for to in response.css("i::text").getall()]}
"""
SETTINGS = """
ITEM_PIPELINES = {"scrapy.pipelines.files.FilesPipeline": 1}
FILES_STORE = "files"
ROBOTSTXT_OBEY = MEDIA_ALLOW_REDIRECTS = True
"""


def files(*hrefs):
    return "".join(f"<i>{href}</i>" for href in hrefs)


def stored(cluster):
    items = read_lines(cluster.folder / "items.jsonl")
    return sorted(file["url"] for item in items for file in item.get("files", ()))


def test_files_obey_robots_the_delay_and_the_limit_over_two_workers(cluster, project, site, kind):
    site.delay = 0.05
    site.pages = {"/": links(*range(4)) + files("/moved", "/flaky"), "/target": "x"}
    site.pages |= {"/moved": redirect("/target"), "/flaky": in_turn(Answer(status=500), "x")}
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /no/"
    for n in range(4):
        site.pages |= {f"/{n}": files(f"/yes/{n}", f"/no/{n}"), f"/yes/{n}": "x"}
    project(
        SPIDER, SETTINGS + "CRAWL_PER_HOST = CONCURRENT_REQUESTS = 1; DOWNLOAD_DELAY = 0.2", kind
    )
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    cluster.finish(*workers)
    wanted = ["/flaky", "/moved", *(f"/yes/{n}" for n in range(4))]
    assert stored(cluster) == [site.origin + path for path in wanted]
    assert [path for path in site.paths if path.startswith("/no/")] == []
    assert (site.most_at_once, site.count("/robots.txt")) == (1, 1)
    assert min(b.at - a.at for a, b in pairwise(site.log)) >= 0.15


# A seed allows a private address for its own name only. No real name is looked up.
STUB_RESOLVER = """
import socket

def getaddrinfo(host, port, *_, **__):
    address = {"public.test": "127.0.0.1", "inner.test": "127.0.0.2"}.get(host, host)
    if not address.startswith("127."):
        raise socket.gaierror(socket.EAI_NONAME, "unknown")
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port))]

socket.getaddrinfo = getaddrinfo
"""


def test_site_spiders_files_are_refused_a_private_address(cluster, project, site, make_site):
    inner = make_site("127.0.0.2")
    inner.override = lambda hit: "secret"
    by_name, seed = f"http://inner.test:{inner.port}/name", f"http://public.test:{site.port}/"
    site.pages = {"/own": "x", "/moved": redirect(by_name)}
    site.pages["/"] = files("/own", "/moved", by_name, inner.url, f"file://{__file__}")
    project(STUB_RESOLVER + SPIDER, SETTINGS, "site")
    cluster.push(seed)
    worker = cluster.start_worker()
    assert worker.wait() == 0
    assert (stored(cluster), inner.log) == ([seed + "own"], [])
