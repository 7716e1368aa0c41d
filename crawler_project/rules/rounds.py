"""Crawling again: conditional requests, and what changed since the previous round."""

from dataclasses import replace

from crawler_project.model.http import Capture, Reply
from crawler_project.model.record import Record

CONDITIONS = ("If-None-Match", "If-Modified-Since")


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
        before, status=304, fetched_at=now.fetched_at, attempts=now.attempts, worker=now.worker
    )


def change(before: Record | None, now: Record) -> str:
    if before is None or (now.ok and not before.ok and before.redirect_to is None):
        return "new"
    if now.ok and before.ok:
        # A file that was only checked has no hash.
        hashed = now.sha256 and before.sha256
        is_same = now.sha256 == before.sha256 if hashed else now.size == before.size
        return "same" if is_same else "changed"
    if now.status in (404, 410) and (before.ok or before.redirect_to):
        return "gone"
    alike = (now.status, now.redirect_to, now.ok) == (before.status, before.redirect_to, before.ok)
    return "same" if alike else "changed"
