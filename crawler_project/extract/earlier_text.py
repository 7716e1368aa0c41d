"""Comparing a page's text with a file that an earlier release made of it, by other rules."""

import re
from datetime import datetime

from crawler_project.extract.marks import text_mark
from crawler_project.rules.changes import same_mark

_NOT_A_LETTER = re.compile(r"[\W\d_]+")
_NUMBER = re.compile(r"\d+")
_LIST_NUMBER_OR_TARGET = re.compile(r"^\s*\d+\. |\]\([^()\n]*\)")


def is_same_text(old: str, then: datetime, new: str, now: datetime) -> bool | None:
    """Return None if the difference may come from the rules and not from the page."""
    if same_mark(text_mark(old, then), text_mark(new, now)):
        return True
    old_lines = _by_letters(old)
    for letters, lines in _by_letters(new).items():
        earlier = old_lines.get(letters, [])
        for a, b in zip(earlier, lines, strict=True) if len(earlier) == len(lines) else ():
            has_other_number = _NUMBER.findall(a) != _NUMBER.findall(b)
            if has_other_number and not same_mark(text_mark(a, then), text_mark(b, now)):
                return False
    return None


def _by_letters(text: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in text.splitlines():
        line = _LIST_NUMBER_OR_TARGET.sub("", line)
        if letters := _NOT_A_LETTER.sub("", line):
            found.setdefault(letters, []).append(line)
    return found
