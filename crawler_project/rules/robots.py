"""robots.txt (RFC 9309), and the robots tags of a page."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from crawler_project.model.http import FetchError
from crawler_project.model.lease import RobotsRules
from crawler_project.rules.robots_patterns import Patterns

# RFC 9309 asks that at least this much be read.
MAX_SIZE = 500 * 1024
MAX_REDIRECTS = 5
MAX_CRAWL_DELAY = 86400.0
FRESH_FOR = 24 * 3600.0
# If it then cannot be fetched, the old copy serves for this long before the next try.
KEPT_FOR = 3600.0

_PRODUCT = re.compile(r"^[\w-]+|(?<=compatible; )[\w-]+|(?<=[ (;])[\w-]+(?=/)", re.ASCII)
_BROWSER_NAMES = ("mozilla", "applewebkit", "gecko", "chrome", "firefox", "safari", "version")


def _line(field: str, value: str = r"(.*)") -> re.Pattern[str]:
    """The colon may be missing, and common misspellings count, as they do for Google."""
    return re.compile(rf"\n(?:{field})(?:[ \t]*:|[ \t]|(?=\n))[ \t]*{value}", re.IGNORECASE)


_AGENT = _line("user[- ]?agent", r"(\*(?!\S)|[\w-]*)")
_ALLOW = _line("allow")
_DISALLOW = _line("diss?all?ow|diasllow|disallaw")
_CRAWL_DELAY = _line("crawl[- ]delay")
_SITEMAP = _line("sitemaps?|site-map")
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
    """One origin's rules for one user agent. `text` is what `robots_text` returns."""

    def __init__(self, text: str, user_agent: str) -> None:
        text = f"\n{text}\n"
        _, *parts = _AGENT.split(text)
        agents = list(zip(map(str.lower, parts[::2]), parts[1::2], strict=True))
        names = {name for name, _ in agents}
        ours = next((name for name in products_in(user_agent) if name in names), "*")
        lines, in_our_group = [], False
        for name, following in agents:
            if in_our_group := in_our_group or name == ours:
                lines.append(following)
                # Only a rule ends the list of a group's agents (RFC 9309, 2.2.4).
                in_our_group = not _has_rules(following)
        self._lines = "".join(lines)
        self.crawl_delay = _crawl_delay(agents, ours)
        self.sitemaps: list[str] = list(filter(None, _SITEMAP.findall(text)))

    @cached_property
    def patterns(self) -> Patterns:
        """All that is needed to judge URLs."""
        return Patterns(_ALLOW.findall(self._lines), _DISALLOW.findall(self._lines))

    def allows(self, url: str) -> bool:
        return self.patterns.allows(url)


def _crawl_delay(agents: list[tuple[str, str]], ours: str) -> float:
    """A delay is for the agents that are named in a row just above it. The last one counts."""
    delay, is_ours = 0.0, False
    for name, following in agents:
        if is_ours := is_ours or name == ours:
            values = _CRAWL_DELAY.findall(following)
            for value in values:
                with suppress(ValueError):
                    delay = float(value) if 0 <= float(value) < math.inf else delay
            is_ours = not (values or _has_rules(following))
    return min(delay, MAX_CRAWL_DELAY)


def _has_rules(lines: str) -> bool:
    return bool(_DISALLOW.search(lines + "\n") or _ALLOW.search(lines + "\n"))


def says_nofollow(tags: Iterable[str], products: Collection[str]) -> bool:
    return _says("nofollow", tags, products)


def says_noindex(tags: Iterable[str], products: Collection[str]) -> bool:
    return _says("noindex", tags, products)


def _says(directive: str, tags: Iterable[str], products: Collection[str]) -> bool:
    """Read X-Robots-Tag values or the contents of robots meta tags."""
    for tag in tags:
        for_us = True
        for part in re.split("[,;]", tag.lower()):
            directives = _WITH_VALUE.sub("", part)
            if addressee := _ADDRESSEE.match(directives):
                for_us, directives = addressee[1] in products, directives[addressee.end() :]
            if for_us and {directive, "none"} & set(directives.split()):
                return True
    return False
