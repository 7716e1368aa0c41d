"""Whether a host lets the crawl in. lua/includes/access.lua adds up each host's pages."""

import re
from urllib.parse import parse_qsl, urlencode

from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.rules import urls

# A host is not said to give one answer for all URLs before this many more agree than differ.
SAME_PAGES = 8

_REFUSALS = (401, 403)
_CHALLENGE_TITLE = re.compile(
    r"(?:just a moment|one moment, please|checking your browser|access denied|attention required"
    r"|are you a (?:human|robot)|verify(?:ing)? (?:that )?you are (?:a )?human|bot verification"
    r"|human verification|robot check|security check|captcha|pardon our interruption"
    r"|making sure you.re not a bot)\W*(?:$|[|-] )",
    re.IGNORECASE,
)
_WALL_URL = re.compile(
    r"log[-_]?[io]n|sign[-_]?in|auth|sso|session|account|consent|captcha|challenge|verif|block",
    re.IGNORECASE,
)


def mark_of(task: Task, record: Record) -> str:
    """Return "KIND SIGNATURE", or an empty text for a record that shows nothing.

    The kind is refused, redirect or page. Equal signatures mean the same answer, and "-"
    equals none.
    """
    if record.status in _REFUSALS or _CHALLENGE_TITLE.match(record.title or ""):
        return "refused -"
    if task.method != "GET" or "dont_filter" in (task.request or ()):
        return "page -" if record.ok else ""  # one URL may be asked for again and again
    if target := record.redirect_to:
        return f"redirect {urls.fingerprint(_without_return_address(target, task.url))[:4].hex()}"
    if not record.ok or (
        task.chain and _without_return_address(task.url, task.chain[-1]) != task.url
    ):
        return ""  # a wall that a redirect led to is counted with that redirect
    is_page = record.size and record.sha256 and record.content_type == "text/html"
    return f"page {str(record.sha256)[:8] if is_page else '-'}"


def _without_return_address(target: str, source: str) -> str:
    """Return the URL of a login or the like without parameters that name `source`."""
    location, _, query = target.partition("?")
    if not (query and _WALL_URL.search(location)):
        return target
    path = source.partition("?")[0].removeprefix(urls.origin_of(source))
    pairs = parse_qsl(query)
    kept = [pair for pair in pairs if path not in pair[1]]
    return target if kept == pairs else f"{location}?{urlencode(kept)}"
