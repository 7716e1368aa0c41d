import pytest

from tests.extract.test_markdown import convert

PROSE = "A sentence that a reader came for. " * 12


@pytest.mark.parametrize(
    "furniture",
    [
        "<nav><a href=/>Start</a></nav>",
        "<header><a href=/>Site</a> Its motto</header>",
        "<footer>All rights reserved</footer>",
        "<aside><h3>Archive</h3><a href=/2020>2020</a></aside>",
        "<div role=search>Find <input></div>",
        "<ul class='menu main'><li><a href=/a>About</a></ul>",
        "<div id=sidebar><h3>Links</h3><a href=/a>About</a></div>",
        "<div class=cookie-banner>We use cookies. <button>Fine</button></div>",
        "<table><tr><td><a href=a>Prev</a><th>Chapter 2<td><a href=c>Next</a></table>",
        "<h1><a href=/>Site</a></h1>",
        "<script>go()</script><style>p{}</style><p hidden>Later<!-- note --></p>",
    ],
)
def test_navigation_is_dropped(furniture):
    assert convert(f"{furniture}<h1>Title</h1><p>{PROSE}") == f"# Title\n\n{PROSE.strip()}"


@pytest.mark.parametrize(
    "content",
    [
        "<section id=cookie-objects><h2>Cookie objects</h2><a href=/rfc>kept</a></section>",
        "<div class=menu><h2>Starters</h2><p>kept</div>",
        f"<div class=sidebar><p>{PROSE} kept</div>",
        "<div class=sidebar-layout><pre>kept</pre></div>",
        "<div class='page has-sidebar'><p>kept <a href=map>Map</a></div>",
        "<section><header><h2>kept</h2></header></section>",
        "<p>Choose <span class=menu>kept</span>.",
        "<ul><li><a href=a>A table of contents</a><li><a href=b>kept</a></ul>",
        "<div role=tabpanel hidden>kept</div>",
    ],
)
def test_content_that_resembles_navigation_is_kept(content):
    assert "kept" in convert(f"<h1>Title</h1><p>{PROSE * 3}</p>{content}")


def test_a_blog_post_loses_what_surrounds_its_article():
    html = f"""<div>Subscribe!</div><main><article><header><h1>Post</h1></header><p>{PROSE}
        <div class=share-buttons><a href=//social.test>Share</a></div></article>
        <div id=comments><article>First!</article></div></main>"""
    assert convert(html) == f"# Post\n\n{PROSE.strip()}"


def test_a_heading_that_links_to_its_own_page_is_kept():
    assert convert("<h1><a href=page.html>Post</a></h1><h1>Part</h1>").startswith("# [Post]")


def test_a_heading_above_the_main_element_is_kept():
    assert convert("<header><h1>Title</h1></header><main>Text</main>") == "# Title\n\nText"
