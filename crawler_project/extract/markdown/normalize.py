"""Rewrite a page's tree to what a reader sees, in elements that Markdown has a form for.

One walk removes what is never text and collects the elements that need more thought. Afterwards
a `math` element holds TeX, every `input` is a checkbox, and no `button` is left.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler_project.extract.markdown import controls, formulas, hidden, listings, tabs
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
    is_bracketed_edit_link,
    is_control_link,
    is_switched_off,
    name_set,
)

# Later steps recurse, so below this depth only the text is kept.
MAX_NESTING = 150
# Below this depth, elements that only wrap others go. Unclosed tags make such pages.
MAX_WRAPPERS = 120
_STRUCTURE = HEADINGS | name_set("a code li ol p pre table tbody td th thead tr ul")

_REMOVED = NEVER_TEXT.union(("select", "textarea")) - {"script"}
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
_KEEPS_LINES = re.compile(r"white-space\s*:\s*(?:pre|break-spaces)")
_LINE_CLASSES = name_set("whitespace-pre whitespace-pre-line whitespace-pre-wrap")
_NOTABLE_TAGS = _COLLECTED_TAGS | formulas.TAGS | name_set("input script svg")
_NOTABLE_CLASSES = (
    HIDING_CLASSES | _LINE_CLASSES | formulas.CLASSES | listings.CLASSES | tabs.CLASSES
)
_NOTABLE_ATTRIBUTES = HIDING_ATTRIBUTES | name_set("role data-toggle data-bs-toggle")


def normalize(tree: LexborHTMLParser, note: Callable[[str], None]) -> None:
    body = tree.body
    if body is None:
        return
    assemble(body)
    survey = _Survey(tree)
    survey.walk(body, 1)
    found = survey.found
    survey.reveal([hidden.unrevealed_page(body, survey.hidden_elements())])
    for node in found["tab set"]:  # a panel that is revealed may add more
        survey.reveal(tabs.label_plain_tabs(node))
    if found["too deep"]:
        _unwrap(found["too deep"])
        note(f"its Markdown has only the text of what is nested over {MAX_WRAPPERS} levels")
    hidden.remove_hidden(survey.hidden_elements(), found["td"] + found["cell"])
    page_size = len(body.text(strip=True)) if found["noscript"] else 0
    for node in found["noscript"]:
        hidden.replace_noscript(node, page_size)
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
    for node in found["lines"]:
        _break_lines(node)


class _Survey:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self._visibility = Visibility(tree)
        # Elements by their tag, role or fault, in the page's order.
        self.found: defaultdict[str, list[LexborNode]] = defaultdict(list)
        self.has_typesetter = False
        self._notable_classes: dict[str | None, bool] = {}
        # Each with its depth. The walk does not enter them.
        self._hidden: dict[int, tuple[LexborNode, int]] = {}

    def hidden_elements(self) -> list[LexborNode]:
        return [node for node, _ in self._hidden.values()]

    def reveal(self, nodes: Iterable[LexborNode | None]) -> None:
        for node in nodes:
            if node is not None and node.mem_id in self._hidden:
                self.walk(*self._hidden.pop(node.mem_id))

    def walk(self, parent: LexborNode, depth: int) -> None:
        if depth > MAX_WRAPPERS:
            self._walk_deep(parent)
            return
        depth += 1
        notable_classes = self._notable_classes
        for node in parent.iter():
            tag = node.tag or "-comment"
            if tag in _REMOVED:
                remove(node)
                continue
            attributes = node.attributes
            if tag == "a" and _remove_control_link(node, attributes):
                continue
            names = attributes.get("class")
            if names not in notable_classes:
                notable_classes[names] = not _NOTABLE_CLASSES.isdisjoint((names or "").split())
            is_notable = (
                notable_classes[names]
                or tag in _NOTABLE_TAGS
                or not _NOTABLE_ATTRIBUTES.isdisjoint(attributes)
            )
            if not is_notable or self._inspect(node, tag, attributes, depth):
                self.walk(node, depth)

    def _inspect(self, node: LexborNode, tag: str, attributes: Attributes, depth: int) -> bool:
        """Return whether the element's children remain to be looked at."""
        if tag == "svg":
            self._hidden[node.mem_id] = node, depth
            return False
        if tag in ("script", "input"):
            self._inspect_leaf(node, attributes)
            return False
        # No other class matters from here on.
        names = _NOTABLE_CLASSES.intersection((attributes.get("class") or "").split())
        is_formula = tag in formulas.TAGS or not formulas.CLASSES.isdisjoint(names)
        if (
            is_formula
            and not is_switched_off(attributes)
            and formulas.replace_formula(node, attributes)
        ):
            return False
        may_hide = not (
            HIDING_ATTRIBUTES.isdisjoint(attributes) and HIDING_CLASSES.isdisjoint(names)
        )
        if may_hide and self._visibility.hides(node, attributes):
            self._hidden[node.mem_id] = node, depth
            return False
        if "hidden" in attributes:
            del node.attrs["hidden"]
        self._collect(node, tag, attributes, names)
        return True

    def _collect(
        self, node: LexborNode, tag: str, attributes: Attributes, names: frozenset[str]
    ) -> None:
        if tag in _COLLECTED_TAGS:
            self.found[tag].append(node)
        if tag != "pre" and not listings.CLASSES.isdisjoint(names):
            self.found["listing"].append(node)
        if not tabs.CLASSES.isdisjoint(names):
            self.found["tab set"].append(node)
        style = attributes.get("style")
        if (style and _KEEPS_LINES.search(style)) or not _LINE_CLASSES.isdisjoint(names):
            self.found["lines"].append(node)
        toggle = attributes.get("data-toggle") or attributes.get("data-bs-toggle")
        role = "tab" if toggle in ("tab", "pill") else attributes.get("role")
        if role in ("tab", "checkbox", "heading"):
            self.found[role].append(node)
        elif role in _ROLES and tag in ("div", "span"):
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
        pending = [(child, MAX_WRAPPERS) for child in reversed(list(root.iter()))]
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
            pending += [(child, depth + is_kept) for child in reversed(list(node.iter()))]


def _remove_control_link(link: LexborNode, attributes: Attributes) -> bool:
    if is_control_link(link, attributes):
        remove(link)
        return True
    before, parent = link.prev, link.parent
    if before and not before.prev and parent and parent.tag not in BLOCKS:
        is_edit_link = is_bracketed_edit_link(parent)
        if is_edit_link:
            remove(parent)
        return is_edit_link
    return False


def _break_lines(node: LexborNode) -> None:
    """Put a `br` for each newline that a style shows, as in comments and posts."""
    if any(each.tag in ("pre", "code") for each in (node, *ancestors(node, 3))):
        return
    for text in list(node.iter(include_text=True, skip_empty=True)):
        if "\n" in (text.text_content or ""):
            *lines, last = text.text().split("\n")
            for line in lines:
                text.insert_before(line)
                text.insert_before(new_element(node, "br"), move=True)
            text.replace_with(last)


def _unwrap(nodes: list[LexborNode]) -> None:
    for node in nodes:
        if node.tag in BLOCKS:
            node.insert_before(new_element(node, "div"), move=True)
            node.insert_after(new_element(node, "div"), move=True)
        node.unwrap()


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
