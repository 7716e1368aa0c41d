"""Marks of a page's main content, which differ only if a reader would see a change."""

import re
from datetime import datetime

from crawler_project.extract.page import Page
from crawler_project.rules.changes import make_mark

# Use a new character whenever a rule changes, so that stored marks are not compared with new ones.
_PAGE_VERSION, _TEXT_VERSION = "a", "A"

_NOT_CONTENT = ["script", "style", "textarea", "select", "noscript", "nav", "footer", "aside"]
_TOKEN = re.compile(r"nonce=|csrf|xsrf", re.IGNORECASE)


def page_mark(page: Page, now: datetime) -> str:
    """Return the mark of a page that was fetched at `now`. This takes its tree apart."""
    page.tree.strip_tags(_NOT_CONTENT)
    root = page.tree.css_first("main") or page.tree.body
    return make_mark(_PAGE_VERSION, [b"".join((root.text() if root else "").encode().split())])


def text_mark(markdown: str, now: datetime) -> str:
    """Return the mark of Markdown or plain text that was fetched at `now`."""
    return make_mark(_TEXT_VERSION, [b"".join(markdown.encode(errors="replace").split())])


def has_tokens(page: Page) -> bool:
    """Whether the page's body shows signs of being different for each request."""
    return bool(_TOKEN.search(page.html))
