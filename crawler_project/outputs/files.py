"""The files that a worker writes itself, each complete before its page is committed."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crawler_project.errors import CrawlError, printable, require
from crawler_project.model.http import Capture, Fetch, Reply
from crawler_project.options import Options
from crawler_project.processing.page import PageContext
from crawler_project.rules import credentials
from crawler_project.rules.archive import folder_mark
from crawler_project.rules.crawl import Rules

if TYPE_CHECKING:
    from crawler_project.outputs.markdown import MarkdownFolder
    from crawler_project.outputs.warc import Archive


@contextlib.contextmanager
def _writing_to(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrawlError(f"Cannot write to {printable(folder)}: {error.strerror}.") from None


def check_files(options: Options) -> None:
    """Raise CrawlError now, rather than at the first page, if the files cannot be written."""
    if options.render != "never":
        require("playwright", "render", "--render")
    for folder, module, extra in (
        (options.markdown, "markdownify", "markdown"),
        (options.warc, "warcio", "warc"),
    ):
        if folder:
            require(module, extra, f"--{extra}")
            with _writing_to(folder):
                Path(folder).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()


def _without_secrets(fetch: Fetch, reply: Reply) -> tuple[Fetch, Reply]:
    sent = [(k, "***" if credentials.may_carry_token(k) else v) for k, v in fetch.headers]
    headers = [
        (k, credentials.without_value(v) if k.lower() == "set-cookie" else v)
        for k, v in reply.headers
    ]
    return replace(fetch, headers=sent), replace(reply, headers=headers)


class WorkerFiles:
    """Follows the crawl's options as they change. Safe to share between threads."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._lock = threading.Lock()
        self._folders: dict[str, MarkdownFolder] = {}
        self._archives: dict[tuple[str, int, frozenset[str]], Archive] = {}

    def archive(self, rules: Rules, fetch: Fetch, reply: Reply) -> Capture | None:
        options = rules.options
        if not options.warc or (rules.has_credentials and credentials.renews_token(fetch)):
            return None
        key = options.warc, options.warc_size, rules.secret_headers
        with _writing_to(options.warc):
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

    def write_markdown(self, context: PageContext) -> None:
        options = context.rules.options
        if not (options.markdown and context.page and context.record and context.is_inside):
            return
        with _writing_to(options.markdown):
            if options.markdown not in self._folders:
                check_files(options)
                from crawler_project.outputs.markdown import MarkdownFolder

                self._folders[options.markdown] = MarkdownFolder(Path(options.markdown))
            simplified = self._folders[options.markdown].write(
                context.task.url, context.page.html, context.record.title, options.memory
            )
        if simplified:
            context.note_simplified(simplified)

    def close(self) -> None:
        for archive in self._archives.values():
            archive.close()
