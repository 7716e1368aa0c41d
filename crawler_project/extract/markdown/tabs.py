"""Move each tab's label from the row of labels to the top of its panel."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, starmap

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import (
    ancestors,
    elements_in,
    new_element,
    remove,
    words_of,
)
from crawler_project.extract.visibility import (
    BLOCKS,
    classes_of,
    element_after,
    element_before,
    name_set,
    target_ids,
)

Pair = tuple[LexborNode, LexborNode]

# A set of tabs, or its row of labels, on a page that gives them no roles.
CLASSES = name_set("tab tabs tabset tabbed tab-bar tab-buttons tab-list tab-nav tabs-nav nav-tabs")
_MARKED_TABS = "[role=tab], [data-toggle], [data-bs-toggle]"
_PANEL_NAME = re.compile("tab|pane", re.IGNORECASE)


def label_tabs(body: LexborNode, tabs: list[LexborNode]) -> None:
    """`tabs` have the role, or say that they switch tabs."""
    # Generators repeat an ID in every set of tabs, so each element is given out once.
    by_id, by_label = defaultdict(list), defaultdict(list)
    for node in reversed(body.css("[id], [role=tabpanel]")):
        attrs = node.attrs
        by_id[attrs.get("id")].append(node)
        if attrs.get("role") == "tabpanel":
            by_label[attrs.get("aria-labelledby") or ""].append(node)
    searched: set[int] = set()
    for row, members in _grouped((_row_of(tab), tab) for tab in tabs):
        pairs = []
        for tab in members:
            link = tab.css_first("[aria-controls], [href], [data-bs-target], [data-target]") or tab
            named = [by_id[name] for name in target_ids(link.attributes)] + [
                by_label[tab.id or "#"]
            ]
            if panels := next(filter(None, named), None):
                pairs.append((tab, panels.pop()))
        _move_labels(pairs or _paired_by_order(row, members, searched))


def label_plain_tabs(node: LexborNode) -> list[LexborNode]:
    """Pair labels and panels that only classes and their order connect. Return the panels."""
    for row in (node, *elements_in(node)[:1]):
        labels = elements_in(row)
        if len(labels) < 2 or any(each.tag not in ("a", "button", "li") for each in labels):
            continue
        pairs = _paired_with_blocks(labels, element_after(row))
        if pairs and not row.css_first(_MARKED_TABS) and all(starmap(_is_plain_tab, pairs)):
            _move_labels(pairs)
            return [panel for _, panel in pairs]
    return []


def _is_plain_tab(label: LexborNode, panel: LexborNode) -> bool:
    link = label.css_first("a[href]")
    href = link.attrs.sget("href") if link else "#"
    is_named = _PANEL_NAME.search(panel.attrs.sget("class"))
    return href == f"#{panel.id}" or bool(is_named and href.startswith(("#", "javascript:")))


def label_radio_tabs(radios: list[LexborNode], labels: list[LexborNode]) -> None:
    """Tabs without scripts: a radio button and a label for each panel."""
    by_id = {radio.id: _is_named_tab(radio) for radio in radios if radio.id}
    switches = [label for label in labels if label.attrs.get("for") in by_id]
    for row, members in _grouped((label.parent, label) for label in switches):
        first = members[0]
        is_named = by_id[first.attrs.sget("for")] or _is_named_tab(first) or _is_named_tab(row)
        if is_named or not any(each.tag in ("form", "fieldset") for each in ancestors(first, 8)):
            _move_labels(_radio_pairs(row, members))


def _grouped(
    members: Iterable[tuple[LexborNode | None, LexborNode]],
) -> Iterable[tuple[LexborNode, list[LexborNode]]]:
    groups: dict[int, tuple[LexborNode, list[LexborNode]]] = {}
    for row, member in members:
        if row is not None:
            groups.setdefault(row.mem_id, (row, []))[1].append(member)
    return groups.values()


def _row_of(tab: LexborNode) -> LexborNode | None:
    rows = (each for each in ancestors(tab, 3) if each.attrs.get("role") == "tablist")
    return next(rows, tab.parent)


def _paired_by_order(row: LexborNode, tabs: list[LexborNode], searched: set[int]) -> list[Pair]:
    for around in (row, *ancestors(row, 2)):
        if around.mem_id in searched:
            break
        searched.add(around.mem_id)
        after = element_after(around)
        first = after.css_first("[role=tabpanel]") if after else None
        if first is None:
            continue
        panels = list(islice(_panels_from(first), len(tabs)))
        if len(panels) < len(tabs):  # only the open tab's panel was sent
            tabs = [tab for tab in tabs if tab.attrs.get("aria-selected") == "true"]
        return list(zip(tabs, panels, strict=True)) if len(tabs) == len(panels) else []
    return []


def _panels_from(panel: LexborNode | None) -> Iterable[LexborNode]:
    while panel is not None and panel.attrs.get("role") == "tabpanel":
        yield panel
        panel = element_after(panel)


def _is_named_tab(node: LexborNode) -> bool:
    return any("tab" in node.attrs.sget(name).lower() for name in ("class", "id", "name"))


def _radio_pairs(row: LexborNode, labels: list[LexborNode]) -> list[Pair]:
    panels = [panel for panel in map(element_after, labels) if panel and panel.tag in BLOCKS]
    if len(panels) == len(labels) > 1:
        return list(zip(labels, panels, strict=True))
    return _paired_with_blocks(labels, element_after(labels[-1]) or element_after(row))


def _paired_with_blocks(labels: list[LexborNode], panel: LexborNode | None) -> list[Pair]:
    """The panels are the blocks from `panel` on, or else its children."""
    panels: list[LexborNode] = []
    while panel is not None and panel.tag in BLOCKS and len(panels) < len(labels):
        panels.append(panel)
        panel = element_after(panel)
    kinds = [(each.tag, classes_of(each)[:1]) for each in panels]
    are_alike = len(kinds) == len(labels) > 1 and kinds.count(kinds[0]) == len(kinds)
    if panels and not are_alike and len(inner := elements_in(panels[0])) == len(labels):
        panels = inner
    return list(zip(labels, panels, strict=True)) if len(panels) == len(labels) else []


def _move_labels(pairs: list[Pair]) -> None:
    for tab, panel in pairs:
        before = element_before(panel)
        is_title = tab.css_first("h1, h2, h3, h4, h5, h6, p") is not None
        if panel.parent is None or (is_title and before and before.mem_id == tab.mem_id):
            continue
        if any(each.mem_id == tab.mem_id for each in (panel, *ancestors(panel, 8))):
            continue
        text = " ".join(tab.text(separator=" ").split()) if is_title else words_of(tab)
        if not any(map(str.isalnum, text)):
            text = tab.attrs.get("title") or tab.attrs.get("aria-label") or text
        remove(tab)
        if text and (panel.text(strip=True) or panel.css_first("img")):
            label = new_element(panel, "p")
            label.insert_child(new_element(panel, "strong", text), move=True)
            first = panel.first_child if panel.tag in ("div", "section", "li") else None
            (first or panel).insert_before(label, move=True)
