"""robots.txt (RFC 9309), and the robots tags of a page."""

import re
from collections.abc import Iterable

from protego import Protego

# RFC 9309 asks that at least this much be read.
MAX_SIZE = 500 * 1024
MAX_REDIRECTS = 5
MAX_CRAWL_DELAY = 86400.0
FRESH_FOR = 24 * 3600.0

_PRODUCT = re.compile(r"[\w-]*", re.ASCII)
_AGENT_LINE = re.compile(r"\s*user[- ]?agent\s*[:\s]\s*(\*(?![^\s#])|[\w-]*)", re.IGNORECASE)
_RULE_LINE = re.compile(r"\s*(?:dis)?allow|\s*crawl-delay", re.IGNORECASE)
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-")


def product_of(user_agent: str) -> str:
    """Return the name by which robots.txt addresses this user agent."""
    match = _PRODUCT.match(user_agent)
    return match[0].lower() if match else ""


def robots_text(body: bytes) -> str:
    """Return as much of a robots.txt as counts. An HTML page in its place comes to nothing."""
    if len(body) > MAX_SIZE:
        body = body[:MAX_SIZE].rpartition(b"\n")[0]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    body = re.sub(rb"^\xef(?:\xbb\xbf?)?", b"", body)  # a BOM, whole or cut short
    # Escaped, a byte that is not UTF-8 still matches itself in a URL.
    text = re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % byte[0][0], body).decode()
    lines = (line.partition("#")[0].strip() for line in re.split(r"[\r\n]+", text))
    return "\n".join(line for line in lines if line[:1].isalpha())


class Robots:
    """One origin's rules for one user agent."""

    def __init__(self, text: str, user_agent: str) -> None:
        # Protego matches a group whose name is any part of the user agent; the
        # RFC wants the whole product name. So the groups are renamed first.
        names = {"*": "*", product_of(user_agent) or "*": "us"}
        lines = [
            f"user-agent: {names.get(match[1].lower(), 'them')}"
            if (match := _AGENT_LINE.match(line))
            else line
            for line in text.split("\n")
        ]
        self._rules = Protego.parse("\n".join(lines))
        self._has_rules = any(map(_RULE_LINE.match, lines))

    def allows(self, url: str) -> bool:
        return not self._has_rules or self._rules.can_fetch(url, "us")

    @property
    def crawl_delay(self) -> float:
        return min(self._rules.crawl_delay("us") or 0.0, MAX_CRAWL_DELAY)

    @property
    def sitemaps(self) -> list[str]:
        return list(self._rules.sitemaps)


def says_nofollow(tags: Iterable[str], product: str) -> bool:
    """Read X-Robots-Tag values or the contents of robots meta tags."""
    for tag in tags:
        addressed = product
        for directive in tag.lower().split(","):
            name, colon, rest = directive.strip().partition(":")
            if name.startswith(_DIRECTIVES_WITH_VALUES):
                continue
            if colon:
                addressed, directive = name.strip(), rest
            if addressed == product and {"nofollow", "none"} & set(directive.split()):
                return True
    return False
