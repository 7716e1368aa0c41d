"""Follows a link through the recorded redirects, and decides whether it is broken."""

from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from typing import Literal
from urllib.parse import unquote

from crawler_project.model.record import Record
from crawler_project.rules import link_checks, urls
from crawler_project.rules.scope import Scope

_NOT_REQUESTED = ("robots", "blocked-address", "ignored", link_checks.RATE_LIMITED)


@dataclass(frozen=True, slots=True)
class LinkResult:
    """A checked link. `page` is the key of the page in which its fragment is looked up."""

    kind: Literal["good", "broken", "unchecked"]
    reason: str = ""
    page: bytes | None = None


@dataclass(frozen=True, slots=True)
class Redirect:
    url: str
    status: int
    target: str


_UNKNOWN = LinkResult("unchecked", "not crawled")
_LOOP = LinkResult("broken", "redirect loop")


@lru_cache(maxsize=2**16)
def key_of(url: str) -> bytes | None:
    """Return the fingerprint of a normalized http(s) URL, without its fragment."""
    resolved = urls.resolve(url)
    return urls.fingerprint(urls.identity(resolved)) if resolved else None


def anchor_of(link: str) -> str | None:
    """Return the link's fragment, if a browser needs an anchor of that name for it."""
    fragment = link.partition("#")[2].partition(":~:")[0]
    if unquote(fragment).lower() in ("", "top") or fragment.startswith(("!", "/")):
        return None
    return fragment


def has_anchor(anchors: set[str], fragment: str) -> bool:
    return fragment in anchors or unquote(fragment) in anchors


class Targets:
    """The result of every URL of a crawl. For a good page, only the fingerprint is kept."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.redirects: dict[bytes, Redirect] = {}
        self._good: set[bytes] = set()
        self._failures: dict[bytes, tuple[str, LinkResult]] = {}

    def add(self, key: bytes, record: Record) -> None:
        status, target = record.status or 0, record.redirect_to
        # A redirect to an equivalent URL leaves two records with one key. The target's counts.
        if not record.download_error and 300 <= status < 400 and target and key_of(target):
            if key not in self._good and key not in self._failures:
                self.redirects[key] = Redirect(record.url, status, target)
            return
        self.redirects.pop(key, None)
        if record.ok or _is_large_file(record):
            self._good.add(key)
        elif status in link_checks.REFUSALS and not self._scope.is_own(record.url):
            self._failures[key] = record.url, LinkResult("unchecked", f"HTTP {status}")
        else:
            self._failures[key] = record.url, _failure(record)

    def url_of(self, key: bytes) -> str:
        """Return the URL of a redirect or a failure, as the crawl requested it."""
        return self.redirects[key].url if key in self.redirects else self._failures[key][0]

    def hops(self, key: bytes) -> list[Redirect]:
        """Return the redirects that start at a URL. A loop is followed once."""
        hops: dict[bytes, Redirect] = {}
        while key in self.redirects and key not in hops:
            hop = hops[key] = self.redirects[key]
            key = key_of(hop.target) or key
        return list(hops.values())

    def result_of(self, key: bytes) -> LinkResult:
        if key in self._good:
            return LinkResult("good", page=key)
        if key not in self.redirects:
            return self._failures[key][1] if key in self._failures else _UNKNOWN
        hops = self.hops(key)
        end = key_of(hops[-1].target)
        if end is None or end in self.redirects:
            return _LOOP
        result = self.result_of(end)
        if result.kind == "broken":
            return LinkResult("broken", f"{result.reason}, after a redirect to {self.url_of(end)}")
        if result.kind == "good" and any("#" in hop.target for hop in hops):
            return LinkResult("good")  # A redirect's own fragment replaces the link's.
        return result


def _is_large_file(record: Record) -> bool:
    """Whether the URL works, and only `--max-size` kept the crawl from taking its body."""
    return 200 <= (record.status or 0) < 300 and (record.error or "").startswith("too-large:")


def _failure(record: Record) -> LinkResult:
    if record.download_error:
        code = record.download_error.partition(":")[0]
        return (
            LinkResult("unchecked", code)
            if code in _NOT_REQUESTED
            else LinkResult("broken", record.download_error)
        )
    if record.status is None:
        return _UNKNOWN
    if 300 <= record.status < 400:
        return LinkResult("broken", f"{record.status} redirect with no usable target")
    try:
        return LinkResult("broken", f"{record.status} {HTTPStatus(record.status).phrase}")
    except ValueError:
        return LinkResult("broken", str(record.status))
