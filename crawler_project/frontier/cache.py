"""A worker's cache of the crawl's options, scope, robots.txt files and cookies."""

import zlib

from crawler_project.frontier import codec, revisits, rounds
from crawler_project.frontier.cookies import SharedJars
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.model.job import Job
from crawler_project.model.lease import Lease
from crawler_project.model.sized_cache import SizedCache
from crawler_project.rules.cookies import jar_key
from crawler_project.rules.crawl import Rules
from crawler_project.rules.memory import Share
from crawler_project.rules.robots import Robots
from crawler_project.rules.robots_patterns import Patterns

# What a cached origin takes beside its rules.
_ENTRY_SIZE = 600


def pack_robots(text: str) -> bytes:
    return zlib.compress(text.encode()) if text else b""


def _unpack_robots(data: bytes | None, user_agent: str) -> Patterns:
    return Robots(zlib.decompress(data).decode() if data else "", user_agent).patterns


class CrawlCache:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self.version = -1
        self._entries: list[str] = []
        self.jars = SharedJars(crawl.home)
        self._robots: SizedCache[str, tuple[str, Patterns]] = SizedCache()
        self._breaks = crawl.server.breaks
        self.rules: Rules
        self.refresh()

    def refresh(self) -> None:
        """Ask the home shard what has changed."""
        home = self._crawl.home
        (version, cookies), entries = home.commands(
            [("HMGET", home.key("meta"), "version", "cookies"), ("LLEN", home.key("scope"))]
        )
        self.update(int(version or 0), entries, int(cookies or 0))

    def update(self, version: int, entries: int, cookies_version: int) -> None:
        """Catch up with the home shard, given its three counters."""
        breaks = self._crawl.server.breaks
        if breaks != self._breaks:
            # Redis may have come back without its last writes: drop all that is cached.
            self._entries, self._robots, self.version = [], SizedCache(), -1
            self.jars.forget()
        if version != self.version:
            all_entries = self._entries + self._crawl.scope_entries(len(self._entries))
            round_number, filters_changed, stored_job = self._crawl.fields(
                "round", "filters_changed", "job"
            )
            job = Job.from_json(stored_job) if stored_job else None
            rules = Rules(self._crawl.options(), all_entries, int(round_number or 1), job)
            rules.version, rules.filters_changed = version, bool(filters_changed)
            self.rules = rules
            self._entries, self._robots, self.version = all_entries, SizedCache(), version
        if entries > len(self._entries):
            fresh = self._crawl.scope_entries(len(self._entries))
            self._entries += fresh
            self.rules.widen(fresh)
        self.jars.limit(Share.COOKIES.of(self.rules.options.memory))
        if cookies_version > self.jars.version or (self.jars and breaks != self._breaks):
            self.jars.sync()
        self._breaks = breaks

    def prepare(self, shard: Shard, leases: list[tuple[Lease, str]]) -> None:
        """Read the robots.txt files and cookies that these leases need.

        Each lease comes with the time at which its origin's robots.txt was fetched, or "0".
        """
        if self.rules.options.robots:
            self._attach_robots(shard, [(lease, stamp) for lease, stamp in leases if stamp != "0"])
        if self.jars.version:
            self.jars.load(jar_key(e.task.url) for e, _ in leases if codec.host_of(e.task))
        if self.rules.round > 1:
            rounds.attach_earlier_records(shard, [lease.task for lease, _ in leases])
        if self.rules.options.text and self.rules.options.records:
            revisits.mark_former_duplicates(shard, [lease.task for lease, _ in leases])

    def robots_for(self, url: str) -> Patterns | None:
        """Return the rules that this worker last read for the URL's origin."""
        known = self._robots.get(codec.origin_field(url))
        return known[1] if known else None

    def _attach_robots(self, shard: Shard, pages: list[tuple[Lease, str]]) -> None:
        cache, rules = self._robots, self.rules
        origins = [codec.origin_field(lease.task.url) for lease, _ in pages]
        found: dict[str, Patterns] = {}
        stale: dict[str, str] = {}
        for origin, (_, stamp) in zip(origins, pages, strict=True):
            if (known := cache.get(origin)) and known[0] == stamp:
                found[origin] = known[1]
            else:
                stale[origin] = stamp
        if stale:
            limit = Share.ROBOTS.of(rules.options.memory)
            for origin, data in zip(stale, shard.command("HMGET", "robots", *stale), strict=True):
                patterns = found[origin] = _unpack_robots(data, rules.robots_user_agent)
                cache.put(origin, (stale[origin], patterns), patterns.size + _ENTRY_SIZE, limit)
        for origin, (lease, _) in zip(origins, pages, strict=True):
            lease.robots = found[origin]
