"""Which elements a reader sees, and where one word ends and the next begins.

Style sheets are not read. The rules go by tags, attributes and widely used class names.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler_project.startup import lazy_pattern

Attributes = dict[str, str | None]


def name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


HEADINGS = name_set("h1 h2 h3 h4 h5 h6")
BLOCKS = HEADINGS | name_set(
    "address article aside blockquote body caption center dd details dialog dir div dl dt fieldset"
    " figcaption figure footer form header hgroup hr legend li listing main menu nav ol p plaintext"
    " pre search section summary table tbody td tfoot th thead tr ul xmp"
)
NEVER_TEXT = name_set(
    "-comment annotation annotation-xml canvas datalist dialog iframe noembed noframes rp script"
    " style template title"
)
HIDING_ATTRIBUTES = frozenset(("hidden", "aria-hidden", "style", "popover"))

_FOR_SCREEN_READERS = name_set(
    "sr-only visually-hidden visuallyhidden screen-reader-text screen-reader-only show-for-sr"
    " element-invisible a-offscreen offscreen assistive-text"
)
_HIDDEN = name_set("hidden hide d-none is-hidden invisible")
# Edit links, permalinks, copy buttons, icon fonts, and the copies that make a carousel endless.
_CONTROLS = name_set(
    "mw-editsection editsection mw-jump-link mw-cite-backlink copybtn copybutton copy-button"
    " copy-btn copy-code-button copy-to-clipboard-button btn-clipboard md-clipboard material-icons"
    " material-icons-outlined material-symbols-outlined material-symbols-rounded slick-cloned"
    " swiper-slide-duplicate headerlink hash-link anchorjs-link"
)
HIDING_CLASSES = _FOR_SCREEN_READERS | _HIDDEN | _CONTROLS

_HIDING_STYLE = lazy_pattern(
    r";\s*+(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)"
    r"|(?:left|top|text-indent)\s*:\s*-\d{4,}px)"
)
_SHOWN_ON_WIDE_SCREENS = lazy_pattern(
    r"(?<![\w-])(?:(?:sm|md|lg|\d?xl):|d-(?:sm|md|lg|x?xl)-)"
    r"(?:block|flex|grid|inline|table|contents|visible|not-sr-only)"
)
_PANEL_NAME = lazy_pattern(
    r"accordion|collaps|faq|answer|expander|spoiler|(?:read|show)-?more|carousel|slide(?!-?(?:out|in))"
    r"|toggle[-_]*(?:content|body)|(?<![a-z])tab(?:s|bed)?[-_]*(?:pane|content|block|item)",
    re.IGNORECASE,
)
_POPUP_ROLES = ("dialog", "alertdialog", "menu", "listbox", "tooltip", "navigation", "alert")
_POPUP_TOGGLES = ("modal", "dropdown", "offcanvas", "popover", "tooltip")
_TARGET_ATTRIBUTES = ("aria-controls", "data-target", "data-bs-target", "href")
_OPENERS = "[aria-controls], [data-toggle], [data-bs-toggle], [role=tab]"
_PERMALINK = lazy_pattern(r"[#¶§🔗⚓∞↩\u200b\ufe0e\ufe0f\ue000-\uf8ff]+|(?i:permalink)")
_EDIT_LINK = lazy_pattern(
    r"\[\s*edit(?:\s*\|?\s*edit)?(?: source)?\s*\]|edit (?:this page|on github)", re.IGNORECASE
)

_BOX_TAGS = name_set("br button label option select textarea")
_ASIDES = ("time", "cite")
_BOX_STYLE = lazy_pattern(r"display\s*:\s*(?:block|flex|grid|table|list-item)", re.IGNORECASE)
_BOX_CLASSES = name_set("block d-block flex d-flex grid badge btn chip label pill tag")
_ROW_CLASSES = name_set("flex inline-flex d-flex d-inline-flex grid")
_ROW_STYLE = lazy_pattern(r"display\s*:\s*(?:inline-)?(?:flex|grid)", re.IGNORECASE)


class Visibility:
    """The rules for one page. What a click unfolds, such as a tab or an answer, is not hidden."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self._tree = tree

    def hides(self, node: LexborNode, attributes: Attributes) -> bool:
        names = (attributes.get("class") or "").split()
        if not _CONTROLS.isdisjoint(names):
            return True
        if not _FOR_SCREEN_READERS.isdisjoint(names):
            return not _SHOWN_ON_WIDE_SCREENS.search(attributes["class"] or "")
        is_folded = is_switched_off(attributes) or (
            attributes.get("aria-hidden") == "true" and not _is_only_unspoken(node)
        )
        return is_folded and not self._is_panel(node, attributes)

    def _is_panel(self, node: LexborNode, attributes: Attributes) -> bool:
        role = attributes.get("role")
        if role in _POPUP_ROLES or "popover" in attributes:
            return False
        if role == "tabpanel" or attributes.get("hidden") == "until-found":
            return True
        if (name := attributes.get("id")) and name in self._opened_by_click:
            return True
        if node.tag not in BLOCKS and "-" not in (node.tag or ""):
            return False
        if role == "region" or _PANEL_NAME.search(attributes.get("class") or ""):
            return True
        before = element_before(node)
        return before is not None and _is_question(before)

    @cached_property
    def _opened_by_click(self) -> set[str]:
        openers = (node.attributes for node in self._tree.css(_OPENERS))
        return {name for each in openers if not opens_popup(each) for name in target_ids(each)}


def is_switched_off(attributes: Attributes) -> bool:
    if "hidden" in attributes or "popover" in attributes:
        return True
    if (style := attributes.get("style")) and _HIDING_STYLE.search(f";{style.lower()}"):
        return True
    names = attributes.get("class") or ""
    return not _HIDDEN.isdisjoint(names.split()) and not _SHOWN_ON_WIDE_SCREENS.search(names)


def _is_only_unspoken(node: LexborNode) -> bool:
    """Tell what `aria-hidden` spares a screen reader from what it marks as out of sight."""
    if node.tag in ("img", "svg") or node.css_first("img") or len(node.text(strip=True)) < 3:
        return True
    if node.parent and "aria-label" in node.parent.attrs and node.tag not in BLOCKS:
        return True
    twins = filter(None, (element_before(node), element_after(node)))
    return any(not _FOR_SCREEN_READERS.isdisjoint(classes_of(twin)) for twin in twins)


def _is_question(node: LexborNode) -> bool:
    opener = node.css_first("[aria-expanded=false]")
    if opener is not None:
        return not opens_popup(opener.attributes)
    if node.tag == "button" and _PANEL_NAME.search(node.attrs.get("class") or ""):
        return True
    is_title = node.tag in HEADINGS or node.tag in ("dt", "button")
    is_named = "question" in (node.attrs.get("class") or "")
    return (is_title or is_named) and ends_as_question(node.text(strip=True))


def ends_as_question(text: str) -> bool:
    return text.rstrip(" +-▼▾").endswith(("?", "\uff1f", "؟"))


def opens_popup(attributes: Attributes) -> bool:
    toggle = attributes.get("data-toggle") or attributes.get("data-bs-toggle")
    return attributes.get("aria-haspopup") not in (None, "false") or toggle in _POPUP_TOGGLES


def target_ids(attributes: Attributes) -> Iterator[str]:
    """Yield the ID of each element that a button or a tab says it opens."""
    for name in _TARGET_ATTRIBUTES:
        for value in (attributes.get(name) or "").split():
            yield value.removeprefix("#")


def is_control_link(link: LexborNode, attributes: Attributes) -> bool:
    """Whether a link is a permalink mark or an offer to edit the page."""
    text = link.text(strip=True)
    if _EDIT_LINK.fullmatch(text):
        return True
    href = attributes.get("href") or ""
    if "#" in href and _PERMALINK.fullmatch(text):
        return True
    if text.lower() not in ("edit", "link") or not ("#" in href or "edit" in href):
        return False
    # Only after a heading's own words, perhaps in a wrapper.
    outer = link if link.prev or link.parent is None else link.parent
    return bool(outer.prev and outer.parent and outer.parent.tag in HEADINGS)


def is_bracketed_edit_link(node: LexborNode) -> bool:
    """Whether an element is "[edit]", with only the word as a link."""
    first = node.first_child
    if first is None or (first.text_content or "").strip() != "[":
        return False
    return bool(_EDIT_LINK.fullmatch(node.text(strip=True)))


def is_box(tag: str, attributes: Attributes) -> bool:
    """Whether an element that is no block still stands apart from the words around it."""
    if tag in _BOX_TAGS or "-" in tag:
        return True
    names, style = attributes.get("class"), attributes.get("style")
    return bool(
        (names and not _BOX_CLASSES.isdisjoint(names.split()))
        or (style and _BOX_STYLE.search(style))
    )


def is_row(attributes: Attributes) -> bool:
    """Whether an element sets each of its children apart."""
    names, style = attributes.get("class"), attributes.get("style")
    return bool(
        (names and not _ROW_CLASSES.isdisjoint(names.split()))
        or (style and _ROW_STYLE.search(style))
    )


def are_apart(before: LexborNode, node: LexborNode) -> bool:
    """Whether two inline elements that touch hold different words.

    Generated markup has no spaces between items that a style sheet sets apart. But editors
    also split a word into several elements, so there must be some sign of a new word.
    """
    right = node.text()[:2].ljust(2)
    if not right[0].isalnum():
        return False
    if node.tag == before.tag == "a":
        return node.attrs.get("href") != before.attrs.get("href")
    if node.tag in _ASIDES or before.tag in _ASIDES:
        return True
    if not (right[0].isupper() or right[0].isdigit()):
        return False
    left = before.text()[-2:].rjust(2)
    if left[1].isdigit():
        return right[0].isupper() and right[1].islower()
    return left[1].islower() or (left[0].islower() and left[1] in ":!?")


def classes_of(node: LexborNode) -> list[str]:
    return (node.attrs.get("class") or "").split()


def element_before(node: LexborNode) -> LexborNode | None:
    """Return the previous sibling, if only spaces and comments are between the two."""
    other = node.prev
    while other is not None and (other.is_comment_node or other.is_empty_text_node):
        other = other.prev
    return other if other is not None and other.is_element_node else None


def element_after(node: LexborNode) -> LexborNode | None:
    """Return the next sibling, if only spaces and comments are between the two."""
    other = node.next
    while other is not None and (other.is_comment_node or other.is_empty_text_node):
        other = other.next
    return other if other is not None and other.is_element_node else None
