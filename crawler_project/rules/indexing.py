"""Which records belong in a sitemap for search engines."""

from crawler_project.model.http import HTML_TYPES
from crawler_project.model.record import Record
from crawler_project.rules.scope import Scope


def is_page(record: Record) -> bool:
    """Whether a GET gave HTML. Many servers also answer so for a missing image or sitemap."""
    if not (record.ok and record.content_type in HTML_TYPES) or record.status in (204, 205, 206):
        return False
    is_sitemap = record.sitemap and record.url.partition("?")[0].endswith((".xml", ".gz"))
    is_get = (record.request or {}).get("method", "GET") == "GET"
    return is_get and not (is_sitemap or record.role == "asset")


def why_not_indexable(page: Record, scope: Scope) -> str:
    """Return why a page is left out, in words that follow a count; or an empty text."""
    if not scope.is_own(page.url):
        return "outside the scope"
    if page.noindex:
        return "with noindex"
    if page.other_canonical:
        return "with another canonical URL"
    return "that refresh to another URL" if page.refresh_to else ""
