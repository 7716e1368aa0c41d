"""The files that a worker writes itself, each complete before its page is committed."""

import contextlib
import threading
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from crawler_project.errors import CrawlError, printable
from crawler_project.model.http import Capture, Fetch, Reply
from crawler_project.model.record import Record
from crawler_project.model.text import Document, Extracted
from crawler_project.outputs.folders import check_files, writing_to
from crawler_project.outputs.markdown import ForeignFile, MarkdownFile
from crawler_project.processing.page import PageContext
from crawler_project.processing.text import should_have_text
from crawler_project.rules import credentials, rounds, urls
from crawler_project.rules.archive import folder_mark
from crawler_project.rules.crawl import Rules

if TYPE_CHECKING:
    from crawler_project.outputs.warc import Archive


def _without_secrets(fetch: Fetch, reply: Reply) -> tuple[Fetch, Reply]:
    sent = [(k, "***" if credentials.may_carry_token(k) else v) for k, v in fetch.headers]
    headers = [
        (k, credentials.without_value(v) if k.lower() == "set-cookie" else v)
        for k, v in reply.headers
    ]
    return replace(fetch, headers=sent), replace(reply, headers=headers)


def _has_no_text(record: Record, extracted: Extracted | None) -> bool:
    """Whether that is certain. It is not in an outage."""
    if record.ok:
        return record.status != 304 and not (extracted and extracted.may_work_later)
    # Another spelling of the URL has the same file.
    target = record.redirect_to or ""
    is_same_page = urls.is_http(target) and urls.identity(target) == urls.identity(record.url)
    return rounds.is_gone(record) and not is_same_page


class WorkerFiles:
    """Follows the crawl's options as they change. Safe to share between threads."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._lock = threading.Lock()
        self._folders: set[str] = set()
        self._archives: dict[tuple[str, int, frozenset[str]], Archive] = {}

    def archive(self, rules: Rules, fetch: Fetch, reply: Reply) -> Capture | None:
        options = rules.options
        if not options.warc or (rules.has_credentials and credentials.renews_token(fetch)):
            return None
        key = options.warc, options.warc_size, rules.secret_headers
        with writing_to(options.warc):
            with self._lock:
                if key not in self._archives:
                    check_files(options)
                    from crawler_project.outputs.warc import Archive

                    self._archives[key] = Archive(
                        Path(options.warc), self._worker, options.warc_size, secret_headers=key[2]
                    )
            if rules.has_credentials:
                fetch, reply = _without_secrets(fetch, reply)
            capture = self._archives[key].write(fetch, reply)
        return capture and capture._replace(folder=folder_mark(options.warc))

    def _file_of(self, context: PageContext) -> MarkdownFile | None:
        folder = context.rules.options.markdown
        if not (folder and context.wants_text):
            return None
        if folder not in self._folders:
            check_files(context.rules.options)
            self._folders.add(folder)
        return MarkdownFile(Path(folder), context.task.url)

    def check_markdown(self, context: PageContext) -> None:
        """Before the request: have the page fetched in full if its file is missing or differs."""
        before = context.before
        if before and context.rules.options.markdown and should_have_text(before):
            # A disk error is reported when the file is written.
            context.is_conditional = False
            with contextlib.suppress(OSError, CrawlError):
                file = self._file_of(context)
                context.is_conditional = not file or file.is_as_recorded(before)

    def add_earlier_text(self, context: PageContext, document: Document) -> None:
        """Let the file of a page whose last record has no marks show whether it has changed."""
        before = context.before and rounds.last_good(context.before)
        if not (before and before.ok) or before.text_mark or before.markdown_digest:
            return
        with writing_to(context.rules.options.markdown):
            if (file := self._file_of(context)) and (text := file.text()):
                document.earlier = text, datetime.fromisoformat(before.fetched_at)

    def mirror(self, context: PageContext) -> None:
        """Write, keep or delete the page's Markdown file."""
        record = context.record
        if not (record and (file := self._file_of(context))):
            return
        before, extracted = context.before and rounds.last_good(context.before), context.extracted
        with writing_to(context.rules.options.markdown):
            if context.lease.deaths:
                file.remove_leftovers()
            if before and before.markdown and (record.error or "").startswith("render:"):
                file.keep(record, before)  # this text is that of the page without its scripts
            elif extracted and extracted.text is not None:
                try:
                    file.write(record, extracted, before)
                except ForeignFile:
                    context.warn("foreign-file", printable(file.name))
            elif context.task.method == "GET" and _has_no_text(record, extracted):
                file.delete()
            elif before:
                file.keep(record, before)

    def close(self) -> None:
        for archive in self._archives.values():
            archive.close()
