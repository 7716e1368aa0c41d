"""Which of a page's own requests the crawl makes, with what, and which answers it keeps."""

import re

from crawler_project.model.browser import BrowserRequest
from crawler_project.model.http import Reply
from crawler_project.rules import urls
from crawler_project.rules.crawl import Rules
from crawler_project.rules.domains import domain_of

MAX_REQUESTS = 1000
# The seconds for which a worker keeps a shared file.
KEPT_FOR = 3600

_DATA = frozenset({"XHR", "Fetch", "Preflight"})
_CONTENT = _DATA | {"Document", "Script", "WebSocket"}
_FILES = frozenset({"Script", "Stylesheet", "Image", "Font"})
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_MAX_AGE = re.compile(r"\bmax-age=(\d{1,9})")


def is_wanted(request: BrowserRequest, rules: Rules) -> bool:
    """Beacons, media and prefetches change no text or link. Pictures and fonts are for archives."""
    if request.kind in ("Image", "Font"):
        return bool(rules.options.warc) and not rules.options.assets
    if request.kind == "Other":  # a worker's script, or a hint
        return not any(name.lower() in ("sec-purpose", "purpose") for name, _ in request.headers)
    return request.kind in _CONTENT or request.kind == "Stylesheet"


def refusal(request: BrowserRequest, rules: Rules) -> str:
    """Return why a wanted request is not made, or an empty text."""
    if not urls.is_http(request.url):
        return "scheme"
    # A script may POST, because many read their data that way. A form is never submitted.
    is_query = request.method == "POST" and request.kind in _DATA
    if not (is_query or request.method in _READING_METHODS):
        return "method"
    if rules.is_unsafe(request.url):
        return "unsafe"
    return "exclude" if rules.is_excluded(request.url) else ""


def is_same_site(url: str, other: str) -> bool:
    return domain_of(urls.hostname_of(url)) == domain_of(urls.hostname_of(other))


def gets_credentials(request: BrowserRequest, rules: Rules) -> bool:
    """A frame of another site, such as an advertisement, cannot act with the crawl's session."""
    asked_by = request.asked_by
    return urls.is_http(asked_by) and (
        is_same_site(request.url, asked_by) or rules.scope.is_seeded(asked_by)
    )


def is_own_data(request: BrowserRequest, page_url: str) -> bool:
    return request.kind in _DATA and is_same_site(request.url, page_url)


def forbids_scripts(reply: Reply) -> bool:
    """Whether the page is in a sandbox without scripts, as uploaded files often are."""
    policies = ";".join(reply.values("content-security-policy")).lower()
    directives = (each.split() for each in re.split("[;,]", policies))
    return any(words[:1] == ["sandbox"] and "allow-scripts" not in words for words in directives)


def brings_content(request: BrowserRequest) -> bool:
    """Whether the page may lack text or links without it."""
    return request.kind in _CONTENT


def may_be_shared(request: BrowserRequest) -> bool:
    names = {name.lower() for name, _ in request.headers}
    return request.method == "GET" and request.kind != "WebSocket" and "range" not in names


def is_file(request: BrowserRequest) -> bool:
    return request.kind in _FILES


def kept_for(request: BrowserRequest, reply: Reply) -> int:
    """Return the seconds for which other pages get this answer.

    A script or style sheet is kept unless its server forbids that. Data is kept only if its
    server says for how long.
    """
    control = ",".join(reply.values("cache-control")).lower()
    if reply.status not in (200, 301, 302, 307, 308, 404, 410) or "no-store" in control:
        return 0
    if is_file(request) and reply.status not in (302, 307):
        return KEPT_FOR
    varies = {name.strip() for name in ",".join(reply.values("vary")).lower().split(",")}
    if "no-cache" in control or varies - {"", "accept-encoding", "origin"}:
        return 0
    return min(int(match[1]), KEPT_FOR) if (match := _MAX_AGE.search(control)) else 0
