"""The bodies of answers. A field that is None is left out."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)

    def to_json(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_none=True).encode()


class Metadata(Answer):
    source_url: Annotated[str, Field(alias="sourceURL", description="The URL as it was asked for.")]
    url: Annotated[str, Field(description="The URL after all redirects.")]
    status_code: int
    error: Annotated[str | None, Field(description="Set for an error page.")] = None
    content_type: str | None = None
    title: str | None = None
    description: str | None = None
    language: str | None = None
    author: str | None = None
    published_time: str | None = None
    modified_time: str | None = None
    canonical: str | None = None
    keywords: str | None = None
    robots: str | None = None
    og_title: str | None = None
    og_description: str | None = None
    og_url: str | None = None
    og_image: str | None = None
    og_site_name: str | None = None
    og_locale: str | None = None


class Document(Answer):
    """One page, in the formats that were asked for."""

    markdown: str | None = None
    html: str | None = None
    raw_html: str | None = None
    links: list[str] | None = None
    metadata: Metadata
    warning: str | None = None


class Success(Answer):
    success: bool = True


class Scraped(Success):
    """The page."""

    data: Document


class Link(Answer):
    url: str
    title: str | None = None
    description: str | None = None


class Mapped(Success):
    """The site's URLs."""

    links: list[Link]
    warning: str | None = None


class Started(Success):
    """The job has been stored. `url` gives its status."""

    id: str
    url: str
    invalid_urls: Annotated[list[str] | None, Field(alias="invalidURLs")] = None


class JobStatus(Success):
    """The job's state, and some of its pages."""

    status: Literal["scraping", "completed", "failed", "cancelled"]
    completed: int
    total: Annotated[int, Field(description="While the job runs, this is an estimate.")]
    credits_used: int = 0
    expires_at: datetime
    warning: str | None = None
    error: Annotated[str | None, Field(description="Why the job has failed.")] = None
    next: Annotated[str | None, Field(description="Set only if more pages are ready.")] = None
    data: list[Document]


class Cancelled(Success):
    """The job has stopped. The pages that it has are kept."""

    status: Literal["cancelled"] = "cancelled"


class PageError(Answer):
    id: str
    timestamp: str
    url: str
    code: str
    error: str


class JobErrors(Success):
    """The URLs that gave no page."""

    errors: list[PageError]
    robots_blocked: list[str]


class Failure(Answer):
    """The request was refused, or could not be carried out."""

    success: bool = False
    code: str
    error: str
