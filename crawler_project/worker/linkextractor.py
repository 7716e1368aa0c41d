"""A link extractor with Scrapy's interface, that reads pages as a browser does."""

import re
from collections.abc import Iterable

from scrapy.http import Response
from scrapy.link import Link

from crawler_project.extract.links import in_headers
from crawler_project.extract.page import Page, hrefs_in_file, is_html
from crawler_project.extract.resolving import link_targets
from crawler_project.rules import urls
from crawler_project.worker.context import current_page
from crawler_project.worker.replies import reply_of

Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]


class _PageLink(Link):
    """Looks at its element only when asked: most users want no more than the URL."""

    __slots__ = ("_page",)

    def __init__(self, url: str, page: Page | None) -> None:
        self.url, self._page = url, page

    def __getattr__(self, name: str) -> object:
        if name not in ("text", "fragment", "nofollow"):
            raise AttributeError(name)
        node = self._page.elements.get(self.url) if self._page else None
        attributes = node.attributes if node else {}
        self.text = node.text() if node else ""
        self.fragment = (attributes.get("href") or attributes.get("xlink:href") or "").partition(
            "#"
        )[2]
        self.nofollow = "nofollow" in (attributes.get("rel") or "").lower().split()
        return getattr(self, name)


class LinkExtractor:
    """Finds the links of a response's body and headers, each once. docs/rules.md lists them.

    In the `site` spider it keeps to the crawl's scope, which comes from the seeds and
    is the same for all workers. The arguments narrow that, as in Scrapy's extractor.
    """

    # It can be given a response that is not HTML, whose headers may have links.
    reads_files = True

    def __init__(
        self,
        allow: Patterns = (),
        deny: Patterns = (),
        allow_domains: str | Iterable[str] = (),
        deny_domains: str | Iterable[str] = (),
        restrict_css: str | Iterable[str] = (),
    ) -> None:
        self._allow, self._deny = _compiled(allow), _compiled(deny)
        self._allow_domains, self._deny_domains = _endings(allow_domains), _endings(deny_domains)
        self._regions = restrict_css if isinstance(restrict_css, str) else ",".join(restrict_css)
        self._narrows = any((self._allow, self._deny, self._allow_domains, self._deny_domains))

    def matches(self, url: str) -> bool:
        name = "." + urls.hostname_of(urls.resolve(url) or "http://invalid/")
        return (
            (not self._allow or any(pattern.search(url) for pattern in self._allow))
            and not any(pattern.search(url) for pattern in self._deny)
            and (not self._allow_domains or name.endswith(self._allow_domains))
            and not name.endswith(self._deny_domains)
        )

    def extract_links(self, response: Response) -> list[Link]:
        context = current_page()
        if context and (context.page or context.found_links) and context.response is response:
            page, found = context.page, context.within_limits(context.found_links)
        else:
            page, found = _read(response)
        if self._regions:
            within = page.elements_within(self._regions) if page else {}
            found = [url for url in found if url in within]
        return [_PageLink(url, page) for url in found if not self._narrows or self.matches(url)]


def _read(response: Response) -> tuple[Page | None, list[str]]:
    if not (url := urls.resolve(response.url)):
        return None, []
    reply = reply_of(response)
    content_type, header_links = reply.header("content-type"), in_headers(url, reply).hrefs
    if is_html(content_type, response.body):
        page = Page(url, response.body, content_type, header_links)
        return page, list(page.links)
    hrefs = [*hrefs_in_file(url, response.body, content_type), *header_links]
    return None, list(link_targets(hrefs, url))


def _compiled(patterns: Patterns) -> list[re.Pattern[str]]:
    several = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
    return [re.compile(pattern) for pattern in several]


def _endings(domains: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(
        "." + name.lower() for name in ([domains] if isinstance(domains, str) else domains)
    )
