"""Cookies (RFC 6265), in a form that workers can share: one line of text each."""

import re
import threading
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

from crawler_project.rules import urls
from crawler_project.rules.domains import domain_of

MAX_COOKIE_SIZE = 4096
# Beyond this, a domain's oldest cookies are dropped.
MAX_JAR_SIZE = 16 * 1024

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True, slots=True)
class Cookie:
    # A leading dot lets subdomains have it too.
    domain: str
    path: str
    name: str
    value: str
    secure: bool
    # By `Jars.now`; 0 for as long as the crawl lasts.
    expires: int
    # Whether a page's scripts must not see it.
    http_only: bool = False

    @property
    def key(self) -> str:
        return f"{self.domain};{self.path};{self.name}"

    def line(self) -> str:
        return f"{self.key}\t{self.secure + 2 * self.http_only};{self.expires};{self.value}"

    @classmethod
    def from_line(cls, line: str) -> "Cookie":
        domain, path, name, flags, expires, value = line.replace("\t", ";").rsplit(";", 5)
        return cls(domain, path, name, value, flags in "13", int(expires), flags in "23")

    def is_expired(self, now: float) -> bool:
        return 0 < self.expires <= now

    def goes_to(self, url: str, now: float) -> bool:
        host, path = urls.hostname_of(url), "/" + url.partition("?")[0].split("/", 3)[3]
        return (
            (f".{host}".endswith(self.domain) if self.domain[0] == "." else host == self.domain)
            and (path == self.path or path.startswith(self.path.removesuffix("/") + "/"))
            and (not self.secure or url.startswith("https:"))
            and not self.is_expired(now)
        )


def http_date(text: str) -> float | None:
    """Return a header's date in seconds since the epoch."""
    try:
        parts = parsedate_tz(text)
        return float(mktime_tz((*parts[:9], parts[9] or 0))) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None


def parse_cookie(header: str, url: str, now: float) -> Cookie | None:
    """Read a Set-Cookie header. Return None if a browser would ignore it."""
    header = header.replace("\t", " ")
    pair, *rest = header.split(";")
    name, equals, value = (part.strip(" ") for part in pair.partition("="))
    if not equals:
        name, value = "", name
    if not (name or value) or len(header) > MAX_COOKIE_SIZE or _CONTROL.search(header):
        return None
    given = {k.strip().lower(): v.strip() for k, _, v in (part.partition("=") for part in rest)}

    host = urls.hostname_of(url)
    domain = given.get("domain", "").lstrip(".").lower()
    if not domain:
        domain = host
    elif f".{host}".endswith(f".{domain}") and domain.endswith(domain_of(host)):
        domain = "." + domain  # the host's own or a parent's, but no public suffix
    else:
        return None

    path = given.get("path", "")
    if not path.startswith("/"):
        path = "/" + urls.folder_of(url).split("/", 3)[3].removesuffix("/").partition(";")[0]
    expires = _expiry(given, now)
    return Cookie(domain, path, name, value, "secure" in given, expires, "httponly" in given)


def _expiry(attributes: dict[str, str], now: float) -> int:
    if re.fullmatch(r"-?\d{1,15}", attributes.get("max-age", ""), re.ASCII):
        return max(1, int(now) + int(attributes["max-age"]))
    date = http_date(attributes.get("expires", ""))
    return 0 if date is None else max(1, int(date))


class Jar:
    """The cookies of one registrable domain."""

    def __init__(self, lines: str = "") -> None:
        cookies = (Cookie.from_line(line) for line in lines.split("\n") if line)
        self._cookies = {cookie.key: cookie for cookie in cookies}
        # About the bytes that it takes in memory.
        self.size = 500 * (1 + len(self._cookies)) + len(lines)

    @property
    def is_empty(self) -> bool:
        return not self._cookies

    @property
    def cookies(self) -> list[Cookie]:
        return list(self._cookies.values())

    def header(self, url: str, now: float, given: str = "") -> str:
        """Return the Cookie header. Of a `given` one, it keeps what the jar does not have."""
        fitting = [cookie for cookie in self._cookies.values() if cookie.goes_to(url, now)]
        fitting.sort(key=lambda cookie: -len(cookie.path))
        names = {cookie.name for cookie in fitting}
        # A plain `strip` would also take the bytes 0x85 and 0xA0, which end many UTF-8 letters.
        own = (pair.strip(" \t") for pair in given.split(";"))
        pairs = [pair for pair in own if pair.partition("=")[0].strip(" \t") not in names]
        pairs += [f"{cookie.name}={cookie.value}".removeprefix("=") for cookie in fitting]
        return "; ".join(filter(None, pairs))

    def differs(self, cookie: Cookie, now: float) -> bool:
        """Whether the cookie is worth storing. Many sites set the same cookie on every page."""
        old = self._cookies.get(cookie.key)
        if old is None or old.value != cookie.value:
            return True
        if not (old.expires and cookie.expires):
            return old.expires != cookie.expires
        old_life, life = old.expires - now, cookie.expires - now
        return not life / 2 < old_life <= life

    def updated(self, cookies: list[Cookie]) -> "Jar":
        """Return a jar with these cookies too, within its size."""
        merged = dict(self._cookies)
        for cookie in cookies:
            merged.pop(cookie.key, None)
            merged[cookie.key] = cookie
        lines = "\n".join(cookie.line() for cookie in merged.values())
        return Jar(lines[-MAX_JAR_SIZE:].partition("\n")[2] if len(lines) > MAX_JAR_SIZE else lines)


def new_cookies(jar: Jar, set_cookie_headers: list[str], url: str, now: float) -> list[Cookie]:
    """Return the cookies of a response that change the jar."""
    cookies = (parse_cookie(header, url, now) for header in set_cookie_headers)
    return [cookie for cookie in cookies if cookie and jar.differs(cookie, now)]


def jar_key(url: str, name: str = "") -> str:
    """Return the key of the jar for a URL. `name` is Scrapy's `cookiejar`, as text."""
    return f"{domain_of(urls.hostname_of(url))} {name}".rstrip()


class Jars:
    """A crawl's cookies, in one process. Safe to share between threads."""

    def __init__(self) -> None:
        self._jars: dict[str, Jar] = {}
        self._lock = threading.Lock()
        self._ahead = 0.0

    def now(self) -> float:
        """Return the time by which cookies expire, in seconds since the epoch."""
        return time.time() + self._ahead

    def set_clock(self, now: float) -> None:
        """Go by Redis's clock, because the workers' machines may disagree about the time."""
        self._ahead = now - time.time()

    def __bool__(self) -> bool:
        """False while the crawl has no cookie at all."""
        return bool(self._jars)

    def get(self, key: str) -> Jar:
        return self._jars.get(key) or Jar()

    def by_key(self) -> dict[str, Jar]:
        return dict(self._jars)

    def store(self, key: str, cookies: list[Cookie]) -> None:
        with self._lock:
            self._jars[key] = self.get(key).updated(cookies)
