"""Keep what buttons, checkboxes and icons say, and remove those that say nothing."""

import re

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import (
    ancestors,
    new_element,
    remove,
    rename,
    words_of,
)
from crawler_project.extract.visibility import (
    HEADINGS,
    element_after,
    ends_as_question,
    opens_popup,
)

_COMMAND = re.compile(
    r"\W*(?:(?:toggle|expand|collapse|open|close|show|hide|load|read|see|view|copy|copied)\W*)?"
    r"(?:(?:more|less|all|(?:main )?menu|navigation|sidebar|search|share|code|link|page|answer"
    r"|to clipboard)\W*)?",
    re.IGNORECASE,
)
_UNFOLDS = re.compile(r"accordion|collaps|faq|question|disclosure", re.IGNORECASE)
_TITLES = HEADINGS.union(("dt", "summary", "th"))
# A button with more text is a card or a quotation that happens to be clickable.
_LONGEST_COMMAND = 80
_ICON_NAMES = ("class", "data-icon", "href", "xlink:href")
_YES = re.compile(r"(?<![a-z])(?:check(?:mark)?|tick)(?![a-z])", re.IGNORECASE)
_NO = re.compile(r"(?<![a-z])(?:times|xmark|cross|close)(?![a-z])|-x(?![\w-])", re.IGNORECASE)


def replace_button(button: LexborNode) -> None:
    """A question, a title or a word of a sentence stays, as a plain element."""
    text = words_of(button)
    if _is_in_sentence(button) and text.lower() != "copy":
        rename(button, "label")
    elif not text and button.css_first("img"):
        rename(button, "span")
    elif _COMMAND.fullmatch(text[: _LONGEST_COMMAND + 1]) and not ends_as_question(text):
        remove(button)
    elif any(each.tag in _TITLES for each in ancestors(button, 2)):
        rename(button, "span")
    elif _unfolds(button) or ends_as_question(text) or len(text) > _LONGEST_COMMAND:
        rename(button, "div", "class", "id")
    else:
        remove(button)


def _is_in_sentence(node: LexborNode) -> bool:
    sides = (node.prev, node.next)
    if any(each.tag in ("pre", "code") for each in ancestors(node, 2)):
        return False
    return all(each is not None and (each.text_content or "").strip() for each in sides)


def _unfolds(button: LexborNode) -> bool:
    attributes = button.attributes
    if opens_popup(attributes):
        return False
    if "aria-expanded" in attributes or "aria-controls" in attributes:
        return True
    names = (attributes.get(name) or "" for name in ("class", "data-toggle", "data-bs-toggle"))
    if any(map(_UNFOLDS.search, names)):
        return True
    # With no other sign: it stands above a block of text.
    after = element_after(button)
    if after is None or after.tag not in ("div", "p") or attributes.get("type") == "submit":
        return False
    return words_of(after).endswith((".", "!", "。"))


def replace_checkbox(box: LexborNode) -> None:
    """Leave a plain `input` for a box that is read, and nothing for one that opens a menu."""
    attributes = box.attributes
    after = element_after(box)
    names = f"{attributes.get('class')} {attributes.get('id')}".lower()
    is_switch = any(word in names for word in ("toggle", "menu", "accordion", "collaps"))
    is_in_list = any(each.tag in ("li", "td", "label", "p") for each in ancestors(box, 3))
    is_labelled = after.tag == "label" if after else box.next is not None
    if "disabled" in attributes or (not is_switch and (is_in_list or is_labelled)):
        tick = new_element(box, "input")
        if "checked" in attributes or attributes.get("aria-checked") == "true":
            tick.attrs["checked"] = ""
        box.insert_before(tick, move=True)
    if box.tag == "input":
        remove(box)


def name_of_icon(icon: LexborNode) -> str:
    """Return what an icon stands for: its label, or else a mark for a tick or a cross."""
    attributes = icon.attributes
    if name := attributes.get("aria-label") or attributes.get("title") or words_of(icon):
        return name
    parts = [part.attributes for part in icon.css("svg, i, span, use")]
    names = " ".join(each.get(name) or "" for each in parts for name in _ICON_NAMES)
    return "✓" if _YES.search(names) else "✗" if _NO.search(names) else ""
