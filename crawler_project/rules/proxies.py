"""Which proxies there are: those of `--proxy`, or the environment's, read as curl reads them."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

from crawler_project.errors import CrawlError
from crawler_project.proxy_list import SCHEMES
from crawler_project.rules import urls
from crawler_project.startup import lazy_pattern

_PROXY = lazy_pattern(
    r"(?:(?P<scheme>[a-z][a-z0-9+.-]*)://)?(?:(?P<userinfo>.*)@)?"
    r"(?P<name>\[[0-9a-f:.]+\]|[\w.-]+)(?::(?P<port>[0-9]{0,5}))?(?:[/?#].*)?",
    re.IGNORECASE,
)
_WITH_PORT = lazy_pattern(r"(\[.*\]|[^:]*):([0-9]{1,5})")


@dataclass(frozen=True, slots=True)
class Proxy:
    # The environment variable or the flag that names it.
    variable: str
    # With its port, and without a password. Empty if the variable's value is no URL.
    url: str
    userinfo: str = field(default="", repr=False)

    def authorization(self, encoding: str | None = None) -> str:
        """Return the Proxy-Authorization header, if any. Each escape is a byte, by default."""
        if not self.userinfo:
            return ""
        pair = self.userinfo if ":" in self.userinfo else self.userinfo + ":"
        if encoding:
            return "Basic " + b64encode(unquote(pair).encode(encoding)).decode()
        return (
            "Basic " + b64encode(unquote_to_bytes(pair.encode(errors="surrogateescape"))).decode()
        )

    def check(self, any_scheme: bool = False) -> None:
        """Raise CrawlError if it cannot be used. No request may then go out without it."""
        scheme = self.url.partition(":")[0]
        if not self.url:
            why = "it is not a URL"
        elif scheme not in SCHEMES and not any_scheme:
            why = f"{scheme} proxies are not supported"
        else:
            return
        raise CrawlError(
            f"Cannot use the proxy in {self.variable}: {why}. "
            "Set it to http://HOST:PORT or https://HOST:PORT, or unset it."
        )


class Proxies:
    """`http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`, each in either case."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        # An empty variable counts as not set.
        values = {name: text for name, value in environment.items() if (text := value.strip())}
        if "REQUEST_METHOD" in environment:  # under CGI, a request's Proxy header sets this one
            values.pop("HTTP_PROXY", None)
        self.by_scheme: dict[str, Proxy] = {}
        for scheme in ("http", "https"):
            names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
            if name := next((name for name in names if name in values), None):
                self.by_scheme[scheme] = _parse_proxy(name, values[name])
        no_proxy = values.get("no_proxy") or values.get("NO_PROXY", "")
        if no_proxy == "*":
            self.by_scheme.clear()
        self._exempt = [_parse_exempt(entry) for entry in no_proxy.replace(",", " ").split()]

    def for_url(self, url: str) -> Proxy | None:
        proxy = self.by_scheme.get(url.partition(":")[0])
        return None if proxy is None or self._is_exempt(url) else proxy

    def _is_exempt(self, url: str) -> bool:
        if not self._exempt:
            return False
        url = urls.split_userinfo(url)[0]
        name, written = urls.hostname_of(url).removesuffix("."), urls.host_of(url)
        port = _split_port(written)[1] or (443 if url.startswith("https:") else 80)
        hosts = [host for host, only_port in self._exempt if only_port in (None, port)]
        try:
            address = ip_address(name)
        except ValueError:
            return any(isinstance(host, str) and f".{name}".endswith(f".{host}") for host in hosts)
        return any(not isinstance(host, str) and address in host for host in hosts)


def pool_of(proxy_urls: Iterable[str]) -> Iterator[tuple[str, str, Proxy]]:
    """Yield each proxy of `--proxy` after its id, and the name that users see.

    Vendors sell many proxies behind one address, each with another login. Those are numbered.
    """
    seen: Counter[str] = Counter()
    for url in proxy_urls:
        proxy = _parse_proxy("--proxy", url)
        name = proxy.url.partition("//")[2]
        seen[name] += 1
        yield urls.fingerprint(url).hex(), name + f" #{seen[name]}" * (seen[name] > 1), proxy


class Session(NamedTuple):
    """Requests that a site knows to be one visitor's, and that therefore keep one proxy."""

    # Empty for a request that can be part of none.
    key: str
    # If not, the first cookie opens it.
    is_open: bool


def session_of(has_credentials: bool, jar_key: str, is_known: bool, uses_jar: bool) -> Session:
    """`is_known` says that the request has cookies or a login, or that its jar has cookies."""
    if has_credentials:
        return Session("*", True)  # a login may span several domains
    return Session(jar_key if is_known or uses_jar else "", is_known)


def _parse_proxy(variable: str, value: str) -> Proxy:
    match = _PROXY.fullmatch(value)
    if not match or int(match["port"] or 0) > 65535:
        return Proxy(variable, "")
    scheme = (match["scheme"] or "http").lower()
    port = int(match["port"] or (443 if scheme == "https" else 1080))
    return Proxy(variable, f"{scheme}://{match['name'].lower()}:{port}", match["userinfo"] or "")


def _parse_exempt(entry: str) -> tuple[str | IPv4Network | IPv6Network, int | None]:
    """Return the domain or the network of one entry of `no_proxy`, and its port if it has one."""
    host, port = _split_port(entry.lower())
    with suppress(ValueError):
        return ip_network(re.sub(r"[][]", "", host), strict=False), port
    host = host.removeprefix(".").removesuffix(".")
    if not host.isascii() and (url := urls.resolve(f"http://{host}/")):
        host = urls.hostname_of(url)
    return host, port


def _split_port(host: str) -> tuple[str, int | None]:
    match = _WITH_PORT.fullmatch(host)
    return (match[1], int(match[2])) if match else (host, None)
