"""One login in the browser: fill in the form, send it, and judge the answer."""

import json
from collections.abc import Mapping
from urllib.parse import unquote_plus

from playwright.async_api import Error

from crawler_project.errors import printable
from crawler_project.extract.link_texts import offers_logout
from crawler_project.extract.page import Page
from crawler_project.model.browser import BadForm, BrowserRequest
from crawler_project.model.http import FetchError, Reply
from crawler_project.processing.walls import look_of_rendered
from crawler_project.rules import browser_requests, retry, unsafe, urls, walls
from crawler_project.rules.cookies import Jars
from crawler_project.worker import login
from crawler_project.worker.login import LoggedIn, LoginFailed, LoginRefused, NoForm
from crawler_project.worker.own_tab import OwnNetwork, browser_pool
from crawler_project.worker.worker import Worker

# A shorter password may be part of any address.
_SHORTEST_SECRET = 4


class _LoginNetwork(OwnNetwork):
    """Lets a form be sent, and notes what the site says to it."""

    def __init__(self, worker: Worker, url: str, jars: Jars, values: Mapping[str, str]) -> None:
        super().__init__(worker, url, jars, {})
        # Why the form was not sent, if the crawl kept it back.
        self._not_sent: LoginFailed | None = None
        # The cookies when the password was typed.
        self.cookies_before: login.Cookies = frozenset()
        # Whether the page that is shown answered a POST, so that no link would bring it.
        self.shows_answer = False
        self._password = ""
        # Known by their names too, because a script may send a password while it is typed.
        self._secrets = {value for name, value in values.items() if "pass" in name.lower()}
        # Since the password was typed: the pages and the requests that carry it, and other POSTs.
        self._answers: list[tuple[BrowserRequest, Reply]] = []
        self._other_posts: list[tuple[BrowserRequest, Reply]] = []

    def note_password(self, password: str) -> None:
        self._password, self._answers = password, []
        self._secrets.add(password)
        self.cookies_before = login.cookies_in(self._jars)

    def _refuses(self, request: BrowserRequest) -> bool:
        if not urls.is_http(request.url) or unsafe.logs_out(request.url, ""):
            return True
        query = unquote_plus(request.url.partition("?")[2]) + "&"
        if any(len(each) >= _SHORTEST_SECRET and f"={each}&" in query for each in self._secrets):
            self._not_sent = LoginFailed("its form would put the password in an address")
        elif request.body and self._url.startswith("https:") > request.url.startswith("https:"):
            self._not_sent = LoginFailed("its form would send the password without TLS")
        else:
            return False
        return True

    def _carries_password(self, request: BrowserRequest) -> bool:
        body, password = request.body.decode(errors="replace"), self._password
        in_json = json.dumps(password, ensure_ascii=False)
        return password in body or password in unquote_plus(body) or in_json in body

    def _note(self, request: BrowserRequest, reply: Reply) -> None:
        is_own = browser_requests.is_same_site(request.url, self._url)
        may_be_login = self._carries_password(request) if self._password else is_own
        if request.kind == "Document":
            self.shows_answer = request.method == "POST"
        if request.kind == "Document" or may_be_login:
            self._answers.append((request, reply))
        elif is_own and request.method == "POST":
            self._other_posts.append((request, reply))

    def _evidence(self, shows_form: bool) -> list[tuple[BrowserRequest, Reply]]:
        """Return the requests that tell how the login went, and not what else the page does.

        A script may hash the password. Then any POST may be the login, if the form has stayed.
        """
        if self._answers or not shows_form:
            return self._answers
        answered = [each for each in self._other_posts if not _has_failed(each[1])]
        return answered or self._other_posts

    def failure(self, shows_form: bool = False) -> LoginFailed | None:
        """Return why the login could not get through, if it could not."""
        if self._not_sent:
            return self._not_sent
        for request, reply in self._evidence(shows_form):
            if _has_failed(reply):
                why = f"{request.url.partition('?')[0]} gave {retry.describe(reply)}"
                return LoginFailed(printable(why), retry.is_transient(reply))
        return None

    def refusal(self, shows_form: bool) -> int | None:
        """Return the status with which the site turned down what was sent."""
        for request, reply in self._evidence(shows_form):
            if request.method == "POST" and (reply.status or 0) >= 400 and not _has_failed(reply):
                return reply.status
        return None


def _has_failed(reply: Reply) -> bool:
    return bool(reply.error) or retry.is_transient(reply)


async def submit_form(worker: Worker, url: str, values: Mapping[str, str], jars: Jars) -> LoggedIn:
    """Like `login.submit_form`, in the browser."""
    options, network = worker.rules.options, _LoginNetwork(worker, url, jars, values)
    try:
        async with browser_pool(worker).tab(options.user_agent, is_private=True) as tab:
            result = await tab.log_in(url, values, network.note_password, network, options)
    except BadForm as error:
        raise LoginFailed(str(error)) from None
    except (Error, FetchError, TimeoutError) as error:
        # Playwright's message may quote what was typed.
        why = error.details if isinstance(error, FetchError) else "the browser failed on it"
        raise network.failure() or LoginFailed(why, is_transient=True) from None
    if result is None:
        raise network.failure() or NoForm(f"{printable(url)} shows no password form")
    shown = result.rendered
    page = Page(urls.resolve(shown.url) or url, shown.html.encode(), "text/html; charset=utf-8")
    landing = page.url + urls.route_of(shown.url)
    if not offers_logout(page):
        shows_form = result.shows_password_field
        if status := network.refusal(shows_form):
            raise LoginRefused(f"it answered HTTP {status}")
        if (failure := network.failure(shows_form)) and (shows_form or failure.is_transient):
            raise failure
        is_back = result.is_same_page or network.shows_answer
        if shows_form and (is_back or walls.looks_like_login(landing)):
            raise LoginRefused("it showed the login form again")
        if not result.storage:
            login.check_session(url, page, network.cookies_before, jars)
    look = look_of_rendered(landing, shown, was_refused=False)
    is_witness = look.is_good and not network.shows_answer
    return LoggedIn((landing, look) if is_witness else None, result.storage)
