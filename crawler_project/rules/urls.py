"""How a URL is resolved, what is requested for it, and when two URLs are one page.

Past `resolve`, every function here takes a URL in the form that `resolve` returns. In a crawl
that renders, a task's URL may also have a route: a fragment that starts with `#/` or `#!`.
"""

import re
from hashlib import blake2b
from urllib.parse import quote, unquote_to_bytes

from ada_url import join_url

FINGERPRINT_SIZE = 10
# Redis soon forgets a fingerprint that starts with this. See `rules.tasks.recent_key`.
RECENT_MARK = b"\xff\xff\xff\xff"

_NOISE = (
    r"utm_\w+|fbclid|gclid|gclsrc|dclid|gbraid|wbraid|msclkid|yclid|twclid|ttclid|igshid|srsltid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok"
    r"|phpsessid|jsessionid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid"
)
_NOISE_KEY = re.compile(_NOISE, re.IGNORECASE)
_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
_PLAIN = re.compile(r"[\w./:~-]*", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")


def is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def parse(href: str, base: str = "about:blank", encoding: str = "utf-8") -> str | None:
    """Resolve `href` as a browser does. Return None unless that gives an http(s) URL."""
    if not href.isascii():
        href = _encode_query(_SURROGATE.sub("\ufffd", href), encoding)
    try:
        url = join_url(base, href)
    except ValueError:
        return None
    return url if is_http(url) else None


def resolve(href: str, base: str = "about:blank", encoding: str = "utf-8") -> str | None:
    """Like `parse`, without the parts that are not requested: userinfo and fragment."""
    url = parse(href, base, encoding)
    return url and split_userinfo(url.partition("#")[0])[0]


def route_of(url: str) -> str:
    """Return the fragment if it names a page of an application, and not its first."""
    fragment = url.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("/!") else ""


def _encode_query(href: str, encoding: str) -> str:
    """Browsers send a query in the page's encoding, and all else in UTF-8."""
    rest, hash_sign, fragment = href.partition("#")
    path, question_mark, query = rest.partition("?")
    if not query or encoding.startswith("utf"):
        return href

    def escape(match: re.Match[str]) -> str:
        return quote(match[0].encode(encoding, "xmlcharrefreplace"), safe="@[\\]^`{|}")

    return path + question_mark + re.sub(r"[^\x00-\x7f]+", escape, query) + hash_sign + fragment


def split_userinfo(url: str) -> tuple[str, str]:
    """Return the URL without its `user:password@`, and that userinfo."""
    if "@" not in url:
        return url, ""
    scheme, _, authority, rest = url.split("/", 3)
    userinfo, _, host = authority.rpartition("@")
    return f"{scheme}//{host}/{rest}", userinfo


def without_noise(url: str) -> str:
    """Drop well-known tracking and session parameters; leave the rest as it was written."""
    path, question_mark, query = url.partition("?")
    if ";" in path and (cut := _SESSION_IN_PATH.sub("", path)) != path:
        path = resolve(cut) or path  # "/..;jsessionid=1" leaves a dot segment behind
    if query:
        kept = [pair for pair in query.split("&") if not _is_noise(pair.partition("=")[0])]
        query = "&".join(kept)
        question_mark = "?" if kept else ""
    return path + question_mark + query


def _is_noise(key: str) -> bool:
    return bool(_NOISE_KEY.fullmatch(_respell(key) if "%" in key else key))


def identity(url: str) -> str:
    """Return the one spelling that all URLs of the same page share."""
    if _PLAIN.fullmatch(url):
        return url
    if "#" in url:
        return identity(url.partition("#")[0]) + route_of(url)
    location, _, query = without_noise(url).partition("?")
    scheme, _, host, path = location.split("/", 3)
    path = re.sub(r"[^/;=]+", lambda part: _respell(part[0]), path)
    pairs = [
        [_respell(part.replace("+", " ")) for part in pair.split("=", 1)]
        for pair in query.split("&")
        if pair
    ]
    pairs.sort(key=lambda pair: pair[0])  # stable, so a repeated key keeps its order
    query = "&".join(map("=".join, pairs))
    return f"{scheme}//{host}/{path}" + (f"?{query}" if query else "")


def _respell(text: str) -> str:
    return quote(unquote_to_bytes(text), safe=":")


def fingerprint(text: str) -> bytes:
    """Return what stands for `text` in the seen set."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=FINGERPRINT_SIZE).digest()
    return b"\0" + digest[1:] if digest.startswith(RECENT_MARK) else digest


def host_of(url: str) -> str:
    """Return the name, with the port if it is not the scheme's own: the unit of politeness."""
    return url.split("/", 3)[2]


def hostname_of(url: str) -> str:
    """Return the name or address alone, without port or brackets."""
    host = host_of(url)
    return host[1 : host.index("]")] if host.startswith("[") else host.partition(":")[0]


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def same_origin(url: str, other: str) -> bool:
    """`other` may be any text."""
    return url is other or other.startswith(origin_of(url) + "/")


def folder_of(url: str) -> str:
    """Return the URL up to the last slash of its path."""
    return url[: url.partition("?")[0].rindex("/") + 1]
