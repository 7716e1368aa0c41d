"""What the texts of a page's links say about logging out and deleting."""

from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawler_project.extract.page import Page
from crawler_project.rules import unsafe

_LONGEST_TEXT = 80
_LONGEST_URL = 4096

# The pages of a site share most of their links.
_is_unsafe_text = lru_cache(maxsize=4096)(unsafe.is_unsafe_text)
_logs_out = lru_cache(maxsize=4096)(unsafe.logs_out)


def _label(node: LexborNode) -> str:
    """Return the text; for an icon, what a screen reader would say."""
    text = " ".join(node.text(separator=" ").split())
    if sum(map(str.isalpha, text[:_LONGEST_TEXT])) < 2:
        for each in (node, *node.css("[aria-label], [title], [alt]")):
            attrs = each.attrs
            if name := attrs.get("aria-label") or attrs.get("title") or attrs.get("alt"):
                return name[:_LONGEST_TEXT]
    return text[:_LONGEST_TEXT]


def _labelled(page: Page, css: str, attribute: str) -> Iterator[tuple[str, str]]:
    for node in page.css(css):
        url = page.target_of(node.attrs.sget(attribute))
        if url and len(url) <= _LONGEST_URL:
            yield url, _label(node)


def unsafe_links(page: Page) -> set[str]:
    """Return the links whose text says that they log out or delete.

    A URL that the page also links with another text is left out: a script or a form does the
    deleting there, and a plain request shows the page.
    """
    found, harmless = set[str](), set[str]()
    for url, label in _labelled(page, "a[href], area[href]", "href"):
        if label:
            (found if _is_unsafe_text(url, label) else harmless).add(url)
    return found - harmless


def offers_logout(page: Page) -> bool:
    """Whether the page has a link, form or button to log out, as pages for members do."""
    return (
        any(_logs_out(*link) for link in _labelled(page, "a[href]", "href"))
        or any(_logs_out(url, "") for url, _ in _labelled(page, "form[action]", "action"))
        or any(unsafe.says_log_out(_label(button)) for button in page.css("button"))
    )
