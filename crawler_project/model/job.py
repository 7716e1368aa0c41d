"""A job: a crawl that a caller of the API has asked for. This is what workers know of it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

# The name of a job's crawl is this and the job's ID.
CRAWL_PREFIX = "job-"

JobKind = Literal["scrape", "batch", "crawl", "map"]

# The counters of a job's crawl: the pages that the caller gets, the size of what is stored for
# them, and the pages on which the caller's selectors took too long.
PAGES, BYTES, SLOW_SELECTORS = "job:pages", "job:bytes", "job:slow-selectors"


@dataclass(frozen=True)
class Content:
    """What the caller wants of each page."""

    # Some of "markdown", "html", "rawHtml" and "links".
    formats: Sequence[str] = ()
    main_only: bool = True
    # CSS selectors.
    include_tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()

    @property
    def has_selectors(self) -> bool:
        return bool(self.include_tags or self.exclude_tags)


@dataclass(frozen=True)
class Job:
    """The rules that a job has beyond the options of its crawl."""

    kind: JobKind
    content: Content = field(default_factory=Content)
    # Whether the links of pages are followed. Those of sitemaps always are.
    follows_links: bool = False
    # Whether a link to another site is fetched. That page's own links are not.
    external: bool = False
    # If set, only paths below this one are followed, on any host. It ends with a slash.
    folder: str = ""
    # RE2 patterns, for a link's path or with `full_url` for all of it.
    include_paths: Sequence[str] = ()
    exclude_paths: Sequence[str] = ()
    full_url: bool = False
    # Whether URLs that differ only in their query are the same page.
    ignores_query: bool = False

    @property
    def names_its_pages(self) -> bool:
        """Whether the caller has asked for each URL, and so gets whatever answers there."""
        return self.kind in ("scrape", "batch")

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Job":
        fields = json.loads(text)
        return cls(**fields | {"content": Content(**fields["content"])})
