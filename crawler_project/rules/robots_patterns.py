"""The Allow and Disallow patterns of a robots.txt group, matched as RFC 9309 says.

A broad crawl holds the rules of thousands of hosts, and asks each a few times. So the rules are
one sorted text, which is quick to make and no larger than the file. Protego makes several
objects of each rule: many times the memory and the time.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote

# A line is a pattern, _END, and "1" to allow or "0" to disallow. These sort before all that a
# path can have, so the rules with one literal start come first among the lines that begin so.
_END, _WILDCARD, _ANCHOR = "\x00", "\x01", "\x02"
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x20\x7f]|[^\x00-\x7f]+")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_NEEDS_SPELLING = re.compile(r"[^!-$&-~]")
_BEFORE_PATH = re.compile(r"^(?:[^/?#]*//[^/?#]*)?/?")


def _escaped(text: str) -> str:
    return _CONTROL.sub(lambda match: quote(match[0], errors="replace"), text)


def _one_spelling(escape: re.Match[str]) -> str:
    char = chr(int(escape[0][1:], 16))
    return char if "!" <= char <= "~" and char not in "/%" else escape[0].upper()


class Patterns:
    def __init__(self, allowed: Iterable[str], disallowed: Iterable[str]) -> None:
        allowed = list(allowed)
        # As Google reads it, a folder is allowed where its index page is.
        allowed += [
            p.removesuffix("index.html") + "$" for p in allowed if p.endswith("/index.html")
        ]
        lines = []
        for patterns, verdict in ((allowed, "1"), (disallowed, "0")):
            text = _escaped("\n".join([*filter(None, patterns), ""]))
            text = text.replace("*", _WILDCARD).replace("$\n", _ANCHOR + "\n")
            text = _ESCAPE.sub(_one_spelling, text)
            lines += text.replace("\n", f"{_END}{verdict}\n").split("\n")[:-1]
        self._text = "\n".join(["", *sorted(lines), ""]) if lines else ""

    @property
    def size(self) -> int:
        """The bytes that the rules take."""
        return len(self._text)

    def allows(self, url: str) -> bool:
        """The longest pattern that matches decides. Of two as long, Allow does."""
        if not (text := self._text):
            return True
        path = "/" + _BEFORE_PATH.sub("", url.partition("#")[0], 1)
        if path.partition("?")[0] == "/robots.txt":
            return True
        if _NEEDS_SPELLING.search(path):
            path = _ESCAPE.sub(_one_spelling, _escaped(path))
        best, at = (0, "1"), 0
        for length in range(len(path) + 1):
            start = "\n" + path[:length]
            if (at := text.find(start, at)) < 0:
                break
            while text.startswith((start + _END, start + _WILDCARD, start + _ANCHOR), at):
                end = text.index("\n", at + 1)
                if _matches(text[at + 1 + length : end - 2], path, length):
                    best = max(best, (end - at, text[end - 1]))
                at = end
        return best[1] == "1"


def _matches(rest: str, path: str, at: int) -> bool:
    """`rest` is a pattern without its literal start, which matched the path up to `at`."""
    if rest == _ANCHOR:
        return at == len(path)
    *parts, last = rest.split(_WILDCARD)
    for part in parts:
        if (at := path.find(part, at)) < 0:
            return False
        at += len(part)
    return path.endswith(last[:-1], at) if last.endswith(_ANCHOR) else path.find(last, at) >= 0
