"""Checking that a worker can write its folders. `crawler run` does that before it starts one."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from crawler_project.errors import CrawlError, printable, require
from crawler_project.options import Options


@contextlib.contextmanager
def writing_to(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrawlError(f"Cannot write to {printable(folder)}: {error.strerror}.") from None


def check_files(options: Options) -> None:
    """Raise CrawlError now, rather than at the first page, if the files cannot be written."""
    if options.render != "never":
        require("playwright", "render", "--render")
    if options.warc:
        require("warcio", "warc", "--warc")
    for folder in filter(None, (options.markdown, options.warc)):
        with writing_to(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
