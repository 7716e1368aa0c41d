"""A redirect's target is a task of its own, and still the same request to the spider."""

import pytest

from tests.support.cluster import read_lines
from tests.support.site import Answer, links, redirect
from tests.worker.projects import notes, warnings


def items_of(cluster):
    cluster.command("export", "--items", "all.jsonl")
    return read_lines(cluster.folder / "all.jsonl")


@pytest.mark.parametrize("through", ["/product", "/gate"])
def test_cookie_gate_gives_its_item_once_in_every_round(cluster, project, site, through):
    def product(hit):
        if "passed" in hit.headers.get("cookie", ""):
            return Answer("<h1>Plum</h1>", headers={"ETag": '"1"'})
        return redirect(through, **{"Set-Cookie": "passed=1"})

    site.pages = {"/": "", "/product": product, "/gate": redirect("/product")}
    project(
        """
        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                yield response.follow("/product", self.product)

            def product(self, response):
                if path(response) == "/product":
                    yield {"name": response.css("h1::text")[0].get()}
        """,
        kind="site",
    )
    cluster.push(site.url)
    assert cluster.start_worker().wait() == 0
    status = cluster.status()
    assert (status.failed, status.fetched, warnings(cluster)) == (0, status.discovered, {})
    assert status.by_status == {"200": 2} | ({"302": 1} if through == "/gate" else {})
    assert "0" in cluster.command("retry-failed").output
    assert items_of(cluster) == [{"name": "Plum"}]

    cluster.command("run", "--again", "--spider", "spider:Mine")
    assert items_of(cluster) == [{"name": "Plum"}]


def test_own_callback_gets_the_whole_page_in_the_next_round(cluster, project, site):
    def listing(hit):
        is_known = "if-none-match" in hit.headers
        return Answer(status=304) if is_known else Answer("<p>", headers={"ETag": '"1"'})

    site.pages = {"/": "", "/list": listing}
    project(
        """
        class Mine(Base):
            name = "site"

            def parse_page(self, response):
                yield response.follow("/list", self.listing)

            def listing(self, response):
                note("status", response.status)
        """,
        kind="site",
    )
    cluster.push(site.url)
    cluster.finish(cluster.start_worker())
    cluster.command("run", "--again", "--spider", "spider:Mine")
    assert notes(cluster)["status"] == [200, 200]


def test_credentials_for_a_rewritten_url_do_not_follow_its_redirect(
    cluster, project, site, make_site
):
    gateway = make_site("127.0.0.2")
    gateway.pages["/fetch"] = redirect(site.origin + "/landing")
    site.pages = {"/": links("/wanted"), "/landing": ""}
    project(
        """
        class Mine(Base):
            name = "site"

        class Gateway:
            def process_request(self, request):
                if path(request) == "/wanted":
                    return request.replace(url=GATEWAY, headers={"Authorization": "key"})
        """,
        "DOWNLOADER_MIDDLEWARES = {'spider.Gateway': 50}",
        "site",
        GATEWAY=gateway.origin + "/fetch",
    )
    cluster.push(site.url)
    cluster.finish(cluster.start_worker())
    assert gateway.hits[0].headers["authorization"] == "key"
    assert {hit.path: hit.headers.get("authorization") for hit in site.hits} == {
        "/": None,
        "/landing": None,
    }


def test_each_unfiltered_start_request_follows_its_redirect(compare):
    def build(site, other):
        site.pages = {"/in": redirect("/home"), "/home": ""}

    source = """
        class Mine(Base):
            name = "site"

            async def start(self):
                for jar in range(3):
                    yield Request(SITE + "/in", meta={"cookiejar": jar}, dont_filter=True)

            def parse_page(self, response):
                note(path(response), response.meta["cookiejar"])
    """
    assert [sorted(run.notes["/home"]) for run in compare(build, source)] == [[0, 1, 2]] * 3


def test_own_fingerprints_cover_seeds_redirects_and_links(cluster, project, site):
    site.pages = {
        "/": links("/a?visit=1", "/a?visit=2", "/?visit=1"),
        "/a?visit=1": links("/old"),
        "/old": redirect("/a?visit=3"),
    }
    project(
        """
        import hashlib

        class Mine(Base):
            name = "site"

        class WithoutQuery:
            def fingerprint(self, request):
                return hashlib.sha1(request.url.partition("?")[0].encode()).digest()
        """,
        "REQUEST_FINGERPRINTER_CLASS = 'spider.WithoutQuery'",
        "site",
    )
    cluster.push(site.url)
    cluster.finish(cluster.start_worker())
    assert site.paths == ["/", "/a?visit=1", "/old"]
