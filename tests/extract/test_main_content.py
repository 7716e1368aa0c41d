import random
import re
import subprocess
import sys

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


def sentences(seed, count=6):
    """Text in no language, as the model must not need to understand it."""
    chance = random.Random(seed)
    word = lambda: "".join(chance.choices("aeioubdklmnrst", k=chance.randint(2, 9)))  # noqa: E731
    return " ".join(" ".join(word() for _ in range(12)).capitalize() + "." for _ in range(count))


def items(name, count):
    return "".join(
        f"<li><a href=/{name}/{n}>{sentences(repr((name, n)), 1)[:40]}</a>" for n in range(count)
    )


def blog(extra="", round_=0, text=sentences, html5=True):
    """A page with enough around its article that the model decides, not the markup alone."""
    html = f"""<title>Ein Titel - Seite</title><div id=page class=site>
    <header class=site-header><div class=logo><a href=/>AROUND</a></div>
      <nav class=main-menu><ul>{items("menu", 8)}</ul></nav></header>
    <div class="wrap has-sidebar"><main id=primary><article class="post tag-cookies">
      <h1 class=entry-title>Ein Titel</h1>
      <div class=entry-content><p>{text(1)}<p>{text(2)}</p>{extra}<p>{text(3)}<p>{text(4)}</p>
        <div class=sharedaddy><h3>Teilen AROUND</h3><a href=//s.test>Facebook</a></div></div>
      <div class=related-posts><h3>AROUND</h3><ul>{items(f"related{round_}", 4)}</ul></div>
      </article>
      <div id=comments><ol class=commentlist><li class=comment><p>AROUND {text(5, 2)}</ol>
        <div id=respond><h3>Kommentar AROUND</h3><form><p>AROUND {text(6, 1)}</form></div></div>
    </main><aside id=sidebar><div class="widget widget_text"><p>AROUND {text(7 + round_)}</div>
      <div class="widget recent"><h3 class=widget-title>AROUND</h3><ul>{items(round_, 5)}</ul></div>
    </aside></div><footer id=colophon><p>© AROUND {round_} <a href=/i>Impressum</a></footer></div>
    <div class=cookie-notice><p>AROUND {text(20, 3)}</div>"""
    return (
        html if html5 else re.sub(r"(?<=[</])(main|article|nav|aside|header|footer)\b", "div", html)
    )


def ideographs(seed, count=6):
    chance = random.Random(seed)
    run = lambda: "".join(chr(chance.randrange(0x4E00, 0x6000)) for _ in range(12))  # noqa: E731
    return "".join(f"{run()}、{run()}。" for _ in range(count))


@pytest.mark.parametrize("html5", [True, False])
@pytest.mark.parametrize("text", [sentences, ideographs])
def test_an_article_is_found_in_any_script_with_or_without_landmarks(text, html5):
    wanted = ["# Ein Titel", *map(text, range(1, 5))]
    assert convert(blog(text=text, html5=html5)).split("\n\n") == wanted


def test_what_rotates_around_an_article_does_not_change_its_text():
    assert len({convert(blog("<p>Now 12 EUR.</p>", round_)) for round_ in range(10)}) == 1


SHORT_PARTS = [
    ("<p>Now 12 EUR.</p>", "Now 12 EUR."),
    ("<div class=price><span>12</span> €</div>", "12 €"),
    ("<div class=stock>3 left</div>", "3 left"),
    ("Bare text", "Bare text"),
    ("<ul><li>Red<li>White</ul>", "- Red\n- White"),
    ("<table><tr><th>Cone<th>Use<tr><td>6<td><a href=/a>Mugs</a></table>", "| 6 | [Mugs]("),
    ("<p><img src=/kiln.jpg alt=Kiln></p>", "![Kiln](https://example.com/kiln.jpg)"),
    ("<figure><img src=/a.jpg alt=A><figcaption>Foto: dpa</figcaption></figure>", "![A]("),
    ("<details><summary>How hot?</summary>Very.</details>", "How hot?"),
    ("<h2 id=next-steps>Next steps</h2>", "## Next steps"),
    ("<pre>ls</pre>", "```\nls\n```"),
]


@pytest.mark.parametrize(("part", "markdown"), SHORT_PARTS)
def test_short_parts_of_an_article_are_kept(part, markdown):
    assert markdown in convert(blog(part))


@pytest.mark.parametrize(("part", "markdown"), SHORT_PARTS)
@pytest.mark.parametrize(
    "page", ["{}{}", "<main>{}{}</main><footer>Built at 12:00</footer>", "<div>{}</div>{}"]
)
def test_short_parts_at_the_end_of_a_plain_page_are_kept(page, part, markdown):
    text = convert(page.format(f"<h1>Kilns</h1><p>{sentences(1)}</p>", part))
    assert markdown in text
    assert "Built" not in text


@pytest.mark.parametrize(
    "around",
    [
        "<aside>{}</aside>",
        "<footer>{}</footer>",
        "<div class=sidebar>{}</div>",
        "<div id=cookie-consent>{}</div>",
        "<section class=related-posts>{}</section>",
        "<div id=comments><form>{}</form></div>",
    ],
)
@pytest.mark.parametrize("page", ["<main>{}</main>{}", "<article>{}</article>{}", "{}{}"])
@pytest.mark.parametrize("length", [1, 6, 20])
def test_a_plain_page_loses_prose_that_is_marked_as_boilerplate(page, around, length):
    html = page.format(
        f"<h1>Kilns</h1><p>{sentences(1)}</p>", around.format(f"<p>{sentences(2, length)}")
    )
    assert convert(html) == f"# Kilns\n\n{sentences(1)}"


def test_a_manual_keeps_sections_that_are_named_like_boilerplate():
    names = ["comments", "related-objects", "next-steps", "cookies", "navigation"]
    sections = "".join(
        f"<section id={name}><h2>{name}</h2><ul>{items(name, 3)}</ul></section>" for name in names
    )
    content = f"<section id=guide><h1>Guide</h1><p>{sentences(1)}</p>{sections}</section>"
    text = convert(
        f"<div role=main>{content}</div><div class=sphinxsidebar><h3>This page</h3>{items(0, 9)}"
    )
    assert re.findall("^#+ (.*)", text, re.MULTILINE) == ["Guide", *names]


@pytest.mark.parametrize(
    "html",
    [
        "<nav><a href=/a>Only</a></nav>",
        "<footer>Only</footer>",
        "<div class=cookie-banner>Only</div>",
        "<h1><a href=/>Only</a></h1>",
        "<main></main><aside>Only</aside>",
        f"<nav><a href=/a>Start</a><h1>Only</h1><p>{PROSE}",
    ],
)
def test_a_page_with_any_text_gives_text(html):
    assert "Only" in convert(html)


def test_numpy_is_not_imported_until_a_page_is_converted():
    code = "import sys, crawler_project.extract.markdown; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_page_laid_out_with_a_table_loses_its_link_column_and_its_legal_line():
    links = "<br>".join(f"<a href=/{n}.htm>Seite {n}</a>" for n in range(12))
    text = f"<b>Öfen</b><br><br>{sentences(1)}<br><br>{sentences(2)}<br><br>Nur 12 EUR."
    html = f"<table><tr><td>{links}<td>{text}<tr><td colspan=2>Alle Rechte vorbehalten</table>"
    assert convert(html).split() == f"**Öfen** {sentences(1)} {sentences(2)} Nur 12 EUR.".split()


def test_an_index_keeps_its_tables_of_links():
    letters = "".join(f"<h2>{each}</h2><table><tr><td>{items(each, 9)}</table>" for each in "ABC")
    around = "".join(f"<div class='menu {each}'>{items(each, 2)}</div>" for each in "abcdefghij")
    text = convert(f"{around}<div role=main><h1>Index</h1>{letters}</div>")
    assert re.findall(r"example.com/(\w)/", text) == [each for each in "ABC" for _ in range(9)]
