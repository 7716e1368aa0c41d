"""What an element's class or id says about it."""

# ruff: noqa: SIM905

import re
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

from crawler_project.startup import lazy_pattern


class Kind(IntEnum):
    """Of several kinds, the highest counts."""

    PLAIN = 0
    # A counter, a clock or an age, if it is short.
    COUNTER = 1
    # Navigation, if it is mostly links. A restaurant has a menu too.
    MENU = 2
    # Links to the newest pages. On a front page they are the content.
    TEASERS = 3
    # These two are the site's, unless they are inside the content.
    HEADER = 4
    FOOTER = 5
    SIDEBAR = 6
    # Adverts, lists of other pages and consent forms.
    EXTRA = 7
    NAVIGATION = 8
    HIDDEN = 9


# Reading a member from its class is slow.
_PLAIN = Kind.PLAIN
_WORDS = {
    Kind.COUNTER: "views viewcount viewcounter pageviews hits hitcounter hitcount visitors visits"
    " visitorcount likes likecount sharecount countdown clock timeago ago",
    Kind.MENU: "menu menubar submenu nav navbar navigation subnav topnav mainnav sidenav topbar"
    " breadcrumb breadcrumbs share sharing social widget widgets tagcloud popular trending"
    " recommended promo banner ticker rail side aside",
    Kind.TEASERS: "recent latest featured",
    Kind.HEADER: "header masthead siteheader",
    Kind.FOOTER: "footer colophon sitefooter copyright",
    Kind.SIDEBAR: "sidebar sidebars",
    Kind.EXTRA: "advert adverts advertisement advertising adsbygoogle adslot adunit"
    " sponsored werbung related relatedposts recommendations upsells upsell crosssell outbrain"
    " taboola consent captcha",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_PAIRS = {
    **dict.fromkeys(
        "view-count views-count hit-count hit-counter visitor-count visitor-counter visit-count"
        " like-count share-count read-count relative-time render-time"
        " age-secs age-mins age-hours age-days age-weeks age-months age-years".split(),
        Kind.COUNTER,
    ),
    **dict.fromkeys("side-bar widget-area right-rail left-rail".split(), Kind.SIDEBAR),
    **dict.fromkeys(
        "cookie-banner cookie-notice cookie-bar most-read most-popular also-like also-bought"
        " also-viewed recently-viewed read-next".split(),
        Kind.EXTRA,
    ),
}
# A name without one of these is plain. Of a pair, the word is taken that fewer other names have.
_KNOWN = {"hidden", "none", "hide", "ad", "ads", *_KINDS} | {
    second if first in ("right", "left", "read", "view") else first
    for first, _, second in (pair.partition("-") for pair in _PAIRS)
}
# With one of these, a name describes a wrapper or a topic: "has-sidebar", "tag-ads".
_DESCRIBING = frozenset(
    "has with without no not non and only hide tag category layout offset".split()
)
# A header with any other word is that of a card, a table or a product.
_OF_THE_SITE = frozenset(
    "site page main global top bottom app wrap wrapper container inner outer area l c js".split()
)
_OF_A_PART = frozenset(
    "card product item table modal post entry panel price pricing plan message comment article"
    " feature event box tile offer listing".split()
)
_OF_A_COUNTER = frozenset("count counter number num total value timer".split())
# On a site of classified ads, the ad is the content.
_OF_A_LISTING = frozenset("price title description details detail body text info".split())
_HIDING = frozenset("hidden d-none is-hidden hide".split())
_SHOWN_WHEN_WIDE = lazy_pattern(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|inline|grid|table)")
_WORD = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Generated names, such as "s-599c15d3-ad4d", have "ad" in them by chance.
_ADVERT = lazy_pattern(
    r"(?:^|[-_])(?:[aA]ds?|ADS?)(?:$|[-_]|[A-Z][a-z]{2}|[0-9]$)|[a-z]{3}Ads?(?:$|[-_A-Z])"
)
_TO_WORDS = bytes(ord(chr(code).lower()) if bytes([code]).isalpha() else 32 for code in range(256))
_KNOWN_BYTES = frozenset(word.encode() for word in _KNOWN)

MAX_NAME_LENGTH = 300
_MAX_CACHED = 8192
# The whole text of a heading over links that the site chooses anew for each request.
SUGGESTIONS = lazy_pattern(
    r"(?:(?:related|similar|popular|recommended|trending|random|sponsored)"
    r"(?: (?:posts?|articles?|stories|products|items|news|content|links|videos|for you|now))?"
    r"|you (?:may|might) (?:also )?(?:like|enjoy|be interested in)|most (?:read|popular|viewed)"
    r"|(?:customers|people) (?:\w+ ){0,4}also (?:bought|viewed)|read next|more like this"
    r"|ähnliche (?:artikel|beiträge|produkte)|das könnte (?:sie|dich) auch interessieren"
    r"|meistgelesen|articles similaires|[àa] lire aussi|te puede interesar|leia também"
    r"|art[ií]c\w+ (?:relacionados|correlati)|похожие \w+|читайте также|相关(?:文章|推荐)|関連記事)"
    r"\W{0,3}",
    re.IGNORECASE,
)


class _Kinds(dict[str | None, Kind]):
    """The kind for each value of a class or an id. A site's pages share most, so they are kept."""

    def __missing__(self, names: str | None) -> Kind:
        if len(self) >= _MAX_CACHED:
            self.clear()
        kind = _kind_of(names[:MAX_NAME_LENGTH]) if names else _PLAIN
        if len(names or "") <= MAX_NAME_LENGTH:
            self[names] = kind
        return kind


KINDS = _Kinds()


def _kind_of(names: str) -> Kind:
    if names.islower() and _KNOWN_BYTES.isdisjoint(names.encode().translate(_TO_WORDS).split()):
        return _PLAIN
    each = names.split()
    if not _HIDING.isdisjoint(each) and not _SHOWN_WHEN_WIDE.search(names):
        return Kind.HIDDEN
    return max(map(_kind_of_name, each), default=_PLAIN)


@lru_cache(maxsize=4096)
def _kind_of_name(name: str) -> Kind:
    if "[" in name or ":" in name:  # a utility class can name any variable: "top-[var(--header)]"
        return _PLAIN
    words = " ".join(_WORD.findall(name)).lower().split()
    if _KNOWN.isdisjoint(words) or not _DESCRIBING.isdisjoint(words):
        return _PLAIN
    kinds = [_KINDS.get(word, _PLAIN) for word in words]
    kinds += [_PAIRS.get("-".join(pair), _PLAIN) for pair in pairwise(words)]
    if _ADVERT.search(name) and _OF_A_LISTING.isdisjoint(words):
        return Kind.EXTRA
    kind = max(kinds)
    others = set(words) - _KINDS.keys() - _OF_THE_SITE
    if (
        kind is Kind.COUNTER
        and kind not in kinds[len(words) - 1 :]
        and words[-1] not in _OF_A_COUNTER
    ):
        return _PLAIN  # "views-field" is any field of a Drupal list
    if kind is Kind.HEADER and others:
        return _PLAIN
    if kind is Kind.FOOTER and words[0] != "footer" and not others.isdisjoint(_OF_A_PART):
        return _PLAIN
    return kind
