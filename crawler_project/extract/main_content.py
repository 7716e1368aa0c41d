"""Find a page's main content by taking away what surrounds it.

Extractors that score text for how much it reads like an article lose the headings and
listings of reference pages. These rules remove only what the markup gives away as
navigation, and keep whatever is in doubt.
"""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

# With this many characters outside links, a block is prose, whatever it is called.
_PROSE = 250

_HEADINGS = "h1, h2, h3, h4, h5, h6"
_NAVIGATION_ROLES = {"navigation", "search", "menu", "menubar", "toolbar", "dialog", "alertdialog"}
_MARGIN_ROLES = {"banner", "contentinfo", "complementary"}
_MARGIN_TAGS = {"header", "footer", "aside"}
_BLOCKS = {"div", "section", "ul", "ol", "table", "p", "form", "center", *_MARGIN_TAGS}
_FURNITURE_NAME = re.compile(
    r"(?<![a-z])(?:"
    r"(?:top|main|site|sub|global)?nav(?:bar|igation|header|footer|links)?"
    r"|(?:top|main|sub|search)?menu(?:bar)?|sidebar|breadcrumbs?|footer|masthead|tagline|toolbar"
    r"|pager|pagination|skip|share|sharing|social|related|newsletter|cookies?|consent|ads?"
    r")(?![a-z])"
)
# These say something about a block, not what it is: "has-sidebar", "tag-cookies".
_DESCRIPTION = re.compile(r"\b(?:has|with|without|no|tag|category)[-_]\S+")
_HOME = re.compile(r"(?:https?://[^/]+)?/?|[./]*index\.html?")
_PAGER_WORD = re.compile(r"\W*(?:prev|previous|next|up|home)\W*", re.IGNORECASE)


def main_content(tree: LexborHTMLParser) -> LexborNode | None:
    """Prune a normalized tree in place, and return the element that holds the main content."""
    body = tree.body
    if body is None:
        return None
    _remove_site_name(body)
    root = _landmark(body)
    size = _size(root)
    _prune(root, lambda node: _is_furniture(node) and not _holds_content(node, size))
    _remove_pagers(root, size)
    heading = body.css_first("h1")
    if heading and root.first_child and not root.css_first("h1"):
        root.first_child.insert_before(heading)
    return root


def _remove_site_name(body: LexborNode) -> None:
    """A first h1 that is only a link to the home page names the site, not the page."""
    heading = body.css_first("h1")
    link = heading.css_first("a[href]") if heading else None
    if heading is None or link is None or _size(link) != _size(heading):
        return
    if link.attributes.get("rel") == "home" or _HOME.fullmatch(link.attributes["href"] or "#"):
        heading.decompose(recursive=False)


def _landmark(body: LexborNode) -> LexborNode:
    """Return the element that the page itself marks as its content, or else the body."""
    mains = [node for node in body.css("main, [role=main]") if _size(node)]
    root = max(mains, key=_size, default=body)
    articles = root.css("article:not(article article)")
    titled = [article for article in articles if article.css_first("h1")]
    if len(titled) == 1 and _prose(titled[0]) >= _PROSE:
        return titled[0]
    if len(articles) == 1 and 2 * _size(articles[0]) > _size(root):
        return articles[0]
    return root


def _prune(root: LexborNode, unwanted: Callable[[LexborNode], bool]) -> None:
    pending = [root]
    while pending:
        for node in [child for child in pending.pop().iter() if child.is_element_node]:
            if unwanted(node):
                node.decompose(recursive=False)
            elif node.tag != "pre":
                pending.append(node)


def _is_furniture(node: LexborNode) -> bool:
    attributes = node.attributes
    role = attributes.get("role")
    if node.tag == "button":
        return node.parent is None or not re.fullmatch(r"h\d|dt", node.parent.tag or "")
    if node.tag in ("nav", "noscript") or role in _NAVIGATION_ROLES | _MARGIN_ROLES:
        return True
    if node.tag not in _BLOCKS:
        return False
    if node.tag in _MARGIN_TAGS and not _is_in_content(node):
        return True
    name = f"{attributes.get('class') or ''} {attributes.get('id') or ''}".lower()
    if not _FURNITURE_NAME.search(_DESCRIPTION.sub("", name)) or _is_section(node):
        return False
    prose = _prose(node)
    return prose < _PROSE or 2 * prose < _size(node)


def _is_in_content(node: LexborNode) -> bool:
    parent = node.parent
    while parent is not None and parent.is_element_node:
        if parent.tag in ("article", "main", "section") or parent.attributes.get("role") == "main":
            return True
        parent = parent.parent
    return False


def _is_section(node: LexborNode) -> bool:
    """Tell a section about menus or cookies from the thing: its heading is what named it."""
    heading = node.css_first(_HEADINGS)
    if heading is None:
        return False
    named_by_id = not _FURNITURE_NAME.search((node.attributes.get("class") or "").lower())
    return node.css_first("a[href]") is None or (
        named_by_id
        and (node.tag == "section" or bool(_FURNITURE_NAME.search(heading.text().lower())))
    )


def _holds_content(node: LexborNode, page_size: int) -> bool:
    """Guard against wrappers with misleading names, such as `<div class="sidebar-layout">`."""
    if node.css_first("pre, h1"):
        return True
    prose = _prose(node)
    return 2 * prose > page_size and (prose >= _PROSE or _size(node) == page_size)


def _remove_pagers(root: LexborNode, page_size: int) -> None:
    """Remove bars that only their links give away: a short block with Prev and Next in it."""
    seen: set[int] = set()
    for link in filter(_is_pager_link, root.css("a[href]")):
        block = link.parent
        while block is not None and block.tag not in _BLOCKS:
            block = block.parent
        if block is None or block.mem_id in seen or block.mem_id == root.mem_id:
            continue
        seen.add(block.mem_id)
        is_bar = sum(map(_is_pager_link, block.css("a[href]"))) > 1 and _prose(block) < _PROSE / 2
        if is_bar and not block.css_first(_HEADINGS) and not _holds_content(block, page_size):
            block.decompose(recursive=False)


def _is_pager_link(link: LexborNode) -> bool:
    if link.attributes.get("rel") in ("prev", "next", "up"):
        return True
    return bool(_PAGER_WORD.fullmatch(link.text())) and not link.css_first("code")


def _size(node: LexborNode) -> int:
    return sum(map(len, node.text().split()))


def _prose(node: LexborNode) -> int:
    """Count the characters that are not in links."""
    return _size(node) - sum(map(_size, node.css("a[href]")))
