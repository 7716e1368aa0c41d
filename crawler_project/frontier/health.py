"""Checks for Redis settings under which a crawl could be lost."""

from crawler_project.errors import CrawlError
from crawler_project.frontier.crawl import Crawl
from crawler_project.store.server import Server, Unavailable

OLDEST_REDIS = (6, 2)


def risks(crawl: Crawl) -> list[str]:
    """Return warnings; raise CrawlError for a Redis that is too old.

    This reads INFO, which managed services allow, and never CONFIG, which they forbid.
    """
    server = crawl.server
    keys = server.one_for_each_node(shard.key("meta") for shard in crawl.shards)
    found = [risk for key in keys for risk in _risks_at(server, key)]
    if server.is_cluster:
        found += (server.note_wait_reply(server.send(key, [("WAIT", 0, 1)])[0]) for key in keys)
    return list(dict.fromkeys(filter(None, [*found, _pace_risk(crawl)])))


def _pace_risk(crawl: Crawl) -> str:
    shard = crawl.shards[-1]
    if shard.shared_key("pace"):
        return ""
    why = "the Redis user may not use the keys crawler-project:*"
    if crawl.server.is_cluster and not shard.common_tag:
        why = "its hosts are not placed in the Cluster as theirs are"
    return f"This crawl keeps each host's pace by itself, and not with other crawls: {why}."


def _risks_at(server: Server, key: str) -> list[str]:
    try:
        text = server.call(key, "INFO").decode(errors="replace")
    except Unavailable:
        raise
    except CrawlError:
        return []
    info = dict(line.partition(":")[::2] for line in text.splitlines())
    version = info.get("redis_version", "")
    if version and tuple(map(int, version.split(".")[:2])) < OLDEST_REDIS:
        raise CrawlError(f"Redis at {server.name} is version {version}; 6.2 or later is needed.")
    warnings = []
    # The volatile-* policies evict only keys with an expiry, and a crawl's own have none.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        warnings.append(
            f"Redis evicts keys when it is full (maxmemory-policy {policy}), which would lose "
            "pages. Set it to noeviction."
        )
    if info.get("aof_enabled") == "0":
        warnings.append(
            "Redis does not persist every write (appendonly no): if it restarts, the crawl "
            "goes back to its last snapshot, or is lost. Set appendonly yes."
        )
    return warnings
