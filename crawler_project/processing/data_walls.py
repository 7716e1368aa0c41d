"""Login walls in front of the data that a rendered page asks for."""

from crawler_project.model.browser import BrowserRequest
from crawler_project.model.http import Reply
from crawler_project.processing.walls import look_of
from crawler_project.rules import browser_requests


def is_refused_data(request: BrowserRequest, reply: Reply, page_url: str) -> bool:
    """Whether the page's own site wants a login for the page's data."""
    if not browser_requests.is_own_data(request, page_url):
        return False
    if reply.status == 200 and "html" not in (reply.header("content-type") or ""):
        return False
    return reply.status == 403 or look_of(request.url, reply).asks_for_login
