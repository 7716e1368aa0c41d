"""A crawl's options and scope, applied to one URL at a time."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable

from crawler_project.model.job import Job
from crawler_project.options import Options, Selection
from crawler_project.rules import credentials, jobs, unsafe, urls
from crawler_project.rules.addresses import ALL_NETWORKS
from crawler_project.rules.link_checks import RateLimitedHosts
from crawler_project.rules.robots import products_in
from crawler_project.rules.scope import Scope, credentials_in
from crawler_project.rules.trap_cache import TrapCache

CACHE_SIZE = 16384
_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


class Recent:
    """The tasks that this worker most recently knew the crawl to have, in bounded memory.

    A task is given by its `rules.tasks.cache_key`, which for a link is its URL.
    """

    def __init__(self) -> None:
        self._young: set[str | bytes] = set()
        self._old: set[str | bytes] = set()

    def __contains__(self, key: str | bytes) -> bool:
        return key in self._young or key in self._old

    def unknown(self, candidates: Iterable[str]) -> list[str]:
        young, old = self._young, self._old
        missed = [url for url in candidates if url not in young]
        young.update(old.intersection(missed))
        return [url for url in missed if url not in old]

    def update(self, known: Iterable[str | bytes]) -> None:
        self._young.update(known)
        if len(self._young) > CACHE_SIZE:
            self._old, self._young = self._young, set()


class Rules:
    def __init__(
        self,
        options: Options,
        entries: Iterable[str] = (),
        round_number: int = 1,
        job: Job | None = None,
    ) -> None:
        self.options = options
        self.round = round_number
        self.job = job
        self.paths = jobs.PathFilter(job)
        # The version of the stored options, and whether `include` or `exclude` has changed
        # since the first tasks were queued.
        self.version, self.filters_changed = 0, False
        self.trap_cache = TrapCache()
        self.scope = Scope(options.scope)
        self.known = Recent()
        self.rate_limited = RateLimitedHosts()
        self.robots_user_agent = options.robots_user_agent or options.user_agent
        self.products = products_in(self.robots_user_agent)
        self.selections = [Selection.parse(text) for text in options.select]
        checksums = {
            each.name: zlib.crc32(text.encode(errors="replace")) & 0xFFFF
            for each, text in zip(self.selections, options.select, strict=True)
        }
        # In the order of a record's `data`.
        self.selectors = list(checksums.values())
        # A 304 is of use only if the page was last read under the same options.
        reading = (
            options.select,
            options.markdown,
            options.assets,
            options.audit,
            options.external,
        )
        self.renders = options.render != "never"
        self.extracts_text = options.text or bool(options.markdown)
        marked: tuple[object, ...] = (*reading, options.render) if self.renders else reading
        marked = (*marked, "text") if options.text else marked
        self.reading_mark = urls.fingerprint(repr(marked))[:3].hex()
        self._include = [re.compile(pattern) for pattern in options.include]
        self._exclude = [re.compile(pattern) for pattern in options.exclude]
        self._headers = _by_name(options.header)
        self._verdicts: dict[str, str] = {}
        self.widen(entries)

    def widen(self, entries: Iterable[str]) -> None:
        for entry in entries:
            self.scope.add(entry)
        self._verdicts = {}
        is_given = credentials.has_session(self.options) or credentials_in(self.options.header)
        self.has_credentials = bool(is_given or self.scope.has_credentials)

    def cut(self, url: str) -> str:
        """Return the name of the limit that stops a link, or an empty text if none does."""
        verdicts = self._verdicts
        verdict = verdicts.get(url)
        if verdict is None:
            if len(verdicts) > CACHE_SIZE:
                verdicts.clear()
            verdict = self._judge(url)
            if len(url) <= self.options.max_url_length:
                verdicts[url] = verdict
        return verdict

    def _judge(self, url: str) -> str:
        if self.job:
            return self._judge_in_job(self.job, url)
        if url not in self.scope:
            return self.cut_anywhere(url) if self.options.external else "scope"
        if self._include and not self.is_included(url):
            return "include"
        return self.cut_anywhere(url)

    def _judge_in_job(self, job: Job, url: str) -> str:
        if self.scope.has_site(url):
            is_allowed = url in self.scope and (jobs.path_of(url) + "/").startswith(job.folder)
        else:
            is_allowed = job.external
        return (self.cut_anywhere(url) or self.paths.cut(url)) if is_allowed else "scope"

    def is_included(self, url: str) -> bool:
        """Whether an `--include` matches the URL."""
        return any(pattern.search(url) for pattern in self._include)

    def is_excluded(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._exclude)

    def cut_anywhere(self, url: str) -> str:
        """Like `cut`, for a URL that need not be in scope: an asset, or a seed's redirect."""
        if len(url) > self.options.max_url_length:
            return "url-length"
        if self.is_excluded(url):
            return "exclude"
        if self.has_credentials and self.is_unsafe(url):
            return "unsafe"
        segments = url.partition("?")[0].removesuffix("/").split("/")[3:]
        if len(segments) - len(set(segments)) >= self.options.max_repeats and (
            max(Counter(segments).values()) > self.options.max_repeats
        ):
            return "trap"
        return ""

    def gets_credentials(self, url: str) -> bool:
        """Cookies go wherever a login has led, so with those every URL counts."""
        if not self.has_credentials or credentials.has_session(self.options):
            return self.has_credentials
        return bool(credentials_in(f"{name}:" for name in self.headers(url)))

    def is_unsafe(self, url: str) -> bool:
        """Whether the URL would get credentials, and by its address logs out or deletes."""
        return self.gets_credentials(url) and unsafe.is_unsafe_address(url)

    def cut_at(self, url: str, depth: int) -> str:
        """Like `cut`, for a link that would be fetched at `depth`."""
        return self.cut(url) or ("depth" if depth > self.options.max_depth else "")

    def headers(self, url: str) -> dict[str, str]:
        """Return `Accept`; and for a seed's own host, `--header` and the seed's userinfo."""
        headers = {"Accept": _ACCEPT}
        if self.scope.is_seeded(url):
            if authorization := self.scope.authorization(url):
                headers["Authorization"] = authorization
            bound = self.scope.bound_headers(url)
            headers |= self._headers if bound is None else _by_name(bound)
        return headers

    @property
    def tracks_changes(self) -> bool:
        """Whether the crawl is known to visit its pages more than once."""
        return self.options.track_changes or bool(self.options.revisit) or self.round > 1

    @property
    def secret_headers(self) -> frozenset[str]:
        """The names of the headers whose values no archive may show."""
        return self.scope.bound_names.union(self._headers)

    def allowed_networks(self, url: str) -> frozenset[str]:
        """Return the kinds of non-public address at which the URL's host may be."""
        if self.options.allow_private:
            return ALL_NETWORKS
        return self.scope.allowed_networks(url) if self.trusts_seeds else frozenset()

    @property
    def trusts_seeds(self) -> bool:
        """Whether a seed allows the network that it is in. A job's seeds are not the operator's."""
        return self.job is None


def _by_name(lines: Iterable[str]) -> dict[str, str]:
    pairs = (line.split(":", 1) for line in lines)
    return {name.title(): value.strip() for name, value in pairs}
