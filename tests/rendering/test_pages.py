"""What is read from a rendered page."""

import csv
import re

from warcio.archiveiterator import ArchiveIterator

from tests.rendering.sites import SHELL, add_notes, data, headings_in, runs, script, titles_in
from tests.support.cluster import ROOT, read_lines
from tests.support.site import Answer, in_turn, links, redirect

ALWAYS = "--render", "always", "--select", "h=h1"


def test_application_is_rendered_and_archived_and_its_script_fetched_once(cluster, site):
    titles = add_notes(site, 8)
    rows = cluster.run(site.url, *ALWAYS, "--warc", "warc", "--strict")
    assert titles_in(rows) == titles == {url: row["data"]["h"] for url, row in rows.items()}
    assert all(row["rendered"] for row in rows.values())
    assert site.repeats() == 0
    assert "rendered: 8 pages" in cluster.last.output
    with next((cluster.folder / "warc").iterdir()).open("rb") as file:
        archived = {
            record.rec_headers["WARC-Target-URI"]: record.content_stream().read().decode()
            for record in ArchiveIterator(file)
            if record.rec_type == "response"
        }
    assert set(site.urls) <= archived.keys()
    assert archived[site.url].startswith(SHELL)

    cluster.command("export", "-o", "pages.csv")
    with (cluster.folder / "pages.csv").open(encoding="utf-8-sig") as file:
        assert {row["rendered"].lower() for row in csv.DictReader(file)} == {"true"}


def test_a_change_in_the_data_is_a_change_though_the_shell_is_the_same(cluster, site):
    titles = add_notes(site, 2)
    for path in ("/", "/app/1"):
        shell = Answer(site.pages[path], headers={"ETag": '"v1"'})
        site.pages[path] = lambda hit, shell=shell: (
            Answer(status=304) if "if-none-match" in hit.headers else shell
        )
    cluster.run(site.url, "--render", "auto")
    site.pages["/api/1"] = data({"text": "Other words.", "next": []})
    rows = cluster.run("--again")
    assert [rows[url]["change"] for url in titles] == ["same", "changed"]


def test_page_is_read_when_it_has_settled(cluster, site):
    pages = {
        "/timer": runs("setTimeout(() => show('timer'), 1500)", "Some words. " * 20),
        "/chain": runs(
            "(async () => { for (const n of [1, 2, 3, 4, 5, 6]) await fetch(`/slow?${n}`);"
            "show('chain') })()"
        ),
        "/module": f"{SHELL}<script type=module src=/moved.js></script>",
        "/worker": runs("new Worker('/worker.js').onmessage = event => show(event.data)"),
        "/retried": runs("fetch('/busy').then(each => each.json()).then(show)"),
        "/query": runs(
            "fetch('/echo', {method: 'POST', body: 'query'}).then(each => each.text()).then(show)"
        ),
        "/clock": runs(
            "show('clock'); const tick = () => { document.title = Date.now();"
            "setTimeout(tick, 20) }; tick(); setInterval(() => fetch('/poll'), 30)",
            "Some words. " * 20,
        ),
        "/long-poll": runs("show('long-poll'); fetch('/never')", "Some words. " * 20),
        "/sleeps": runs(
            "const sleep = ms => new Promise(wake => setTimeout(wake, ms));"
            "sleep(10).then(() => sleep(1600)).then(() => show('sleeps'))",
            "Some words. " * 20,
        ),
        "/code": runs("setTimeout(`show('code')`, 500)", "Some words. " * 20),
        "/interval": runs("setInterval(() => show('interval'), 400)", "Some words. " * 20),
        "/spinner": runs(
            "root.innerHTML = '<p>Loading…'; setInterval(() => show('spinner'), 1500)",
            "Some words. " * 20,
        ),
        "/gate": lambda hit: runs(
            "show('gate')"
            if hit.headers.get("cookie") == "passed=1"
            else "document.cookie = 'passed=1; path=/gate'; location.reload()"
        ),
    }
    site.pages = pages | {
        "/": f"<h1>start</h1>{links(*pages)}",
        "/slow": data(1, delay=0.2),
        "/moved.js": redirect("/v2/main.js"),
        "/v2/main.js": script("import {text} from './part.js'; root.innerHTML = `<h1>${text}`"),
        "/v2/part.js": script("export const text = 'module'"),
        "/worker.js": script(
            "fetch('/echo', {method: 'POST', body: 'worker'})"
            ".then(each => each.text()).then(postMessage)"
        ),
        "/busy": in_turn(Answer(status=503), data("retried")),
        "/echo": lambda hit: hit.body,
        "/poll": data(1),
        "/never": data(1, delay=600),
    }
    site.override = lambda hit: site.pages["/slow"] if hit.path.startswith("/slow?") else None
    rows = cluster.run(site.url, *ALWAYS, "--timeout", 12, "--strict")
    assert headings_in(rows, site) == {"/": "start"} | {path: path[1:] for path in pages}
    assert "unsettled" not in cluster.status().browser


def test_shadow_roots_frames_and_lists_that_grow_are_read(cluster, site, make_site):
    other = make_site("127.0.0.2")
    other.pages["/widget"] = "<script src=/widget.js></script>"
    other.pages["/widget.js"] = script(f"document.write('<a href={site.origin}/from/widget>w</a>')")
    site.pages["/"] = links("/shadow", "/frames", "/list", "/rows", "/leaves", "/moved/")
    site.pages["/shadow"] = runs(
        "const inner = root.attachShadow({mode: 'closed'});"
        "inner.innerHTML = '<h1>In <slot></slot></h1><a href=/from/shadow>s</a>';"
        "root.append('a slot'); open('/from/window')"
    )
    site.pages["/frames"] = (
        f'<iframe src={other.origin}/widget></iframe><iframe srcdoc="<script>'
        "document.write('<h1>In a frame</h1><a href=/from/frame>f</a>')</script>\"></iframe>"
    )
    site.pages["/list"] = """<div id=list></div><div id=end>.</div><script>let n = 0;
        new IntersectionObserver(([seen]) => seen.isIntersecting && n < 4 && setTimeout(() =>
          list.insertAdjacentHTML('beforeend',
            `<p style="height:1500px"><a href=/from/list/${n++}>i</a>`), 100)
        ).observe(end)</script>"""
    site.pages["/rows"] = """<div id=box style="height:300px;overflow:auto">
        <div style="height:900px"><p id=row style="position:sticky;top:0"></div></div><script>
        const draw = () => row.innerHTML =
          `<a href=/from/row/${Math.round(box.scrollTop / 300)}>r</a>`;
        draw(); box.addEventListener('scroll', draw)</script>"""
    site.pages["/leaves"] = "<script>location.replace('/from/script')</script>"
    site.pages["/moved/"] = runs(
        "history.replaceState(0, '', '/from/'); root.innerHTML = '<a href=history>h</a>'"
    )
    rows = cluster.run(site.url, *ALWAYS, "--strict")
    found = {url.partition("/from/")[2] for url in rows} - {""}
    lists = {*(f"list/{n}" for n in range(4)), *(f"row/{n}" for n in range(3))}
    assert found == {"shadow", "window", "widget", "frame", "script", "history"} | lists
    headings = headings_in({url: row for url, row in rows.items() if "data" in row}, site)
    assert (headings["/shadow"], headings["/frames"]) == ("In a slot", "In a frame")
    assert site.count("/from/script") == site.count("/from/window") == 1


def test_pages_with_odd_scripts_and_markup_are_read(cluster, site):
    words = "Some words. " * 20
    own_names = "<script>function Node() {}; var URL = '/api'</script>"
    pages = {
        "/names": f"{own_names}<form><input name=childNodes></form><iframe src=/part></iframe>",
        "/frameset": "<frameset><frame src=/part></frameset>",
        "/back": runs("show('here'); history.back()", words),
        "/blank": runs("show('here'); setTimeout(() => { location = 'about:blank' }, 50)", words),
        "/sandbox": Answer(
            runs("show('ran')", "<h1>here</h1>"), headers={"Content-Security-Policy": "sandbox"}
        ),
        "/part": f"{own_names}<h1>here</h1><a href=/>start</a>",
        "/stuck": "<h1>here</h1><p aria-busy=true>.",
    }
    site.pages = pages | {"/": f"<h1>here</h1>{links(*pages)}"}
    rows = cluster.run(site.url, *ALWAYS, "--strict")
    assert headings_in(rows, site) == dict.fromkeys(site.pages, "here")
    assert cluster.status().browser["unsettled"] == 1


SPIDER = """
from crawler_project import SiteSpider

class Notes(SiteSpider):
    name = "notes"

    def parse_page(self, response):
        yield {"page": response.url, "heading": response.css("h1::text").get()}
"""


def test_callback_sees_each_route_as_a_page(cluster, site):
    titles = add_notes(site, 6, route="#!/note/", first="/app")
    site.pages["/old"] = redirect("/app")
    (cluster.folder / "notes.py").write_text(SPIDER)
    cluster.push(f"{site.origin}/app#top", f"{site.origin}/old#!/note/5", key="notes:start_urls")
    settings = {"SPIDER_MODULES": "notes", "CRAWL_RENDER": "auto"}
    recorded = cluster.finish(
        cluster.start_worker("notes", "-o", "o.jsonl", **settings), name="notes"
    )
    assert recorded == sorted([*titles, f"{site.origin}/old#!/note/5"])
    items = [row for row in read_lines(cluster.folder / "o.jsonl") if "heading" in row]
    assert {row["page"]: row["heading"] for row in items} == titles
    assert not any("#" in hit.path + hit.headers.get("referer", "") for hit in site.log)


STOCK_SPIDER = """
from scrapy_redis.spiders import RedisSpider

class Stock(RedisSpider):
    name = "stock"

    def parse(self, response):
        yield {"page": response.url, "heading": response.css("h1::text").get()}
        yield from response.follow_all(css="a")
"""


def test_spider_with_the_add_on_gets_rendered_pages(cluster, site):
    titles = add_notes(site, 3)
    (cluster.folder / "stock.py").write_text(STOCK_SPIDER)
    cluster.push(site.url, key="stock:start_urls")
    settings = {"SPIDER_MODULES": "stock", "CRAWL_RENDER": "auto"}
    cluster.finish(cluster.start_worker("stock", "-o", "o.jsonl", **settings), name="stock")
    items = read_lines(cluster.folder / "o.jsonl")
    assert {row["page"]: row["heading"] for row in items} == titles


def test_page_that_stays_empty_says_why(cluster, site):
    site.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/": links("/forbidden", "/down"),
        "/forbidden": runs("fetch('/private').then(() => show('no'))"),
        "/down": runs("fetch('/api').then(each => each.json()).then(show)"),
        "/api": Answer(status=500),
    }
    rows = cluster.run(site.url, *ALWAYS, "--retries", 0)
    assert rows[site.origin + "/down"]["error"].startswith("render: it stays empty")
    (warning,) = cluster.status().warnings
    assert warning.code == "needs-javascript" and "robots.txt" in warning.examples[0]
    assert site.count("/private") == 0

    site.pages["/api"] = data("back")
    cluster.command("retry-failed")
    assert headings_in(cluster.run(), site)["/down"] == "back"


def test_example_in_the_docs(cluster, site):
    add_notes(site, 2)
    text = (ROOT / "docs/rendering.md").read_text()
    (line,) = re.findall(r"^crawler run (.*)", text, re.MULTILINE)
    cluster.run(*line.replace("https://example.com", site.url).split())
    pages = [path.read_text() for path in (cluster.folder / "pages").rglob("*.md")]
    assert "Turn JavaScript on" not in "".join(pages)
    assert sorted(re.findall(r"words of note (\d)", "".join(pages))) == ["0", "1"]
