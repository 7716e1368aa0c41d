"""What a page costs on a Redis Cluster, when links cross hosts and shards."""

import zlib
from collections.abc import Iterator

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result, say
from benchmarks.rig.redis_server import RedisServer, new_crawl, redis_cluster, redis_server
from benchmarks.rig.simulation import SEEDED_PAGES, numbers_of, simulate, ten_links, url_of
from crawler_project.model.task import Task
from crawler_project.store.urls import CLUSTER_SHARDS

# Nodes, and the numbers of shards to try on them.
CLUSTERS = {1: (CLUSTER_SHARDS,), 3: (CLUSTER_SHARDS, 3)}
# The leases of each worker, and how many of them end between two exchanges.
BATCHES = ((64, 4), (256, 16))
WORKERS, HOSTS = 4, 2000
PAGES_A_SECOND = 10**9 / 86_400


def measure(plan: Plan) -> Result:
    with redis_server(plan.scratch) as redis:
        rows = list(_costs(plan, [redis], redis.url, 0))
    for count, shard_counts in CLUSTERS.items():
        with redis_cluster(plan.scratch, count) as (nodes, url):
            for shards in shard_counts:
                rows += _costs(plan, nodes, f"{url}?shards={shards}", shards)
    return {"rows": rows}


def _links(url: str) -> list[str]:
    """Add two links to other hosts: to a front page, more often a popular one, and a new one."""
    chance = zlib.crc32(url.encode())
    popular = int(HOSTS ** (chance % 1000 / 1000)) - 1
    deep = url_of((numbers_of(url)[0] + chance) % HOSTS, 10**6 + chance % 10**7)
    return [*ten_links(url), url_of(popular, 0), deep]


def _costs(plan: Plan, nodes: list[RedisServer], url: str, shards: int) -> Iterator[Result]:
    say(f"cluster: {len(nodes)} node(s), {shards or 1} shard(s)")
    crawl, pages = new_crawl(url, nodes), plan.size(8000, 1000)
    crawl.add(Task(url_of(host, page)) for host in range(HOSTS) for page in range(SEEDED_PAGES))
    simulate(crawl, 2 * HOSTS, _links)  # past the robots.txt of every host
    for leases, batch in BATCHES:
        before = [node.work() for node in nodes]
        done = simulate(crawl, pages, _links, workers=WORKERS, concurrency=leases, batch=batch)
        work = [node.work() - earlier for node, earlier in zip(nodes, before, strict=True)]
        yield {
            "shards": shards,
            "batch": batch,
            "cpu_ms": [each["cpu_us"] / done / 1000 for each in work],
            "scripts": sum(each["scripts"] for each in work) / done,
        }


def _setup(row: Result) -> str:
    if not row["shards"]:
        return "a single Redis"
    return f"a Cluster of {len(row['cpu_ms'])}, {row['shards']} shards"


def render(result: Result) -> str:
    head = ["Redis", "pages an exchange", "scripts per page", "CPU ms per page, all nodes"]
    head += "busiest node's share, %", "cores for a billion pages a day"
    rows = (
        [
            _setup(row),
            row["batch"],
            row["scripts"],
            sum(row["cpu_ms"]),
            round(100 * max(row["cpu_ms"]) / sum(row["cpu_ms"])),
            sum(row["cpu_ms"]) / 1000 * PAGES_A_SECOND,
        ]
        for row in sorted(result["rows"], key=lambda row: row["batch"])
    )
    setting = (
        f"{WORKERS} workers crawl {HOSTS:,} hosts. Each page has a record, 10 links within its "
        "host and 2 to other hosts. One link of each kind is new."
    )
    return "\n\n".join([setting, table(head, rows)])
