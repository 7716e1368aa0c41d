"""The targets of links and images, without the parts that differ for each request."""

# ruff: noqa: SIM905

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from urllib.parse import unquote

from crawler_project.rules import urls
from crawler_project.startup import lazy_pattern

# `urls.without_noise` decides what is requested, so it must be sure. These need only be likely.
_TOKEN_KEY = lazy_pattern(
    r".*(?:token|nonce|csrf|xsrf|sess(?:ion)?[_-]?(?:id|key)?|signature|cache[_-]?bust(?:er)?).?"
    r"|sid|sectok|form_key|sig|hmac|expires|policy|key-pair-id|x-amz-.*|x-goog-.*"
    r"|_|_t|_ts|ts|timestamp|cb|bust|cache|no_?cache|rand|random|rnd|request_?id|tracking_?id",
    re.IGNORECASE,
)
# On a page these can name what is shown: "watch?v=", "viewtopic.php?t=".
_VERSION_KEYS = frozenset("v ver version t time r h hash".split())
_FILE = lazy_pattern(
    r"\.(?:a?png|avif|gif|ico|jpe?g|svg|webp|css|js|json|csv|pdf|zip|mp[34]|webm)$", re.IGNORECASE
)
_SESSION_VALUE = lazy_pattern("[0-9a-f]{32}")
_SKEW = timedelta(minutes=10)
_DATE_AND_TIME = lazy_pattern(r"=(20[0-9]{12})(?![0-9])")
_UNIX_TIME = lazy_pattern(r"([0-9]{10})(?:[0-9]{3}|\.[0-9]+)?")
_SESSION_IN_PATH = lazy_pattern(
    r"/\([A-Z]\([\w()-]{20,200}\)\)|;(?:j|php)?s(?:ess(?:ion_?)?)?id=[^/;?&]*", re.I
)
_HAS_ONLY_A_FRAGMENT = lazy_pattern(r"(?!mailto:)[^?;(#]*+(?<!protection)#.").match
_PROTECTED_EMAIL = lazy_pattern(r"/cdn-cgi/l/email-protection#((?:[0-9a-f]{2})+)")


def stable_targets(targets: Iterable[str], now: datetime) -> str:
    """Return the targets as one text."""
    return "\0".join(
        [
            _stable(url, now)
            if "?" in url or "#" in url or ";" in url or "(" in url or url[:7] == "mailto:"
            else url
            for url in targets
        ]
    )


def has_token(url: str, now: datetime) -> bool:
    """Whether the URL has a session, a token or the time. A file's version is none of them."""
    path, _, query = url.partition("#")[0].partition("?")
    if _SESSION_IN_PATH.search(path):
        return True
    pairs = [pair for pair in query.split("&") if not pair.startswith("utm_")]
    return any(_is_token(pair, now) for pair in pairs)


def _stable(url: str, now: datetime) -> str:
    if url.startswith(("#", "javascript:")):  # generated ids and arguments
        return ""
    if _HAS_ONLY_A_FRAGMENT(url):
        return url
    if url.startswith("mailto:"):
        return unquote(url)
    if hidden := _PROTECTED_EMAIL.search(url):
        key, *codes = bytes.fromhex(hidden[1])
        return bytes(code ^ key for code in codes).hex()
    url, _, fragment = url.partition("#")
    if ";" in url or "/(" in url:
        url = _SESSION_IN_PATH.sub("", url)
    path, _, query = url.partition("?")
    if _has_date_and_time(query, now):  # its other parameters often repeat it in words
        query = ""
    pairs = [pair for pair in query.split("&") if pair and not _is_token(pair, now)]
    if pairs and _FILE.search(path):
        pairs = [pair for pair in pairs if "=" in pair and not _is_version(pair)]
    return f"{path}{'?' * bool(pairs)}{'&'.join(pairs)}{'#' * bool(fragment)}{fragment}"


def _has_date_and_time(query: str, now: datetime) -> bool:
    if (found := _DATE_AND_TIME.search(query)) is None:
        return False
    earliest, latest = (f"{now.astimezone(UTC) + skew:%Y%m%d%H%M%S}" for skew in (-_SKEW, _SKEW))
    return earliest <= found[1] <= latest


def _is_version(pair: str) -> bool:
    return pair.partition("=")[0] in _VERSION_KEYS


def _is_token(pair: str, now: datetime) -> bool:
    key, _, value = pair.partition("=")
    if _is_token_key(key[:40]) or (key == "s" and _SESSION_VALUE.fullmatch(value)):
        return True
    time = _UNIX_TIME.fullmatch(value or key)
    return bool(time and abs(int(time[1]) - now.timestamp()) < _SKEW.seconds)


@lru_cache(maxsize=1024)
def _is_token_key(key: str) -> bool:
    return bool(_TOKEN_KEY.fullmatch(key)) or urls.without_noise(f"?{key}=") == ""
