"""Login walls: what a response looks like, and what that says about the session.

No single response proves that a session has ended. The page may be forbidden to this user, or
may just have a password form. So a suspect response is checked against a *witness*: a page that
this crawl has seen while it was logged in.
"""

import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qsl

from crawler_project.rules import urls
from crawler_project.rules.action_words import LOG_IN, PROSE, plain
from crawler_project.startup import lazy_pattern

# A page that has met a wall in this many sessions is given up. It may be what ends them.
MOST_WALLS = 5
MOST_WITNESSES = 12

_LOGIN_WORD = lazy_pattern(
    r"(?<![a-z])(?:(?:user)?log[-_]?[io]n|sign[-_]?[io]n|sessions?/new|anmeld(?:en|ung)|connexion"
    r"|iniciar-sesion|inloggen)(?![a-z])",
    re.IGNORECASE,
)
# Manuals have pages with these names too. A real one gets parameters, or ends with the word.
_SIGN_ON_WORD = lazy_pattern(
    r"/(?:sso|saml2?|oauth2?|oidc|auth|authorize|authenticate)(?:/?$|(?:/[^?]*[^?/])?\?)",
    re.IGNORECASE,
)
_COMMAND_KEYS = ("do", "action", "mode", "title", "page", "route")
_FIRST_BLIND_LOGIN_AFTER = 60.0
# Between the name of a page and that of its site.
_TITLE_SEPARATOR = lazy_pattern(r"[|:·•»\u2013\u2014\u2039\u203a]| - ")
_MOST_TITLE_WORDS = 6

Kind = Literal["member", "page", "partial", "box", "form", "wall", "refusal", "other"]


@dataclass(frozen=True)
class Look:
    """What a response looks like.

    member    a page that offers to log out
    page      any other good response
    partial   a rendered page that was refused some of its data
    box       a page with a login form beside its content
    form      a login form in place of a page
    wall      a 401, or a redirect to a login page, by a script too
    refusal   a 403, a 404 or another redirect, which some sites use as their wall
    other     it says nothing about the session, as a 500 does
    """

    kind: Kind
    # Tells responses of one kind apart: the status and the target, or the title.
    detail: str = ""
    is_rendered: bool = field(default=False, compare=False)

    @property
    def asks_for_login(self) -> bool:
        return self.kind in ("form", "wall")

    @property
    def is_good(self) -> bool:
        return self.kind in ("member", "page", "partial", "box", "form")


def is_same_page(url: str, login: str) -> bool:
    """Whether the URL is the login's, perhaps with more parameters."""
    if urls.route_of(url).partition("?")[0] != urls.route_of(login).partition("?")[0]:
        return False
    location, _, query = url.partition("#")[0].partition("?")
    wanted, _, needed = login.partition("#")[0].partition("?")
    commands = {pair for pair in parse_qsl(needed) if pair[0] in _COMMAND_KEYS}
    return location.rstrip("/") == wanted.rstrip("/") and commands <= set(parse_qsl(query))


def looks_like_login(url: str) -> bool:
    location, _, query = url.partition("?")
    commands = (value for key, value in parse_qsl(query) if key in _COMMAND_KEYS)
    is_named = any(map(_LOGIN_WORD.search, (location, *commands)))
    return is_named or bool(_SIGN_ON_WORD.search(url))


def says_log_in(text: str) -> bool:
    """Whether a title, a heading or a button asks for a login, as "Sign in to Acme" does."""
    for part in map(plain, _TITLE_SEPARATOR.split(text[:200])):
        words = part.split()
        is_short = len(words) <= _MOST_TITLE_WORDS and PROSE.isdisjoint(words)
        if is_short and any(f" {phrase} " in f" {part} " for phrase in LOG_IN):
            return True
    return False


def look_of_status(url: str, status: int, target: str | None, login: str = "") -> Look:
    """Return the look of a response that is not a 2xx. `target` is that of a redirect."""
    if target and urls.is_http(target):
        location = target.partition("?")[0]
        is_named = login and is_same_page(target, login) and not is_same_page(url, login)
        if is_named or (looks_like_login(target) and not looks_like_login(url)):
            return Look("wall", f"{status} to {location}")
        is_respelt = location.split("/", 3)[3].rstrip("/") == (
            url.partition("?")[0].split("/", 3)[3].rstrip("/")
        )
        return Look("other") if is_respelt else Look("refusal", f"{status} to {location}")
    if status in (401, 419, 440):
        return Look("wall", str(status))
    return Look("refusal", str(status)) if status in (403, 404) else Look("other")


def is_suspect(look: Look, logged_out: Look | None, has_members_pages: bool) -> bool:
    """Whether a response may show that the session has ended.

    `logged_out` is how a witness looks without the session, if that is known.
    """
    if look.kind in ("member", "other"):
        return False
    if look.asks_for_login:
        return True
    if logged_out is None:
        return look.kind != "page" or has_members_pages
    # Some sites show everybody the same pages, but more on them to members.
    return look == logged_out or logged_out.kind in ("page", "partial", "box")


def has_lost_access(earlier: Look, now: Look) -> bool:
    """Whether a witness no longer looks as it did while the crawl was logged in."""
    is_better = now.kind == "member" or (now.kind == "page" and earlier.kind != "member")
    return now != earlier and now.kind != "other" and not is_better


def may_log_in_blindly(age: float, earlier_times: int) -> bool:
    """Whether to log in again for a wall, though no witness tells if the session has ended."""
    return bool(age > _FIRST_BLIND_LOGIN_AFTER * 4 ** min(earlier_times, 8))


def witness_key(url: str) -> str:
    """One witness is kept for each of these, because a site's sections differ in who sees them."""
    return "/".join(url.partition("?")[0].split("/")[2:4])


def is_worth_a_warning(walls: int, at_seeds: int, done: int) -> bool:
    """A public site may well link to a few pages for members."""
    return bool(at_seeds) or (walls >= 3 and walls * 4 > done)
