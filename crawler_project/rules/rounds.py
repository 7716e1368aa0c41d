"""Crawling again: conditional requests, and what changed since the previous round."""

from dataclasses import replace
from itertools import zip_longest

from crawler_project.model.http import Capture, Reply
from crawler_project.model.record import TEXT_FIELDS, Record
from crawler_project.model.task import Task
from crawler_project.rules import tasks
from crawler_project.rules.changes import comparable, same_mark

CONDITIONS = ("If-None-Match", "If-Modified-Since")
_COMPARED = (
    "status",
    "content_type",
    "size",
    "sha256",
    "title",
    "fetched_at",
    "data",
    "selectors",
    "page_mark",
    "text_mark",
    "text_digest",
)
# In bytes.
_TOKEN_SLACK = 10


def as_before(record: Record) -> Record:
    return replace(record, request=None, task_id=None, remade=None)


def task_for(record: Record) -> Task:
    """Return a task that makes a record's request again, and compares the answer with it."""
    task = Task(record.url, record.depth, record.referrer, sitemap=bool(record.sitemap))
    task.before = as_before(record)
    if record.request is not None:
        task.request, task.replaces = record.request, True
        task.id = record.task_id or tasks.id_of(Task(record.url))
    return task


def validators(reply: Reply, reading_mark: str) -> list[str] | None:
    """Return the ETag, Last-Modified and the mark; then the capture, if the reply was archived."""
    etag = reply.header("etag")
    # A server that gets both looks only at the ETag (RFC 9110, 13.1.3).
    modified = "" if etag else reply.header("last-modified")
    return [etag, modified, reading_mark, *(reply.capture or ())] if etag or modified else None


def capture_of(record: Record) -> Capture | None:
    """Return where the body that the record describes was archived."""
    fields = (record.validators or [])[3:]
    return Capture(*fields) if fields else None


def conditions(before: Record, reading_mark: str) -> dict[str, str]:
    """Return the headers that ask for the page only if it has changed."""
    if not (before.ok and before.validators):
        return {}
    etag, modified, mark = before.validators[:3]
    if mark != reading_mark:
        return {}
    return {"If-None-Match": etag} if etag else {"If-Modified-Since": modified}


def confirmed(before: Record, now: Record) -> Record:
    """Return the record for a 304: what was known of the page, with the new request's facts."""
    return replace(
        last_good(before),
        status=304,
        fetched_at=now.fetched_at,
        attempts=now.attempts,
        worker=now.worker,
    )


def is_gone(record: Record) -> bool:
    """Whether the site says that the URL has no page, for good.

    Any other failure may be an outage, and so may a temporary redirect.
    """
    has_moved = record.status in (301, 308) and record.redirect_to is not None
    return not record.download_error and (record.status in (404, 410) or has_moved)


def last_good(record: Record) -> Record:
    """Return the record from before the page's outage; without one, the record itself."""
    if record.last_good is None:
        return record
    return replace(record, error=None, redirect_to=None, last_good=None, **record.last_good)


def carry_through_outage(before: Record, now: Record) -> None:
    """Let the record of a page that fails keep its text, its file, and what `change` compares."""
    good = last_good(before)
    if good.ok and not (now.ok or is_gone(now)):
        now.last_good = {name: v for name in _COMPARED if (v := getattr(good, name)) is not None}
        now.markdown, now.markdown_digest = good.markdown, good.markdown_digest
        for name in TEXT_FIELDS if now.with_text and good.with_text else ():
            setattr(now, name, getattr(good, name))
        now.duplicate_of = None


def change(before: Record | None, now: Record, seems_same: bool = False) -> str:
    """`seems_same` stands in for the marks of the content, if none can be compared."""
    if before is None:
        return "new"
    good = last_good(before)
    if now.ok and good.ok:
        return "same" if _is_same_page(good, now, seems_same) else "changed"
    if now.ok and before.redirect_to is None:
        return "new"
    if now.status in (404, 410) and (good.ok or before.redirect_to):
        return "gone"
    alike = (now.status, now.redirect_to, now.ok) == (before.status, before.redirect_to, before.ok)
    return "same" if alike else "changed"


def has_same_body(before: Record, now: Record) -> bool:
    if now.sha256 and before.sha256:
        return now.sha256 == before.sha256
    return now.size == before.size  # a file that was only checked has no hash


def compare_marks(before: Record, now: Record) -> bool | None:
    """Return whether the main content is the same, or None if no marks can be compared."""
    for old, new in (before.text_mark, now.text_mark), (before.page_mark, now.page_mark):
        if old and new and comparable(old, new):
            return same_mark(old, new)
    return None


def may_differ_by_tokens(before: Record, now: Record) -> bool:
    """Whether the sizes are as close as those of two answers that have other tokens."""
    return abs((now.size or 0) - (before.size or 0)) <= _TOKEN_SLACK


def _is_same_page(before: Record, now: Record, seems_same: bool) -> bool:
    if has_same_body(before, now):
        return True
    if before.title != now.title or not _has_same_fields(before, now):
        return False
    is_same = compare_marks(before, now)
    return seems_same if is_same is None else is_same


def _has_same_fields(before: Record, now: Record) -> bool:
    """Only a field that both records have, from the same selector, says anything."""
    old, new = before.data or {}, now.data or {}
    old_selectors = dict(zip(old, before.selectors or (), strict=False))
    return all(
        _without_spaces(old[name]) == _without_spaces(new[name])
        for name, selector in zip_longest(new, now.selectors or ())
        if name in old and old_selectors.get(name, selector) == selector
    )


def _without_spaces(value: str | list[str] | None) -> list[str]:
    values = [value] if isinstance(value, str) else value or []
    return ["".join(each.split()) for each in values]
