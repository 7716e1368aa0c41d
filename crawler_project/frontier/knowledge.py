"""What a worker keeps of the crawl's shared state, and keeps up to date."""

import zlib
from functools import lru_cache

from crawler_project.frontier import packing
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.web import urls
from crawler_project.web.cookies import Jar
from crawler_project.web.domains import domain_of
from crawler_project.web.robots import Robots
from crawler_project.web.rules import Rules
from crawler_project.web.task import Lease

_MOST_ORIGINS = 8192
_MOST_JARS = 8192


def pack_robots(text: str) -> bytes:
    return zlib.compress(text.encode()) if text else b""


@lru_cache(maxsize=1024)  # many sites have the same file, or none
def _unpack_robots(data: bytes | None, user_agent: str) -> Robots:
    return Robots(zlib.decompress(data).decode() if data else "", user_agent)


class Knowledge:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self.version = -1
        self._roots: list[str] = []
        self._cookies_version = 0
        self._jars: dict[str, Jar] = {}
        self._robots: dict[str, tuple[str, Robots]] = {}
        self._breaks = crawl.server.breaks
        self.rules: Rules
        self.refresh()

    def refresh(self) -> None:
        """Ask the home shard what has changed."""
        home = self._crawl.home
        (version, cookies), roots = home.commands(
            [("HMGET", home.key("meta"), "version", "cookies"), ("LLEN", home.key("roots"))]
        )
        self.update(int(version or 0), roots, int(cookies or 0))

    def update(self, version: int, roots: int, cookies_version: int) -> None:
        """Catch up with the home shard, given its three counters."""
        breaks = self._crawl.server.breaks
        if breaks != self._breaks:
            # Redis may have come back without its last writes: believe nothing from before.
            self._roots, self._robots, self.version = [], {}, -1
        if version != self.version:
            all_roots = self._roots + self._crawl.roots(len(self._roots))
            round_number = int(self._crawl.fields("round")[0] or 1)
            self.rules = Rules(self._crawl.options(), all_roots, round_number)
            self._roots, self._robots, self._jars, self.version = all_roots, {}, {}, version
        if roots > len(self._roots):
            fresh = self._crawl.roots(len(self._roots))
            self._roots += fresh
            self.rules.widen(fresh)
        if cookies_version != self._cookies_version or len(self._jars) > _MOST_JARS:
            self._jars, self._cookies_version = {}, cookies_version
        self._breaks = breaks

    def equip(self, shard: Shard, leases: list[Lease], robots_stamps: list[str]) -> None:
        """Give each lease its origin's robots.txt and its site's cookies."""
        if self.rules.options.robots:
            pages = [
                (lease, stamp)
                for lease, stamp in zip(leases, robots_stamps, strict=True)
                if lease.purpose == "page" and stamp != "0"
            ]
            self._give_robots(shard, pages)
        if self._cookies_version:
            self._give_cookies([lease for lease in leases if packing.host_of(lease.task)])

    def _give_robots(self, shard: Shard, pages: list[tuple[Lease, str]]) -> None:
        if len(self._robots) > _MOST_ORIGINS:
            self._robots = {}
        known = self._robots
        origins = [packing.origin_field(lease.task.url) for lease, _ in pages]
        stale = {
            origin: stamp
            for origin, (_, stamp) in zip(origins, pages, strict=True)
            if origin not in known or known[origin][0] != stamp
        }
        if stale:
            for origin, data in zip(stale, shard.command("HMGET", "robots", *stale), strict=True):
                known[origin] = stale[origin], _unpack_robots(data, self.rules.options.user_agent)
        for origin, (lease, _) in zip(origins, pages, strict=True):
            lease.robots = known[origin][1]

    def _give_cookies(self, leases: list[Lease]) -> None:
        sites = [domain_of(urls.hostname_of(lease.task.url)) for lease in leases]
        if missing := list(set(sites) - self._jars.keys()):
            stored = self._crawl.home.command("HMGET", "cookies", *missing)
            for site, lines in zip(missing, stored, strict=True):
                self._jars[site] = Jar((lines or b"").decode())
        for lease, site in zip(leases, sites, strict=True):
            lease.cookies = self._jars[site]
