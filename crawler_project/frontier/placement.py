"""Which shards a crawl has, and which of them has a host."""

import zlib
from functools import cache

from redis.crc import key_slot

from crawler_project.frontier.shard import Shard, shard_tag
from crawler_project.rules.domains import domain_of_host
from crawler_project.store.server import Server


@cache
def _tags(count: int) -> tuple[str, ...]:
    return tuple(shard_tag(f"hosts/{count}", 0, index, count) for index in range(count))


class ByDomain:
    """All hosts of a registrable domain are in one shard.

    The tags of those shards do not depend on the crawl's name. So one script can reach
    a domain's keys in every crawl, on a Cluster too. The home shard is found by the
    crawl's name, and has no hosts unless it is the only shard.
    """

    name = "domain"

    def __init__(self, home: Shard, crawl_name: str, count: int) -> None:
        self.shards = [home]
        if count > 1:
            self.shards += self._others(home.server, crawl_name, count)

    def _others(self, server: Server, crawl_name: str, count: int) -> list[Shard]:
        tags = enumerate(_tags(count), 1)
        return [Shard(server, crawl_name, tag, n, is_common=True) for n, tag in tags]

    def shard_of(self, host: str) -> Shard:
        if len(self.shards) == 1:
            return self.shards[0]
        domain = domain_of_host(host)
        return self.shards[1 + zlib.crc32(domain.encode()) % (len(self.shards) - 1)]


class ByHost(ByDomain):
    """The placement of format 1, which a migrated crawl keeps."""

    name = "host"

    def _others(self, server: Server, crawl_name: str, count: int) -> list[Shard]:
        first_slot = key_slot(crawl_name.encode())
        return [
            Shard(server, crawl_name, shard_tag(crawl_name, first_slot, index, count), index)
            for index in range(1, count)
        ]

    def shard_of(self, host: str) -> Shard:
        return self.shards[zlib.crc32(host.encode()) % len(self.shards)]
