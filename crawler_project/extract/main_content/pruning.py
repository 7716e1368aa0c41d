"""Remove from the tree the blocks that were not selected."""

from itertools import accumulate

from selectolax.lexbor import LexborNode

from crawler_project.extract.main_content.layout import Box, Layout
from crawler_project.extract.main_content.names import BOILERPLATE, MARGIN, kinds, read_name

_FIGURE = kinds("figure", "caption")
# By how many of a picture's two sides are content. An article's own header may hold its picture.
_UNWANTED = {1: (BOILERPLATE | MARGIN) & ~kinds("header", "popup_name"), 2: kinds("ad_name")}


def prune(layout: Layout, kept: list[bool]) -> None:
    """`kept` has a value for each block."""
    beside = [*kept, False]  # also at -1
    unwanted = list(layout.navigation)
    for node, before, after in layout.pictures:
        sides = beside[before] + beside[after]
        if not sides or read_name(node.tag or "", node.attributes).kinds & _UNWANTED[sides]:
            unwanted.append(node)
    count = [0, *accumulate(kept)]
    end = 0
    for box in layout.boxes:
        if box.start >= end and count[box.start] == count[box.end]:
            end = box.end
            is_in_content = beside[box.start - 1] and beside[box.end]
            unwanted += _nodes_of(layout, box, is_in_content)
    for node in unwanted:
        node.decompose(recursive=False)


def _nodes_of(layout: Layout, box: Box, is_in_content: bool) -> list[LexborNode]:
    """A figure that loses its caption keeps its image."""
    if box.nodes and not (is_in_content and box.kinds & _FIGURE and not box.kinds & BOILERPLATE):
        return box.nodes[:1]
    return [node for block in layout.blocks[box.start : box.end] for node in block.nodes]
