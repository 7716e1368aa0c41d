"""A quick look at a page, for whether `markup_limits.py` must go through it tag by tag.

That would more than double the cost of an ordinary page. A false alarm costs only that time.
"""

import re
from collections import Counter
from functools import cache

from crawler_project.extract import markup_limits as limits

# A smaller page cannot cost much. One with more markup is rare enough to be always gone through.
_HARMLESS_SIZE = 2048
_LARGE_SIZE, _MANY_TAGS = 3 * 2**20, 50_000
# The tags in _SAMPLE bytes of every _STRIDE are looked at. The stride is a prime, so that
# the samples do not keep step with repeated markup.
_SAMPLE, _STRIDE = 512, 16381
# The tags in a script or a style are estimated from one byte in _CODE_STRIDE, also a prime.
_CODE_STRIDE, _MOST_TAGS_IN_CODE = 61, 5000
_MOST_UNMATCHED = 100
_MOST_NAMES = 300

# One pass finds two things. The first is where scripts and styles start and end. The second is a
# formatting element whose end tag does not follow within a few tags, ahead of any table or script.
# Only one `a` can be unclosed at a time, so only a long one matters.
_CODE_OR_UNCLOSED = re.compile(
    rb"<(?=/[sS][cCtT]|[abcefinstuABCEFINSTU][\s/>cimotCIMOT])(?i:"  # quicker than ignoring case
    rb"(/?)(?:script|style)(?=[\s>])[^<>]{0,500}+>"
    rb"|(a(?=[^>]{300})|b(?:ig)?|code|em|font|i|nobr|s(?:mall|trike|trong)?|tt|u)(?=[\s/>])"
    rb"(?![^<]*+(?:</\2>|(?:<(?:(?!/?\2[\s/>]|t[adh]|!|script)|\2[\s>][^<]*+</\2>)[^<]*+){1,12}+"
    rb"</\2>))([^>]*+))"
)
# A value that goes on beyond the sample is left out. Its words would pass for attributes.
_TAG = re.compile(
    rb"""<(/?[a-zA-Z][^\s/<>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+'|(?!["'])))*+)"""
)
# These do not nest, though they often have no end tag.
_SELF_ENDING = limits.VOID.union(b"li option p td th tr".split())
# These do nest, unless they end with "/>".
_SHAPES = frozenset(b"circle line path polygon rect".split())


def may_be_heavy(html: bytes) -> bool:
    if len(html) < _HARMLESS_SIZE:
        return False
    # Each tag within a formatting element can cause one copy of it.
    room = 2 * limits.most_copied(html)
    view, markup, start, code_start = memoryview(html), [], 0, 0
    for found in _CODE_OR_UNCLOSED.finditer(html):
        slash, name, attributes = found.groups()
        if name:
            end = _end_of(name.lower(), html, found.end())
            copied = limits.element_size(attributes) * html.count(b"<", found.end(), end)
            room -= max(copied, end - found.end())  # or this search would itself be quadratic
            if room < 0:
                return True
        elif not slash:
            code_start = found.end()
        elif code_start > start and not _may_be_markup(html, code_start, found.start()):
            markup.append(view[start:code_start])
            start = found.start()
    if len(html) > _LARGE_SIZE and html.count(b"<") > _MANY_TAGS:
        return True
    # Code is most of a real page, and much of it would pass for very long tags.
    rest = b"".join([*markup, view[start:]])
    return len(rest) > _LARGE_SIZE or _samples_are_heavy(rest)


def _may_be_markup(html: bytes, start: int, end: int) -> bool:
    """In a comment, an attribute or a `textarea`, `<script>` does not begin code."""
    sample = html[start:end:_CODE_STRIDE]
    return min(sample.count(b"<"), sample.count(b">")) * _CODE_STRIDE > _MOST_TAGS_IN_CODE


def _end_of(name: bytes, html: bytes, start: int) -> int:
    """An end tag in a table does not end an element that began outside the table."""
    depth = tables = 0
    for tag in _tags_named(name).finditer(html, start):
        step = -1 if tag[1] else 1
        if tag[2]:
            tables = max(0, tables + step)
        elif not tables and (depth := depth + step) < 0:
            return tag.start()
    return len(html)


@cache
def _tags_named(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"<(/?)(?:%s|(table))[\s/>]" % name, re.IGNORECASE)


def _samples_are_heavy(html: bytes) -> bool:
    """Whether they have many unmatched start tags, or many names."""
    if len(html) < _STRIDE:
        return False
    tags: list[tuple[bytes, bytes]] = []
    long_tags = []
    for at in range(_STRIDE // 2, len(html), _STRIDE):
        end = html.find(b"<", at + _SAMPLE, at + _STRIDE)
        found = _TAG.findall(html, at, at + _STRIDE if end < 0 else end)
        tags += found
        if not found and (start := html.rfind(b"<", max(0, at - _STRIDE), at)) >= 0:
            long_tags += _TAG.findall(html, start, at + _STRIDE)[:1]
    counts = Counter(
        [name.lower() for name, rest in tags if not (name in _SHAPES and rest.endswith(b"/"))]
    )
    unmatched = sum(
        max(0, count - counts.get(b"/" + name, 0))
        for name, count in counts.items()
        if name not in _SELF_ENDING and not name.startswith(b"/")
    )
    names = set(
        limits.ATTRIBUTE.findall(b" ".join({attributes for _, attributes in tags + long_tags}))
    )
    return unmatched > _MOST_UNMATCHED or len(names) + len(counts) > _MOST_NAMES
