"""A crawl's options. The flags, the CRAWL_ settings and the docs' table all come from here."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from crawler_project import proxy_list
from crawler_project.errors import UsageError, printable
from crawler_project.version import VERSION

T = TypeVar("T")
Parser = Callable[[Any], Any]

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[\t\x20-\x7e]*", re.ASCII)
_SIZE_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_LONGEST_WAIT = 7 * 86400
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([smhdw])")
_TIME_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_LONGEST_INTERVAL = 3650 * 86400
_PER_DOMAIN = 16


def _whole(least: int) -> Parser:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"\d{1,14}", str(value).strip()) or int(value) < least:
            raise ValueError(f"must be a whole number of {least} or more, not {value!r}")
        return int(value)

    return parse


def _seconds(least: float) -> Parser:
    def parse(value: Any) -> float:
        try:
            seconds = float(value)
        except (TypeError, ValueError):
            seconds = math.nan
        if not least <= seconds <= _LONGEST_WAIT:
            raise ValueError(f"must be from {least:g} to {_LONGEST_WAIT} seconds, not {value!r}")
        return seconds

    return parse


def _size(value: Any) -> int:
    match = re.fullmatch(r"([1-9]\d*) ?([kmg]?)(?:i?b)?", str(value).strip().lower())
    if not match:
        raise ValueError(f"must be a size such as 500000, 64k or 10M, not {value!r}")
    return int(match[1]) * _SIZE_UNITS[match[2]]


def _one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}, not {value!r}")
        return str(value)

    return parse


def _switch(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("1", "true", "yes", "0", "false", "no"):
        raise ValueError(f"must be true or false, not {value!r}")
    return word in ("1", "true", "yes")


def _pattern(value: Any) -> str:
    try:
        re.compile(value)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{value!r} is not a regular expression: {error}") from None
    return str(value)


def _header(value: Any) -> str:
    if not _HEADER.fullmatch(str(value)):
        # The value is left out: it may be a secret.
        raise ValueError("must look like 'Name: value', on one line and in ASCII")
    return str(value)


def _login(value: Any) -> str:
    from ada_url import URL

    if value == "":
        return ""
    url = URL(value) if URL.can_parse(str(value)) else None
    if url is None or url.protocol not in ("http:", "https:") or url.username or url.password:
        raise ValueError("must be an http or https URL, without a user or a password in it")
    return str(url.href)


def _login_field(value: Any) -> str:
    if not re.fullmatch(r"[^=]+=.*", str(value), re.DOTALL):
        raise ValueError("must look like NAME=VALUE")  # the value may be a secret
    return str(value)


def _as_login_fields(value: Any) -> Any:
    """A setting may have several fields as a dict, or as the JSON of a dict or a list."""
    if isinstance(value, str) and value.startswith(("{", '["')):
        value = json.loads(value)
    return [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else value


def _without_value(login_field: str) -> str:
    name, _, value = login_field.partition("=")
    return f"{name}={value if value.startswith('env:') else '***'}"


def _agent(value: Any) -> str:
    if not re.fullmatch(r"[\x21-\x7e][\x20-\x7e]*", str(value)):
        raise ValueError("must be one line of ASCII text")
    return str(value)


def _agent_or_none(value: Any) -> str:
    return "" if value == "" else _agent(value)


def check_selector(css: str) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("").css(css)
    except SelectolaxError:
        raise ValueError(f"{css!r} is not a CSS selector") from None
    return css


def _selection(value: Any) -> str:
    check_selector(Selection.parse(str(value)).css)
    return str(value)


def _dedupe(value: Any) -> str:
    if not re.fullmatch(r"exact|bloom|[\w.]+[:.]\w+", str(value)):
        raise ValueError(f"must be exact, bloom or module:Class, not {value!r}")
    return str(value)


def _rate(value: Any) -> float:
    if not 1e-9 <= float(value) <= 0.5:
        raise ValueError(f"must be between 1e-9 and 0.5, not {value!r}")
    return float(value)


@dataclass(frozen=True)
class Selection:
    """One `--select NAME=CSS`."""

    name: str
    css: str
    attribute: str | None
    every_match: bool

    @classmethod
    def parse(cls, text: str) -> "Selection":
        match = re.fullmatch(r"([\w-]+)(\[\])?=(.+?)(?:::text|::attr\(([^)]+)\))?", text.strip())
        if not match:
            raise ValueError(f"must look like NAME=CSS, not {text!r}")
        return cls(match[1], match[3], match[4], bool(match[2]))


@dataclass(frozen=True)
class Intervals:
    """The least and the most seconds between two visits of a page: `--revisit MIN-MAX`."""

    least: float
    most: float

    @classmethod
    def parse(cls, text: str) -> "Intervals":
        """One duration stands for both."""
        parts = [_DURATION.fullmatch(part.strip().lower()) for part in text.split("-")]
        seconds = [float(part[1]) * _TIME_UNITS[part[2]] for part in parts if part]
        if not len(seconds) == len(parts) <= 2:
            raise ValueError(f"must look like 1h-30d, in the units s, m, h, d or w, not {text!r}")
        if not 1 <= seconds[0] <= seconds[-1] <= _LONGEST_INTERVAL:
            raise ValueError(f"must be from 1s to 3650d, with the shorter one first, not {text!r}")
        return cls(seconds[0], seconds[-1])


def _intervals(value: Any) -> str:
    if value != "":
        Intervals.parse(str(value))
    return str(value)


def _option(default: T, parse: Parser, metavar: str, text: str) -> T:
    return field(default=default, metadata={"parse": parse, "metavar": metavar, "text": text})


def _flag(default: bool, text: str) -> bool:
    return _option(default, _switch, "", text)


@dataclass(frozen=True)
class Options:
    """What every worker of a crawl obeys."""

    scope: str = _option(
        "host",
        _one_of("host", "domain", "prefix", "any"),
        "host|domain|prefix|any",
        "How far from the seeds links are followed.",
    )
    include: tuple[str, ...] = _option((), _pattern, "REGEX", "Follow only links that match one.")
    exclude: tuple[str, ...] = _option((), _pattern, "REGEX", "Follow no link that matches one.")
    max_pages: int = _option(0, _whole(0), "N", "Request this many URLs at most; 0 is no limit.")
    max_depth: int = _option(1000, _whole(0), "N", "Go this many links from a seed at most.")
    trap_guard: bool = _flag(True, "Hold back links that keep leading to nothing new.")
    sitemaps: bool = _flag(False, "Also take URLs from each site's sitemaps.")
    revisit: str = _option(
        "", _intervals, "MIN-MAX", "Stay open, and visit pages again by how often they change."
    )
    track_changes: bool = _flag(
        False, "From the first round on, tell changes from clocks and adverts; on with --state."
    )
    render: str = _option(
        "never",
        _one_of("never", "auto", "always"),
        "never|auto|always",
        "Run pages' JavaScript in a browser; auto: only where that changes them.",
    )
    strategy: str = _option(
        "shared",
        _one_of("shared", "master", "local"),
        "shared|master|local",
        "Who keeps the queue and decides what is new.",
    )

    per_host: int = _option(4, _whole(1), "N", "Requests at once per host, for all workers.")
    per_domain: int = _option(
        0, _whole(0), "N", "The same per registrable domain; 0 is 16, or --per-host if more."
    )
    delay: float = _option(0.0, _seconds(0), "S", "Seconds between requests to one host.")
    robots: bool = _flag(True, "Obey robots.txt, and nofollow in robots tags.")
    user_agent: str = _option(
        f"crawler-project/{VERSION}", _agent, "TEXT", "Its product name is looked up in robots.txt."
    )
    robots_user_agent: str = _option(
        "", _agent_or_none, "TEXT", "Look this up in robots.txt instead."
    )
    header: tuple[str, ...] = _option(
        (), _header, "'NAME: VALUE'", "Send this header, to the seeds' hosts only."
    )
    proxy: tuple[str, ...] = _option(
        (), proxy_list.read, "URL|@FILE", "Send requests through these proxies, by their health."
    )
    cookies: str = _option("", str, "FILE", "Start with a browser's cookies.txt or storage state.")
    login: str = _option("", _login, "URL", "Log in with that page's form, and again as needed.")
    login_field: tuple[str, ...] = _option(
        (), _login_field, "NAME=VALUE", "A field of that form; env:NAME is read by the worker."
    )
    timeout: float = _option(30.0, _seconds(0.001), "S", "Seconds for a whole response.")
    retries: int = _option(3, _whole(0), "N", "Further tries after a transient failure.")
    max_hold: float = _option(600.0, _seconds(0), "S", "The longest Retry-After that is obeyed.")
    give_up_after: float = _option(
        600.0, _seconds(0), "S", "Seconds of outage before a host is given up."
    )

    insecure: bool = _flag(False, "Accept any TLS certificate.")
    allow_private: bool = _flag(False, "Connect to private addresses, whatever the seeds are.")
    max_size: int = _option(50 * 2**20, _size, "BYTES", "The largest body, once decompressed.")
    memory: int = _option(
        256 * 2**20, _size, "BYTES", "Each worker's budget for bodies, parsed pages and caches."
    )
    max_url_length: int = _option(2083, _whole(1), "N", "The longest link that is followed.")
    max_repeats: int = _option(3, _whole(1), "N", "How often one path segment may be in a link.")
    max_redirects: int = _option(20, _whole(0), "N", "Redirects in a row.")
    lease_time: float = _option(
        10.0, _seconds(1), "S", "Seconds of silence before a worker's leases are taken back."
    )
    hung_after: float = _option(
        600.0, _seconds(1), "S", "Seconds, beyond the timeout, before a task counts as hung."
    )

    records: bool = _flag(True, "Keep a record of each URL in Redis.")
    keep_items: bool = _flag(True, "Keep the spider's items in Redis; off with --no-records.")
    select: tuple[str, ...] = _option(
        (), _selection, "NAME=CSS", "Put the first match under the record's data; NAME[] for all."
    )
    text: bool = _flag(False, "Put each page's main content and metadata in its record.")
    markdown: str = _option("", str, "DIR", "Write each page's main content there as Markdown.")
    warc: str = _option("", str, "DIR", "Archive every response there as WARC.")
    warc_size: int = _option(2**30, _size, "BYTES", "Start a new WARC file after this size.")
    assets: bool = _flag(False, "Also fetch images, scripts, style sheets and what they refer to.")
    audit: bool = _flag(False, "Keep the link graph, and check assets and anchors.")
    external: bool = _flag(False, "Check links that leave the scope, without following them.")

    dedupe: str = _option(
        "exact", _dedupe, "exact|bloom|MODULE:CLASS", "How the producer decides what is new."
    )
    bloom_capacity: int = _option(10_000_000, _whole(1), "N", "URLs that the Bloom filter holds.")
    bloom_error: float = _option(
        0.0001, _rate, "RATE", "Share of new URLs that a full Bloom filter takes for seen."
    )

    @property
    def domain_slots(self) -> int:
        return self.per_domain or max(_PER_DOMAIN, self.per_host)

    @property
    def host_slots(self) -> int:
        return min(self.per_host, self.domain_slots)


@dataclass(frozen=True)
class Option:
    """The declaration of one field of `Options`."""

    name: str
    default: Any
    parse: Parser
    metavar: str
    text: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def setting(self) -> str:
        return "CRAWL_" + self.name.upper()

    @property
    def repeatable(self) -> bool:
        return isinstance(self.default, tuple)

    def clean(self, value: Any) -> Any:
        """Return `value` in its proper type. An empty text empties a repeatable option."""
        try:
            if not self.repeatable:
                return self.parse(value)
            value = _as_login_fields(value) if self.name == "login_field" else value
            values = value if isinstance(value, list | tuple) else [value]
            parsed = [self.parse(one) for one in values if one != ""]
            if self.name == "proxy":  # one value may stand for many
                return tuple(dict.fromkeys(url for some in parsed for url in some))
            return tuple(parsed)
        except (TypeError, ValueError) as error:
            raise UsageError(f"{self.flag} ({self.setting}) {printable(str(error))}") from None

    def show(self, value: Any) -> str:
        """Return `value` as users read it, with secrets left out."""
        if self.name == "header":
            value = [line.partition(":")[0] + ": ***" for line in value]
        if self.name == "proxy":  # the user's name may be a key too
            value = [re.sub("//.*@", "//***@", url) for url in value]
        if self.name == "login_field":
            value = list(map(_without_value, value))
        if isinstance(value, bool):
            return "on" if value else "off"
        if isinstance(value, float):
            return f"{value:g}"
        return printable(", ".join(value) if self.repeatable else str(value))


OPTIONS = {f.name: Option(f.name, f.default, **f.metadata) for f in fields(Options)}


def clean_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check options given by name, and return them in their proper types. None is unset."""
    for name in values.keys() - OPTIONS.keys():
        raise UsageError(f"There is no option {name!r}. There are: {', '.join(OPTIONS)}.")
    return {name: OPTIONS[name].clean(value) for name, value in values.items() if value is not None}
