"""What the process that extracts text is given, and what it returns."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from crawler_project.model.job import Content

Kind = Literal["html", "pdf", "plain"]


@dataclass(slots=True)
class Document:
    kind: Kind
    url: str
    # HTML is in UTF-8, and within the limits on markup.
    body: bytes
    fetched_at: datetime
    title: str | None = None
    content_type: str = ""
    content_language: str = ""
    # The crawl's `--memory`.
    memory: int = 0
    # For a page whose last record has no marks: the text of its file, and when it was fetched.
    earlier: tuple[str, datetime] | None = None
    # In a job: what its caller wants, and whether that is more than the main content.
    content: Content | None = None
    is_whole: bool = False


@dataclass(slots=True)
class Extracted:
    text: str | None = None
    # Starts with a code that docs/warnings.md lists.
    error: str | None = None
    # A PDF's or a Markdown file's own title.
    title: str | None = None
    description: str | None = None
    language: str | None = None
    author: str | None = None
    published: str | None = None
    mark: str | None = None
    digest: str | None = None
    # Whether the text is the document's `earlier` one, if that can be told.
    is_like_earlier: bool | None = None
    # In a job that wants it: the markup from which the text was made.
    html: str | None = None
    # What was done to markup that was too heavy to convert as it is.
    simplified: list[str] = field(default_factory=list)

    @property
    def may_work_later(self) -> bool:
        """Whether the text is missing for a reason that another visit may not have."""
        return (self.error or "").startswith(("timeout:", "memory:", "crashed:", "broken:"))
