"""Rewrite a page's tree to what a reader sees, in elements that Markdown has a form for.

One walk removes what is never text and collects the elements that need more thought. Afterwards
a `math` element holds TeX, every `input` is a checkbox, and no `button` is left.
"""

from collections import defaultdict
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler_project.extract.lazy_images import image_source, is_placeholder
from crawler_project.extract.markdown import controls, formulas, listings, tabs
from crawler_project.extract.markdown.assembly import assemble
from crawler_project.extract.markdown.editing import ancestors, new_element, remove, rename
from crawler_project.extract.visibility import (
    BLOCKS,
    HEADINGS,
    HIDING_ATTRIBUTES,
    HIDING_CLASSES,
    NEVER_TEXT,
    Attributes,
    Visibility,
    element_after,
    element_before,
    is_control_link,
    is_switched_off,
    name_set,
)

# Later steps recurse, so below this depth only the text is kept.
MAX_NESTING = 150
# Below this depth, elements that only wrap others go. Unclosed tags make such pages.
_MAX_WRAPPERS = 120
_STRUCTURE = HEADINGS | name_set("a code li ol p pre table tbody td th thead tr ul")
# With less text, a `noscript` only asks for JavaScript, and a hidden element is not the page.
_SHORTEST_CONTENT = 300

_REMOVED = NEVER_TEXT.union(("select", "textarea", "dialog")) - {"script"}
_COLLECTED_TAGS = name_set("button label noscript pre td")
_ROLES = {
    "table": "table",
    "grid": "table",
    "rowgroup": "tbody",
    "row": "tr",
    "cell": "td",
    "gridcell": "td",
    "columnheader": "th",
    "rowheader": "th",
}
_NOTABLE_TAGS = _COLLECTED_TAGS.union(formulas.TAGS, ("a", "input", "script", "svg"))
_NOTABLE_CLASSES = HIDING_CLASSES | formulas.CLASSES | listings.CLASSES
_NOTABLE_ATTRIBUTES = HIDING_ATTRIBUTES.union(("role", "data-toggle", "data-bs-toggle"))


def normalize(tree: LexborHTMLParser, note: Callable[[str], None]) -> None:
    body = tree.body
    if body is None:
        return
    assemble(body)
    survey = _Survey(tree)
    survey.walk(body)
    found = survey.found
    _unwrap(found["too deep"])
    if survey.lost_structure:
        note(f"its Markdown has only the text below {MAX_NESTING} levels")
    _remove_hidden(body, found["hidden"], found["td"] + found["cell"])
    page_size = len(body.text(strip=True)) if found["noscript"] else 0
    for node in found["noscript"]:
        _replace_noscript(node, page_size)
    if found["tab"]:
        tabs.label_tabs(body, found["tab"])
    tabs.label_radio_tabs(found["radio"], found["label"])
    _replace_controls(found)
    seen: set[int] = set()
    for node in found["pre"] + [listings.make_listing(each) for each in found["listing"]]:
        listings.remove_gutter(node, seen)
    _apply_roles(found)
    scripts = tree.head.css("script") if tree.head else []
    if survey.has_typesetter or any(map(formulas.loads_typesetter, scripts)):
        formulas.replace_in_text(body)


class _Survey:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self._visibility = Visibility(tree)
        # Elements by their tag, role or fault, in the page's order.
        self.found: defaultdict[str, list[LexborNode]] = defaultdict(list)
        self.has_typesetter = False
        self.lost_structure = False

    def walk(self, parent: LexborNode, depth: int = 1) -> None:
        for node in parent.iter():
            tag = node.tag
            if tag in _REMOVED or tag is None:
                remove(node)
                continue
            attributes = node.attributes
            is_notable = (
                tag in _NOTABLE_TAGS
                or not _NOTABLE_ATTRIBUTES.isdisjoint(attributes)
                or not _NOTABLE_CLASSES.isdisjoint((attributes.get("class") or "").split())
            )
            if is_notable and not self._inspect(node, tag, attributes):
                continue
            if depth < _MAX_WRAPPERS:
                self.walk(node, depth + 1)
            else:
                self._walk_deep(node)

    def _inspect(self, node: LexborNode, tag: str, attributes: Attributes) -> bool:
        """Return whether the element's children remain to be looked at."""
        if tag in ("script", "input"):
            self._inspect_leaf(node, attributes)
            return False
        if tag == "a" and is_control_link(node, attributes):
            remove(node)
            return False
        names = (attributes.get("class") or "").split()
        is_formula = tag in formulas.TAGS or not formulas.CLASSES.isdisjoint(names)
        if is_formula and formulas.replace_formula(node, attributes):
            return False
        may_hide = not (
            HIDING_ATTRIBUTES.isdisjoint(attributes) and HIDING_CLASSES.isdisjoint(names)
        )
        if tag == "svg" or (may_hide and self._visibility.hides(node, attributes)):
            self.found["hidden"].append(node)
            return tag != "svg"
        if "hidden" in attributes:
            del node.attrs["hidden"]
        if tag in _COLLECTED_TAGS:
            self.found[tag].append(node)
        if tag != "pre" and not listings.CLASSES.isdisjoint(names):
            self.found["listing"].append(node)
        toggle = attributes.get("data-toggle") or attributes.get("data-bs-toggle")
        if role := "tab" if toggle in ("tab", "pill") else attributes.get("role"):
            self._add_role(node, role)
        return True

    def _add_role(self, node: LexborNode, role: str) -> None:
        if role in ("tab", "checkbox", "heading"):
            self.found[role].append(node)
        elif role in _ROLES and node.tag in ("div", "span"):
            self.found["cell" if _ROLES[role] == "td" else "table part"].append(node)

    def _inspect_leaf(self, node: LexborNode, attributes: Attributes) -> None:
        kind = (attributes.get("type") or "").lower()
        if node.tag == "script" and kind.startswith("math/tex"):
            formulas.replace_script(node, kind)
        elif node.tag == "input" and kind == "radio":
            self.found["radio"].append(node)
        elif node.tag == "input" and kind == "checkbox" and not is_switched_off(attributes):
            self.found["checkbox"].append(node)
        else:
            if node.tag == "script" and not self.has_typesetter:
                self.has_typesetter = formulas.loads_typesetter(node)
            remove(node)

    def _walk_deep(self, root: LexborNode) -> None:
        """Without recursion, and with only the rules that cost the same at any depth."""
        pending = [(child, _MAX_WRAPPERS) for child in reversed(list(root.iter()))]
        while pending:
            node, depth = pending.pop()
            tag = node.tag
            is_control = tag in ("script", "input", "svg", "noscript", "button")
            if tag in _REMOVED or is_control or is_switched_off(node.attributes):
                remove(node)
                continue
            is_kept = tag in _STRUCTURE and depth < MAX_NESTING
            if not is_kept and node.first_child is not None:
                self.found["too deep"].append(node)
                self.lost_structure = True
            pending += [(child, depth + is_kept) for child in reversed(list(node.iter()))]


def _unwrap(nodes: list[LexborNode]) -> None:
    for node in nodes:
        if node.tag in BLOCKS:
            node.insert_before(new_element(node, "div"), move=True)
            node.insert_after(new_element(node, "div"), move=True)
        node.unwrap()


def _remove_hidden(body: LexborNode, hidden: list[LexborNode], cells: list[LexborNode]) -> None:
    """A cell that would be left empty keeps the name of its icon, as in a table of features."""
    icons = [(cell, cell.css_first("svg, i, span")) for cell in cells]
    names = [
        (cell, controls.name_of_icon(icon) or controls.name_of_icon(cell))
        for cell, icon in icons
        if icon
        and len(cell.text(strip=True)) < 30
        and not cell.css_first("[hidden], [style*=none]")
    ]
    page = _unrevealed_page(body, hidden)
    for node in hidden:
        if node.tag in ("td", "th"):
            node.inner_html = ""
        elif node is not page:
            remove(node)
    for cell, name in names:
        if name and not cell.text(strip=True) and not cell.css_first("img, input, a, button"):
            cell.insert_child(name)


def _unrevealed_page(body: LexborNode, hidden: list[LexborNode]) -> LexborNode | None:
    """Return the element that holds the whole page and waits for a script to show it."""
    blocks = [(len(node.text(strip=True)), node) for node in hidden if node.tag in BLOCKS]
    size, largest = max(blocks, key=lambda each: each[0], default=(0, None))
    if largest is None or size < _SHORTEST_CONTENT:
        return None
    rest = len(body.text(strip=True)) - size
    landmarks = len(largest.css("main, h1"))
    has_all_landmarks = landmarks and landmarks == len(body.css("main, h1"))
    if has_all_landmarks and size > rest:
        return largest
    return largest if 10 * rest < size and not body.css_first("main, h1") else None


def _replace_noscript(node: LexborNode, page_size: int) -> None:
    """Keep the copy of a page or of an image that is meant for readers without scripts."""
    if len(node.text(strip=True)) >= min(page_size or 1, _SHORTEST_CONTENT):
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


def _replace_controls(found: dict[str, list[LexborNode]]) -> None:
    for node in found["radio"]:
        remove(node)
    for node in found["checkbox"]:
        if node.parent is not None:
            controls.replace_checkbox(node)
    for node in found["button"]:
        if node.parent is not None:
            controls.replace_button(node)


def _apply_roles(found: dict[str, list[LexborNode]]) -> None:
    for node in found["heading"]:
        level = f"h{node.attrs.get('aria-level') or 2}"
        if level in HEADINGS and node.tag in ("div", "span", "p"):
            rename(node, level, "class", "id")
    for node in found["table part"] + found["cell"]:
        tag = _ROLES[node.attrs.sget("role")]
        if tag == "table" or any(each.tag == "table" for each in ancestors(node, 5)):
            rename(node, tag, "class", "id")
