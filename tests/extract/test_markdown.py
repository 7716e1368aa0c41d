import pytest
from selectolax.lexbor import LexborHTMLParser

from crawler_project.extract.markdown import page_markdown

URL = "https://example.com/docs/page.html"


def convert(html, title=None, note=lambda text: None):
    return page_markdown(LexborHTMLParser(html), URL, title, note)


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2>Use</h2><p>One\n  <b>line</b>.", "## Use\n\nOne **line**."),
        ("<a href='../a (1)#x'>A</a>", "[A](https://example.com/a%20%281%29#x)"),
        ("<base href='//cdn.test/v2/'><img src=i.png alt=I>", "![I](https://cdn.test/v2/i.png)"),
        ("<a href='//me:pw@a.test/'>A</a>", "[A](https://a.test/)"),
        ("<a href='javascript:go()'>Go</a> <img src='data:,x' alt=dot>", "Go dot"),
        ("<pre><code class=language-py>if a:\n  b_*\n</code></pre>", "```py\nif a:\n  b_*\n```"),
        ("<pre>```\nx<br>y\n```</pre>", "````\n```\nx\ny\n```\n````"),
        ("<ol start=9><li>a<li>b<ul><li>c</ul></ol>", "9. a\n10. b\n    - c"),
        ("<dl><dt>term<dd><p>one<p>two</dl>", "term\n\none\n\ntwo"),
        ("<p>&lt;script> max_size *a* 1 &lt; 2", r"\<script> max_size \*a\* 1 < 2"),
        ("<h2>Use<a href=#use>¶</a></h2>", "## Use"),
        ("<p># no heading", r"\# no heading"),
        ("<h2>1. Start</h2><p>5. no list", "## 1. Start\n\n5\\. no list"),
        (
            "<table><caption>Ops</caption><tr><th>Op<th>Use<tr><td><code>||</code><td>join</table>",
            "Ops\n\n| Op | Use |\n| --- | --- |\n| `\\|\\|` | join |",
        ),
        (
            "<table><tr><td rowspan=2>a<td>b<tr><td>c<tr><td colspan=2>d</table>",
            "| | |\n| --- | --- |\n| a | b |\n| a | c |\n| d | |",
        ),
        ("<table><tr><td><h1>Old</h1><td><pre>a\nb</pre></table>", "# Old\n\n```\na\nb\n```"),
    ],
)
def test_structure_is_kept(html, markdown):
    assert convert(html) == markdown


def test_the_title_heads_a_page_without_a_heading():
    assert convert("<p>Text", title="Title") == "# Title\n\nText"


def test_a_page_without_a_body_has_its_title():
    assert convert("<frameset><frame src=a></frameset>", title="Frames") == "# Frames"
