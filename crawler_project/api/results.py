"""From a job's records to what its caller gets: documents, errors, and pages of them."""

import http.client
import re
from collections.abc import Iterator, Mapping
from typing import Any

from crawler_project.api.limits import ANSWER_SIZE, MAX_PAGE_SIZE
from crawler_project.api.plans import PRIVATE_ADDRESS
from crawler_project.api.refusal import bad_request
from crawler_project.api.responses import Document, JobErrors, Metadata, PageError
from crawler_project.frontier import codec, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.model.job import Job
from crawler_project.model.record import Record
from crawler_project.rules import urls

_POSITION = re.compile(r"\d{1,15}-\d{1,15}", re.ASCII)
_FLAG = re.compile(r" \(--[a-z-]+\)")
# The records' own messages would name a flag, or tell a stranger an internal address.
_MESSAGES = {
    "blocked-address": PRIVATE_ADDRESS,
    "too-large": f"The response is larger than {MAX_PAGE_SIZE >> 20} MiB.",
}


class Cursor:
    """How far each shard's records have been read.

    Records are only ever appended, so reading on from here misses and repeats none.
    """

    def __init__(self, crawl: Crawl, text: str = "") -> None:
        self._shards = crawl.shards
        self._positions = text.split(".") if text else [streams.START] * len(self._shards)
        is_valid = all(map(_POSITION.fullmatch, self._positions))
        if not is_valid or len(self._positions) != len(self._shards):
            raise bad_request("cursor: it is not from this job's `next`.")

    def __str__(self) -> str:
        return ".".join(self._positions)

    def __iter__(self) -> Iterator[Record]:
        """Yield the records that are there by now. Each is passed when the next is asked for."""
        for number, shard in enumerate(self._shards):
            while entries := streams.read(shard, "records", self._positions[number]):
                for position, data in entries:
                    yield codec.unpack_record(data)  # one at a time, because they can be large
                    self._positions[number] = position


def next_documents(cursor: Cursor, written: Mapping[str, str]) -> tuple[list[Document], bool]:
    """Return as many documents as fit in an answer, and whether another is ready."""
    documents: list[Document] = []
    room = ANSWER_SIZE
    for record in cursor:
        if record.result is not None:
            document = document_of(record, record.result, written)
            room -= len(document.to_json())
            if room < 0 and documents:
                return documents, True
            documents.append(document)
    return documents, False


def document_of(record: Record, result: Mapping[str, Any], written: Mapping[str, str]) -> Document:
    tags, status = result["meta"], record.status or 0
    metadata = Metadata(
        source_url=written.get(result["source"], result["source"]),
        url=record.url,
        status_code=status,
        error=None if record.ok else _status_text(status),
        content_type=record.content_type,
        title=record.title,
        description=record.description,
        language=record.language,
        author=record.author,
        published_time=record.published,
        modified_time=tags.get("article:modified_time"),
        canonical=record.canonical,
        keywords=tags.get("keywords"),
        robots=tags.get("robots"),
        og_title=tags.get("og:title"),
        og_description=tags.get("og:description"),
        og_url=tags.get("og:url"),
        og_image=tags.get("og:image"),
        og_site_name=tags.get("og:site_name"),
        og_locale=tags.get("og:locale"),
    )
    return Document(
        markdown=record.text,
        html=result.get("html"),
        raw_html=result.get("rawHtml"),
        links=result.get("links"),
        metadata=metadata,
        warning=record.text_error and _FLAG.sub("", record.text_error),
    )


def _status_text(status: int) -> str:
    return f"HTTP {status} {http.client.responses.get(status, '')}".rstrip()


def error_of(record: Record, job: Job) -> PageError | None:
    """Return why the URL gave no page, unless it was not meant to give one."""
    if record.result is not None or record.sitemap:
        return None
    if error := record.error or record.text_error:
        code = error.partition(":")[0]
        message = _MESSAGES.get(code) or _FLAG.sub("", error)
    elif record.redirect_to:
        if urls.is_http(record.redirect_to):
            return None
        code, message = "redirects", "It redirects to a URL that is not http or https."
    elif not record.ok:
        code, message = f"http-{record.status}", _status_text(record.status or 0)
    elif job.names_its_pages:
        code, message = "unsupported-type", f"There is no text in {record.content_type or 'it'}."
    else:
        return None
    return PageError(
        id=urls.fingerprint(record.url).hex(),
        timestamp=record.fetched_at,
        url=record.url,
        code=code.upper().replace("-", "_"),
        error=message,
    )


def is_disallowed(record: Record) -> bool:
    """Whether robots.txt forbids the URL. One that could not be fetched is an error instead."""
    error = record.error or ""
    return error.startswith("robots:") and "could not be fetched" not in error


def errors_of(crawl: Crawl, job: Job) -> JobErrors:
    found = JobErrors(errors=[], robots_blocked=[])
    for record in Cursor(crawl):
        if error := error_of(record, job):
            if is_disallowed(record):
                found.robots_blocked.append(record.url)
            else:
                found.errors.append(error)
    return found
