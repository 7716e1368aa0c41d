"""What a page says about itself: its description, language, author and date."""

import re
from dataclasses import dataclass
from itertools import chain

from selectolax.lexbor import LexborHTMLParser

from crawler_project.extract.metadata.authors import read_author
from crawler_project.extract.metadata.published import read_published
from crawler_project.extract.metadata.sources import Sources, one_line

MAX_DESCRIPTION_LENGTH = 1000

_DESCRIPTIONS = ("description", "og:description", "twitter:description", "dc.description")
_LANGUAGES = ("content-language", "dc.language", "citation_language", "language", "og:locale")
_LANGUAGE_TAG = re.compile(
    r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?((?:-[a-z0-9]{1,8}){0,3})"
)
_NO_LANGUAGE = ("und", "zxx", "mul", "xx")


@dataclass(slots=True)
class Metadata:
    description: str | None = None
    # A BCP 47 tag.
    language: str | None = None
    # Several are joined by "; ".
    author: str | None = None
    # ISO 8601: a date, or a date and time. A citation may have only a year, or a year and month.
    published: str | None = None


def read_metadata(tree: LexborHTMLParser, content_language: str = "") -> Metadata:
    """`content_language` is the response's header. The tree is left as it is."""
    sources = Sources(tree)
    language = _language(sources, content_language)
    return Metadata(
        _description(sources), language, read_author(sources), read_published(sources, language)
    )


def _description(sources: Sources) -> str | None:
    found = chain(sources.meta(*_DESCRIPTIONS), sources.texts("description"))
    return next(filter(None, (one_line(each, MAX_DESCRIPTION_LENGTH) for each in found)), None)


def _language(sources: Sources, header: str) -> str | None:
    root, body = sources.tree.root, sources.tree.body
    attributes = [
        node.attributes.get(name) or ""
        for node in (root, body)
        if node
        for name in ("lang", "xml:lang")
    ]
    found = chain(attributes, sources.meta(*_LANGUAGES), sources.texts("inLanguage"), [header])
    return next(filter(None, map(_language_tag, found)), None)


def _language_tag(written: str) -> str | None:
    """Return the first tag of a list, in its usual spelling. A locale's name is taken too."""
    first = re.split("[,;.@]", written[:100])[0].strip().lower().replace("_", "-")
    parts = _LANGUAGE_TAG.fullmatch(first)
    if parts is None or parts[1] in _NO_LANGUAGE:
        return None
    language, script, region, rest = parts.groups("")
    return "-".join(filter(None, (language, script.title(), region.upper()))) + rest
