"""The site audit: finds broken links, redirect chains and duplicates in a crawl's records."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from crawler_project.model.http import HTML_TYPES
from crawler_project.model.record import Record
from crawler_project.reports.link_check import Targets, anchor_of, has_anchor, key_of
from crawler_project.rules import urls
from crawler_project.rules.scope import Scope


@dataclass(frozen=True)
class BrokenLink:
    """`pages` are the pages that have the link. A seed that failed has none."""

    url: str
    reason: str
    pages: list[str]


@dataclass(frozen=True)
class RedirectChain:
    """`statuses[n]` led from `urls[n]` to `urls[n + 1]`; `outcome` is the last URL's result."""

    urls: list[str]
    statuses: list[int]
    outcome: str


@dataclass(frozen=True)
class SameTitle:
    title: str
    pages: list[str]


@dataclass(frozen=True)
class SameContent:
    sha256: str
    pages: list[str]


@dataclass(frozen=True)
class Audit:
    """The findings, the worst of each kind first."""

    records: int
    # False for a crawl without --audit: a link's first referring page is then all that is known.
    link_graph: bool
    broken: list[BrokenLink]
    # How many more are broken, and were passed over because `--ignore` matches them.
    ignored: int
    # Distinct URLs that are linked but were not requested, or whose host would not say, by reason.
    not_checked: dict[str, int]
    redirects: list[RedirectChain]
    missing_titles: list[str]
    duplicate_titles: list[SameTitle]
    duplicate_content: list[SameContent]
    # By HTTP status, or by the error's code where no whole response came.
    by_status: dict[str, int]
    by_depth: dict[int, int]

    def as_dict(self) -> dict[str, Any]:
        """Return what `crawler report --json` prints."""
        return asdict(self) | {"by_depth": {str(d): n for d, n in self.by_depth.items()}}


def audit(
    records: Callable[[], Iterable[Record]],
    scope: Scope | None = None,
    ignore: Sequence[re.Pattern[str]] = (),
) -> Audit:
    """Audit a crawl. `records` is read three times, so that the link graph is never in memory.

    Without a `scope`, no link is an outside one.
    """

    def keyed() -> Iterator[tuple[bytes, Record]]:
        return ((key, record) for record in records() if (key := key_of(record.url)))

    links, pages = _Links(scope or Scope("any")), _Pages()
    by_status: Counter[str] = Counter()
    by_depth: Counter[int] = Counter()
    for key, record in keyed():
        links.add(key, record)
        pages.add(record)
        by_status[(record.download_error or str(record.status or "none")).partition(":")[0]] += 1
        by_depth[record.depth] += 1

    links.follow_fragments()
    for key, record in keyed():
        links.look_for_anchors(key, record)
        # With a link graph, a page without links is an external one that was only checked.
        if record.links is not None or not links.has_graph:
            pages.collect(record)

    for key, record in keyed():
        links.check(key, record)

    broken = links.broken()
    shown = [link for link in broken if not any(each.search(link.url) for each in ignore)]
    return Audit(
        records=by_depth.total(),
        link_graph=links.has_graph,
        broken=shown,
        ignored=len(broken) - len(shown),
        not_checked=dict(Counter(links.unchecked.values()).most_common()),
        redirects=_chains(links.targets),
        missing_titles=sorted(pages.untitled),
        duplicate_titles=[SameTitle(*group) for group in pages.titles.groups()],
        duplicate_content=[SameContent(*group) for group in pages.bodies.groups()],
        by_status=dict(sorted(by_status.items())),
        by_depth=dict(sorted(by_depth.items())),
    )


class _Links:
    """Finds broken links: `add` all records, then `look_for_anchors`, then `check`."""

    def __init__(self, scope: Scope) -> None:
        self.targets = Targets(scope)
        self.unchecked: dict[bytes, str] = {}
        self.has_graph = False
        # Pages whose links are known or that have none, so `referrer` adds nothing about them.
        self._links_known: set[bytes] = set()
        self._linked_anchors: defaultdict[bytes, set[str]] = defaultdict(set)
        self._missing_anchors: set[tuple[bytes | None, str]] = set()
        self._page_urls: dict[bytes, str] = {}
        self._redirected_to: set[tuple[bytes | None, str | None]] = set()
        self._broken: defaultdict[tuple[bytes, str], set[str]] = defaultdict(set)

    def add(self, key: bytes, record: Record) -> None:
        self.targets.add(key, record)
        self.has_graph |= record.links is not None
        if record.links is not None or not record.ok:
            self._links_known.add(key)
        if record.redirect_to and key_of(record.redirect_to) != key:
            self._redirected_to.add((key_of(record.redirect_to), record.referrer))
        for target, anchor in _links_of(record):
            if anchor:
                self._linked_anchors[target].add(anchor)

    def follow_fragments(self) -> None:
        """Pass the anchors of links to a redirect on to its target, as a browser does."""
        for key in self._linked_anchors.keys() & self.targets.redirects.keys():
            if page := self.targets.result_of(key).page:
                self._linked_anchors[page] |= self._linked_anchors[key]

    def look_for_anchors(self, key: bytes, record: Record) -> None:
        if record.anchors is not None and (wanted := self._linked_anchors.pop(key, None)):
            anchors = set(record.anchors)
            if missing := {(key, name) for name in wanted if not has_anchor(anchors, name)}:
                self._missing_anchors |= missing
                self._page_urls[key] = record.url

    def check(self, key: bytes, record: Record) -> None:
        for target, anchor in _links_of(record):
            self._check_link(target, anchor, record.url)
        # A sitemap that was only guessed is not linked from its referrer.
        if not (record.ok or record.role == "guess") and self._known_only_by_referrer(key, record):
            self._check_link(key, None, record.referrer)

    def _known_only_by_referrer(self, key: bytes, record: Record) -> bool:
        """Whether this is a seed, is from a sitemap, or is a link in a crawl without --audit."""
        if record.referrer and key_of(record.referrer) in self._links_known:
            return False
        if (key, record.referrer) not in self._redirected_to:
            return True
        # A hop is reported through the link that led to it, but a loop has no first URL.
        return any(key_of(hop.target) == key for hop in self.targets.hops(key))

    def _check_link(self, target: bytes, anchor: str | None, page: str | None) -> None:
        result = self.targets.result_of(target)
        if result.kind == "unchecked":
            self.unchecked[target] = result.reason
        elif result.kind == "broken":
            self._broken[target, ""].update([page] if page else [])
        elif page and anchor and (result.page, anchor) in self._missing_anchors:
            self._broken[target, anchor].add(page)

    def broken(self) -> list[BrokenLink]:
        links = []
        for (key, anchor), pages in self._broken.items():
            url = self._page_urls.get(key) or self.targets.url_of(key)
            reason = "missing anchor" if anchor else self.targets.result_of(key).reason
            links.append(BrokenLink(f"{url}#{anchor}" if anchor else url, reason, sorted(pages)))
        return sorted(links, key=lambda link: (-len(link.pages), link.url))


def _links_of(record: Record) -> Iterator[tuple[bytes, str | None]]:
    for link in record.links or ():
        if key := key_of(link.partition("#")[0]):
            yield key, anchor_of(link)


class _Duplicates:
    """Groups pages by a value in two passes, keeping URLs only for values that repeat."""

    def __init__(self) -> None:
        self._counts: Counter[bytes] = Counter()
        self._pages: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, value: str | None) -> None:
        if value:
            self._counts[urls.fingerprint(value)] += 1

    def collect(self, value: str | None, url: str) -> None:
        if value and self._counts[urls.fingerprint(value)] > 1:
            self._pages[value].add(url)

    def groups(self) -> list[tuple[str, list[str]]]:
        groups = [(value, sorted(pages)) for value, pages in self._pages.items() if len(pages) > 1]
        return sorted(groups, key=lambda group: (-len(group[1]), group[1]))


class _Pages:
    """Finds missing titles and duplicate pages: `add` all records, then `collect`."""

    def __init__(self) -> None:
        self.untitled: set[str] = set()
        self.titles = _Duplicates()
        self.bodies = _Duplicates()

    def add(self, record: Record) -> None:
        if _is_page(record):
            self.titles.add(record.title)
            self.bodies.add(record.sha256)

    def collect(self, record: Record) -> None:
        if _is_page(record):
            self.titles.collect(record.title, record.url)
            self.bodies.collect(record.sha256, record.url)
            if not record.title:
                self.untitled.add(record.url)


def _is_page(record: Record) -> bool:
    """A server that answers everywhere gives its front page for a guessed sitemap too."""
    is_guess = record.role == "guess" and record.url.endswith(".xml")
    return record.ok and record.content_type in HTML_TYPES and not is_guess


def _chains(targets: Targets) -> list[RedirectChain]:
    """Return each chain once, from its first URL. A closed loop starts at its lowest URL."""
    reached = {key_of(hop.target) for hop in targets.redirects.values()}
    starts = sorted(targets.redirects, key=lambda key: (key in reached, targets.url_of(key)))
    listed: set[str] = set()
    chains = []
    for key in starts:
        if targets.url_of(key) in listed:
            continue
        hops = targets.hops(key)
        listed.update(hop.url for hop in hops)
        end = urls.split_userinfo(urls.parse(hops[-1].target) or "")[0]
        result = targets.result_of(key_of(end) or key)
        path = [*(hop.url for hop in hops), end]
        chains.append(RedirectChain(path, [hop.status for hop in hops], result.reason or "ok"))
    return sorted(chains, key=lambda chain: (-len(chain.urls), chain.urls))
