"""The bodies of requests, with the names that Firecrawl's clients use."""

from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from crawler_project.api.limits import MAX_MAP_LINKS, MAX_TIMEOUT
from crawler_project.api.refusal import bad_request
from crawler_project.errors import printable
from crawler_project.options import check_selector

Format = Literal["markdown", "html", "rawHtml", "links"]
Sitemap = Literal["include", "skip", "only"]

# Clients add these by themselves, or they ask for what happens anyway. They change nothing.
IGNORED = (
    *("origin", "integration", "auditMetadata", "maxAge", "storeInCache", "blockAds"),
    *("fastMode", "removeBase64Images", "deduplicateSimilarURLs", "ignoreCache"),
)
# These are refused, unless their value is false, zero or empty.
UNSUPPORTED = (
    *("actions", "waitFor", "mobile", "location", "profile", "minAge", "lockdown", "useMock"),
    *("prompt", "webhook", "appendToId", "zeroDataRetention", "redactPII", "threatProtection"),
    *("checkPromptInjection", "domainTools", "toolDetail", "onlyCleanContent", "alexandria"),
)
_PROBLEMS_SHOWN = 5
# Each level of these may double the time of a match, even of the one that checks the syntax.
_MOST_PARENTHESES = 8


def _selector(css: str) -> str:
    if css.count("(") > _MOST_PARENTHESES:
        raise ValueError(f"a selector may have {_MOST_PARENTHESES} pairs of parentheses at most")
    return check_selector(css)


def _only(*names: str) -> BeforeValidator:
    """Refuse another choice by its name, whether it is given as a text or as an object."""

    def check(value: Any) -> Any:
        name = value.get("type") if isinstance(value, dict) else value
        if name not in names:
            shown = printable(str(name), 60)
            raise ValueError(f"'{shown}' is not supported; this server has {', '.join(names)}")
        if isinstance(value, dict) and (more := [k for k in value if k != "type" and value[k]]):
            raise ValueError(f"{printable(more[0], 60)} is not supported")
        return name

    as_text = Literal[names]  # type: ignore[valid-type]
    as_object = dict[Literal["type"], as_text]
    return BeforeValidator(check, json_schema_input_type=as_text | as_object)


Url = Annotated[str, Field(max_length=8192, examples=["https://example.com/"])]
HeaderName = Annotated[str, Field(max_length=200)]
Selectors = Annotated[
    list[Annotated[str, Field(max_length=500), AfterValidator(_selector)]], Field(max_length=100)
]
Patterns = Annotated[list[Annotated[str, Field(max_length=1000)]], Field(max_length=100)]
Timeout = Annotated[int, Field(ge=1, le=MAX_TIMEOUT, description="In milliseconds.")]
Concurrency = Annotated[int, Field(ge=1, description="Lowers the requests at once for each host.")]


class Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", allow_inf_nan=False)
    _dropped: ClassVar[frozenset[str]] = frozenset((*IGNORED, *UNSUPPORTED))

    @model_validator(mode="before")
    @classmethod
    def _drop_what_has_no_effect(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if asked := [name for name in UNSUPPORTED if fields.get(name)]:
            raise ValueError(f"this server does not support {', '.join(asked)}")
        return {k: v for k, v in fields.items() if v is not None and k not in cls._dropped}


class PageOptions(Body):
    """How each page is fetched, and what is returned of it."""

    formats: list[Annotated[Format, _only("markdown", "html", "rawHtml", "links")]] = Field(
        ["markdown"], max_length=20
    )
    only_main_content: bool = True
    include_tags: Selectors = Field([], description="CSS selectors of the content.")
    exclude_tags: Selectors = Field([], description="CSS selectors of what is left out.")
    headers: dict[HeaderName, Annotated[str, Field(max_length=8192)]] = Field(
        {}, max_length=50, description="Sent only to the hosts of the request's own URLs."
    )
    timeout: Timeout = 30_000
    skip_tls_verification: bool = False
    parsers: list[Annotated[Literal["pdf"], _only("pdf")]] = Field(["pdf"], max_length=20)
    proxy: Annotated[Literal["basic", "auto"], _only("basic", "auto")] = "auto"


class ScrapeRequest(PageOptions):
    """One page."""

    url: Url
    ignore_robots_txt: bool = False


class BatchRequest(PageOptions):
    """A list of pages."""

    urls: list[Url] = Field(min_length=1, fail_fast=True)
    ignore_invalid_urls: bool = Field(True, alias="ignoreInvalidURLs")
    ignore_robots_txt: bool = False
    max_concurrency: Concurrency | None = None


class CrawlRequest(Body):
    """A page, and those that it leads to."""

    url: Url
    limit: int | None = Field(None, ge=1, description="Pages. By default the server's limit.")
    max_discovery_depth: int | None = Field(None, ge=0)
    include_paths: Patterns = Field([], description="RE2 patterns.")
    exclude_paths: Patterns = Field([], description="RE2 patterns.")
    regex_on_full_url: bool = Field(False, alias="regexOnFullURL")
    sitemap: Sitemap = "include"
    ignore_query_parameters: bool = False
    crawl_entire_domain: bool = False
    allow_subdomains: bool = False
    allow_external_links: bool = False
    ignore_robots_txt: bool = False
    robots_user_agent: str = Field("", max_length=200)
    delay: float = Field(0, ge=0, le=60, description="Seconds between requests to one host.")
    max_concurrency: Concurrency | None = None
    scrape_options: PageOptions = Field(default_factory=lambda: PageOptions.model_validate({}))


class MapRequest(Body):
    """The URLs of a site."""

    url: Url
    search: str = Field("", max_length=200, description="Words, of which a link must have one.")
    sitemap: Sitemap = "include"
    include_subdomains: bool = True
    ignore_query_parameters: bool = True
    filter_by_path: bool = True
    limit: int = Field(5000, ge=1, le=MAX_MAP_LINKS)
    timeout: Timeout = 20_000


B = TypeVar("B", bound=Body)


def parse_body(model: type[B], data: bytes) -> B:
    """Raise a Refusal that names each field at fault."""
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False, include_context=False)
        raise bad_request(" ".join(map(_sentence, problems[:_PROBLEMS_SHOWN]))) from None


def _sentence(problem: ErrorDetails) -> str:
    where = printable(".".join(map(str, problem["loc"])), 100) or "The request"
    if problem["type"] == "extra_forbidden":
        return f"{where}: this server does not support that field."
    what = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {printable(what[:1].lower() + what[1:])}."
