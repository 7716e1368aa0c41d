"""Rewrite a page's tree to what a reader sees."""

from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

# The converter recurses, so below this depth only the text is kept.
MAX_NESTING = 150

_NEVER_TEXT = (
    "script, style, template, svg, canvas, iframe, select, input, textarea, dialog, img.logo,"
    "[hidden]:not([role=tabpanel], [hidden=until-found]), .linenos, .lineno, .headerlink"
)


def normalize(tree: LexborHTMLParser, note: Callable[[str], None]) -> None:
    body = tree.body
    if body is None:
        return
    for node in body.css(_NEVER_TEXT):
        if node.mem_id != body.mem_id:
            node.decompose(recursive=False)
    for link in body.css("a[href*='#']"):
        if link.text(strip=True) in ("#", "¶", "§"):
            link.decompose(recursive=False)
    if _flatten(body):
        note(f"its Markdown has only the text below {MAX_NESTING} levels")


def _flatten(body: LexborNode) -> bool:
    """Return whether anything was too deep."""
    level = [body]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in node.iter() if child.is_element_node]
    for node in level:
        node.replace_with(node.text(separator=" "))
    return bool(level)
