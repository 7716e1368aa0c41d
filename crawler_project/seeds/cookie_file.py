"""`--cookies FILE`: a Netscape cookies.txt, or Playwright's storage state."""

import json
import logging
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawler_project.errors import UsageError, printable
from crawler_project.rules import urls
from crawler_project.rules.cookies import MAX_COOKIE_SIZE, Cookie, jar_key
from crawler_project.seeds.textfile import read_lines

logger = logging.getLogger(__name__)

_LONGEST_LINE = 2**24
_SWITCHES = {"TRUE": True, "FALSE": False}
_HTTP_ONLY = "#HttpOnly_"
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f;]")
_FORMATS = "--cookies takes a Netscape cookies.txt, or Playwright's storage state."


@dataclass
class SiteState:
    """What a browser keeps for one registrable domain."""

    cookies: list[Cookie] = field(default_factory=list)
    # localStorage, by origin.
    storage: dict[str, dict[str, str]] = field(default_factory=dict)


def read_cookie_file(name: str, now: float) -> dict[str, SiteState]:
    """Return what has not expired, by the key of its jar. No message quotes the file."""
    shown = printable(name)
    try:
        with Path(name).expanduser().open("rb") as stream:
            lines = list(read_lines(stream, shown, _LONGEST_LINE))
    except OSError as error:
        raise UsageError(f"Cannot read cookies from {shown}: {error.strerror}.") from None
    text = "\n".join(lines).strip()
    is_json = text.startswith(("{", "["))
    cookies, storage = _read_json(text, shown) if is_json else (_read_netscape(lines, shown), {})
    sites: dict[str, SiteState] = {}
    for cookie in cookies:
        if not 0 < cookie.expires <= now and _can_be_sent(cookie, shown):
            key = jar_key(_root_of(cookie.domain))
            sites.setdefault(key, SiteState()).cookies.append(cookie)
    for origin, entries in storage.items():
        sites.setdefault(jar_key(origin + "/"), SiteState()).storage[origin] = entries
    if not sites:
        problem = "has only cookies that have expired" if cookies else "has no cookie"
        raise UsageError(f"{shown} {problem}. Log in with your browser, and save them again.")
    return sites


def _root_of(domain: str) -> str:
    host = domain.lstrip(".")
    root = urls.resolve(
        f"http://[{host}]/" if host.count(":") > 1 and "[" not in host else f"http://{host}/"
    )
    if root is None:
        raise ValueError("its domain is no host name")
    return root


def _cookie(
    domain: str, path: str, name: str, value: str, expires: float, secure: bool, http_only: bool
) -> Cookie:
    host = "." * domain.startswith(".") + urls.hostname_of(_root_of(domain))
    name, value = (part.encode().decode("latin-1") for part in (name, value))
    ends = math.ceil(expires) if 0 < expires < 2**40 else 0
    return Cookie(host, path, name, value, secure, ends, http_only)


def _can_be_sent(cookie: Cookie, shown: str) -> bool:
    """A browser's file has thousands of cookies, and one odd cookie must not spoil it."""
    text = cookie.name + cookie.value
    if is_odd := _FORBIDDEN.search(cookie.path + text) or len(text) > MAX_COOKIE_SIZE:
        logger.warning(
            "Leaving out a cookie for %s in %s: it is too long, or has a semicolon or a control "
            "character.",
            cookie.domain,
            shown,
        )
    return not is_odd


def _read_netscape(lines: list[str], shown: str) -> list[Cookie]:
    cookies = []
    for number, written in enumerate(lines, 1):
        line = written.strip()
        if line.startswith(_HTTP_ONLY) or (line and not line.startswith("#")):
            try:
                cookies.append(_netscape_cookie(line))
            except (ValueError, KeyError):
                raise UsageError(
                    f"Line {number} of {shown} is no cookie. It needs a domain, TRUE or FALSE, a "
                    f"path, TRUE or FALSE, an expiry, a name and a value. {_FORMATS}"
                ) from None
    return cookies


def _netscape_cookie(line: str) -> Cookie:
    # Editors and chat programs turn the tabs into spaces. An empty value leaves six columns.
    cells = line.split("\t", 6) if line.count("\t") >= 5 else line.split(maxsplit=6)
    cells = [cell.strip() for cell in cells] + [""] * (len(cells) == 6)
    domain, has_subdomains, path, secure, expires, name, value = cells
    host = "." * _SWITCHES[has_subdomains.upper()] + domain.removeprefix(_HTTP_ONLY)
    flags = _SWITCHES[secure.upper()], domain.startswith(_HTTP_ONLY)
    return _cookie(host, path or "/", name, value, float(expires or 0), *flags)


def _read_json(text: str, shown: str) -> tuple[list[Cookie], dict[str, dict[str, str]]]:
    try:
        state = json.loads(text)
        # Browser extensions, and Playwright's `cookies()`, save the list on its own.
        state = {"cookies": state} if isinstance(state, list) else state
        storage = {
            urls.origin_of(_root_of_origin(each["origin"])): {
                str(entry["name"]): str(entry["value"]) for entry in each["localStorage"]
            }
            for each in state.get("origins", ())
            if each.get("localStorage") and urls.is_http(each["origin"])
        }
        return [_json_cookie(each) for each in state["cookies"]], storage
    except json.JSONDecodeError as error:
        why = f"its JSON is broken in line {error.lineno}"
    except KeyError as error:
        why = f"the key {error} is missing"
    except (TypeError, AttributeError, ValueError, RecursionError):
        why = "an entry is no cookie"
    raise UsageError(f"Cannot read cookies from {shown}: {why}. {_FORMATS}")


def _root_of_origin(origin: str) -> str:
    return urls.resolve(origin) or _root_of("")


def _json_cookie(given: dict[str, Any]) -> Cookie:
    expires = float(given.get("expires") or given.get("expirationDate") or given.get("expiry") or 0)
    domain = "." * (given.get("hostOnly") is False) + given["domain"]
    flags = given.get("secure") is True, given.get("httpOnly") is True
    path = str(given.get("path") or "/")
    return _cookie(domain, path, given["name"], given["value"], expires, *flags)
