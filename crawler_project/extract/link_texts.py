"""What the texts of a page's links say about logging out and deleting."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler_project.extract.page import Page
from crawler_project.rules import unsafe, urls

_LONGEST_TEXT = 80
_LONGEST_URL = 4096
# An icon font draws a word such as "exit_to_app" as a picture.
_LIGATURE = re.compile(r"[a-z][a-z0-9_]+")
_ICON_FONT = "[class*=icon], [class*=material-symbols], [aria-hidden=true], mat-icon, md-icon"
# Names from Material Symbols, Font Awesome and Bootstrap Icons, and what they stand for.
_ICONS = {
    "Log out": re.compile(
        r"(?<![a-z])(?:(?:log|sign)[-_]?out|power[-_](?:off|settings_new)|exit_to_app"
        r"|right-from-bracket|box-arrow-right)(?![a-z])"
    ),
    "Delete": re.compile(r"(?<![a-z])(?:trash|delete|remove(?!_red_eye))(?![a-z])"),
}

# The pages of a site share most of their links.
_is_unsafe_text = lru_cache(maxsize=4096)(unsafe.is_unsafe_text)
_logs_out = lru_cache(maxsize=4096)(unsafe.logs_out)


class _Label(NamedTuple):
    text: str
    is_icon: bool


def _label(node: LexborNode) -> _Label:
    """Return the text; for an icon, what it stands for or what a screen reader would say."""
    # Tags can divide words, or be inside one, as in "<u>D</u>elete".
    text = " ".join(node.text(separator=" ").split())[:_LONGEST_TEXT]
    if text[1:2] == " " and text[0].isalpha():
        text = " ".join(node.text().split())[:_LONGEST_TEXT]
    is_ligature = _LIGATURE.fullmatch(text) and node.css_first(_ICON_FONT)
    if not is_ligature and sum(map(str.isalpha, text)) >= 2:
        return _Label(text, is_icon=False)
    names = " ".join([text, *(each.attrs.get("class") or "" for each in node.css("[class]"))])
    for meaning, icon in _ICONS.items():
        if icon.search(names):
            return _Label(meaning, is_icon=True)
    for each in (node, *node.css("[aria-label], [title], [alt]")):
        attrs = each.attrs
        if name := attrs.get("aria-label") or attrs.get("title") or attrs.get("alt"):
            return _Label(name[:_LONGEST_TEXT], is_icon=True)
    # A name such as "remove_red_eye" describes the picture, and not what the link does.
    return _Label("" if "_" in text else text, is_icon=not text.isdigit())


def _labelled(page: Page, css: str, attribute: str) -> Iterator[tuple[str, _Label]]:
    for node in page.css(css):
        url = page.target_of(node.attrs.sget(attribute))
        if url and len(url) <= _LONGEST_URL:
            yield url, _label(node)


def unsafe_links(page: Page) -> set[str]:
    """Return the links whose text says that they log out or delete.

    A URL that the page also links with a harmless text is left out: a script or a form does the
    deleting there, and a plain request shows the page. An icon is no such text. A link to log
    out is left out only if it leads to this page or the home page, as one that runs a script does.
    """
    found, harmless, logouts = set[str](), set[str](), set[str]()
    for url, label in _labelled(page, "a[href], area[href]", "href"):
        if _is_unsafe_text(url, label.text):
            found.add(url)
            if _logs_out(url, label.text):
                logouts.add(url)
        elif not label.is_icon:
            harmless.add(url)
    logouts -= {page.url, urls.origin_of(page.url) + "/"}
    return (found - harmless) | logouts


def offers_logout(page: Page) -> bool:
    """Whether the page has a link, form or button to log out, as pages for members do."""
    return (
        any(_logs_out(url, label.text) for url, label in _labelled(page, "a[href]", "href"))
        or any(_logs_out(url, "") for url, _ in _labelled(page, "form[action]", "action"))
        or any(unsafe.says_log_out(_label(button).text) for button in page.css("button"))
    )
