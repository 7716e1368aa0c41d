"""What a page says about itself: its description, language, author and date."""

from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser


@dataclass(slots=True)
class Metadata:
    description: str | None = None
    # A BCP 47 tag.
    language: str | None = None
    # Several are joined by "; ".
    author: str | None = None
    # ISO 8601: a date, or a date and time.
    published: str | None = None


def read_metadata(tree: LexborHTMLParser, content_language: str = "") -> Metadata:
    """`content_language` is the response's header. The tree is left as it is."""
    metas = {
        (node.attrs.get("name") or node.attrs.get("property") or "").lower(): " ".join(
            (node.attrs.get("content") or "").split()
        )[:1000]
        for node in tree.tags("meta")
    }
    return Metadata(
        metas.get("description") or metas.get("og:description") or None,
        (tree.root.attrs.get("lang") if tree.root else None) or content_language or None,
        metas.get("author") or None,
        metas.get("article:published_time") or None,
    )
