"""The record: what a crawl keeps of each URL, whatever happened to it."""

from dataclasses import dataclass, field
from typing import Any

FIELDS = (
    "url",
    "referrer",
    "depth",
    "status",
    "error",
    "redirect_to",
    "content_type",
    "size",
    "sha256",
    "title",
    "fetched_at",
    "attempts",
    "worker",
)
# Exported only where an option of the crawl has filled them.
OPTIONAL_FIELDS = ("data", "change", "rendered", "markdown")
# Exported for every record of a crawl with `--text`.
TEXT_FIELDS = (
    "description",
    "language",
    "canonical",
    "author",
    "published",
    "noindex",
    "duplicate_of",
    "text_error",
    "text",
)


@dataclass(slots=True)
class Record:
    """The result for one URL. docs/reference.md describes the exported fields.

    Fields after `worker` are stored by name, and only where they are set. So a feature
    can add a field, and records that are already stored get None for it.
    """

    url: str
    referrer: str | None = None
    depth: int = 0
    status: int | None = None
    error: str | None = None
    redirect_to: str | None = None
    content_type: str | None = None
    size: int | None = None
    sha256: str | None = None
    title: str | None = None
    fetched_at: str = ""
    attempts: int = 0
    worker: str = ""
    data: dict[str, str | list[str] | None] | None = None
    change: str | None = None
    rendered: bool | None = None
    # The page's file, relative to the folder of `--markdown`.
    markdown: str | None = None

    # Whether it was made with `--text`, so that TEXT_FIELDS are exported.
    with_text: bool | None = None
    text: str | None = field(default=None, repr=False)
    description: str | None = None
    language: str | None = None
    author: str | None = None
    published: str | None = None
    text_error: str | None = None
    # Not stored: it is filled in when records are read.
    duplicate_of: str | None = None
    # Equal for pages with the same text. None for one that should not count as a duplicate.
    text_digest: str | None = None

    # For `change`: marks of the page's tree and of its text (see `rules/changes.py`), and a
    # checksum of the selector of each field in `data`.
    page_mark: str | None = None
    text_mark: str | None = None
    selectors: list[int] | None = None
    # While the page fails: the fields by which its last good visit is compared.
    last_good: dict[str, Any] | None = None
    # Tells whether the file in `markdown` is still the one that this record stands for.
    markdown_digest: str | None = None

    # For the next round's conditional request: ETag, Last-Modified, and a mark of
    # the options under which the page was read.
    validators: list[str] | None = None
    # For the audit: the absolute URL of every link and asset, with its fragment,
    # and the names that a fragment can point at in this page.
    links: list[str] | None = None
    anchors: list[str] | None = None
    # Whether the body was read as a sitemap, so that the next round reads it as one too.
    sitemap: bool | None = None
    # The task's `request` and `id`, so that the next round makes the same request.
    request: dict[str, Any] | None = field(default=None, repr=False)
    task_id: str | None = None
    # The task's `remade`: the next round leaves it to the page that asked for it.
    remade: bool | None = None
    # The task's `role`.
    role: str | None = None
    # Whether a robots tag or header says noindex, and the page's canonical URL and the target
    # of its refresh without a delay, where they are another page. With `--text`, a page that
    # names itself has its own `url` as `canonical`.
    noindex: bool | None = None
    canonical: str | None = None
    refresh_to: str | None = None

    # In a job: set for a page that its caller gets. See `processing/job_results.py`.
    result: dict[str, Any] | None = field(default=None, repr=False)
    # In a job that maps a site: the links that this page or sitemap has added.
    found: list[str] | None = field(default=None, repr=False)

    @property
    def download_error(self) -> str | None:
        """The error, unless the response came and only a callback or the browser failed."""
        return None if (self.error or "").startswith(("callback:", "render:")) else self.error

    @property
    def ok(self) -> bool:
        """Whether the page itself came, or was confirmed as unchanged."""
        status = self.status or 0
        return self.download_error is None and (status == 304 or 200 <= status < 300)

    @property
    def other_canonical(self) -> str | None:
        """The canonical URL, if it is another page's."""
        return None if self.canonical == self.url else self.canonical

    def exported(self, name: str) -> Any:
        """Return a field's value as files show it."""
        return bool(self.noindex) if name == "noindex" else getattr(self, name)

    def as_dict(self) -> dict[str, Any]:
        """Return the exported fields."""
        row = {name: getattr(self, name) for name in FIELDS}
        for name in OPTIONAL_FIELDS:
            if (value := getattr(self, name)) is not None:
                row[name] = value
        if self.with_text:
            row |= {name: self.exported(name) for name in TEXT_FIELDS}
        return row
