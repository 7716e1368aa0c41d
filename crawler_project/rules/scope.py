"""What the seeds grant: where links are followed, credentials sent, private addresses allowed.

Each grant is a scope entry, one line of text. Entries are only ever added, so every
worker gets the same scope by reading the same list:

    seed URL [USERINFO]     scope and credentials; a private address allows its network
    wider URL               scope alone: a seed redirected there
    private DOMAIN NETWORK  a seed's name turned out to have an address in that network
    bind MARK HEADERS       the seeds' hosts so far keep these headers, whatever `--header` becomes
    unbind HOST MARK        this host gets `--header` again
"""

import json
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

from crawler_project.rules import urls
from crawler_project.rules.addresses import kind_of
from crawler_project.rules.domains import domain_of

_NONE: frozenset[str] = frozenset()


def _site_of(url: str) -> str:
    host = urls.host_of(url).removesuffix(":80").removesuffix(":443")
    return host.removeprefix("www.").removesuffix(".")


def _path_of(url: str) -> str:
    return "/" + urls.identity(url).partition("?")[0].split("/", 3)[3]


class Scope:
    def __init__(self, mode: str, entries: Iterable[str] = ()) -> None:
        self.mode = mode
        self._sites: set[str] = set()
        self._prefixes: set[str] = set()
        # A seed's host -> whether it was seeded over plain http too.
        self._seeded: dict[str, bool] = {}
        self._userinfo: dict[str, str] = {}
        self._networks = _NONE
        self._networks_by_domain: dict[str, frozenset[str]] = {}
        self._bound: dict[str, tuple[str, ...]] = {}
        # The names of all headers that are bound to some host.
        self.bound_names: frozenset[str] = _NONE
        for entry in entries:
            self.add(entry)

    def entry(self, kind: str, url: str, userinfo: str = "") -> str:
        """Return the `seed` or `wider` entry for a URL."""
        root_url = urls.folder_of(url) if self.mode == "prefix" else urls.origin_of(url) + "/"
        return f"{kind} {root_url} {userinfo}".rstrip()

    @staticmethod
    def private_entry(url: str, kind: str) -> str:
        return f"private {domain_of(urls.hostname_of(url))} {kind}"

    def add(self, entry: str) -> None:
        kind, root_url, *more = entry.split(" ")
        if kind == "bind":
            lines = tuple(json.loads(" ".join(more)))
            self._bound = dict.fromkeys(self._seeded, lines) | self._bound
            self.bound_names |= {line.partition(":")[0] for line in lines}
            return
        if kind == "unbind":
            self._bound.pop(root_url, None)
            return
        if kind == "private":
            domain = root_url
            self._networks_by_domain[domain] = self._networks_by_domain.get(domain, _NONE) | {*more}
            return
        self._sites.add(self._key(root_url))
        if self.mode == "prefix":
            self._prefixes.add(_site_of(root_url) + _path_of(root_url))
        if kind == "seed":
            host = urls.host_of(root_url)
            self._seeded[host] = self._seeded.get(host, False) or root_url.startswith("http:")
            if more:
                self._userinfo[host] = more[0]
            if private := kind_of(urls.hostname_of(root_url)):
                self._networks |= {private}

    def _key(self, url: str) -> str:
        return domain_of(urls.hostname_of(url)) if self.mode == "domain" else _site_of(url)

    @property
    def has_several_sites(self) -> bool:
        return len(self._sites) > 1

    def has_site(self, url: str) -> bool:
        """Whether the URL's host is in scope, whatever its path."""
        return self.mode == "any" or self._key(url) in self._sites

    def __contains__(self, url: str) -> bool:
        if self.mode != "prefix":
            return self.has_site(url)
        folder = _site_of(url)
        for segment in _path_of(url).split("/"):
            folder += segment + "/"
            if folder in self._prefixes:
                return True
        return False

    def is_seeded(self, url: str) -> bool:
        """Whether the URL is on a seed's own host, and not less secure than that seed."""
        plain = self._seeded.get(urls.host_of(url))
        return plain is not None and (plain or url.startswith("https:"))

    def has_seed_on(self, host: str) -> bool:
        return host in self._seeded

    @property
    def has_bound_hosts(self) -> bool:
        return bool(self._bound)

    def unbound_hosts(self) -> set[str]:
        """Return the hosts that get `--header`."""
        return self._seeded.keys() - self._bound.keys()

    def bound_headers(self, url: str) -> tuple[str, ...] | None:
        """Return the header lines that take the place of `--header` for the URL's host."""
        return self._bound.get(urls.host_of(url)) if self._bound else None

    def authorization(self, url: str) -> str | None:
        """Return the Authorization header for the userinfo of the host's seed."""
        userinfo = self._userinfo.get(urls.host_of(url))
        if userinfo is None:
            return None
        pair = userinfo if ":" in userinfo else userinfo + ":"
        return "Basic " + b64encode(unquote_to_bytes(pair)).decode()

    def allowed_networks(self, url: str) -> frozenset[str]:
        """Return the kinds of non-public address at which the URL's host may be."""
        if not self._networks_by_domain:
            return self._networks
        return self._networks.union(
            self._networks_by_domain.get(domain_of(urls.hostname_of(url)), ())
        )
