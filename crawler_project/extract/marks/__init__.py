"""Marks of a page's main content, which differ only if a reader would see a change.

Whatever is in doubt counts as content: a missed change is worse than a false one.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain, product

from crawler_project.extract.marks import clocks, phrases
from crawler_project.extract.marks.content import all_content, page_content
from crawler_project.extract.marks.markdown import markdown_content
from crawler_project.extract.marks.targets import has_token, stable_targets
from crawler_project.extract.marks.words import NODE_BREAK, Edit, Words
from crawler_project.extract.page import Page
from crawler_project.rules.changes import comparable, make_mark

# Use a new character whenever a rule changes, so that stored marks are not compared with new ones.
_PAGE_VERSION, _QUICK_VERSION, _TEXT_VERSION = "b", "q", "B"

_SPACES = "\xa0\u202f"
_INVISIBLE = "\xad\u200b"
_WHITESPACE = b" \t\n\r\f\v\x1f"

# In a URL, this may be a token, a session or a time.
_LONG_VALUE = re.compile(r"=[^&\0]{10,}+|#[^\0]{10,}+")
_TAG = re.compile(r"<[^<>]*+>")
_TOKEN_SIGNS = re.compile(
    r"""name=["']?[\w-]{0,40}(?:token|csrf|xsrf|nonce|sectok|viewstate|form_key|form_build_id)"""
    r"""|(?:csrf|xsrf|nonce|token|request_?id)["']?\s?[=:]\s?["']?[\w+/-]"""
    r"|data-cfemail|email-protection#|__cf\$cv"
    r"|<!--[^<>]{0,200}?[0-9](?: ?ms\b|\.[0-9]+ ?s|:[0-9][0-9]:[0-9])"
)


def page_mark(page: Page, now: datetime) -> str:
    """Return the mark of a page that was fetched at `now`. This takes its tree apart."""
    text, targets = page_content(page.tree)
    return _mark(_PAGE_VERSION, text, targets, now)


def quick_mark(page: Page) -> str:
    """Like `page_mark` for a quarter of the cost. It takes clocks and adverts for content."""
    text, targets = all_content(page)
    links = _LONG_VALUE.sub("", "\0".join(targets))
    return make_mark(_QUICK_VERSION, [_squeezed(text) + _squeezed(links)])


def is_quick(mark: str | None) -> bool:
    return comparable(mark or "", _QUICK_VERSION)


def text_mark(markdown: str, now: datetime) -> str:
    """Return the mark of Markdown or plain text that was fetched at `now`."""
    text, targets = markdown_content(markdown)
    return _mark(_TEXT_VERSION, text, targets, now)


def has_tokens(page: Page, now: datetime | None = None) -> bool:
    """Whether the page's body shows signs of being different for each request."""
    html = page.html
    if _TOKEN_SIGNS.search(html.lower()):
        return True
    now = now or datetime.now(UTC)
    nodes = page.css("[href*='?'], [href*=';'], [src*='?']")
    if any(has_token(node.attrs.get("href") or node.attrs.sget("src"), now) for node in nodes):
        return True
    words = Words(_plain(html + _TAG.sub(NODE_BREAK, html)))
    certain, likely = clocks.find(words, now)
    return bool(certain or likely.keys() - {"time"} or phrases.find(words))


def _mark(version: str, text: str, targets: list[str], now: datetime) -> str:
    words = Words(_plain(text))
    certain, likely = clocks.find(words, now)
    certain += phrases.find(words)
    links = stable_targets(targets, now)
    if not (certain or likely):
        return make_mark(version, [_squeezed(words.text) + _squeezed(links)])
    # A time that agrees with `now` may be a clock, or content that does so by chance.
    choices = product(*(((), edits) for edits in likely.values()))
    texts = (_edited(words.text, chain(certain, *choice)) for choice in choices)
    return make_mark(version, (_squeezed(each) + _squeezed(links) for each in texts))


def _plain(text: str) -> str:
    if not text.isascii():
        for character in _SPACES:
            text = text.replace(character, " ")
        for character in _INVISIBLE:
            text = text.replace(character, "")
    return text


def _edited(text: str, edits: Iterable[Edit]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, replacement in sorted(edits):
        if start >= done:
            parts += text[done:start], replacement
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _squeezed(text: str) -> bytes:
    return text.encode(errors="replace").translate(None, _WHITESPACE)
