"""`--text` and `--markdown`: from a response to a document, and from its text to the record."""

from datetime import datetime

from crawler_project.extract.page import Page, is_html, media_type
from crawler_project.model.http import HTML_TYPES, Reply
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.text import Document, Extracted, Kind
from crawler_project.options import Options
from crawler_project.rules.documents import kind_of_file, starts_like_pdf


def kind_of(task: Task, reply: Reply, start: bytes) -> Kind | None:
    """Return what a good reply's body is, if it has text."""
    content_type = reply.header("content-type")
    if is_html(content_type, start) and not starts_like_pdf(start):
        return "html"
    return None if task.sitemap else kind_of_file(task.url, media_type(content_type), start)


def should_have_text(record: Record) -> bool:
    """Whether the page has text, as far as a record that may have been made without it tells."""
    if record.text_mark or record.text_error:
        return bool(record.text_mark)
    kind = record.content_type or ""
    return kind in HTML_TYPES or bool(not record.sitemap and kind_of_file(record.url, kind, b""))


def document_of(
    kind: Kind, url: str, reply: Reply, page: Page | None, record: Record, options: Options
) -> Document:
    return Document(
        kind,
        url,
        page.html.encode(errors="replace") if page else reply.body,
        datetime.fromisoformat(record.fetched_at),
        page.title if page else None,
        reply.header("content-type"),
        reply.header("content-language"),
        options.memory,
    )


def fill_in(record: Record, extracted: Extracted) -> None:
    record.title = extracted.title or record.title
    record.text_mark, record.text_error = extracted.mark, extracted.error
    if extracted.may_work_later:
        record.validators = None  # a 304 would leave it without text
    if record.with_text:
        record.text, record.description = extracted.text, extracted.description
        record.language, record.author = extracted.language, extracted.author
        record.published = extracted.published
        record.text_digest = None if record.noindex else extracted.digest
