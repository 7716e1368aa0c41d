"""Small changes to a parsed tree."""

from selectolax.lexbor import LexborNode


def remove(node: LexborNode) -> None:
    node.decompose(recursive=False)


def new_element(near: LexborNode, tag: str, text: str = "") -> LexborNode:
    element = near.parser.create_node(tag)
    if text:
        element.insert_child(text)
    return element


def rename(node: LexborNode, tag: str, *kept: str) -> LexborNode:
    """Put a new element in a node's place, with its children and the attributes `kept`."""
    element = new_element(node, tag)
    for name in kept:
        if value := node.attrs.get(name):
            element.attrs[name] = value
    replace(node, element)
    element.insert_child(node, move=True)
    node.unwrap(delete_empty=True)
    return element


def replace(node: LexborNode, other: LexborNode | str) -> None:
    if node.parent is not None:
        node.replace_with(other, move=True)


def elements_in(node: LexborNode) -> list[LexborNode]:
    return [child for child in node.iter() if child.is_element_node]


def ancestors(node: LexborNode, most: int) -> list[LexborNode]:
    """Return the nearest elements around a node, the parent first."""
    found: list[LexborNode] = []
    parent = node.parent
    while parent is not None and parent.is_element_node and len(found) < most:
        found.append(parent)
        parent = parent.parent
    return found


def words_of(node: LexborNode) -> str:
    return " ".join(node.text().split())
