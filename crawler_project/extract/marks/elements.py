"""Whether one element is part of a page's content."""

# ruff: noqa: SIM905

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler_project.extract.marks.names import KINDS, MAX_NAME_LENGTH, SUGGESTIONS, Kind
from crawler_project.startup import lazy_pattern


class Place(IntEnum):
    """Where an element is. A header is the site's in the first; a footer is content in the last."""

    PAGE = 0
    MAIN = 1
    ARTICLE = 2


# Of a list of links or paragraphs, only the first are measured.
_MAX_MEASURED = 200
_MAX_SUGGESTIONS = 10

_PLAIN = Kind.PLAIN
TAGS: dict[str | None, Kind] = {
    "header": Kind.HEADER,
    "footer": Kind.FOOTER,
    "aside": Kind.SIDEBAR,
    "nav": Kind.NAVIGATION,
    "dialog": Kind.NAVIGATION,
    "relative-time": Kind.COUNTER,
    "time-ago": Kind.COUNTER,
}
_ROLES: dict[str | None, Kind] = {
    "banner": Kind.HEADER,
    "contentinfo": Kind.FOOTER,
    "complementary": Kind.SIDEBAR,
    **dict.fromkeys(("navigation", "search", "menu", "menubar", "dialog"), Kind.NAVIGATION),
}
_HEADINGS = frozenset("h1 h2 h3 h4 h5 h6".split())
_OTHER_SIGNS = frozenset(("id", "role", "hidden", "style"))
_NAMING = ("class", "id", "role", "hidden")
_HIDING_STYLE = lazy_pattern(r"(?:^|;)\s*+(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_SHOWN_ON_CLICK = lazy_pattern(
    r"tab(?!le)|panel?\b|accordion|collaps|answer|faq|more|toggle|expand|spoiler|descr|until-found"
    r"|drop-?down|content|detail",
    re.IGNORECASE,
)
_PART_OF_CONTENT = lazy_pattern(
    r"note|admonition|callout|warning|tip\b|alert|infobox|topic|price|buy|spec|fact|summary", re.I
)
_PRICE = lazy_pattern(r"[$€£¥₹₽円元]\s*[0-9]|[0-9]\s*(?:[$€£¥₹₽円元]|EUR|USD|GBP|CHF|kr\b|zł)")
_AGE = lazy_pattern(
    r"\s*(?:now|[0-9]{1,3} ?(?:[smdwy]|h|mo|(?:sec|min|hr|hour|day|week|month|year)s?)\.?)\s*"
)


def kind_of_element(node: LexborNode) -> Kind:
    return kind_of(node.tag, node.attributes)


def kind_of(tag: str | None, attributes: dict[str, str | None]) -> Kind:
    kind = KINDS[attributes.get("class")]
    if tag in TAGS:
        kind = max(kind, TAGS[tag])
    if _OTHER_SIGNS.isdisjoint(attributes):
        return kind
    style = attributes.get("style")
    if "hidden" in attributes or (style and _HIDING_STYLE.search(style)):
        return Kind.HIDDEN
    return max(kind, KINDS[attributes.get("id")], _ROLES.get(attributes.get("role"), _PLAIN))


def is_outside(node: LexborNode, kind: Kind, place: Place) -> bool:
    """Whether an element of this kind is no part of the content."""
    if kind is Kind.NAVIGATION:
        return True
    if kind is Kind.HIDDEN:
        is_shown_later = "aria-labelledby" in node.attrs or _SHOWN_ON_CLICK.search(_names(node))
        return not (is_shown_later or is_streamed(node))
    if kind is Kind.COUNTER:
        return _is_small(node) and _is_counter(node.text())
    if _is_section(node):
        return False
    if kind in (Kind.HEADER, Kind.FOOTER):
        is_margin = place < (Place.MAIN if kind is Kind.HEADER else Place.ARTICLE)
        return is_margin and not _is_price_tag(node)
    if kind is Kind.TEASERS:
        return place is Place.PAGE and is_mostly_links(node)
    if kind is Kind.MENU:
        return is_mostly_links(node) and not _PRICE.search(node.text())
    if kind is Kind.EXTRA:
        return True
    return not _is_box_of_facts(node, place)


def is_streamed(node: LexborNode) -> bool:
    """Whether this is a part of the page that React sends late, and then moves into place."""
    return node.tag == "div" and (node.id or "").startswith("S:")


def is_age(time: LexborNode) -> bool:
    """Whether a `time` element shows a date as "3h" or "5 min.", and not as "3 May"."""
    is_date = "-" in time.attrs.sget("datetime") and _is_small(time)
    age = _AGE.fullmatch(time.text()) if is_date else None
    return age is not None


def suggestions(headings: list[LexborNode]) -> Iterator[LexborNode]:
    """Yield the lists of links that stand under headings such as "You may also like"."""
    titles = (each for each in headings if SUGGESTIONS.fullmatch(each.text().strip()))
    for heading in islice(titles, _MAX_SUGGESTIONS):
        node: LexborNode | None = heading
        while node and not (following := _next_element(node)) and _is_small(node):
            node = node.parent
        if following and following.tag not in _HEADINGS and is_mostly_links(following, 1 / 3):
            yield following


def source(node: LexborNode) -> str:
    """Return the URL of an image, a player or an embedded page."""
    attributes = node.attributes
    if attributes.get("width") in ("0", "1"):  # a tracking pixel
        return ""
    url = attributes.get("data-src") or attributes.get("src") or ""
    if node.tag == "img" and (not url or url.startswith("data:")):
        late = (value for name, value in attributes.items() if "src" in name or "original" in name)
        url = next((value for value in late if value and not value.startswith("data:")), url)
    # The query of an embedded page mostly describes the visit.
    return url.partition("?")[0] if node.tag == "iframe" else url.strip()


def size(text: str) -> int:
    """Count the bytes that are not whitespace."""
    return len(text.encode(errors="replace").translate(None, b" \t\r\n\x1f"))


def text_size(node: LexborNode) -> int:
    text = node.text()
    code = node.css("script,style")[:_MAX_MEASURED] if len(text) > 1000 else []
    return size(text) - sum(size(each.text()) for each in code)


def prose_size(node: LexborNode) -> int:
    return size("".join([each.text() for each in node.css("p,pre")[:_MAX_MEASURED]]))


def is_mostly_links(node: LexborNode, share: float = 1 / 2) -> bool:
    links = size("".join([link.text() for link in node.css("a")[:_MAX_MEASURED]]))
    return links > 0 and links >= share * size(node.text())


def _names(node: LexborNode) -> str:
    return " ".join([node.attrs.sget(name)[:MAX_NAME_LENGTH] for name in _NAMING])


def _next_element(node: LexborNode) -> LexborNode | None:
    following = node.next
    while following and not following.is_element_node:
        following = following.next
    return following


def _is_small(node: LexborNode) -> bool:
    return next(islice(node.traverse(), 12, None), None) is None


def _is_counter(text: str) -> bool:
    return len(text.split(maxsplit=8)) <= 8 and not _PRICE.search(text)


def _is_price_tag(node: LexborNode) -> bool:
    """Tell the header or footer of a product's card from that of the site."""
    parent = node.parent
    is_nested = parent is not None and parent.tag not in ("body", "main")
    return is_nested and _is_small(node) and bool(_PRICE.search(node.text()))


def _is_box_of_facts(node: LexborNode, place: Place) -> bool:
    """Tell a note, a table of data or a box to order from, from a side bar."""
    if place is Place.PAGE:
        is_likely = node.css_first("[itemprop=price], form [class*=price], [class*=price] ~ button")
        return bool(is_likely or _PART_OF_CONTENT.search(_names(node))) and not is_mostly_links(
            node
        )
    has_data = _PART_OF_CONTENT.search(_names(node)) or node.css_first("table,dl,pre,[itemprop]")
    return bool(has_data or _PRICE.search(node.text())) and not is_mostly_links(node, 1 / 3)


def _is_section(node: LexborNode) -> bool:
    """Tell a section about adverts or side bars from the thing: its heading made its id."""
    name = node.id
    if not name or node.tag in TAGS or KINDS[node.attrs.get("class")]:
        return False
    first = next((child for child in node.iter() if child.tag != "span"), None)
    if first is None or first.tag not in _HEADINGS:
        return False
    return _letters(first.text()) == _letters(name) and not is_mostly_links(node)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text[:MAX_NAME_LENGTH].lower()))
