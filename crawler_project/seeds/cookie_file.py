"""`--cookies FILE`: a Netscape cookies.txt, or Playwright's storage state."""

import contextlib
import json
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.rules import urls
from crawler_project.rules.cookies import MAX_COOKIE_SIZE, Cookie, jar_key
from crawler_project.seeds.textfile import BinaryFile, read_lines
from crawler_project.startup import lazy_pattern

logger = logging.getLogger(__name__)

_LONGEST_LINE = 2**24
_MOST_NAMED = 5
# An expiry from here on is in milliseconds, as Firefox keeps it.
_MILLISECONDS = 2**40
_SWITCHES = {"TRUE": True, "FALSE": False}
_HTTP_ONLY = "#HttpOnly_"
_FORBIDDEN = lazy_pattern(r"[\x00-\x1f\x7f;]")
_FORMATS = "--cookies takes a Netscape cookies.txt, or Playwright's storage state."


@dataclass
class SiteState:
    """What a browser keeps for one registrable domain."""

    cookies: list[Cookie] = field(default_factory=list)
    # localStorage, by origin.
    storage: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass
class _Contents:
    cookies: list[Cookie] = field(default_factory=list)
    storage: dict[str, dict[str, str]] = field(default_factory=dict)
    # For each reason, the lines, entries or domains that it leaves out.
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def leave_out(self, place: str, why: str) -> None:
        self.left_out.setdefault(why, []).append(place)


class _OddEntry(ValueError):
    """A browser's file has thousands of cookies, and one odd cookie must not spoil it."""


def read_cookie_file(name: str, now: float) -> dict[str, SiteState]:
    """Return what has not expired, by the key of its jar, and warn of what is left out.

    No message quotes a cookie's name or value.
    """
    shown = printable(name)
    lines = _lines(name, shown)
    text = "\n".join(lines).strip()
    found = _read_json(text, shown) if text.startswith(("{", "[")) else _read_netscape(lines, shown)
    sites: dict[str, SiteState] = {}
    for cookie in found.cookies:
        if cookie.is_expired(now):
            found.leave_out(cookie.domain, "expired")
        else:
            key = jar_key(_root_of(cookie.domain))
            sites.setdefault(key, SiteState()).cookies.append(cookie)
    for origin, entries in found.storage.items():
        sites.setdefault(jar_key(origin + "/"), SiteState()).storage[origin] = entries
    reasons = [_describe(why, places) for why, places in found.left_out.items()]
    if not sites:
        if list(found.left_out) == ["expired"]:
            problem = "has only cookies that have expired"
        else:
            problem = f"has no usable cookie: {'; '.join(reasons)}" if reasons else "has no cookie"
        raise UsageError(f"{shown} {problem}. Log in with your browser, and save them again.")
    for reason in reasons:
        logger.warning("%s: leaving out %s.", shown, reason)
    return sites


def _describe(why: str, places: list[str]) -> str:
    distinct = list(dict.fromkeys(places))
    named = ", ".join(distinct[:_MOST_NAMED]) + ", ..." * (len(distinct) > _MOST_NAMED)
    entries = "1 entry" if len(places) == 1 else f"{len(places)} entries"
    return f"{entries} ({named}): {why}"


def _lines(name: str, shown: str) -> list[str]:
    try:
        with Path(name).expanduser().open("rb") as stream:
            return list(read_lines(stream, shown, _LONGEST_LINE))
    except OSError as error:
        raise UsageError(f"Cannot read cookies from {shown}: {error.strerror}.") from None
    except BinaryFile:
        raise UsageError(
            f"{shown} is not a text file. {_FORMATS} A browser extension can export one."
        ) from None
    except CrawlError as error:
        raise UsageError(str(error)) from None


def _root_of(domain: str) -> str:
    host = domain.lstrip(".")
    root = urls.resolve(
        f"http://[{host}]/" if host.count(":") > 1 and "[" not in host else f"http://{host}/"
    )
    if root is None:
        raise _OddEntry("the domain is no host name")
    return root


def _cookie(
    domain: str, path: str, name: str, value: str, expires: float, secure: bool, http_only: bool
) -> Cookie:
    host = "." * domain.startswith(".") + urls.hostname_of(_root_of(domain))
    name, value = (part.encode(errors="surrogatepass").decode("latin-1") for part in (name, value))
    if _FORBIDDEN.search(path + name + value):
        raise _OddEntry("a semicolon or a control character cannot be sent")
    if len(name + value) > MAX_COOKIE_SIZE:
        raise _OddEntry(f"longer than {MAX_COOKIE_SIZE} bytes")
    seconds = expires / 1000 if expires >= _MILLISECONDS else expires
    ends = math.ceil(seconds) if 0 < seconds < _MILLISECONDS else 0
    return Cookie(host, path, name, value, secure, ends, http_only)


def _expiry(given: object) -> float:
    """Read a number, an ISO date or an HTTP date. A cookie that ends with the browser gets 0."""
    text = str(given or 0).strip()
    if text.lower() == "session":
        return 0
    with contextlib.suppress(ValueError):
        return float(text)
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with contextlib.suppress(ValueError, OverflowError):
            date = parse(text)
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    raise _OddEntry("the expiry is neither a number nor a date such as 2030-01-31T12:00:00Z")


def _read_netscape(lines: list[str], shown: str) -> _Contents:
    found = _Contents()
    for number, written in enumerate(lines, 1):
        line = written.strip()
        if line.startswith(_HTTP_ONLY) or (line and not line.startswith("#")):
            try:
                found.cookies.append(_netscape_cookie(written))
            except _OddEntry as error:
                found.leave_out(f"line {number}", str(error))
            except (ValueError, KeyError):
                raise UsageError(
                    f"Line {number} of {shown} is no cookie. It needs a domain, TRUE or FALSE, a "
                    f"path, TRUE or FALSE, an expiry, a name and a value. {_FORMATS}"
                ) from None
    return found


def _netscape_cookie(written: str) -> Cookie:
    line = written.strip()
    if written.startswith("\t") and line.startswith(("TRUE\t", "FALSE\t")):
        raise _OddEntry("the domain is missing")  # as for the cookies of a local file
    # Editors and chat programs turn the tabs into spaces. An empty value leaves six columns.
    cells = line.split("\t", 6) if line.count("\t") >= 5 else line.split(maxsplit=6)
    cells = [cell.strip() for cell in cells] + [""] * (len(cells) == 6)
    domain, has_subdomains, path, secure, expires, name, value = cells
    host = "." * _SWITCHES[has_subdomains.upper()] + domain.removeprefix(_HTTP_ONLY)
    flags = _SWITCHES[secure.upper()], domain.startswith(_HTTP_ONLY)
    return _cookie(host, path or "/", name, value, _expiry(expires), *flags)


def _read_json(text: str, shown: str) -> _Contents:
    try:
        state = json.loads(text)
    except (ValueError, RecursionError) as error:
        where = f" in line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise UsageError(
            f"Cannot read cookies from {shown}: its JSON is broken{where}. {_FORMATS}"
        ) from None
    # Browser extensions, and Playwright's `cookies()`, save the list on its own.
    state = {"cookies": state} if isinstance(state, list) else state
    cookies, origins = state.get("cookies"), state.get("origins") or []
    if not (isinstance(cookies, list) and isinstance(origins, list)):
        raise UsageError(f"{shown} has no list of cookies. {_FORMATS}")
    found = _Contents()
    for number, cookie in enumerate(cookies, 1):
        with _entry(found, f"cookie {number}"):
            found.cookies.append(_json_cookie(cookie))
    for number, origin in enumerate(origins, 1):
        with _entry(found, f"origin {number}"):
            found.storage |= _json_storage(origin)
    return found


@contextlib.contextmanager
def _entry(found: _Contents, place: str) -> Iterator[None]:
    """Leave out a JSON entry that cannot be read."""
    try:
        yield
    except _OddEntry as error:
        found.leave_out(place, str(error))
    except KeyError as error:
        found.leave_out(place, f"the key {error} is missing")
    except (TypeError, AttributeError, ValueError):
        found.leave_out(place, "not an object with a name and a value")


def _json_storage(given: dict[str, Any]) -> dict[str, dict[str, str]]:
    if not given.get("localStorage"):
        return {}
    if not (root := urls.resolve(given["origin"])):
        raise _OddEntry("the origin is not http or https")
    entries = {_text(entry["name"]): _text(entry["value"]) for entry in given["localStorage"]}
    return {urls.origin_of(root): entries}


def _json_cookie(given: dict[str, Any]) -> Cookie:
    expires = _expiry(given.get("expires") or given.get("expirationDate") or given.get("expiry"))
    domain = "." * (given.get("hostOnly") is False) + _text(given["domain"])
    flags = given.get("secure") is True, given.get("httpOnly") is True
    path = str(given.get("path") or "/")
    return _cookie(domain, path, _text(given["name"]), _text(given["value"]), expires, *flags)


def _text(value: object) -> str:
    """Some programs write null for an empty text, and a number or a list without its quotes."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
