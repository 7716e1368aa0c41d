"""Where a link leads, once redirects are followed, and whether that is a fault."""

from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from typing import Literal
from urllib.parse import unquote

from crawler_project.model.record import Record
from crawler_project.rules import urls

_NOT_ASKED = ("robots", "blocked-address")


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a visitor finds. `page` is the key of the page in which a fragment is looked up."""

    kind: Literal["good", "broken", "unchecked"]
    reason: str = ""
    page: bytes | None = None


@dataclass(frozen=True, slots=True)
class Redirect:
    url: str
    status: int
    target: str


_UNKNOWN = Verdict("unchecked", "not crawled")
_LOOP = Verdict("broken", "redirect loop")


@lru_cache(maxsize=2**16)
def key_of(url: str) -> bytes | None:
    """Return what all spellings of an http(s) URL share, whatever their fragment."""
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
    """The result of every URL of a crawl. Of a good page it keeps the fingerprint alone."""

    def __init__(self) -> None:
        self.redirects: dict[bytes, Redirect] = {}
        self._good: set[bytes] = set()
        self._faults: dict[bytes, tuple[str, Verdict]] = {}

    def add(self, key: bytes, record: Record) -> None:
        status, target = record.status or 0, record.redirect_to
        # A redirect to an equal spelling leaves two records of one page. The final one counts.
        if not record.error and 300 <= status < 400 and target and key_of(target):
            if key not in self._good and key not in self._faults:
                self.redirects[key] = Redirect(record.url, status, target)
            return
        self.redirects.pop(key, None)
        if record.ok:
            self._good.add(key)
        else:
            self._faults[key] = record.url, _fault(record)

    def url_of(self, key: bytes) -> str:
        """Return a URL that is not good, as the crawl requested it."""
        return self.redirects[key].url if key in self.redirects else self._faults[key][0]

    def hops(self, key: bytes) -> list[Redirect]:
        """Return the redirects that start at a URL; of a loop, one round."""
        hops: dict[bytes, Redirect] = {}
        while key in self.redirects and key not in hops:
            hop = hops[key] = self.redirects[key]
            key = key_of(hop.target) or key
        return list(hops.values())

    def judge(self, key: bytes) -> Verdict:
        if key in self._good:
            return Verdict("good", page=key)
        if key not in self.redirects:
            return self._faults[key][1] if key in self._faults else _UNKNOWN
        hops = self.hops(key)
        end = key_of(hops[-1].target)
        if end is None or end in self.redirects:
            return _LOOP
        verdict = self.judge(end)
        if verdict.kind == "broken":
            return Verdict("broken", f"{verdict.reason}, after a redirect to {self.url_of(end)}")
        if verdict.kind == "good" and any("#" in hop.target for hop in hops):
            return Verdict("good")  # A redirect's own fragment replaces the link's.
        return verdict


def _fault(record: Record) -> Verdict:
    if record.error:
        code = record.error.partition(":")[0]
        return Verdict("unchecked", code) if code in _NOT_ASKED else Verdict("broken", record.error)
    if record.status is None:
        return _UNKNOWN
    if 300 <= record.status < 400:
        return Verdict("broken", f"{record.status} redirect with no usable target")
    try:
        return Verdict("broken", f"{record.status} {HTTPStatus(record.status).phrase}")
    except ValueError:
        return Verdict("broken", str(record.status))
