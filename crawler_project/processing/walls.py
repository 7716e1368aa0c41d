"""Reading a response for the rules in `rules/walls.py`."""

from dataclasses import replace

from crawler_project.extract import scripts
from crawler_project.extract.forms import login_form
from crawler_project.extract.link_texts import offers_logout
from crawler_project.extract.page import Page, is_html
from crawler_project.extract.script_redirects import script_redirect
from crawler_project.fetch import decoding
from crawler_project.model.browser import Rendered
from crawler_project.model.http import FetchError, Reply
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.rules import redirects, urls, walls
from crawler_project.rules.walls import Look

# Only this much of a page is read for its look.
_MOST_BYTES = 2**20
_UTF8_HTML = "text/html; charset=utf-8"


def page_of(url: str, reply: Reply, most_bytes: int = _MOST_BYTES) -> Page | None:
    """Parse a response that may still be compressed."""
    try:
        is_coded = decoding.codings_of(reply)
        parts = decoding.decoded(reply, 2**40) if is_coded else iter((reply.body,))
        body = decoding.first_bytes(parts, most_bytes)
    except FetchError:
        return None
    content_type = reply.header("content-type")
    return Page(url, body, content_type) if is_html(content_type, body) else None


def look_of(url: str, reply: Reply, login: str = "") -> Look:
    """`login` is the address of the login page, if that is known."""
    if reply.error or reply.status is None:
        return Look("other")
    if not 200 <= reply.status < 300:
        return walls.look_of_status(url, reply.status, redirects.location(url, reply), login)
    if (page := page_of(url, reply)) is None:
        return Look("page", "file")
    leaves_for = page.declared.refresh_to or script_redirect(page)
    return _look_of_page(url, page, leaves_for, login)


def look_of_rendered(url: str, rendered: Rendered, was_refused: bool, login: str = "") -> Look:
    """`was_refused` says that the site wanted a login for some of the page's data."""
    page = Page(url.partition("#")[0], rendered.html[:_MOST_BYTES].encode(), _UTF8_HTML)
    look = _look_of_page(url, page, rendered.leaves_for, login)
    if was_refused and not look.asks_for_login:
        look = Look("wall", "401 for its data") if scripts.is_shell(page) else Look("partial")
    return replace(look, is_rendered=True)


def _redirect_to_login(url: str, page: Page, to: str | None, login: str = "") -> Look | None:
    target = to and urls.parse(to, page.base)
    look = walls.look_of_status(url, 200, target, login)
    return look if look.asks_for_login else None


def _look_of_page(url: str, page: Page, leaves_for: str | None, login: str) -> Look:
    if wall := _redirect_to_login(url, page, leaves_for, login):
        return wall
    kind = login_form(page)
    if offers_logout(page):  # some sites have that link on every page, their wall too
        return Look("box") if kind == "form" else Look("member")
    if kind is None:
        return Look("page")
    is_expected = walls.looks_like_login(url) or (login and walls.is_same_page(url, login))
    return Look("box") if kind == "box" or is_expected else Look("form", page.title or "")


def wall_in(task: Task, record: Record, page: Page | None) -> str:
    """For a crawl that has no session to check: describe the wall, if the page is one."""
    if record.error or record.status is None or task.method != "GET":
        return ""
    if not record.ok:
        if task.is_seed and record.redirect_to:
            return ""  # it may come back from there, so the chain's end decides
        look = walls.look_of_status(task.url, record.status, record.redirect_to)
        return describe(look) if look.asks_for_login else ""
    if (
        record.refresh_to
        and (look := walls.look_of_status(task.url, 200, record.refresh_to)).asks_for_login
    ):
        return describe(look)
    if page is None:
        return ""
    leaves_for = script_redirect(page)
    if leaves_for and (wall := _redirect_to_login(task.url, page, leaves_for)):
        return describe(wall)
    if task.is_seed and task.chain and walls.looks_like_login(task.url):
        was_sent = not walls.looks_like_login(task.chain[0])
        return "the seed redirects to this login page" if was_sent else ""
    is_form = login_form(page) == "form" and not walls.looks_like_login(task.url)
    is_form = is_form and not offers_logout(page)
    return describe(Look("form")) if is_form else ""


def describe(look: Look) -> str:
    if look.kind == "form":
        return "a login form in place of the page"
    return "the page as a visitor sees it" if look.is_good else f"HTTP {look.detail}"
