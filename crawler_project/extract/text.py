"""A document's text and metadata. This runs in the process of `text_process.py`."""

import hashlib
import re
from html import unescape

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_encoding, to_unicode

from crawler_project.extract.earlier_text import is_same_text
from crawler_project.extract.markdown import page_markdown
from crawler_project.extract.marks import text_mark
from crawler_project.extract.metadata import read_metadata
from crawler_project.model.text import Document, Extracted
from crawler_project.options import Options
from crawler_project.rules.documents import MAX_TEXT_LENGTH

# The converter takes about this many bytes for each tag.
_TAG_SIZE = 1280
_MAX_VALUE_LENGTH = 1000
# Pages with fewer characters, such as "No results", are alike without being copies.
_SHORTEST_DUPLICATE = 50
_MARKUP = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|template)\b.*?(?:</\1[^>]*>|\Z)|[a-z/!][^>]*+>?)",
    re.IGNORECASE | re.DOTALL,
)
_SPACES = re.compile(r"\s{2,}")
# XML and some databases cannot hold these, and a terminal would obey some.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LINE_END = re.compile("\r\n?|[\x0b\x0c\x85]")
_TARGET = re.compile(r"\]\((?:[^()\s]|\([^()\s]*+\))*+")
_IMAGE_NAME = re.compile(r"!\[[^\[\]]*+\]\((?:[^/()\s]*+/)*+([^/()\s]*+)")
_HEADING = re.compile(r"\s*# +(\S.*)")


def extract_text(document: Document) -> Extracted:
    result = {"html": _read_html, "pdf": _read_pdf, "plain": _read_plain}[document.kind](document)
    for name in ("title", "description", "language", "author", "published"):
        words = _without_controls((getattr(result, name) or "")[: 4 * _MAX_VALUE_LENGTH]).split()
        setattr(result, name, " ".join(words)[:_MAX_VALUE_LENGTH] or None)
    if result.text:
        if len(result.text) > MAX_TEXT_LENGTH:
            result.error = f"too-long: the text is cut at {MAX_TEXT_LENGTH:,} characters"
        text = result.text = _without_controls(result.text[:MAX_TEXT_LENGTH]).strip("\n")
        result.mark, result.digest = text_mark(text, document.fetched_at), text_digest(text)
        if document.earlier:
            result.is_like_earlier = is_same_text(*document.earlier, text, document.fetched_at)
    return result


def text_digest(text: str) -> str | None:
    """Return what is equal for copies of a text, or None if it is too short to tell.

    Links are left out, and images count by their names: relative ones resolve to other URLs
    in each copy.
    """
    words = "".join(_TARGET.sub("]", text).split())
    if len(words) < _SHORTEST_DUPLICATE:
        return None
    content = " ".join([words, *_IMAGE_NAME.findall(text)])
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _without_controls(text: str) -> str:
    return _CONTROLS.sub("", _LINE_END.sub("\n", text)) if _CONTROLS.search(text) else text


def _read_html(document: Document) -> Extracted:
    result, most_tags = Extracted(), max(document.memory, Options.memory) // _TAG_SIZE
    tree = LexborHTMLParser(document.body, options=LexborDocumentOptions.WO_EVENTS)
    try:
        found = read_metadata(tree, document.content_language)
        result.description, result.language = found.description, found.language
        result.author, result.published = found.author, found.published
        if document.body.count(b"<") <= most_tags:
            result.text = page_markdown(
                tree, document.url, document.title, result.simplified.append, document.is_whole
            )
            return result
        why = f"it has over {most_tags:,} tags (--memory)"
    except MemoryError:
        raise
    except Exception as error:  # the words are still worth having
        why = f"the converter raised {type(error).__name__}"
    result.simplified.append(f"its Markdown is plain text, as {why}")
    result.error = f"plain: all the page's words without their structure, as {why}"
    lines = _MARKUP.sub(" ", document.body.decode(errors="replace")).splitlines()
    result.text = unescape("\n".join(filter(None, (_SPACES.sub(" ", x).strip() for x in lines))))
    return result


def _read_pdf(document: Document) -> Extracted:
    from crawler_project.extract.pdf import read_pdf  # most crawls never need the library

    result = read_pdf(document.body)
    result.language = _language_of(document)
    return result


def _read_plain(document: Document) -> Extracted:
    encoding = html_encoding(document.content_type, document.body, url=document.url)
    text = to_unicode(document.body, encoding).removeprefix("\ufeff")
    if "\0" in text[:1024]:
        return Extracted(error="binary: the file is served as text, and is not")
    heading = _HEADING.match(text) if _is_markdown(document) else None
    return Extracted(text, title=heading[1] if heading else None, language=_language_of(document))


def _is_markdown(document: Document) -> bool:
    path = document.url.partition("?")[0].lower()
    return "markdown" in document.content_type.lower() or path.endswith((".md", ".markdown"))


def _language_of(document: Document) -> str | None:
    """A file has only its header, which is read by the same rule as a page's."""
    return read_metadata(LexborHTMLParser(""), document.content_language).language
