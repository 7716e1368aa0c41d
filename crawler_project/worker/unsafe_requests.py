"""Keeps a spider that follows links by itself from those that log out or delete."""

from scrapy import Request
from scrapy.crawler import Crawler

from crawler_project.extract.link_texts import unsafe_links
from crawler_project.extract.resolving import link_target
from crawler_project.processing.walls import page_of
from crawler_project.worker import differences
from crawler_project.worker.context import RequestContext
from crawler_project.worker.requests import has_grown


def cut_if_unsafe(crawler: Crawler, request: Request, context: RequestContext) -> bool:
    """Return whether the request is dropped.

    Only a link of the page or a redirect is. A request that the spider has made up is its own.
    """
    url = link_target(request.url, "about:blank")
    if url is None or request.method != "GET":
        return False
    if context.reissue is request:
        is_cut = has_grown("redirect_times", context.request, request)
        is_cut = is_cut and context.rules.is_unsafe(url)
    else:
        if context.unsafe_links is None:
            context.unsafe_links = _unsafe_links(context)
        is_cut = url in context.unsafe_links
    if is_cut:
        context.count_cut(url, "unsafe")
        why = "The crawl has credentials, so links that log out or delete are not followed, "
        differences.log_once(crawler, "unsafe", f"{why}such as {url.partition('?')[0]}.")
    return is_cut


def _unsafe_links(context: RequestContext) -> set[str]:
    page, response, rules = context.page, context.response, context.rules
    if page is None and response is not None:
        page = page_of(context.url_of(response), context.reply_of(response), len(response.body))
    if page is None:
        return set()
    by_text = filter(rules.gets_credentials, unsafe_links(page))
    return {*by_text, *filter(rules.is_unsafe, page.links)}
