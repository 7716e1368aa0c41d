"""The trap guard's rule: which links are followed now, which later, and which not at all.

A response is *fruitful* if it shows something that its host has not shown before, and
*barren* if not. Each pattern of links has a score, which rises with each barren response.
It falls to zero when one is fruitful, or leads to one that is. docs/traps.md is the manual.

The scores are kept by frontier/lua/includes/traps.lua, or without Redis by
strategies/memory_traps.py.
"""

import zlib
from typing import Literal, NamedTuple

from crawler_project.model.traps import Hold
from crawler_project.rules.url_patterns import Address, Kind, Link, shown_as

# A response is fruitful if its new pieces weigh this much.
ENOUGH = 100
# From this score on, a pattern's links wait until its host has no others.
SUSPECT = 12
# The priority with which they wait.
LATER = -1
# From these on, they are held back. Each fruitful response but the first, which any new
# layout gives, raises the limit, so that a pattern with gaps is followed further.
LIMITS = {Kind.STEP: 400, Kind.VARIANT: 100, Kind.LISTED: 100}
_RAISE, _MOST_RAISES = 25, 4

# The host has a score too, under this id. It rises by 1 with each barren response. A fruitful
# one takes it down to the limit, and by `HOST_RELIEF` more.
HOST = "host"
HOST_LIMIT, HOST_RELIEF = 100, 10

# The limits of what is stored for a host: scores, and held links of a pattern and in all.
MOST_PATTERNS = 200
KEPT_OF_PATTERN, KEPT_OF_HOST = 2000, 10_000
# The limit of names, and of marks like them, for all hosts of a shard.
MOST_NAMES = 100_000
# How many of a pattern's held links each of its fruitful responses brings back.
RELEASED_AT_ONCE = 50

_SAMPLE_GAP = 8
# A name in a query is tried only in a pattern whose pages have often shown theirs.
_OFTEN_NAMED, _SCORE_PER_NAME = 3, 4


class Score(NamedTuple):
    barren: int = 0
    fruitful: int = 0
    # How many of its responses had a new name.
    named: int = 0

    @property
    def is_productive(self) -> bool:
        return self.fruitful + self.named > 0 and self.barren < SUSPECT


Scores = dict[str, Score]
_UNTRIED = Score()


def hash_of(text: str, seed: int = 0) -> int:
    return zlib.crc32(text.encode(errors="replace"), seed)


def id_of(kind: Kind, pattern: str) -> str:
    return f"{hash_of(f'{kind} {pattern}'):08x}"


def referrer_ids(link: Link) -> list[str]:
    return list(dict.fromkeys(id_of(*each) for each in link.referrer.patterns()))


def parent_mark(address: Address, seed: int) -> int:
    """Return the mark of a fruitful page, by which its subpages count as named."""
    return hash_of(f"parent {address.segments}", seed)


def parent_mark_for(link: Link, seed: int) -> int:
    return parent_mark(link.referrer, seed) if link.is_subpage else 0


def costs(link: Link) -> tuple[int, int]:
    """Return what a barren response costs: the first from its referrer, and each later one.

    All that an index lists is one piece of evidence, however long it is. But the links of a
    numbered or filtered page count one by one, since there may be no end of such pages.
    """
    if link.kind is Kind.STEP:
        return (min(len(link.address.pairs), 3) or 1,) * 2
    if link.is_action and link.kind is Kind.VARIANT:
        return 7, 7
    referrer = link.referrer
    if referrer.pairs:
        return 4, 4 if len(referrer.pairs) > 1 else 2
    return 4, int(any(map(str.isdigit, referrer.target)))


def judge(link: Link, scores: Scores, host_seed: int) -> Hold | Literal["later", "now"]:
    pattern = id_of(link.kind, link.pattern)
    own, host = scores.get(pattern, _UNTRIED), scores.get(HOST, _UNTRIED)
    limit = LIMITS[link.kind]
    if link.has_date or len(link.referrer.pairs) < 2:
        limit += _RAISE * min(max(own.fruitful - 1, 0), _MOST_RAISES)
    if own.barren >= limit:
        hold = Hold(pattern, shown_as(link.pattern), pattern, own.barren)
        excess = (own.barren - limit) // costs(link)[0]
    elif host.barren >= (shared := _host_limit(link)) and _is_unpromising(link, own, scores):
        hold = Hold(pattern, shown_as(link.pattern), HOST, host.barren)
        excess = _SAMPLE_GAP * (host.barren - shared + 1)
    else:
        return "later" if own.barren >= SUSPECT else "now"
    # Samples get rarer as they stay barren, or each would bring the links for the next.
    if hash_of(link.address.target) // 7 % (_SAMPLE_GAP * (excess + 1)) == 0:
        return "later"
    names = link.names_in_path()
    if own.named >= _OFTEN_NAMED and own.barren < limit + _SCORE_PER_NAME * own.named:
        names += link.names_in_query().values()
    hold.names = [hash_of(name, host_seed) for name in names]
    hold.parent_mark = parent_mark_for(link, host_seed)
    return hold


def _host_limit(link: Link) -> int:
    """A step may cross a gap, unless it only turns the page of a filtered list."""
    may_cross_gap = link.kind is Kind.STEP and (link.has_date or len(link.address.pairs) < 2)
    return LIMITS[Kind.STEP] if may_cross_gap else HOST_LIMIT


def _is_unpromising(link: Link, own: Score, scores: Scores) -> bool:
    """Whether neither its own pattern nor its referrer's has led to anything lately."""
    has_gaps = own.fruitful > 1 and (link.has_date or _host_limit(link) > HOST_LIMIT)
    if own.is_productive or has_gaps:
        return False
    if link.kind is Kind.LISTED:
        return link.may_renew_a_session
    if link.kind is Kind.STEP or link.is_refinement:
        return True
    return not any(scores.get(each, _UNTRIED).is_productive for each in referrer_ids(link))
