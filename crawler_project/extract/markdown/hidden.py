"""Remove what is hidden, unless it is all that a page or a cell has to say."""

from selectolax.lexbor import LexborNode

from crawler_project.extract.lazy_images import image_source, is_placeholder
from crawler_project.extract.markdown.controls import name_of_icon
from crawler_project.extract.markdown.editing import ancestors, remove, rename
from crawler_project.extract.visibility import BLOCKS, element_after, element_before

# With less text, a `noscript` only asks for JavaScript, and a hidden element is not the page.
_SHORTEST_CONTENT = 300
_LONGEST_ICON_NAME = 30
_UNDISPLAYED = "[hidden], [style*='display:none'], [style*='display: none'], .hidden, .d-none"


def unrevealed_page(body: LexborNode, hidden: list[LexborNode]) -> LexborNode | None:
    """Return the element that holds the page's content and waits for a script to show it."""
    sizes = ((_size(node), node) for node in hidden if node.tag in BLOCKS)
    size, largest = max(sizes, key=lambda each: each[0], default=(0, None))
    if largest is None or size < _SHORTEST_CONTENT:
        return None
    for node in largest.css("script:not([type^=math]), style"):
        remove(node)
    size = _size(largest)
    if size < _SHORTEST_CONTENT or largest.attrs.get("role") == "dialog":
        return None
    scope = next((each for each in ancestors(largest, 10) if each.tag == "main"), body)
    landmarks = "main, h1" if scope is body else "h1"
    inside = len(largest.css(landmarks))
    if inside != len(scope.css(landmarks)):
        return None
    return largest if size > (_size(scope) - size) * (0.5 if inside else 10) else None


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))


def remove_hidden(hidden: list[LexborNode], cells: list[LexborNode]) -> None:
    """A cell that would be left empty keeps the name of its icon, as in a table of features."""
    names = [(cell, _icon_in(cell)) for cell in cells if _size(cell) < _LONGEST_ICON_NAME]
    for node in hidden:
        is_cell = node.tag in ("td", "th")
        first = node.css_first(_UNDISPLAYED) if is_cell else None
        if is_cell and not (first and first.mem_id == node.mem_id):
            node.inner_html = ""  # it still takes up its column
        else:
            remove(node)
    for cell, name in names:
        if name and not _size(cell):
            cell.insert_child(name)


def _icon_in(cell: LexborNode) -> str:
    first = cell.first_child
    if first is None or (first.is_text_node and first.next is None):
        return ""
    icon = cell.css_first("svg, i, span")
    if icon is None or cell.css_first(f"img, input, a, button, {_UNDISPLAYED}"):
        return ""
    return name_of_icon(icon) or name_of_icon(cell)


def replace_noscript(node: LexborNode, page_size: int) -> None:
    """Keep the copy of a page or of an image that is meant for readers without scripts."""
    if _size(node) >= min(page_size or 1, _SHORTEST_CONTENT):
        rename(node, "div", "class", "id")
        return
    images = node.css("img")
    source = image_source(images[0]) if images else None
    if source and node.parent is not None:
        for beside in filter(None, (element_before(node), element_after(node))):
            twin = beside.css_first("img") if beside.tag != "noscript" else None
            is_twin = twin and (_is_late(twin) or image_source(twin) == source)
            if twin and is_twin and not beside.text(strip=True):
                remove(twin)
                break
        for image in images:
            node.insert_before(image, move=True)
    remove(node)


def _is_late(image: LexborNode) -> bool:
    source = image_source(image)
    return not source or is_placeholder(source) or source != image.attrs.get("src")
