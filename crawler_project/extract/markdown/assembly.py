"""Put together a page that arrives in parts: streamed content and declarative shadow roots."""

import re
from collections import defaultdict

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import ancestors, remove
from crawler_project.extract.visibility import element_after

# React sends the part `S:1` for the boundary `B:1` or the placeholder `P:1`.
_REACT_PART = re.compile(r"(.*)S:([0-9a-f]+)")
_MOVES_NODES = re.compile(r"replaceChild|replaceWith|appendChild|insertBefore|\.append\(|\$\w+\(")
# A part for a deeper place is shown where it arrived. A longer fallback, in nodes, stays.
_DEEPEST_PLACE = 150
_LONGEST_FALLBACK = 100


def assemble(body: LexborNode) -> None:
    found = body.css("template, [hidden]")
    templates = [node for node in found if node.tag == "template"]
    places = {node.id: node for node in templates if node.id}
    for node in found:
        if node.mem_id != body.mem_id:
            _place_streamed(node, places)
    for template in templates:
        if "shadowrootmode" in template.attrs or "shadowroot" in template.attrs:
            templates += _attach_shadow_root(template)


def _place_streamed(node: LexborNode, places: dict[str, LexborNode]) -> None:
    if node.tag == "template":
        # Solid sends the template `1` for the placeholder `pl-1`.
        if node.id and (place := places.pop(f"pl-{node.id}", None)):
            _fill(place, _content(node), f"pl-{node.id}")
        return
    # Rows come in a hidden table, because the parser allows them nowhere else.
    part = node.css_first("[id]") if node.tag == "table" else node
    if part is None or not part.id:
        return
    if match := _REACT_PART.fullmatch(part.id):
        prefix, number = match.groups()
        if place := places.pop(f"{prefix}B:{number}", None):
            _fill(place, part, "/$")
        elif place := places.pop(f"{prefix}P:{number}", None):
            _fill(place, part, None)
        del node.attrs["hidden"]
    elif _is_moved_by_script(node, part.id):
        del node.attrs["hidden"]


def _content(template: LexborNode) -> LexborNode:
    """Inside SVG and MathML, a `template` is an ordinary element."""
    fragments = [] if template.first_child else template.template_fragments()
    return fragments[0] if fragments else template


def _is_moved_by_script(node: LexborNode, name: str) -> bool:
    script = element_after(node)
    if script is None or script.tag != "script":
        return False
    code = script.text()
    is_named = any(f"{start}{name}{end}" in code for start in "\"'#" for end in "\"'")
    return is_named and bool(_MOVES_NODES.search(code)) and "addEventListener" not in code


def _fill(place: LexborNode, part: LexborNode, end: str | None) -> None:
    """Move the part's children to `place`, over what stands there until the comment `end`."""
    around = ancestors(place, _DEEPEST_PLACE)
    if not 0 < len(around) < _DEEPEST_PLACE or part.mem_id in (each.mem_id for each in around):
        return
    for node in _fallback(place, end) if end else ():
        remove(node)
    for child in list(part.iter(include_text=True)):
        place.insert_before(child, move=True)


def _fallback(place: LexborNode, end: str) -> list[LexborNode]:
    nodes: list[LexborNode] = []
    depth = 0
    node = place.next
    while node is not None and len(nodes) < _LONGEST_FALLBACK:
        comment = node.comment_content if node.is_comment_node else None
        if comment == end and not depth:
            return nodes
        depth += (comment in ("$", "$?", "$!")) - (comment == "/$")
        nodes.append(node)
        node = node.next
    return []


def _attach_shadow_root(template: LexborNode) -> list[LexborNode]:
    """Give the host the children that it shows. Return the templates that came with them."""
    host = template.parent
    if host is None or template.first_child:
        return []
    shadow = _content(template)
    nested, slots = shadow.css("template"), shadow.css("slot")
    remove(template)
    assigned = defaultdict(list)
    for child in list(host.iter(include_text=True)):
        assigned[child.attributes.get("slot") or ""].append(child)
        remove(child)
    for slot in slots:
        children = assigned.pop(slot.attrs.get("name") or "", [])
        if any(not child.is_empty_text_node for child in children):
            for default in list(slot.iter(include_text=True)):
                remove(default)
            for child in children:
                slot.insert_child(child, move=True)
    for child in list(shadow.iter(include_text=True)):
        host.insert_child(child, move=True)
    return nested
