"""What the seeds grant: where links are followed, credentials sent, private addresses allowed.

Each grant is a scope entry, one line of text. Entries are only ever added, so every
worker gets the same scope by reading the same list:

    seed URL [USERINFO]     scope and credentials; a private address allows its network
    wider URL               scope alone: a seed redirected there
    folder URL              a seed redirected to itself plus a slash, which is this URL
    private DOMAIN NETWORK  a seed's name turned out to have an address in that network
    bind MARK HEADERS       the seeds' hosts so far keep these headers, whatever `--header` becomes
    unbind HOST MARK        this host gets `--header` again

With `--scope prefix`, the URL of a `seed` or `wider` entry may lack its last slash, as in
/journal. That grants /journal/ for good, and the folder around it while it is *undecided*: until
a `folder` entry takes that back, or a `wider` entry for that folder confirms it.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote_to_bytes

from crawler_project.rules import urls
from crawler_project.rules.addresses import kind_of
from crawler_project.rules.domains import domain_of

_NONE: frozenset[str] = frozenset()
_MOST_HOSTS = 4096
# Such a seed is taken for a page at once, so a long list of them needs no entry for each.
_PAGE_SUFFIX = re.compile(r"\.(?:[sx]?html?|php|aspx?|jsp|pdf|txt|xml)$", re.IGNORECASE)
# Any other header may be a credential.
_HARMLESS = ("accept", "cache-control:", "dnt:", "from:", "pragma:", "user-agent:")


def credentials_in(headers: Iterable[str]) -> list[str]:
    return [line for line in headers if not line.lower().startswith(_HARMLESS)]


def names_a_file(url: str) -> bool:
    return bool(_PAGE_SUFFIX.search(url))


def _site_of(url: str) -> str:
    host = urls.host_of(url).removesuffix(":80").removesuffix(":443")
    return host.removeprefix("www.").removesuffix(".")


def _path_of(url: str) -> str:
    return "/" + urls.identity(url.partition("#")[0]).partition("?")[0].split("/", 3)[3]


def _folders_of(url: str) -> Iterator[str]:
    """Yield each prefix that covers the URL. The last is the URL itself, taken as a folder."""
    folder = _site_of(url)
    for segment in _path_of(url).split("/"):
        folder += segment + "/"
        yield folder


def _prefix_of(url: str) -> str:
    return _site_of(url) + _path_of(url)


class Scope:
    def __init__(self, mode: str, entries: Iterable[str] = ()) -> None:
        self.mode = mode
        self._sites: set[str] = set()
        self._has_host: dict[str, bool] = {}
        self._prefixes: set[str] = set()
        # A prefix that is granted only by undecided seeds -> its URL, and those seeds as prefixes.
        self._undecided: dict[str, tuple[str, set[str]]] = {}
        # The seeds that have turned out to be folders, as prefixes.
        self._folder_seeds: set[str] = set()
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
        root_url = url.partition("?")[0].partition("#")[0]
        if self.mode != "prefix":
            root_url = urls.origin_of(url) + "/"
        elif names_a_file(root_url):
            root_url = urls.folder_of(root_url)
        return f"{kind} {root_url} {userinfo}".rstrip()

    def entries_after(self, chain: Sequence[str], target: str | None) -> list[str]:
        """Return the entries that a seed's answer adds.

        `chain` has the seed and its redirects so far. The last of them redirects to `target`.
        """
        entries = []
        if target and not self.is_granted(target):
            entries.append(self.entry("wider", target))
        path = target and _path_of(target)
        if not self._undecided or path == _path_of(chain[-1]):  # such as from http to https
            return entries
        for url in filter(self.is_undecided_seed, chain):
            if path == _path_of(url) + "/":
                entries.append(f"folder {url.partition('?')[0]}/")
            else:
                entries.append(self.entry("wider", urls.folder_of(url)))
        return entries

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
        self._has_host = {}
        if self.mode == "prefix":
            self._add_prefix(kind, root_url)
        if kind == "seed":
            host = urls.host_of(root_url)
            self._seeded[host] = self._seeded.get(host, False) or root_url.startswith("http:")
            if more:
                self._userinfo[host] = more[0]
            if private := kind_of(urls.hostname_of(root_url)):
                self._networks |= {private}

    def _add_prefix(self, kind: str, url: str) -> None:
        prefix, seed_url = _prefix_of(url), url.removesuffix("/")
        if url.endswith("/"):
            self._prefixes.add(prefix)
            self._undecided.pop(prefix, None)
        if kind == "folder":
            self._folder_seeds.add(prefix)
            around = _prefix_of(urls.folder_of(seed_url))
            seeds = self._undecided.get(around, ("", set()))[1]
            seeds.discard(prefix)
            if not seeds:
                self._undecided.pop(around, None)
        elif url == seed_url and not self.is_granted(folder := urls.folder_of(url)):
            self._prefixes.add(prefix + "/")
            self._undecided.pop(prefix + "/", None)
            if prefix + "/" not in self._folder_seeds:
                self._undecided.setdefault(_prefix_of(folder), (folder, set()))[1].add(prefix + "/")

    def _key(self, url: str) -> str:
        return domain_of(urls.hostname_of(url)) if self.mode == "domain" else _site_of(url)

    @property
    def has_several_sites(self) -> bool:
        return len(self._sites) > 1

    def has_site(self, url: str) -> bool:
        """Whether the URL's host is in scope, whatever its path."""
        return self.mode == "any" or self._key(url) in self._sites

    def on_own_sites(self, links: Iterable[str]) -> list[str]:
        """Like `has_site`, for many links at once."""
        known = self._has_host
        if len(known) > _MOST_HOSTS:
            known.clear()
        return [
            url
            for url in links
            if (has := known.get(host := url.split("/", 3)[2]))
            or (has is None and known.setdefault(host, self.has_site(url)))
        ]

    def __contains__(self, url: str) -> bool:
        if self.mode != "prefix":
            return self.has_site(url)
        return any(each in self._prefixes or each in self._undecided for each in _folders_of(url))

    def is_granted(self, url: str) -> bool:
        """Whether the URL is in scope, whatever the undecided seeds turn out to be."""
        if self.mode != "prefix":
            return self.has_site(url)
        return not self._prefixes.isdisjoint(_folders_of(url))

    def is_own(self, url: str) -> bool:
        """Like `in`, for any record's URL. A spider's crawl may have no seeds, and so no scope."""
        return not self._sites or (urls.is_http(url) and url in self)

    @property
    def has_undecided(self) -> bool:
        return bool(self._undecided)

    def is_undecided_seed(self, url: str) -> bool:
        waiting = self._undecided.get(_prefix_of(urls.folder_of(url)))
        return waiting is not None and _prefix_of(url) + "/" in waiting[1]

    def undecided_folders(self, url: str) -> list[str]:
        """If only undecided seeds put the URL in scope, return the folders by which they do."""
        if not self._undecided or self.is_granted(url):
            return []
        return [found[0] for each in _folders_of(url) if (found := self._undecided.get(each))]

    def undecided_on_site(self, url: str) -> list[str]:
        """Return the folders of the URL's site that only undecided seeds put in scope."""
        site, undecided = _site_of(url) + "/", self._undecided.copy()
        return [folder for prefix, (folder, _) in undecided.items() if prefix.startswith(site)]

    def is_seeded(self, url: str) -> bool:
        """Whether the URL is on a seed's own host, and not less secure than that seed."""
        plain = self._seeded.get(urls.host_of(url))
        return plain is not None and (plain or url.startswith("https:"))

    def has_seed_on(self, host: str) -> bool:
        return host in self._seeded

    def seeded_hosts(self) -> list[str]:
        return list(self._seeded)

    @property
    def has_credentials(self) -> bool:
        """Whether a seed had a login in its URL, or a host keeps an earlier `--header` with one."""
        return bool(self._userinfo or credentials_in(f"{name}:" for name in self.bound_names))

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
