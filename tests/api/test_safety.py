"""What a caller cannot do."""

import pytest

from crawler_project.api import server
from crawler_project.api.limits import Limits
from crawler_project.model.job import Job
from crawler_project.reports import access
from crawler_project.rules import jobs
from tests.api.pool import PUBLIC
from tests.support.site import links, redirect

NOWHERE = "http://pots.test/"


def test_token_is_needed_for_all_but_the_health_check(no_worker):
    for token in ("", "Bearer fc-plu", "Bearer \xe9"):
        no_worker.ask("POST", "/v2/crawl", {"url": NOWHERE}, 401, authorization=token)
        assert no_worker.send("GET", "/openapi.json", authorization=token).status == 401
        assert no_worker.send("GET", "/healthz", authorization=token).status == 200


def test_proxy_in_front_may_pass_on_its_own_name(no_worker):
    headers = {"host": "api.test", "x_forwarded_proto": "https"}
    job = no_worker.ask("POST", "/v2/crawl", {"url": NOWHERE}, **headers)
    assert job["url"] == f"https://api.test/v2/crawl/{job['id']}"
    no_worker.ask("POST", "/v2/crawl", {"url": NOWHERE}, 401, authorization="", **headers)


def test_other_address_demands_a_token(monkeypatch):
    monkeypatch.setattr(access, "_is_loopback", lambda address: False)
    with pytest.raises(ValueError, match="needs a token"):
        server.serve(server.Settings("127.0.0.1", 0, None, None, None, Limits()), print)


def test_web_page_cannot_drive_a_server_without_a_token(redis_server, make_api):
    api, body = make_api(redis_server.url, token=None), {"url": NOWHERE}
    api.ask("POST", "/v2/crawl", body, 415, content_type="text/plain")
    api.ask("POST", "/v2/crawl", body, 403, host="rebound.test")
    preflight = api.send("OPTIONS", "/v2/crawl", origin="http://site.test")
    assert preflight.status == 404 and "Access-Control-Allow-Origin" not in preflight.headers
    assert redis_server.client.keys() == []


@pytest.mark.parametrize("robots", [True, False])
def test_private_address_is_not_reached_by_seeding_it(pool, api, make_api, make_site, robots):
    private, public = make_site().grow_tree(1), make_site(PUBLIC)
    by_name = f"http://inner.test:{private.port}/"
    api.scrape(by_name)  # the pool now has a connection to it, and its address
    private.log.clear()
    strict, seed = make_api(pool.url), f"http://public.test:{public.port}/"
    public.pages = {"/": links(by_name), "/a": redirect(private.url), "/b": redirect(by_name)}
    literals = (private.url, f"http://2130706433:{private.port}", f"localhost:{private.port}")
    for url in (*literals, by_name, seed + "a", seed + "b"):
        error = strict.refusal(403, "scrape", url=url, ignoreRobotsTxt=not robots)
        assert "private address" in error
    public.pages["/robots.txt"] = f"Sitemap: {by_name}sitemap.xml"
    assert strict.crawl(seed, allowExternalLinks=True, ignoreRobotsTxt=not robots) == [""]
    assert private.log == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"webhook": "http://a.test/", "prompt": "all"}, "does not support prompt, webhook"),
        ({"scrapeOptions": {"actions": [{"type": "click"}]}}, "does not support actions"),
        ({"scrapeOptions": {"formats": [{"type": "json"}]}}, "'json' is not supported"),
        ({"scrapeOptions": {"parsers": [{"type": "pdf", "maxPages": 2}]}}, "maxPages is not"),
        ({"scrapeOptions": {"proxy": "http://a.test"}}, "scrapeOptions.proxy"),
        ({"scrapeOptions": {"headers": {"Host": "a.test"}}}, "Host cannot be set"),
        ({"scrapeOptions": {"headers": {"A": "b\r\nC: d"}}}, "on one line"),
        ({"scrapeOptions": {"headers": {"A" * 201: "b"}}}, "at most 200 characters"),
        ({"scrapeOptions": {"includeTags": ["p["]}}, "not a CSS selector"),
        ({"warc": "/tmp"}, "warc: this server does not support"),
        ({"allowPrivate": True}, "allowPrivate: this server does not support"),
        ({"url": "file:///etc/passwd"}, "not an http or https URL"),
        ({"includePaths": ["(?=a)"]}, "includePaths: RE2 refuses"),
        ({"excludePaths": [".{1000}"] * 20}, "excludePaths: the patterns compile to over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_names_the_field(no_worker, fields, words):
    assert words in no_worker.refusal(400, "crawl", **{"url": NOWHERE} | fields)


def test_long_list_is_refused_at_its_first_mistake(no_worker):
    error = no_worker.refusal(400, "batch/scrape", urls=[1] * 300_000)
    assert error == "urls.0: input should be a valid string."


def test_refusal_names_the_route(no_worker):
    for path in ("/v2/crawl/active", "/v2/search", "/v1/scrape"):
        assert f"not support GET {path}" in no_worker.ask("GET", path, status=404)["error"]
    refused = no_worker.ask("GET", "/v2/crawl/id", status=400, upgrade="websocket")
    assert "WebSockets" in refused["error"]


def test_large_request_is_refused_before_it_is_sent(no_worker):
    no_worker.ask("POST", "/v2/crawl", b"", 413, content_length=str(2**30))
    no_worker.ask("POST", "/v2/crawl", iter([b" " * (2**20 + 1)]), 413)


def test_pattern_that_would_backtrack_does_not(api, site):
    path = "a" * 60 + "!"
    site.pages = {"/": links("/" + path), "/" + path: ""}
    assert api.crawl(site.url, excludePaths=["^/(a+)+$"]) == ["", path]


def test_slow_patterns_use_up_their_time(monkeypatch):
    monkeypatch.setattr(jobs, "_SLOW", 0)
    monkeypatch.setattr(jobs, "_SLOW_IN_ALL", 0)
    paths = jobs.PathFilter(Job("crawl", exclude_paths=["b"]))
    assert [paths.cut(NOWHERE) for _ in range(2)] == ["", jobs.SLOW_PATTERNS]


def test_slow_selector_costs_only_its_own_page(api, site):
    site.pages["/"] = "<div>" * 100 + "Deep"
    selector = "div:has(" * 7 + "p" + ")" * 7
    assert "took over 2 s" in api.refusal(422, "scrape", url=site.url, includeTags=[selector])
    assert api.scrape(site.url)["markdown"] == "Deep"
