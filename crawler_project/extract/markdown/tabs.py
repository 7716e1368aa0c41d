"""Move each tab's label from the row of labels to the top of its panel."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import (
    ancestors,
    elements_in,
    new_element,
    remove,
    words_of,
)
from crawler_project.extract.visibility import BLOCKS, element_after, element_before, target_ids

Pair = tuple[LexborNode, LexborNode]


def label_tabs(body: LexborNode, tabs: list[LexborNode]) -> None:
    """`tabs` have the role or say that they switch tabs."""
    by_id = defaultdict(list)
    for node in reversed(body.css("[id]")):
        by_id[node.id].append(node)
    by_label = {
        node.attrs.get("aria-labelledby"): node
        for node in body.css("[role=tabpanel][aria-labelledby]")
    }
    for row, members in _grouped((_row_of(tab), tab) for tab in tabs):
        pairs = []
        for tab in members:
            link = tab.css_first("[aria-controls], [href], [data-bs-target], [data-target]") or tab
            # Generators repeat an ID in every set of tabs, so each element is given out once.
            named = next((by_id[name] for name in target_ids(link.attributes) if by_id[name]), None)
            if panel := named.pop() if named else by_label.get(tab.id or ""):
                pairs.append((tab, panel))
        _move_labels(pairs or _paired_by_order(row, members))


def label_radio_tabs(radios: list[LexborNode], labels: list[LexborNode]) -> None:
    """Tabs without scripts: a radio button and a label for each panel."""
    by_id = {radio.id: radio for radio in radios if radio.id}
    switches = [label for label in labels if label.attrs.get("for") in by_id]
    for row, members in _grouped((label.parent, label) for label in switches):
        radio = by_id[members[0].attrs.sget("for")]
        if _are_tabs(row, members[0], radio):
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


def _paired_by_order(row: LexborNode, tabs: list[LexborNode]) -> list[Pair]:
    for around in (row, *ancestors(row, 2)):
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


def _are_tabs(row: LexborNode, label: LexborNode, radio: LexborNode) -> bool:
    """Tell tabs from the choices of a form."""
    named = (row, label, radio)
    names = " ".join(each.attrs.sget(name) for each in named for name in ("class", "id", "name"))
    is_in_form = any(each.tag in ("form", "fieldset") for each in ancestors(label, 8))
    return "tab" in names.lower() or not is_in_form


def _radio_pairs(row: LexborNode, labels: list[LexborNode]) -> list[Pair]:
    panels = [panel for panel in map(element_after, labels) if panel and panel.tag in BLOCKS]
    if len(panels) == len(labels) > 1:
        return list(zip(labels, panels, strict=True))
    panels = []
    panel = element_after(labels[-1]) or element_after(row)
    while panel is not None and panel.tag in BLOCKS and len(panels) <= len(labels):
        panels.append(panel)
        panel = element_after(panel)
    if panels and panels[0].tag == "div" and (len(panels) != len(labels) or len(labels) == 1):
        panels = elements_in(panels[0])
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
