"""Parse one seed, typed by a person or pushed to the seed key."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from crawler_project.rules import urls
from crawler_project.rules.addresses import kind_of

MAX_ENTRY_SIZE = 2**20

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_WRAPPERS = ('""', "''", "<>", "\u201c\u201d", "\u2018\u2019")
_MAX_WRAPPERS = 4
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SECOND_URL = re.compile(r"\s[\"'<]?https?://", re.IGNORECASE)
# The URL standard allows "example.com,Home" as a host, but no name server does.
_HOST = re.compile(r"[\w.:\[\]-]+")


class BadSeed(ValueError):
    """An entry is not a valid seed. The message gives the reason."""


@dataclass(frozen=True, slots=True)
class Seed:
    url: str
    userinfo: str = field(default="", repr=False)
    # The rest of scrapy-redis's JSON form: method, meta and form fields.
    extras: dict[str, Any] | None = None
    # Its fragment, if that is a route. Only a crawl that renders uses it.
    route: str = ""


def parse_seed(text: str) -> Seed:
    """Read a URL as people type it: padded, in quotes or brackets, or without a scheme."""
    text = unwrap(text)
    if not text:
        raise BadSeed("it is empty")
    if "\n" in text or "\r" in text:
        raise BadSeed("it has more than one line")
    if _SECOND_URL.search(text) and _SCHEME.match(text):
        raise BadSeed("it has more than one URL")
    if _CONTROL.search(text):
        raise BadSeed("it has a tab or another control character")
    url = urls.parse(text) if _SCHEME.match(text) else _with_scheme(text)
    if url is None:
        is_http = not _SCHEME.match(text) or text.lower().startswith(("http:", "https:"))
        raise BadSeed("it is not a valid URL" if is_http else "it is not an http or https URL")
    route = urls.route_of(url)
    url, userinfo = urls.split_userinfo(url.partition("#")[0])
    if not _HOST.fullmatch(urls.host_of(url)):
        raise BadSeed("its host is not a valid name")
    return Seed(urls.without_noise(url), userinfo, route=route)


def unwrap(text: str) -> str:
    """Return `text` without the padding, quotes and brackets around it."""
    text = text.strip().strip(_INVISIBLE).strip()
    for _ in range(_MAX_WRAPPERS):
        if len(text) < 2 or text[0] + text[-1] not in _WRAPPERS:
            break
        text = text[1:-1].strip()
    return text


def _with_scheme(text: str) -> str | None:
    """Guess as a browser does: https, unless the host is local or has a port of its own."""
    if text.startswith(("/", ".", "\\")) and not text.startswith("//"):
        return None
    text = text.removeprefix("//")
    url = urls.parse("https://" + text)
    if url is None or "@" in urls.host_of(url):
        return None
    name = urls.hostname_of(url)
    has_port = bool(re.search(r":\d+$", urls.host_of(url)))
    is_address = bool(re.fullmatch(r"[\d.]+", name))
    if is_address and not text.startswith(name):
        return None  # a number such as 42 or 3.5, which a URL parser reads as an address
    if has_port or (kind_of(name) and ":443" not in text):
        return urls.parse("http://" + text)
    return url if is_address or re.fullmatch(r"[\w.-]+\.[a-z][\w-]+\.?", name) else None


def parse_entry(entry: bytes, encoding: str = "utf-8") -> Seed:
    """Read an entry of the seed key: a plain URL, or scrapy-redis's JSON form."""
    if len(entry) > MAX_ENTRY_SIZE:
        raise BadSeed(f"it is over {MAX_ENTRY_SIZE} bytes")
    try:
        text = entry.decode(encoding).strip().strip(_INVISIBLE)
    except UnicodeDecodeError:
        raise BadSeed(f"it is not {encoding.upper()}") from None
    if not text.startswith("{"):
        return parse_seed(text)
    try:
        extras = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadSeed(f"it is broken JSON ({error})") from None
    url = extras.pop("url", None)
    if not isinstance(url, str):
        raise BadSeed('its JSON has no "url"')
    if not isinstance(extras.get("meta", {}), dict):
        raise BadSeed('its "meta" is not an object')
    method = extras.get("method", "GET")
    if not isinstance(method, str) or not re.fullmatch(r"[A-Za-z]+", method):
        raise BadSeed('its "method" is not an HTTP method')
    seed = parse_seed(url)
    return Seed(seed.url, seed.userinfo, extras or None, seed.route)
