"""robots.txt (RFC 9309), and the robots tags of a page."""

import re
from collections.abc import Collection, Iterable

from protego import Protego

from crawler_project.model.http import FetchError
from crawler_project.model.lease import RobotsRules

# RFC 9309 asks that at least this much be read.
MAX_SIZE = 500 * 1024
MAX_REDIRECTS = 5
MAX_CRAWL_DELAY = 86400.0
FRESH_FOR = 24 * 3600.0
# If it then cannot be fetched, the old copy serves for this long before the next try.
KEPT_FOR = 3600.0

_PRODUCT = re.compile(r"^[\w-]+|(?<=compatible; )[\w-]+|(?<=[ (;])[\w-]+(?=/)", re.ASCII)
_BROWSER_NAMES = ("mozilla", "applewebkit", "gecko", "chrome", "firefox", "safari", "version")
_AGENT_LINE = re.compile(r"\s*user[- ]?agent\s*[:\s]\s*(\*(?![^\s#])|[\w-]*)", re.IGNORECASE)
_RULE_LINE = re.compile(r"\s*(?:dis)?allow|\s*crawl-delay", re.IGNORECASE)
_WITH_VALUE = re.compile(r"max-[\w-]+\s*:\s*\S*|unavailable_after\s*:")
_ADDRESSEE = re.compile(r"\s*([a-z][\w-]*)\s*:")


def refusal(rules: RobotsRules | None, url: str) -> FetchError | None:
    """Return the error for a URL that robots.txt forbids."""
    forbidden = rules and not rules.allows(url)
    return FetchError("robots", "disallowed by robots.txt") if forbidden else None


def products_in(user_agent: str) -> list[str]:
    """Return the names by which robots.txt may address this user agent, the most telling first.

    They are its first word and each NAME/VERSION, as in "Mozilla/5.0 (compatible; PlumBot/1.0)".
    """
    names = dict.fromkeys(filter(None, _PRODUCT.findall(user_agent.lower())))
    return sorted(names, key=_BROWSER_NAMES.__contains__)


def robots_text(body: bytes) -> str:
    """Return as much of a robots.txt as counts. An HTML page in its place comes to nothing."""
    if len(body) > MAX_SIZE:
        body = body[: max(body.rfind(end, 0, MAX_SIZE) for end in b"\r\n") + 1]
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
        lines = text.split("\n")
        groups = {
            n: match[1].lower()
            for n, line in enumerate(lines)
            if (match := _AGENT_LINE.match(line))
        }
        ours = next((name for name in products_in(user_agent) if name in groups.values()), None)
        for n, name in groups.items():
            lines[n] = "user-agent: " + ("*" if name == "*" else "us" if name == ours else "them")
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


def says_nofollow(tags: Iterable[str], products: Collection[str]) -> bool:
    """Read X-Robots-Tag values or the contents of robots meta tags."""
    for tag in tags:
        for_us = True
        for part in re.split("[,;]", tag.lower()):
            directives = _WITH_VALUE.sub("", part)
            if addressee := _ADDRESSEE.match(directives):
                for_us, directives = addressee[1] in products, directives[addressee.end() :]
            if for_us and {"nofollow", "none"} & set(directives.split()):
                return True
    return False
