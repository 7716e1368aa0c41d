"""Replace each formula, in whatever forms the page has it, by one `math` element with its TeX."""

import re

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import (
    ancestors,
    elements_in,
    new_element,
    remove,
    replace,
)
from crawler_project.extract.markdown.mathml import to_tex
from crawler_project.extract.visibility import Attributes, classes_of, element_after, name_set

TAGS = frozenset(("math", "mjx-container", "math-renderer"))
_MATHJAX_2 = name_set(
    "MathJax MathJax_Preview MathJax_Display MathJax_SVG MathJax_SVG_Display MathJax_CHTML"
    " MathJax_Processing MJXc-display MathJax_PHTML_Display MathJax_PHTML"
)
# Pages use these names for other things too, so their element must look like a formula.
_WRAPPERS = name_set("math arithmatex math-inline math-display math-container math-tex tex latex")
_RENDERED = _MATHJAX_2.union(("katex", "katex-display", "mwe-math-element"))
CLASSES = _RENDERED | _WRAPPERS

_DISPLAYED = (
    "[display=block], [display=true], .katex-display, .MathJax_Display, .MathJax_SVG_Display,"
    ".MJXc-display"
)
_DELIMITERS = (("\\(", "\\)"), ("\\[", "\\]"), ("$$", "$$"), ("$", "$"))
_IN_TEXT = re.compile(
    r"\\\(((?:[^\\]|\\[^()])++)\\\)|\\\[((?:[^\\]|\\[^][])++)\\\]|\$\$([^$]++)\$\$"
    r"|\$(?=[^$]*[\\_^])([^\s$][^$]*+)(?<!\s)\$(?!\d)"
)
_COMMENT = re.compile(r"(?<!\\)%[^%\n]*\n")
_STYLE = re.compile(r"\{\\(?:display|text)style (.*)\}")
_TYPESETTER = re.compile(r"mathjax|katex", re.IGNORECASE)


def replace_formula(node: LexborNode, attributes: Attributes) -> bool:
    """Return whether the element was a formula."""
    names = (attributes.get("class") or "").split()
    if not _MATHJAX_2.isdisjoint(names) and _has_script(node):
        remove(node)
        return True
    if node.tag in TAGS or not _RENDERED.isdisjoint(names):
        tex = _tex_of_rendered(node)
        if tex:
            _put(node, tex, node.css_first(_DISPLAYED) is not None)
            return True
    if node.tag == "img":
        tex = _undelimited(attributes.get("alt") or "")[0]
        if tex:
            _put(node, tex, "display" in names)
        return bool(tex)
    return _replace_source(node)


def _has_script(copy: LexborNode) -> bool:
    """MathJax 2 keeps the source in a script, after the preview and the typeset copy."""
    # A displayed formula ends the paragraph that has its preview.
    after = element_after(copy.parent if copy.parent and not copy.next else copy)
    for _ in range(2):  # while it works, there is a third copy
        if after is not None and not _MATHJAX_2.isdisjoint(classes_of(after)):
            after = element_after(after)
    return after is not None and after.attrs.sget("type").startswith("math/tex")


def _tex_of_rendered(node: LexborNode) -> str:
    if source := node.css_first("annotation[encoding*=tex i]"):
        return source.text()
    if source := node.css_first("[alttext], [data-latex]"):
        return source.attrs.get("alttext") or source.attrs.get("data-latex") or ""
    if math := node.css_first("math"):
        return to_tex(math)
    if symbols := node.css_first(".katex-html"):
        return symbols.text()
    image = node.css_first("img[alt]")
    return image.attrs.sget("alt") if image else ""


def _replace_source(node: LexborNode) -> bool:
    """Replace an element that holds TeX for a script to typeset, or a picture of TeX."""
    if node.css_first("math, script, pre, .katex"):
        return False
    number = node.css_first(".eqno")
    text = node.text().strip()
    label = number.text().strip() if number else ""
    text = text.removeprefix(label).removesuffix(label).strip()
    tex, delimiter = _undelimited(text)
    if not text and node.tag == "div" and (image := node.css_first("img[alt]")):
        tex, delimiter = image.attrs.sget("alt"), "$$"
    if not delimiter and not elements_in(node):
        # Pandoc and remark leave the delimiters out, and say by a class which they would be.
        names = {name.removeprefix("math-") for name in classes_of(node)}
        delimiter = "$$" if "display" in names else "$" if "inline" in names else ""
    if not (tex and (delimiter or tex.startswith("\\begin{"))):
        return False
    if tag := re.match(r"\(([\w.]+)\)", label):
        tex += f" \\tag{{{tag[1]}}}"
    _put(node, tex, delimiter not in ("$", "\\("))
    return True


def _undelimited(text: str) -> tuple[str, str]:
    """Return the TeX, and the delimiter that opened it."""
    for start, end in _DELIMITERS:
        inner = text[len(start) : -len(end)]
        if text.startswith(start) and text.endswith(end) and end not in inner:
            return inner, start
    return text, ""


def replace_script(script: LexborNode, kind: str) -> None:
    source = script.text().strip().removeprefix("% <![CDATA[").removesuffix("%]]>")
    _put(script, source, "display" in kind)


def loads_typesetter(script: LexborNode) -> bool:
    return bool(_TYPESETTER.search(script.attrs.get("src") or script.attrs.sget("type")))


def replace_in_text(body: LexborNode) -> None:
    """Find the formulas that MathJax or KaTeX would find between their usual delimiters."""
    for node in [each for each in body.traverse(include_text=True) if each.is_text_node]:
        text = node.text()
        if not _IN_TEXT.search(text):
            continue
        if any(each.tag in ("pre", "code", "math") for each in ancestors(node, 4)):
            continue
        end = 0
        for match in _IN_TEXT.finditer(text):
            node.insert_before(text[end : match.start()])
            formula = _formula(node, match[match.lastindex or 0], match.lastindex in (2, 3))
            node.insert_before(formula, move=True)
            end = match.end()
        replace(node, text[end:])


def _put(node: LexborNode, tex: str, is_displayed: bool) -> None:
    formula = _formula(node, tex, is_displayed)
    if node.tag in ("td", "th", "li", "dd"):
        for child in list(node.iter(include_text=True)):
            remove(child)
        node.insert_child(formula, move=True)
    else:
        replace(node, formula)


def _formula(near: LexborNode, tex: str, is_displayed: bool) -> LexborNode:
    tex = " ".join(_COMMENT.sub(" ", tex).split())
    if styled := _STYLE.fullmatch(tex):
        tex = styled[1].strip()
    formula = new_element(near, "math", tex)
    if is_displayed:
        formula.attrs["display"] = "block"
    return formula
