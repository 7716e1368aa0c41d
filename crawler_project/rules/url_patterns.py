"""The pattern of a link, and how the link relates to the page that has it.

Nothing here judges a link. It only says which links the trap guard counts together.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import unquote_plus

_MOST_SEGMENTS = 4
_MOST_PAIRS = 8
_MOST_NAMES = 6
SHORT_HASH = 7
_LONGEST_KEY, _LONGEST_TARGET = 40, 2083
_TOKEN = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d{1,18}", re.ASCII)
# The keys f[0] and f[1] are one. A pattern is stored on one line, and shown to users.
_NOT_IN_KEYS = re.compile(r"[\d\s\x00-\x1f]")
_ENDING = re.compile(r"[^/]\.([a-z][a-z\d]{1,4})$")
_LONG_NUMBER = re.compile(r"\b\d{7,14}\b", re.ASCII)
_PART = re.compile(r"[^/?&;]+")
_PAIR = re.compile(r"([^&;=]+)=?([^&;]*)")
# A word that may name an action, as in /edit, ?do=revisions or /Special:Cite.
_WORD = re.compile(
    r"[a-z][a-z_-]{0,19}(?:\.(?:php|html|aspx?|jsp|cgi|git))?|[A-Z][a-z]{1,19}:[A-Za-z]{1,30}"
)
_DATE = re.compile(
    r"(?<![\da-z])(?:(?:1[89]|2[01])\d\d[-/._ ](?:0?\d|1[0-2]|W\d\d?)"
    r"|\d\d?[-/. ](?:1[89]|2[01])\d\d"
    r"|(?:19|2\d)\d\d(?:0\d|1[0-2])[0-3]\d(?:T?\d{6})?)(?![\da-z])"
)
_OPAQUE = re.compile(
    r"(?=.*\d)(?:(?=.*[a-f])[\da-f]{8,}|\w{16,})|(?=.*\d[a-z]+\d)\w{8,}|\w{24,}|\d{10,}",
    re.ASCII | re.IGNORECASE,
)


class Kind(StrEnum):
    # The next or the previous one of its referrer's kind: only a number or a date differs.
    STEP = "step"
    # Its referrer's address with something added or changed: a filter, an action, a subfolder.
    VARIANT = "variant"
    # An address of its own.
    LISTED = "listed"


class Address:
    """The parts of a URL after its host."""

    __slots__ = ("ending", "id_keys", "pairs", "segments", "target")

    def __init__(self, url: str) -> None:
        self.target = url[url.index("/", 8) :][:_LONGEST_TARGET]
        path, _, query = self.target.partition("?")
        self.segments = [unquote_plus(segment) for segment in path.split("/") if segment]
        self.pairs = [
            (_NOT_IN_KEYS.sub("", unquote_plus(key))[:_LONGEST_KEY], unquote_plus(value))
            for key, value in _PAIR.findall(query)
        ]
        # Of the file's name, such as "json".
        self.ending = match[1] if (match := _ENDING.search(path)) else ""
        # The keys whose values look like a hash or a session ID.
        self.id_keys = [key for key, value in self.pairs if is_opaque(value)]

    @property
    def values(self) -> list[str]:
        return [*self.segments, *(value for _, value in self.pairs if value)]

    @property
    def keys(self) -> set[str]:
        return {key for key, _ in self.pairs}

    def tokens(self, skipped_segments: int = 0) -> set[str]:
        return set(_TOKEN.findall(" ".join(self.values[skipped_segments:]).lower()))

    def pattern(self, key: str = "", word: str = "") -> str:
        """Return the URL's shape. It names one parameter at most, and keeps one word.

        After a "#" comes the parameter that has an ID, if any.
        """
        segments, most = self.segments, 2 if self.pairs else _MOST_SEGMENTS
        shown = [each if each == word else "*" for each in segments[:most]]
        if shown and (len(shown) > 1 or self.pairs) and _WORD.fullmatch(segments[0]):
            shown[0] = segments[0]
        if len(segments) > most:
            shown.append(f"**/{word}" if segments[-1] == word else "**")
        if shown and shown[-1].endswith("*") and self.ending:
            shown[-1] += "." + self.ending
        query = ["*"] * min(len(self.pairs), 3)
        if key:
            query[0] = f"{key}={word or '*'}"
        ids = "#" + ("several" if self.id_keys[1:] else self.id_keys[0]) if self.id_keys else ""
        return "/" + "/".join(shown) + ("?" + "&".join(query) if query else "") + ids

    def patterns(self) -> list[tuple[Kind, str]]:
        """Return each pattern that a link to this address may have had."""
        pairs = self.pairs[-_MOST_PAIRS:]
        keys = dict.fromkeys(["", *(key for key, _ in pairs)])
        named = [*(("", each) for each in self.segments[1:][-_MOST_SEGMENTS:]), *pairs]
        return [
            (Kind.LISTED, self.pattern()),
            *((kind, self.pattern(key)) for key in keys for kind in (Kind.STEP, Kind.VARIANT)),
            *((Kind.VARIANT, self.pattern(k, word)) for k, word in named if _WORD.fullmatch(word)),
        ]


@dataclass(frozen=True, slots=True)
class Link:
    address: Address
    referrer: Address
    kind: Kind
    # Names what the link changes in its referrer's address. So the patterns of a site with
    # ten filters are about ten, though their combinations are thousands.
    pattern: str
    # The words and numbers of its address that its referrer's lacks.
    own_tokens: frozenset[str]
    # Whether all that it adds is in its pattern, as with ?action=edit.
    is_action: bool

    @classmethod
    def between(cls, referrer_url: str, url: str) -> "Link":
        address, referrer = Address(url), Address(referrer_url)
        kind = _kind(address, referrer)
        key, word = ("", "") if kind is Kind.LISTED else _change(address, referrer)
        pattern = address.pattern(key, word if kind is Kind.VARIANT else "")
        tokens = frozenset(address.tokens() - referrer.tokens())
        is_action = tokens.issubset(_TOKEN.findall(pattern.lower()))
        return cls(address, referrer, kind, pattern, tokens, is_action)

    @property
    def is_refinement(self) -> bool:
        """Whether it changes only the query of a page that has one, as a second filter does."""
        return (
            bool(self.referrer.pairs) and self.address.segments[:-1] == self.referrer.segments[:-1]
        )

    @property
    def has_date(self) -> bool:
        text = " ".join(self.address.values)
        # A day's first second, in Unix time, is on a quarter of an hour in every time zone.
        is_midnight = any(int(each) % 900 == 0 for each in _LONG_NUMBER.findall(text))
        return is_midnight or bool(_DATE.search(text))

    @property
    def is_subpage(self) -> bool:
        """Whether it is in its referrer's folder under a name that is no action and no date."""
        own, other = self.address, self.referrer
        is_below = own.segments[:-1] == other.segments and own.segments and not own.pairs
        return bool(is_below) and not (self.is_action or self.has_date)

    @property
    def may_renew_a_session(self) -> bool:
        """Whether it has another ID in the place of its referrer's."""
        lost = self.referrer.tokens() - self.address.tokens()
        return any(map(is_opaque, self.own_tokens)) and any(map(is_opaque, lost))

    @property
    def adds_only_an_id(self) -> bool:
        """Whether all that it adds, beside the words of its pattern, is a number or a hash."""
        added = self.own_tokens.difference(_TOKEN.findall(self.pattern.lower()))
        is_switch = added <= {"0", "1"}  # as in ?print=1
        return not is_switch and all(any(map(str.isdigit, token)) for token in added)

    def count_further(self, urls: Iterable[str]) -> int:
        """Count the other URLs that keep this link's ID, or else all that it adds."""
        target = self.address.target
        if ids := sorted(filter(is_opaque, self.own_tokens)):
            return sum(ids[0] in url.lower() and not url.endswith(target) for url in urls)
        own, other = _PART.findall(target), _PART.findall(self.referrer.target)
        added = [part for part in own if part not in other] or own[-1:]
        return sum(
            all(part in url for part in added)
            and not url.endswith(target)
            and set(_PART.findall(url)).issuperset(added)
            for url in urls
        )

    def names_in_query(self) -> dict[str, str]:
        """Like `names_in_path`, by token. These count only if the page shows the token."""
        if self.kind is Kind.STEP or self.is_action or self.has_date:
            return {}
        opaque = list(filter(is_opaque, self.own_tokens))
        if len(self.address.id_keys) > 1:
            return {}  # one thing in the state of another, such as a file in an old revision
        changed = [pair for pair in self.address.pairs if pair not in self.referrer.pairs]
        # A filter's value is one name, whatever it is combined with. But in a link that changes
        # more, as from a folder to a file, each view of the file has a name of its own.
        view = self.pattern if len(changed) > 1 else ""
        names = {
            token: f"{view} {key}={token}"
            for key, value in changed
            for token in _TOKEN.findall(value.lower())
            if token in self.own_tokens and not (token in opaque or f"={token}" in self.pattern)
        }
        if len(opaque) == 1:
            names[opaque[0]] = opaque[0][:SHORT_HASH]
        return dict(list(names.items())[-_MOST_NAMES:])

    def names_in_path(self) -> list[str]:
        """Return the words and numbers that its path adds, which may name a page of its own.

        A number comes with the path's words, so that /book/7 and /author/7 are two names.
        """
        if self.kind is Kind.STEP or self.is_action or self.has_date:
            return []
        tokens = _TOKEN.findall(" ".join(self.address.segments).lower())
        words = " ".join(filter(str.isalpha, tokens))
        own = [token for token in tokens if token in self.own_tokens and not is_opaque(token)]
        return [f"{words} {token}" if token.isdigit() else token for token in own][-_MOST_NAMES:]


def _change(link: Address, referrer: Address) -> tuple[str, str]:
    """Return the key of the parameter that the link adds or changes, and the word that it adds."""
    known = referrer.values
    changed = [pair for pair in link.pairs if pair not in referrer.pairs]
    for key, value in (*(("", each) for each in link.segments[1:]), *changed):
        if value not in known and _WORD.fullmatch(value):
            return key, value
    changed.sort(key=lambda pair: pair[1] in known)
    return changed[0][0] if changed else "", ""


def shown_as(pattern: str) -> str:
    """Return a pattern as the warning names it, without what only the guard tells apart."""
    return re.sub(r"(&\*)+$", "&...", pattern.partition("#")[0])


def is_opaque(token: str) -> bool:
    """Whether it looks like a session ID or a hash."""
    return len(token) >= 8 and token.isalnum() and bool(_OPAQUE.fullmatch(token))


def _kind(link: Address, referrer: Address) -> Kind:
    if _is_step(link.target, referrer.target):
        return Kind.STEP
    shared = 0
    for own, other in zip(link.segments, referrer.segments, strict=False):
        if own != other:
            break
        shared += 1
    is_within = shared == len(referrer.segments) and (shared or not link.segments)
    if is_within and (len(link.segments) > shared or link.keys != referrer.keys):
        return Kind.VARIANT
    is_sibling = shared >= 2 and shared == len(link.segments) - 1
    if is_sibling and _WORD.fullmatch(link.segments[-1]) and "." not in link.segments[-1]:
        return Kind.VARIANT  # as from /post/7/view to /post/7/history
    # The ending of a file's name says nothing of its subject.
    common = link.tokens(shared) & referrer.tokens(shared)
    return Kind.VARIANT if common - {link.ending} else Kind.LISTED


def _is_step(target: str, other: str) -> bool:
    if _NUMBER.split(target) != _NUMBER.split(other):
        return False
    numbers = zip(map(int, _NUMBER.findall(target)), map(int, _NUMBER.findall(other)), strict=True)
    # The first number that differs decides, so that December leads to January.
    one, another = next(((a, b) for a, b in numbers if a != b), (0, 0))
    return abs(one - another) <= max(1, another // 4)
