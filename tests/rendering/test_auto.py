"""`--render auto`, and the warning for a crawl that does not render."""

import pytest

from crawler_project.extract import scripts
from crawler_project.extract.page import Page
from crawler_project.frontier import render_kinds
from crawler_project.model.browser import Rendered
from crawler_project.options import Options
from crawler_project.processing.rendering import differs
from crawler_project.rules import rendering
from crawler_project.rules.crawl import Rules
from tests.rendering.sites import SHELL, add_notes, script
from tests.support.site import links

URL = "https://example.com/page/1"
TEXT = "<p>" + "The server wrote these words. " * 10
APP = "<script src=/app.js></script>"


def page(html, url=URL):
    return Page(url, html.encode())


def test_workers_share_what_they_learn_and_render_only_what_needs_it(cluster, site):
    site.grow_tree(120)
    banner = "<div style=position:fixed>We use cookies</div>"
    site.pages = {path: f"{html}{TEXT}{APP}" for path, html in site.pages.items()}
    needing = [f"/page/{n}" for n in (7, 50, 99, 110, 118)]
    for path in needing:
        site.pages[path] = "<div id=price></div>" + site.pages[path]
    site.pages["/app.js"] = script(
        f"document.body.insertAdjacentHTML('beforeend', '{banner}');"
        "if (window.price) price.textContent = '12.50'"
    )
    cluster.configure(render="auto")
    workers = cluster.start_workers(2)
    cluster.push(site.url)
    cluster.finish(*workers)
    records = cluster.records()
    rendered = {record.url for record in records if record.rendered}
    assert len(records) == 120 and rendered.issuperset(site.origin + path for path in needing)
    samples = {url for url in rendered if not rendering.is_checked(url)}
    assert len(samples) <= 1 + len(needing) + 2 * rendering.SAMPLES
    assert cluster.status().warnings == []


def test_check_finds_a_kind_that_the_samples_misjudged(cluster, site):
    paths = [f"/page/{n}" for n in range(3000)]
    checked = next(path for path in paths if rendering.is_checked(site.origin + path))
    *samples, before, after = [p for p in paths if not rendering.is_checked(site.origin + p)][:5]
    chain = [*samples, before, checked, after]
    for path, following in zip(chain, [*chain[1:], after], strict=True):
        site.pages[path] = f"{TEXT}{links(following)}{APP}"
    site.pages["/app.js"] = script(f"location.pathname == '{checked}' && document.write('More')")
    rows = cluster.run(site.origin + chain[0], "--render", "auto", "--scope", "host")
    assert [path for path in chain if not rows[site.origin + path]["rendered"]] == [before]
    (warning,) = cluster.status().warnings
    assert "--render always" in warning.examples[0]


def test_site_without_scripts_needs_no_browser(cluster, site):
    cluster.environment["CRAWL_BROWSER"] = "none"
    rows = cluster.run(site.grow_tree(5).url, "--render", "auto", "--strict")
    assert [row["rendered"] for row in rows.values()] == [False] * 5


def test_empty_shell_is_named(cluster, site):
    add_notes(site, 3)
    assert "rendered" not in cluster.run(site.url, "--strict", exits=3)[site.url]
    assert "Warning needs-javascript" in cluster.last.output
    assert "--render auto" in cluster.last.output


def test_kinds_of_a_host_are_bounded(crawl):
    for n in range(rendering.MOST_KINDS + 20):
        render_kinds.update(crawl, "example.com", f"p{n}", "same")
    assert crawl.home.command("HLEN", "render_kinds") == rendering.MOST_KINDS + 2
    assert render_kinds.update(crawl, "example.com", "pnew") == 0
    assert render_kinds.update(crawl, "example.com", "snew") == rendering.SAMPLES
    assert render_kinds.update(crawl, "example.com", "p1", "differs") > rendering.SAMPLES


@pytest.mark.parametrize(
    ("html", "is_shell"),
    [
        (SHELL + APP, True),
        (f"<app-root></app-root>{APP}", True),
        (f"<div id=app>Loading...</div>{APP}", True),
        (
            f"<div id=app><img src=spinner.gif></div><noscript>Needs JavaScript</noscript>{APP}",
            True,
        ),
        (f"<div id=anything></div>{APP}", True),
        (f"<nav>{links(*'abcdef')}</nav><main></main><footer>{TEXT}</footer>{APP}", True),
        (SHELL, False),
        (f"{SHELL}<script type=application/ld+json>{{}}</script>", False),
        (f"{SHELL}{TEXT}{APP}", False),
        (f"<h1>Thanks</h1>{APP}", False),
        (f"<img src=1.jpg>{links('2')}<div id=ad></div>{APP}", False),
        (f"<main>{links(*'abcdef')}</main>{APP}", False),
        (f"<meta http-equiv=refresh content='0; url=/new'>{APP}", False),
        (f"<frameset><frame src=a></frameset>{APP}", False),
    ],
)
def test_what_is_an_empty_shell(html, is_shell):
    assert scripts.is_shell(page(html)) is is_shell


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("<script src=/a.1f3c.js?v=1></script>", "<script src=/a.77b0.js?v=2></script>", True),
        ("<script>track('Tea (green)', 1)</script>", "<script>track('Jam', 2)</script>", True),
        (f"<div id=post-1></div>{APP}", f"<div id=post-2> </div>{APP}{TEXT}", True),
        (APP, f"{APP}<script src=/comments.js></script>", False),
        (APP, f"{APP}<div id=comments></div>", False),
        ("<script>track(1)</script>", "<script>track(1); draw(1)</script>", False),
    ],
)
def test_which_pages_are_of_one_kind(one, other, is_same):
    kinds = [rendering.kind_of(URL, scripts.features(page(each)), False) for each in (one, other)]
    assert (kinds[0] == kinds[1]) is is_same


@pytest.mark.parametrize(
    ("added", "is_news"),
    [
        ("", False),
        ("<p>These words.", True),
        ("<span>7</span>", True),
        ("<a href=/more></a>", True),
        ("<a href=#/more></a>", True),
        ("<b data-sku=1></b>", True),
        ("<a href=https://social.example/share></a>", False),
        ("<a href=#top></a>", False),
        ("<button>Copy</button><footer>2030</footer>", False),
        ("<span>12:30:05</span>", False),
        ("<div>We use cookies</div>", False),
    ],
)
def test_what_counts_as_a_difference(added, is_news):
    options = Options(render="auto", select=("sku=b::attr(data-sku)",))
    rules = Rules(options, ["seed https://example.com/"])
    plain, after = (Page(URL, html.encode(), routes=True) for html in (TEXT, f"{TEXT}</p>{added}"))
    assert differs(plain, after, Rendered(URL, "", "We use cookies"), rules) is is_news
