"""What a crawl with `--warc` asks for, so that its archive can be replayed."""

from crawler_project.model.http import Capture
from crawler_project.model.task import Task
from crawler_project.rules import rounds, urls

# The content codings that replay tools undo.
CODINGS = ("gzip", "deflate")
ACCEPT_ENCODING = ", ".join(CODINGS)


def folder_mark(folder: str) -> str:
    """Return what stands for an archive's folder in a record."""
    return urls.fingerprint(folder)[:3].hex()


def original(task: Task, folder: str | None) -> Capture | None:
    """Return the response in this archive that a 304 for the task would confirm."""
    before = task.before
    if not (folder and before and before.url == task.url):
        return None
    capture = rounds.capture_of(before)
    return capture if capture and capture.folder == folder_mark(folder) else None


def replayable_headers(headers: dict[str, str], task: Task, folder: str | None) -> dict[str, str]:
    """Return the crawl's headers, without the conditions if the archive lacks the page."""
    if not (folder and task.before) or original(task, folder):
        return headers
    return {name: value for name, value in headers.items() if name not in rounds.CONDITIONS}
