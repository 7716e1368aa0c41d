"""Which options are credentials, and where they apply."""

import re
from collections.abc import Mapping

from crawler_project.errors import UsageError
from crawler_project.model.http import Fetch
from crawler_project.options import Options
from crawler_project.rules.cookies import jar_key
from crawler_project.rules.scope import Scope
from crawler_project.rules.walls import looks_like_login

_TOKEN_PATH = re.compile(r"/o?auth\d?/|token|/refresh|/renew|/sessions?$", re.IGNORECASE)
_TOKEN_HEADER = re.compile(r"token|auth|jwt|session|secret|key|[cx]srf", re.IGNORECASE)


def has_session(options: Options) -> bool:
    return bool(options.login or options.cookies)


def is_in_session(url: str, options: Options, scope: Scope) -> bool:
    """Whether the URL is on a site that the crawl logs in to, or takes cookies for."""
    if scope.is_seeded(url) or (scope.mode != "any" and scope.has_site(url)):
        return True
    return bool(options.login) and jar_key(url) == jar_key(options.login)


def login_variables(options: Options) -> list[str]:
    """Return the names of the environment variables that the login's fields refer to."""
    values = (line.partition("=")[2] for line in options.login_field)
    return [value.removeprefix("env:") for value in values if value.startswith("env:")]


def login_values(options: Options, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the fields of the login form, with each `env:NAME` looked up."""
    values = {}
    for line in options.login_field:
        name, _, value = line.partition("=")
        if value.startswith("env:") and not (value := environment.get(value[4:], "")):
            raise UsageError(
                f"--login-field {line} needs that environment variable on every worker, "
                "and it is not set here."
            )
        values[name] = value
    return values


def form_fitness(passwords: int, given: int, typed: int) -> tuple[bool, int, int]:
    """Rank a form by its counts of fields.

    The login form has one password field and the given names, and little else to type.
    """
    return passwords == 1, given, -typed


def check_login(options: Options) -> None:
    if options.login_field and not options.login:
        raise UsageError("--login-field needs --login with the address of the form.")


def may_carry_token(header_name: str) -> bool:
    """A page's scripts send the session's token under names of their own."""
    return bool(_TOKEN_HEADER.search(header_name))


def renews_token(fetch: Fetch) -> bool:
    """Whether the request may be a script's login, whose bodies have the session in them."""
    return fetch.method == "POST" and bool(
        looks_like_login(fetch.url) or _TOKEN_PATH.search(fetch.url.partition("?")[0])
    )


def without_value(set_cookie: str) -> str:
    """Return a Set-Cookie header that is fit for an archive or a log."""
    pair, semicolon, attributes = set_cookie.partition(";")
    name, equals, _ = pair.partition("=")
    return f"{name if equals else ''}{equals}***{semicolon}{attributes}"
