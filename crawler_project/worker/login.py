"""One login without a browser: fetch the form, fill it in, send it, and judge the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crawler_project.errors import printable
from crawler_project.extract.forms import Submission, fill_in, login_form
from crawler_project.extract.link_texts import offers_logout
from crawler_project.extract.page import Page
from crawler_project.fetch.login import MOST_FORMS
from crawler_project.model.browser import BadForm, Storage
from crawler_project.model.http import Reply
from crawler_project.processing.walls import look_of, page_of
from crawler_project.rules import redirects, retry, unsafe, urls, walls
from crawler_project.rules.cookies import Jars
from crawler_project.worker import own_requests
from crawler_project.worker.worker import Worker

# Names and values.
Cookies = frozenset[tuple[str, str]]


class LoginFailed(Exception):
    """No password was refused, so another try does no harm."""

    def __init__(self, why: str, is_transient: bool = False) -> None:
        super().__init__(why)
        self.is_transient = is_transient


class NoForm(LoginFailed):
    pass


class LoginRefused(Exception):
    """The site has seen the password, and did not let the crawl in."""


@dataclass
class LoggedIn:
    """What a login gives beside its cookies."""

    # Where it led, and how that page looked.
    landing: tuple[str, walls.Look] | None = None
    storage: Storage = field(default_factory=dict)


async def submit_form(worker: Worker, url: str, values: Mapping[str, str], jars: Jars) -> LoggedIn:
    """Log in at `url`. The session's cookies end up in `jars`."""
    url, is_secure = url.partition("#")[0], url.startswith("https:")
    url, reply = await _follow(worker, url, await own_requests.download(worker, url, jars), jars)
    for _ in range(MOST_FORMS):
        page = page_of(url, reply)
        try:
            form = page and fill_in(page, values)
        except BadForm as error:
            raise LoginFailed(str(error)) from None
        if not (page and form):
            break
        if (is_secure or url.startswith("https:")) and not form.url.startswith("https:"):
            raise LoginFailed("its form would send the password without TLS")
        cookies_before = cookies_in(jars)
        answer = await _post(worker, form, url, jars)
        url, reply = await _follow(worker, form.url, answer, jars, form)
        if form.has_password:
            _check_status(answer, reply)
            if landing := page_of(url, reply):
                _check_landing(page, form, url, landing)
            check_session(page.url, landing, cookies_before, jars)
            look = look_of(url, reply)
            return LoggedIn((url, look) if reply is not answer and look.is_good else None)
    advice = ". If a script draws it, add --render auto" if reply.status == 200 else ""
    raise NoForm(f"{printable(url)} (HTTP {reply.status}) has no password form{advice}")


async def _post(worker: Worker, form: Submission, referrer: str, jars: Jars) -> Reply:
    origin = urls.origin_of(referrer)
    headers: dict[str, Any] = {"Content-Type": form.content_type, "Origin": origin}
    headers["Referer"] = referrer if urls.same_origin(form.url, referrer) else origin + "/"
    return await own_requests.download(
        worker, form.url, jars, method="POST", body=form.body, headers=headers
    )


async def _follow(
    worker: Worker, url: str, reply: Reply, jars: Jars, form: Submission | None = None
) -> tuple[str, Reply]:
    """Follow redirects to their end. `form` is what the request to `url` has sent."""
    for _ in range(worker.rules.options.max_redirects + 1):
        if reply.error or retry.is_transient(reply):
            why = f"{printable(url)} gave {printable(retry.describe(reply))}"
            raise LoginFailed(why, retry.is_transient(reply))
        target = redirects.location(url, reply)
        if not (target and urls.is_http(target)) or unsafe.logs_out(target, ""):
            return url, reply
        if form and reply.status in (307, 308):
            if not redirects.keeps_login(url, target):
                raise LoginFailed(f"it wants the password sent on to {printable(target)}")
            form = Submission(target, form.content_type, form.body, form.has_password)
            reply = await _post(worker, form, url, jars)
        else:
            form, reply = None, await own_requests.download(worker, target, jars)
        url = target
    raise LoginFailed("it redirects more often than --max-redirects allows")


def _check_status(answer: Reply, reply: Reply) -> None:
    """`answer` is the one to the form, and `reply` the one at the end of its redirects."""
    for each in (answer, reply):
        if each.status == 401 or (each is answer and (each.status or 0) >= 400):
            raise LoginRefused(f"it answered HTTP {each.status}")


def _check_landing(form_page: Page, form: Submission, url: str, page: Page) -> None:
    if login_form(page) and (offers_logout(form_page) or not offers_logout(page)):
        is_back = any(walls.is_same_page(url, each) for each in (form_page.url, form.url))
        if is_back or page.title == form_page.title or walls.looks_like_login(url):
            raise LoginRefused("it showed the login form again")


def cookies_in(jars: Jars) -> Cookies:
    return frozenset(
        (cookie.name, cookie.value)
        for jar in jars.by_key().values()
        for cookie in jar.cookies
        if not cookie.is_expired(jars.now())
    )


def check_session(form_url: str, landing: Page | None, before: Cookies, jars: Jars) -> None:
    """Some sites answer a wrong password with a page that has no form. It gives no session."""
    if (cookies := cookies_in(jars)) - before or (landing and offers_logout(landing)):
        return
    if not cookies:
        raise LoginRefused("it set no cookie")
    if landing and any(walls.is_same_page(link, form_url) for link in landing.links):
        raise LoginRefused("it set no new cookie, and its answer links to the login again")
