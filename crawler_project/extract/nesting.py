"""A guard for the HTML parser, whose time grows with the square of a page's nesting."""

import re
from itertools import islice

# Browsers stop nesting at 512.
MAX_NESTING = 2000
# Each takes about 200 bytes in the tree.
MAX_TAGS = 1_000_000

# Below this size the worst page takes a few seconds, and looking would slow all the others.
_HARMLESS_SIZE = 256 * 1024
_WINDOW = 32 * 1024
_TAG = re.compile(rb"<(/?)([a-zA-Z][^\s/<>]*)[^<>]*>")
# These have no content, are ended by their next sibling, or matter for finding links.
_NEVER_NESTED = frozenset(
    b"a area base br col dd dt embed frame hr iframe img input li link meta option p param script"
    b" source style td textarea th title tr track wbr".split()
)


def flattened(html: bytes) -> bytes:
    """Return the page up to MAX_TAGS. Below MAX_NESTING, only text and links stay."""
    if len(html) < _HARMLESS_SIZE:
        return html
    if html.count(b"<") > MAX_TAGS:
        html = html[: next(islice(re.finditer(b"<", html), MAX_TAGS, None)).start()]
    if not _may_be_deep(html):
        return html
    depth = 0

    def judge(tag: re.Match[bytes]) -> bytes:
        nonlocal depth
        if tag[2].lower() in _NEVER_NESTED or tag[0].endswith(b"/>"):
            return tag[0]
        depth = max(0, depth - 1) if tag[1] else depth + 1
        return tag[0] if depth + bool(tag[1]) <= MAX_NESTING else b""

    return _TAG.sub(judge, html)


def _may_be_deep(html: bytes) -> bool:
    unclosed = 0
    for at in range(0, len(html), _WINDOW):
        unclosed += html.count(b"<", at, at + _WINDOW) - 2 * html.count(b"</", at, at + _WINDOW)
        if unclosed > MAX_NESTING:
            return True
    return False
