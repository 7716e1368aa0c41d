import pytest

from crawler_project import WebCrawler
from crawler_project.options import OPTIONS
from tests.support.cluster import read_lines


@pytest.fixture(params=["scrapy", "threads"])
def crawl_site(request, monkeypatch):
    """Crawl from a seed with either HTTP client. Returns the records by URL."""

    def with_threads(seed, environment=(), **options):
        for name in ("http_proxy", "https_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        for name, value in dict(environment).items():
            monkeypatch.setenv(name, value)
        rows = {}
        WebCrawler(4, on_page=lambda r, _: rows.update({r.url: r.as_dict()}), **options).crawl(seed)
        return rows

    def with_scrapy(seed, environment=(), **options):
        cluster = request.getfixturevalue("cluster")
        cluster.environment.update(environment)
        cluster.push(seed)
        settings = {OPTIONS[name].setting: value for name, value in options.items()}
        recorded = cluster.finish(cluster.start_worker("site", "-O", "feed.jsonl", **settings))
        rows = {row["url"]: row for row in read_lines(cluster.folder / "feed.jsonl")}
        assert sorted(rows) == recorded
        return rows

    return with_scrapy if request.param == "scrapy" else with_threads
