"""What the caller of a job wants of a document. This runs in the process of `text_process.py`."""

import contextlib
import signal
from collections.abc import Iterator, Sequence
from dataclasses import replace

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler_project.extract.main_content import main_content
from crawler_project.extract.markdown.normalize import normalize
from crawler_project.extract.text import extract_text
from crawler_project.model.job import Content
from crawler_project.model.text import Document, Extracted
from crawler_project.rules import urls
from crawler_project.rules.documents import SELECTOR_TIME_LIMIT

_NOT_CONTENT = "script, style, noscript, template, link, meta"
# A long base URL, repeated in each link, could make a small page huge. Later links stay relative.
_MOST_URL_TEXT = 10_000_000


def extract_content(document: Document, content: Content) -> Extracted:
    if document.kind != "html":
        return extract_text(document)
    if content.has_selectors:
        document = replace(document, body=_selected(document.body, content))
    if content.include_tags:  # the caller has said what the content is, so nothing is added
        document = replace(document, title=None)
    document.is_whole = bool(content.include_tags) or not content.main_only
    result = extract_text(document)
    if "html" in content.formats:
        result.html = _clean_html(document)
    return result


def _parse(body: bytes) -> LexborHTMLParser:
    return LexborHTMLParser(body, options=LexborDocumentOptions.WO_EVENTS)


def _selected(body: bytes, content: Content) -> bytes:
    """Return the page with only what the selectors leave. Its head stays, for the metadata."""
    tree = _parse(body)
    if tree.body is None:
        return body
    with _time_limit():
        included, excluded = (
            _matches(tree.body, each) for each in (content.include_tags, content.exclude_tags)
        )
    removed = {node.mem_id for node in excluded}
    if tree.body.mem_id in removed:
        kept = []
    else:
        for node in excluded:
            node.decompose(recursive=False)
        if not content.include_tags:
            return (tree.html or "").encode(errors="replace")
        kept = list(_outermost(tree.body, {node.mem_id for node in included}))
    head = (tree.head and tree.head.html) or ""
    root = (tree.html or "").partition("<head")[0]  # the `html` tag has the language
    return (root + head + "<body>" + "\n".join(map(_on_its_own, kept))).encode(errors="replace")


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """A match cannot be interrupted, so the signal ends this process, and the worker goes on."""
    signal.setitimer(signal.ITIMER_PROF, SELECTOR_TIME_LIMIT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _matches(body: LexborNode, selectors: Sequence[str]) -> list[LexborNode]:
    """Return each element once. The whole document stands for its body."""
    root = body.parent or body
    found = (node for selector in selectors for node in root.css(selector))
    in_body = (body if node.tag == "html" else node for node in found if node.tag != "head")
    return list({node.mem_id: node for node in in_body}.values())


def _outermost(root: LexborNode, wanted: set[int]) -> Iterator[LexborNode]:
    """Yield the wanted elements that are in no other, in the page's order."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.mem_id in wanted:
            yield node
        else:
            pending += reversed([child for child in node.iter() if child.is_element_node])


def _on_its_own(node: LexborNode) -> str:
    """Return an element's markup as a block. A parser drops a table's parts outside a table."""
    wrapper = "table" if node.tag in ("tr", "td", "th", "thead", "tbody", "tfoot") else "div"
    return f"<{wrapper}>{node.html}</{wrapper}>"


def _clean_html(document: Document) -> str:
    """Return the content without scripts and styles, and with absolute links."""
    tree = _parse(document.body)
    declared = tree.css_first("base[href]:not(svg *)")
    base = (declared and urls.parse(declared.attrs.sget("href"), document.url)) or document.url
    root = tree.body
    if not document.is_whole:
        normalize(tree, lambda note: None)  # the Markdown has had the same notes
        root = main_content(tree)
    if root is None:
        return ""
    for node in root.css(_NOT_CONTENT):
        node.decompose(recursive=False)
    room = _MOST_URL_TEXT
    for name in ("href", "src"):
        for node in root.css(f"[{name}]"):
            if room > 0 and (url := urls.parse(node.attrs.sget(name), base)):
                node.attrs[name], room = url, room - len(url)
    return root.html or ""
