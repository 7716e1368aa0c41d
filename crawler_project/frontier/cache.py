"""A worker's cache of the crawl's options, scope, robots.txt files and cookies."""

import zlib
from functools import lru_cache

from crawler_project.frontier import codec, rounds
from crawler_project.frontier.cookies import SharedJars
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.model.lease import Lease
from crawler_project.rules.cookies import jar_key
from crawler_project.rules.crawl import Rules
from crawler_project.rules.robots import Robots

_MOST_ORIGINS = 8192


def pack_robots(text: str) -> bytes:
    return zlib.compress(text.encode()) if text else b""


@lru_cache(maxsize=1024)  # many sites have the same file, or none
def _unpack_robots(data: bytes | None, user_agent: str) -> Robots:
    return Robots(zlib.decompress(data).decode() if data else "", user_agent)


class CrawlCache:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self.version = -1
        self._entries: list[str] = []
        self.jars = SharedJars(crawl.home)
        self._robots: dict[str, tuple[str, Robots]] = {}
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
            self._entries, self._robots, self.version = [], {}, -1
            self.jars.forget()
        if version != self.version:
            all_entries = self._entries + self._crawl.scope_entries(len(self._entries))
            round_number = int(self._crawl.fields("round")[0] or 1)
            self.rules = Rules(self._crawl.options(), all_entries, round_number)
            self._entries, self._robots, self.version = all_entries, {}, version
        if entries > len(self._entries):
            fresh = self._crawl.scope_entries(len(self._entries))
            self._entries += fresh
            self.rules.widen(fresh)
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

    def robots_for(self, url: str) -> Robots | None:
        """Return the rules that this worker last read for the URL's origin."""
        known = self._robots.get(codec.origin_field(url))
        return known[1] if known else None

    def _attach_robots(self, shard: Shard, pages: list[tuple[Lease, str]]) -> None:
        if len(self._robots) > _MOST_ORIGINS:
            self._robots = {}
        known = self._robots
        origins = [codec.origin_field(lease.task.url) for lease, _ in pages]
        stale = {
            origin: stamp
            for origin, (_, stamp) in zip(origins, pages, strict=True)
            if origin not in known or known[origin][0] != stamp
        }
        if stale:
            for origin, data in zip(stale, shard.command("HMGET", "robots", *stale), strict=True):
                known[origin] = stale[origin], _unpack_robots(data, self.rules.robots_user_agent)
        for origin, (lease, _) in zip(origins, pages, strict=True):
            lease.robots = known[origin][1]
