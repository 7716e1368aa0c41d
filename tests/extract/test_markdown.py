# ruff: noqa: E501, SIM905 (a sample of markup reads best on one line)
import random
import re

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from crawler_project.extract.markdown import convert as converter
from crawler_project.extract.markdown import page_markdown
from crawler_project.extract.markdown.normalize import normalize
from crawler_project.extract.page import Page
from crawler_project.options import Selection

URL = "https://example.com/docs/page.html"
READER = MarkdownIt(options_update={"maxNesting": 100}).enable(["table", "strikethrough"])
LONG = "A sentence that a reader came for. " * 12
PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACw="


def convert(html, title=None, note=lambda text: None):
    return page_markdown(LexborHTMLParser(html), URL, title, note)


def markdown_of(html, note=lambda text: None):
    """Convert the whole body, so that no test here depends on the choice of main content."""
    tree = LexborHTMLParser(f"<!doctype html><body>{html}")
    normalize(tree, note)
    return converter.to_markdown(tree.body, URL, None, note).replace("https://example.com", "")


def shown(html):
    return READER.render(markdown_of(html)).replace("\n", "")


def cases(*pairs):
    return pytest.mark.parametrize(("html", "expected"), pairs, ids=range(len(pairs)))


@cases(
    ("<h2>Use</h2><p>One\n  <b>line</b>.", "## Use\n\nOne **line**."),
    ("<h2><div>Step 1</div><div>Mix<br>well</div></h2>", "## Step 1 Mix well"),
    (f"<h2>Open<p>{LONG}", f"## Open\n\n{LONG.strip()}"),
    ("<div role=heading aria-level=3>Use</div>", "### Use"),
    ("<dl><dt>term<dd><p>one<p>two</dl>", "term\n\none\n\ntwo"),
    ("a<br>b<br> <br>c<br><hr>d", "a  \nb\n\nc\n\n---\n\nd"),
    ("<blockquote>a<blockquote><pre>b\n\nc</pre>", "> a\n>\n> > ```\n> > b\n> >\n> > c\n> > ```"),
    ("10<sup>3</sup> H<sub>2</sub>O 1<sup>st</sup>", "10<sup>3</sup> H<sub>2</sub>O 1st"),
    ("<s>$9</s> <q>Hi</q> <ruby>漢<rp>(<rt>kan<rp>)</ruby>", "~~$9~~ “Hi” 漢(kan)"),
    ("co&shy;op<wbr>er\x1bate&nbsp;now", "cooperate now"),
    ("<div style='white-space: pre-wrap'>a\nb\n\nc</div>", "a  \nb\n\nc"),
)
def test_structure_is_kept(html, expected):
    assert markdown_of(html) == expected


@cases(
    ("<a href='../a (1)#x'>A</a>", "[A](/a%20%281%29#x)"),
    ("<a href='//me:pw@a.test/'>A</a>", "[A](https://a.test/)"),
    ("<a href='/?a&amp;copy;'>A</a>", "[A](/?a&amp;copy;)"),
    ("<a href='javascript:go()'>Go</a> <img src='data:,x' alt=dot>", "Go dot"),
    ("<a href=/r><h3>Raku</h3><p>Smoky.</p></a>", "### [Raku](/r)\n\n[Smoky.](/r)"),
    ("<a href=/r><ul><li>a<li><img src=/i></ul></a>", "- [a](/r)\n- [![](/i)](/r)"),
    ("<code><a href=/f>f</a>(x)</code>", "[`f`](/f)`(x)`"),
    ("Look!<a href=/a> A </a><a href=/b></a>!<a href=/c>C</a>", r"Look! [A](/a) \![C](/c)"),
    (
        "<h2>Use <span><a href=/?edit>edit</a></span><a class=headerlink href=#u>Link here</a></h2>",
        "## Use",
    ),
    ("<h2><a href=#use>Use</a></h2>", "## Use"),
)
def test_links(html, expected):
    assert markdown_of(html) == expected


def test_links_are_relative_to_the_base():
    assert "(https://cdn.test/v2/i)" in convert("<base href=//cdn.test/v2/><p>See <a href=i>I</a>")


@cases(
    ("<ul><li>a</li><ul><li>b</ul><li>c</ul>", "<ul><li>a<ul><li>b</li></ul></li><li>c</li></ul>"),
    ("<ol><li>a</li><ol><li>b</ol><li>c</ol>", "<ol><li>a<ol><li>b</li></ol></li><li>c</li></ol>"),
    ("<ol start=9><li>a<li>b<ul><li>c</ul></ol>", '<ol start="9"><li>a</li><li>b<ul><li>c</li></ul></li></ol>'),
    ("<ul><li>a<ol start=3><li>b</ol></ul>", '<ul><li><p>a</p><ol start="3"><li>b</li></ol></li></ul>'),
    ("<ul><li>a</ul><ul><li>b</ul>", "<ul><li>a</li></ul><ul><li>b</li></ul>"),
    ("<ol><li>a<li value=7>b<li>c</ol>", '<ol><li>a</li></ol><ol start="7"><li>b</li><li>c</li></ol>'),
    ("<ol reversed><li>a<li>b</ol>", '<ol start="2"><li>a</li></ol><ol><li>b</li></ol>'),
    ("<ol><div><li>a</div><div><li>b</div></ol>", "<ol><li>a</li><li>b</li></ol>"),
    ("<ol><li>a</li><p>b</p><li>c</ol>", '<ol><li>a</li></ol><p>b</p><ol start="2"><li>c</li></ol>'),
    ("<ul><li><pre>a\n b</pre></ul>", "<ul><li><pre><code>a b</code></pre></li></ul>"),
)  # fmt: skip
def test_lists_keep_their_levels_and_numbers(html, expected):
    assert shown(html) == expected


@cases(
    ("<caption>Ops<tr><th>Op<th>Use<tr><td><code>||</code><td>or", "Ops\n\n| Op | Use |\n| `\\|\\|` | or |"),
    ("<tr><td rowspan=2>a<td>b<tr><td>c<tr><td colspan=2>d", "| | |\n| a | b |\n| a | c |\n| d | |"),
    ("<tr><th>A<th>B<th>C<tr><td>a<td rowspan=0 colspan=2>b<tr><td>c", "| A | B | C |\n| a | b | b |\n| c | b | b |"),
    ("<tr><th rowspan=2>Clay<th colspan=2>Cone<tr><th>min<th>max<tr><td>a<td>1<td>2", "| Clay | Cone min | Cone max |\n| a | 1 | 2 |"),
    ("<tr><th colspan=99>Title<tr><th>A<th>B<tr><td>a<td>b", "Title\n\n| A | B |\n| a | b |"),
    ("<thead><tr><td rowspan=5>A<td>B<tfoot><tr><td>e<td>f<tbody><tr><td>c<td>d", "| A | B |\n| c | d |\n| e | f |"),
    ("<tr><td><th>B<tr><th>a<td>b<td>c", "| | B | |\n| a | b | c |"),
    ("<tr><th>A<th>B<tr><td><p>a<p>b<td><ol><li>c<li>d</ol>", "| A | B |\n| a <br> b | 1. c <br> 2. d |"),
    ("<tr><th>A<th>B<tr><td><pre>a\nb</pre><td><table><tr><td>c<td>d</table>", "| A | B |\n| `a` <br> `b` | c d |"),
    ("<tr><th>A<th hidden>X<th>B<tr><td>a<td hidden>x<td>b", "| A | B |\n| a | b |"),
    ("<tr><th>A<th>B<th>C<tr><td><i class='fa fa-check'></i><td><svg aria-label=No></svg><td><span class=sr-only>Yes</span>", "| A | B | C |\n| ✓ | No | Yes |"),
    ("<tr><th>A<th>B<th>C<tr><td colspan=2>a<td hidden><td>c<tr><td class=invisible>x<td>b<td>c", "| A | B | C |\n| a | a | c |\n| | b | c |"),
    ("<tr><td><b>A</b><td><b>B</b><tr><td><b>a</b><td>b", "| **A** | **B** |\n| **a** | b |"),
    ("<tr><td><h1>Old</h1><td><pre>a\nb</pre>", "# Old\n\n```\na\nb\n```"),
    ("<tr><td>Side<td><table><tr><th>A<th>B<tr><td>a<td>b</table>", "Side\n\n| A | B |\n| a | b |"),
    ("<tr><td><img src=/i><td>One<tr><td><td>Two", "![](/i)\n\nOne\n\nTwo"),
)  # fmt: skip
def test_tables(html, expected):
    markdown = markdown_of(f"<table>{html}</table>")
    assert re.sub(r"(\| --- )+\|\n", "", markdown) == expected
    assert ("<table>" in READER.render(markdown)) == ("|" in expected)


def test_a_table_made_of_roles():
    rows = [("columnheader", "A", "B"), ("cell", "a", "b")]
    html = "".join(
        f"<div role=row><div><span role={role}>{a}</span></div><span role={role}>{b}</span></div>"
        for role, a, b in rows
    )
    assert markdown_of(f"<div role=table>{html}</div>") == "| A | B |\n| --- | --- |\n| a | b |"


@pytest.mark.parametrize(
    "html",
    [
        "<pre>\n\nif a:\n\n  b\n</pre>",
        "<pre>if a:<br><br>&nbsp; b</pre>",
        "<pre><div>if a:</div><div></div><div>  b</div></pre>",
        "<pre><div class=token-line>if a:<br></div><div><br></div><div>  b<br></div></pre>",
        "<pre><span class=line>if a:</span>\n<span class=line></span>\n<span class=line>  b</span></pre>",
        "<pre><span class=line>if a:</span><span class=line></span><span class=line>  b</span></pre>",
        "<pre><span data-line>if a:</span><span data-line></span><span data-line>  b</span></pre>",
        "<pre><span class=line>if a:</span><br><span class=line></span><br><span class=line>  b</span></pre>",
        "<pre><span class=linenos>1</span>if a:\n<span class=ln>2</span>\n<span style='user-select:none'>3</span>  b</pre>",
        "<pre><button>Copy</button><code>if a:\n\n  b</code></pre>",
        "<table><tr><td><pre>1\n2\n3</pre><td><div><pre>if a:\n\n  b</pre></div></table>",
        "<pre><code><table><tr><td class=rouge-gutter><pre>1\n2\n3</pre><td><pre>if a:\n\n  b</pre></table></code></pre>",
        "<div><pre>if a:\n\n  b</pre><div class=line-numbers-wrapper>1<br>2<br>3</div></div>",
        "<table class=js-file-line-container><tr>\n <td class=blob-num></td>\n <td>if a:</td>\n</tr>\n<tr><td><td>\n</td><tr><td><td>  b</table>",
        "<div class=cm-content>\n <div class=cm-line>if a:</div>\n <div class=cm-line><br></div>\n <div class=cm-line>  b</div></div>",
        "<code><div>if a:</div><div><br></div><div>  b</div></code>",
        "<code style='white-space: pre'>if a:\n\n  b</code>",
    ],
)  # fmt: skip
def test_a_listing_has_its_lines_and_no_numbers(html):
    assert markdown_of(html) == "```\nif a:\n\n  b\n```"


@cases(
    ("<pre><code class='hljs language-c++'>x", "c++"),
    ("<div class='highlight-python notranslate'><div class=highlight><pre>x", "python"),
    ("<div class=highlight-default><pre>x", ""),
    ("<pre class='sourceCode haskell'>x", "haskell"),
    ("<pre class='brush: js; gutter: false'>x", "js"),
    ("<pre data-language=Go>x", "go"),
    ("<div class='mw-highlight mw-highlight-lang-lua'><pre>x", "lua"),
    ("<div class=language-de><p>Text</p><pre>x", ""),
    ("<pre data-lang='a`b'>x", ""),
)
def test_a_listing_has_its_language(html, expected):
    assert markdown_of(html).endswith(f"```{expected}\nx\n```")


@cases(
    ("<pre>```\nx</pre>", "````\n```\nx\n````"),
    ("<pre><span class='code-line line-number'>42</span></pre>", "```\n42\n```"),
    ("<pre>1\n2</pre><pre>x</pre>", "```\n1\n2\n```\n\n```\nx\n```"),
    ("<pre>x = <span class='token number'>1</span></pre>", "```\nx = 1\n```"),
    ("<code>`a`</code> <code>b</code><tt>c</tt>", "`` `a` `` `bc`"),
)
def test_code_is_literal(html, expected):
    assert markdown_of(html) == expected


SQUARE = "<msup><mi>r</mi><mn>2</mn></msup>"
ANNOTATED = f"<math><semantics>{SQUARE}<annotation encoding=application/x-tex>r^2</annotation>"


@pytest.mark.parametrize(
    "html",
    [
        f"<math>{SQUARE}</math>",
        f"<span class=katex><span class=katex-mathml>{ANNOTATED}</math></span><span class=katex-html aria-hidden=true>r2</span></span>",
        f"<mjx-container><mjx-math aria-hidden=true>r2</mjx-math><mjx-assistive-mml><math>{SQUARE}</math></mjx-assistive-mml></mjx-container>",
        "<span class=MathJax_Preview>r2</span><span class=MathJax>r2</span><script type=math/tex>r^2</script>",
        f"<span class=MathJax><nobr>r2</nobr><math>{SQUARE}</math></span><script type=math/tex>r^2</script>",
        r"<span class=mwe-math-element><span style='display: none'><math alttext='{\displaystyle r^2}'></math></span><img src=/r alt=r2></span>",
        r"<span class='math notranslate'>\(r^2\)</span>",
        "<span class='math inline'>r^2</span>",
        "<img class=latex src=/r alt='r^2'>",
        r"\(r^2\)<script src=/mathjax/tex.js></script>",
    ],
)  # fmt: skip
def test_a_formula_stands_once(html):
    assert markdown_of(f"<p>With {html} here") == "With $r^2$ here"


@cases(
    ("a<div class=arithmatex>\\[x_1 % one\n+ y\\]</div>b", "a\n\n$$x_1 + y$$\n\nb"),
    (r"<div class=math><span class=eqno>(1)<a href=#e>¶</a></span>\[x\]</div>", r"$$x \tag{1}$$"),
    ("<math display=block><mfrac><mi>a</mi><msqrt><mi>b</mi></msqrt></mfrac></math>", r"$$\frac{a}{\sqrt{b}}$$"),
    ("<math><msubsup><mo>∑</mo><mrow><mi>i</mi><mo>=</mo><mn>0</mn></mrow><mi>n</mi></msubsup></math>", "$∑_{i=0}^n$"),
    (r"<span class=math>\(\bar{x}_i + y_{j}\)</span>", r"$\bar{x}_ i + y_{j}$"),
    (r"<span class=math>\(a*b*c\)</span>", r"$a{\ast}b{\ast}c$"),
    (r"<span class=math>\(&lt;b>[a](b)\)</span>", "$< b>[a] (b)$"),
    ("<p>a<span class=MathJax_Preview>x</span><div class=MathJax_Display>x</div><script type='math/tex; mode=display'>x</script>", "a\n\n$$x$$"),
    ("<script type=math/tex>a</script><script type=math/tex>b</script>", "$a$ $b$"),
    ("<span class=katex><span class=katex-html aria-hidden=true>a+b</span></span>", "$a+b$"),
    ("<div class=math>Algebra</div><span class=math>$5 or $6</span>", "Algebra\n\n$5 or $6"),
)  # fmt: skip
def test_formulas_are_tex_that_no_reader_takes_for_markup(html, expected):
    assert markdown_of(html) == expected


@pytest.mark.parametrize(
    "html",
    [
        f"<img src={PIXEL} data-src=/k.jpg alt=K>",
        "<img src=/tiny.jpg data-lazy-src=/k.jpg alt=K>",
        "<img src=/blank.gif data-srcset='/s.jpg 300w, /k.jpg 900w' alt=K>",
        "<img src=/blurred.jpg data-srcset='/k.jpg 2x' alt=K>",
        "<img srcset='/k.jpg 2x,/s.jpg' alt=K>",
        "<img src=/k.jpg data-hover-src=/other.jpg alt=K>",
        "<picture><source srcset=/k.jpg><img alt=K></picture>",
        f"<img src={PIXEL} alt=K><noscript><img src=/k.jpg alt=K></noscript>",
        "<noscript><img src=/k.jpg alt=K></noscript><img data-src=/k.jpg alt=K>",
        "<noscript><img src=/k.jpg alt=K></noscript><img src=/count width=1 height=1>",
        "<video title=K><source src=/k.jpg>Your browser is too old.</video>",
    ],
)
def test_a_late_image_stands_once(html):
    assert markdown_of(html) == "![K](/k.jpg)"


RADIOS = "<input type=radio id=a><input type=radio id=b>"
LABELS = "<label for=a>A</label><label for=b>B</label>"


@pytest.mark.parametrize(
    "html",
    [
        f"<div>{RADIOS}<div>{LABELS}</div><div><div>one</div><div>two</div></div></div>",
        f"<div>{RADIOS}{LABELS}<section>one</section><section>two</section></div>",
        "<div><input type=radio id=a><label for=a>A</label><div>one</div><input type=radio id=b><label for=b>B</label><div>two</div></div>",
        "<div role=tablist><button role=tab aria-controls=a>A</button><button role=tab aria-controls=b>B</button></div><div id=a>one</div><div id=b hidden>two</div>",
        "<p role=tablist><b role=tab id=a>A</b><b role=tab id=b>B</b></p><p role=tabpanel aria-labelledby=a>one<p role=tabpanel aria-labelledby=b style=display:none>two",
        "<ul role=tablist><li role=tab>A<li role=tab>B</ul><div><div role=tabpanel>one</div><div role=tabpanel hidden>two</div></div>",
        "<ul class=nav><li><a data-toggle=tab href=#a>A</a><li><a data-toggle=tab href=#b>B</a></ul><div id=a>one</div><div id=b class=d-none>two</div>",
        "<div class=tabs><ul><li><a href=#a>A</a><li><a href=#b>B</a></ul><div id=a>one</div><div id=b style=display:none>two</div></div>",
        "<div class=tabs><div class=tab-bar><button>A</button><button>B</button></div><div class=tab-pane>one</div><div class=tab-pane hidden>two</div></div>",
    ],
)  # fmt: skip
def test_a_tab_has_its_label_above_it(html):
    assert markdown_of(html * 2) == "\n\n".join(["**A**", "one", "**B**", "two"] * 2)


@cases(
    ("<ul><li><input type=checkbox checked>a<li><input type=checkbox><p>b</ul>", "- [x] a\n- [ ] b"),
    ("<span role=checkbox aria-checked=true></span>a", "[x] a"),
    ("<input type=checkbox id=menu-toggle><label for=menu-toggle>a</label>", "a"),
    ("<button aria-expanded=false aria-controls=a>Returns</button><p id=a hidden>Yes", "Returns\n\nYes"),
    ("<h3><button>Why?</button></h3><div style=display:none>So</div>", "### Why?\n\nSo"),
    ("<button class=accordion>Close an account</button><div class=panel hidden>So</div>", "Close an account\n\nSo"),
    ("<button>Shipping</button><div>Three days.</div>", "Shipping\n\nThree days."),
    ("<details><summary>Why?</summary>So</details>", "Why?\n\nSo"),
    ("<p>Press <button>Save</button> now.</p><button>Buy</button>", "Press Save now."),
    ("<button aria-expanded=false>Show more</button><p hidden>More", "More"),
)  # fmt: skip
def test_ticks_questions_and_folded_answers_are_content(html, expected):
    assert markdown_of(html) == expected


@cases(
    ("a<!--$?--><template id=B:0></template>Wait<!--$-->!<!--/$--><!--/$--> c<div hidden id=S:0> b</div>", "a b c"),
    ("<p><template id=B:0></template>Wait<!--/$--></p>c<div hidden id=S:0>a <template id=P:1></template></div><div hidden id=S:1>b</div>", "a b\n\nc"),
    ("<table><tr><th>A<th>B</tr><template id=P:1></template></table><table hidden><tbody id=S:1><tr><td>a<td>b</table>", "| A | B |\n| --- | --- |\n| a | b |"),
    ("<div hidden id=S:0>a<template id=B:0></template></div>", "a"),
    ("a<svg><template shadowrootmode=open></template></svg>", "a"),
    ("<template id=pl-1></template>Wait<!--pl-1--> b<template id=1>a</template>", "a b"),
    ("a<div hidden id=late>b</div><script>slot.replaceWith(byId('late'))</script>", "a\n\nb"),
    (f"Wait<div style=visibility:hidden><h1>a</h1>{LONG}</div>", f"Wait\n\n# a\n\n{LONG.strip()}"),
    (f"<p>{LONG}<main><div hidden>{LONG}</div></main>", f"{LONG.strip()}\n\n{LONG.strip()}"),
    (f"<noscript>Turn on scripts</noscript><noscript>{LONG}</noscript>", LONG.strip()),
    ("<x-a><template shadowrootmode=open><h2><slot name=t>no</slot></h2><slot></slot> <slot name=u>c</slot></template>b<span slot=t>a</span><i slot=x>no</i></x-a>", "## a\n\nb c"),
    ("<x-a><template shadowrootmode=open><x-b><template shadowrootmode=closed>a <slot></slot></template><slot></slot></x-b></template>b</x-a>", "a b"),
)  # fmt: skip
def test_a_page_that_arrives_in_parts_is_put_together(html, expected):
    assert markdown_of(html) == expected


def selected(html):
    return Page(URL, f"<meta charset=utf-8><main>{html}".encode()).select(Selection.parse("t=main"))


@pytest.mark.parametrize(
    "hidden",
    [
        "<span hidden>no</span>",
        "<div style='color: red; DISPLAY : none'>no</div>",
        "<span style=visibility:hidden>no</span>",
        "<span style='position:absolute;left:-9999px'>no</span>",
        "<span class=sr-only>no</span><span class=d-none>no</span>",
        "<div aria-hidden=true>not this</div>",
        "<script>no</script><style>no</style><template>no</template><!-- no -->",
        "<noscript>no</noscript><dialog>no</dialog><svg><title>no</title></svg>",
        "<i class=material-icons>home</i>",
        "<span class=mw-editsection>[<a href=/e>edit</a>]</span><a href=/e>[edit]</a>",
        "<span>[<a href=/e>edit</a>]</span>",
        "<a href=#a>¶</a><a href=#a>#</a><a href=#a>&#8203;</a>",
        "<button class=copybtn>Copy</button>",
        f"<div hidden>{LONG * 9}</div>",
    ],
)
def test_what_is_hidden_is_left_out(hidden):
    html = f"<h1>a</h1> {hidden} <p>b"
    assert (markdown_of(html), selected(html)) == ("# a\n\nb", "a b")


@cases(
    ("<div>a</div><div>b</div>c<br>d<ul><li>e<li>f</ul>", "a b c d e f"),
    ("<table><tr><td>a<td>b<tr><td>c<td>d</table>", "a b c d"),
    ("<a href=/a>red</a><a href=/b>blue</a>", "red blue"),
    ("<span>Price</span><span>12</span><span>Euro</span>", "Price 12 Euro"),
    ("<span class=tag>red</span><span style=display:block>blue</span>x", "red blue x"),
    ("<div class=flex><span>red</span><span>blue</span></div>", "red blue"),
    ("<time>May 1</time><span>news</span><img src=/i>here", "May 1 news here"),
    ("<label>a</label><label>b</label><x-y>c</x-y>", "a b c"),
    ("<span>K</span><span>iln</span>s <b>un</b><i>fired</i> 1<!-- -->2", "Kilns unfired 12"),
    ("<code><span>get</span><span>Item</span></code>", "getItem"),
    ("<span class=sr-only>5 euros</span><span aria-hidden=true>5.00 €</span>", "5.00 €"),
    ("<div class='hidden md:block'>a</div>", "a"),
)
def test_words_are_neither_joined_nor_split(html, expected):
    assert LexborHTMLParser(READER.render(markdown_of(html))).text().split() == expected.split()
    assert selected(html) == expected


def test_an_element_that_is_selected_has_its_text_even_if_hidden():
    page = Page(URL, b"<script id=a>{}</script><p id=b hidden>12</p>")
    assert page.select(Selection.parse("t[]=#a, #b")) == ["{}", "12"]


@cases(
    ("<b> a </b>b<i></i><b>c</b><b>d</b>", "**a** b**cd**"),
    ("<b>Note:</b> a <b>Note:</b>b", "**Note:** a <strong>Note:</strong>b"),
    ("这是<b>重点</b>和<b>「引文」</b>。", "这是**重点**和<strong>「引文」</strong>。"),
    ("<b><i>a</i> <b>b</b></b>", "***a* b**"),
    ("<b><p>a<p>b</b>", "**a**\n\n**b**"),
    ("&lt;script> max_size *a* 1 &lt; 2 R&amp;D", r"\<script> max_size \*a\* 1 < 2 R&D"),
    ("<p># a<p>5. b<p>-5 c<br>===", "\\# a\n\n5\\. b\n\n-5 c  \n\\==="),
    ("<h2>1. C #</h2>", r"## 1. C \#"),
)
def test_emphasis_and_escapes_are_no_heavier_than_needed(html, expected):
    assert markdown_of(html) == expected


def test_the_title_heads_a_page_without_a_heading():
    assert convert("<p>Text", title="*Title*") == "# \\*Title\\*\n\nText"


def test_a_page_without_a_body_has_its_title():
    assert convert("<frameset><frame src=a></frameset>", title="Frames") == "# Frames"


@pytest.mark.parametrize(
    "opening",
    [
        "<div>", "<b><i>", "<ul><li>", "<blockquote>", "<table><tr><th>a<td>", "<h2><span>",
        "<pre><div>", "<math><mrow>", "<code><a href=/a><object>", "<div role=table>",
        "<x-a><template shadowrootmode=open>",
    ],
)  # fmt: skip
def test_deep_markup_keeps_its_text(opening):
    markdown = markdown_of(opening * 1200 + "last")
    assert "last" in markdown and len(markdown) < 20_000


def test_unclosed_wrappers_lose_no_structure_and_are_reported():
    notes = []
    markdown = markdown_of("<div><h2>a</h2><p hidden>no</p>b" * 200, notes.append)
    assert markdown == "\n\n".join(["## a", "b"] * 200)
    assert "levels" in notes[0]


def test_huge_spans_are_cut_and_reported():
    notes = []
    cells = "<td colspan=1000000000 rowspan=1000000000>wide" * 20
    markdown = markdown_of(f"<table><tr>{cells}{'<tr><td>a<td>b' * 500}</table>", notes.append)
    assert markdown.count("wide") == 20 and markdown.count("| a | b |") == 500
    assert "spanning cells" in notes[0]


def test_a_long_url_is_not_repeated_without_end(monkeypatch):
    monkeypatch.setattr(converter, "MAX_URL_TEXT", 2500)
    notes = []
    markdown = markdown_of(f"<a href=/{'x' * 1000}>{'<p>word' * 50}", notes.append)
    assert (markdown.count("word"), markdown.count("](")) == (50, 2)
    assert "URLs" in notes[0]


WORDS = [
    *"a b1 é 字 。 「 € * ** _ __ a_b ` `` ~ ~~ # - + = | \\ ! [ ] ( ) : . 1. 2) --- > < / $".split(),
    *("<b>", "<!--", "&", "amp;", "&lt;", "[a]:", "](b)", "<a@b.c>", " ", " ", " ", "\n", "\xa0"),
]  # fmt: skip
INLINE = ["b", "i", "del", "code", "span", "a href=/a"]
BLOCKS = ["div", "blockquote", "ul", "ol", "ol start=4", "table"]
STYLES = {"b": "strong", "i": "em", "del": "s", "s": "s", "strong": "strong", "em": "em", "a": "a"}
WRITTEN_TAGS = {*STYLES, *"body p br h2 code pre blockquote ul ol li".split()}
WRITTEN_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


def random_inline(rng, tags=INLINE, depth=0):
    html = ""
    for _ in range(rng.randint(1, 4)):
        tag = rng.choice(tags) if tags and depth < 3 and rng.random() < 0.45 else None
        if tag is None:
            html += rng.choice(WORDS).replace("&", "&amp;").replace("<", "&lt;")
        elif rng.random() < 0.1:
            html += rng.choice(["<br>", "<span hidden>no</span>"])
        else:
            inner = [] if tag == "code" else [each for each in tags if each != "a href=/a"]
            html += f"<{tag}>{random_inline(rng, inner, depth + 1)}</{tag.split()[0]}>"
    return html


def random_blocks(rng, depth=0):
    html = ""
    for _ in range(rng.randint(1, 3)):
        tag = rng.choice(BLOCKS if depth < 2 and rng.random() < 0.4 else ["p", "p", "h2", "pre"])
        if tag == "table":
            rows = ("".join(f"<{c}>x{random_inline(rng)}" for _ in "12") for c in ("th", "td"))
            inner = "<tr>".join(rows)
        elif tag[:2] in ("ul", "ol"):
            inner = "".join(f"<li>{random_blocks(rng, depth + 1)}</li>" for _ in "12")
        elif tag in BLOCKS:
            inner = random_blocks(rng, depth + 1)
        else:
            inner = random_inline(rng, [] if tag == "pre" else INLINE)
        html += f"<{tag}>{inner}</{tag.split()[0]}>"
    return html


def styled_text(node, styles=frozenset()):
    """Yield each character with its styles, and a space at the edges of blocks."""
    for child in node.iter(include_text=True):
        if child.is_text_node:
            yield from ((char, styles) for char in child.text())
        elif "hidden" not in child.attributes:
            gap = [] if child.tag in (*STYLES, "code", "span") else [(" ", styles)]
            inner = styles | {STYLES[child.tag]} if child.tag in STYLES else styles
            yield from (*gap, *styled_text(child, inner), *gap)


def words_and_styles(html):
    characters = list(styled_text(LexborHTMLParser(f"<!doctype html>{html}").body))
    words = "".join(char for char, _ in characters).split()
    return words, [each for each in characters if not each[0].isspace()]


def test_a_reader_shows_the_visible_words_of_any_page_in_their_styles(monkeypatch):
    monkeypatch.setattr(converter, "are_apart", lambda *nodes: False)
    rng = random.Random(14)
    for _ in range(600):
        html = random_blocks(rng)
        rendered = READER.render(markdown_of(html))
        assert words_and_styles(rendered) == words_and_styles(html), html
        assert {node.tag for node in LexborHTMLParser(rendered).body.css("*")} <= WRITTEN_TAGS
