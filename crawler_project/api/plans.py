"""From a request to the crawl that carries it out.

This is all that a caller can set. No option that names a file, code or a proxy is among it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from crawler_project.api.limits import MAX_MAP_PAGES, MAX_PAGE_SIZE, Limits
from crawler_project.api.refusal import Refusal, bad_request
from crawler_project.api.requests import (
    BatchRequest,
    CrawlRequest,
    MapRequest,
    PageOptions,
    ScrapeRequest,
)
from crawler_project.errors import UsageError, printable
from crawler_project.model.job import Content, Job
from crawler_project.options import OPTIONS, Options
from crawler_project.rules import jobs, urls
from crawler_project.rules.addresses import kind_of
from crawler_project.rules.scope import names_a_file
from crawler_project.seeds.syntax import BadSeed, Seed, parse_seed

PRIVATE_ADDRESS = "The host has a private address, and this server connects only to public ones."

# These belong to the connection. With them, a caller could reach another host than the URL's.
_CONNECTION_HEADERS = re.compile(
    r"host|connection|content-length|transfer-encoding|te|trailer|upgrade|expect|keep-alive"
    r"|proxy-.*",
    re.IGNORECASE,
)
# A caller who waits for the answer can ask again. Nobody waits minutes for a host to come back.
_AT_ONCE = {"retries": 0, "give_up_after": 0}
_PATIENT = {"retries": 2, "give_up_after": 60, "max_hold": 60}


@dataclass(frozen=True)
class Plan:
    job: Job
    options: dict[str, Any]
    seeds: list[Seed]
    # If set, the scope is this URL's folder.
    folder: str = ""
    # For each seed that the caller wrote otherwise: as it was written.
    written: dict[str, str] = field(default_factory=dict)
    invalid: list[str] = field(default_factory=list)


def for_scrape(request: ScrapeRequest, limits: Limits) -> Plan:
    seed = _seed(request.url, limits)
    options = _page_options(request, limits) | _AT_ONCE
    options |= {"robots": not request.ignore_robots_txt, "max_depth": 0}
    job = Job("scrape", _content(request))
    return Plan(job, options, [seed], written=_written([(seed, request.url)]))


def for_batch(request: BatchRequest, limits: Limits) -> Plan:
    if len(request.urls) > limits.pages:
        raise bad_request(f"urls: a batch may have {limits.pages} URLs at most.")
    valid, invalid = [], []
    for number, text in enumerate(request.urls):
        try:
            valid.append((_seed(text, limits, f"urls.{number}"), text))
        except Refusal:
            invalid.append(text)
            if not request.ignore_invalid_urls or len(invalid) == len(request.urls):
                raise
    options = _page_options(request, limits) | _PATIENT | _pace(request.max_concurrency)
    options |= {"robots": not request.ignore_robots_txt, "max_depth": 0}
    job, seeds = Job("batch", _content(request)), [seed for seed, _ in valid]
    return Plan(job, options, seeds, written=_written(valid), invalid=invalid)


def for_crawl(request: CrawlRequest, limits: Limits) -> Plan:
    if (request.limit or 0) > limits.pages:
        raise bad_request(f"limit: a job may have {limits.pages} pages at most.")
    for name in ("includePaths", "excludePaths"):
        try:
            jobs.compile_patterns(request.model_dump(by_alias=True)[name])
        except ValueError as error:
            raise bad_request(f"{name}: {error}.") from None
    seed = _seed(request.url, limits)
    scope, folder = _scope(seed, request.allow_subdomains, request.crawl_entire_domain)
    options = _page_options(request.scrape_options, limits) | _PATIENT
    options |= _pace(request.max_concurrency) | {
        "scope": scope,
        "max_pages": request.limit or limits.pages,
        "sitemaps": request.sitemap != "skip",
        "delay": request.delay,
        "robots": not request.ignore_robots_txt,
        "robots_user_agent": _clean("robots_user_agent", request.robots_user_agent),
    }
    if request.max_discovery_depth is not None and request.sitemap != "only":
        options["max_depth"] = min(request.max_discovery_depth, Options.max_depth)
    job = Job(
        "crawl",
        _content(request.scrape_options),
        follows_links=request.sitemap != "only",
        external=request.allow_external_links,
        folder=jobs.path_of(folder) if folder and scope != "prefix" else "",
        include_paths=request.include_paths,
        exclude_paths=request.exclude_paths,
        full_url=request.regex_on_full_url,
        ignores_query=request.ignore_query_parameters,
    )
    return Plan(job, options, [seed], folder, _written([(seed, request.url)]))


def for_map(request: MapRequest, limits: Limits) -> Plan:
    seed = _seed(request.url, limits)
    scope, folder = _scope(seed, request.include_subdomains, not request.filter_by_path)
    options = _every_job(limits) | _AT_ONCE
    options |= {"scope": scope, "sitemaps": request.sitemap != "skip"}
    options["max_pages"] = min(MAX_MAP_PAGES, limits.pages)
    job = Job(
        "map",
        follows_links=request.sitemap != "only",
        folder=jobs.path_of(folder) if folder and scope != "prefix" else "",
        ignores_query=request.ignore_query_parameters,
    )
    return Plan(job, options, [seed], folder)


def _seed(text: str, limits: Limits, name: str = "url") -> Seed:
    """A name's address is judged by the worker, when it connects."""
    try:
        seed = parse_seed(text)
    except BadSeed as error:
        raise bad_request(f"{name}: {error}.") from None
    if not limits.allow_private and kind_of(urls.hostname_of(seed.url)):
        raise Refusal(HTTPStatus.FORBIDDEN, "BLOCKED_ADDRESS", f"{name}: {PRIVATE_ADDRESS}")
    return seed


def _written(pairs: Iterable[tuple[Seed, str]]) -> dict[str, str]:
    return {seed.url: text for seed, text in pairs if text != seed.url and not seed.userinfo}


def _scope(seed: Seed, subdomains: bool, entire: bool) -> tuple[str, str]:
    """Return the crawl's scope, and the URL of the folder that links must be in, if any."""
    page = seed.url.partition("?")[0]
    folder = urls.folder_of(page) if names_a_file(page) else page.removesuffix("/") + "/"
    if entire or jobs.path_of(folder) == "/":
        folder = ""
    is_address = re.fullmatch(r"[\d.]+|.*:.*", urls.hostname_of(seed.url))
    if subdomains and not is_address:
        return "domain", folder
    return "prefix" if folder else "host", folder


def _every_job(limits: Limits) -> dict[str, Any]:
    return {"allow_private": limits.allow_private, "max_size": MAX_PAGE_SIZE}


def _page_options(request: PageOptions, limits: Limits) -> dict[str, Any]:
    options = _every_job(limits) | {
        "text": True,
        "timeout": request.timeout / 1000,
        "insecure": request.skip_tls_verification,
        "header": [],
    }
    for name, value in request.headers.items():
        if _CONNECTION_HEADERS.fullmatch(name) or ":" in name:
            raise bad_request(f"headers: {printable(name, 60)} cannot be set.")
        if name.lower() == "user-agent":  # robots.txt is read for it too
            options["user_agent"] = _clean("user_agent", value)
        else:
            options["header"] += _clean("header", f"{name}: {value}")
    return options


def _clean(option: str, value: str) -> Any:
    try:
        return OPTIONS[option].clean(value)
    except UsageError:
        name = "robotsUserAgent" if option == "robots_user_agent" else "headers"
        raise bad_request(f"{name}: names and values must be ASCII, on one line.") from None


def _pace(concurrency: int | None) -> dict[str, Any]:
    if not concurrency or concurrency >= Options().domain_slots:
        return {}
    return {"per_host": min(concurrency, Options.per_host), "per_domain": concurrency}


def _content(request: PageOptions) -> Content:
    formats = request.formats or ["markdown"]
    return Content(formats, request.only_main_content, request.include_tags, request.exclude_tags)
