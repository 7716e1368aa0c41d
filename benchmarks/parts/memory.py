"""What Redis's used_memory grows by for a URL, a record and a host."""

from collections.abc import Iterable, Iterator
from itertools import islice

from benchmarks.markdown import table
from benchmarks.plan import BenchError, Plan, Result, say
from benchmarks.rig.processes import run
from benchmarks.rig.redis_server import RedisServer, redis_server
from benchmarks.rig.simulation import simulate, url_of
from benchmarks.rig.software import PROGRAMS, python_of
from crawler_project.frontier import seeding
from crawler_project.frontier.crawl import Crawl
from crawler_project.model.task import Task
from crawler_project.seeds.syntax import Seed

HOSTS = 100
_BATCH = 5000


def measure(plan: Plan) -> Result:
    python_of("stock")
    small, large, hosts = plan.size((100_000, 1_000_000, 20_000), (10_000, 100_000, 2_000))
    cases = [(small, 10, HOSTS), (large, 10, HOSTS), (small, 1, HOSTS)]
    cases += [(small, 1, small // each) for each in (100, 10)]
    with redis_server(plan.scratch) as redis:
        _crawled(redis, 1000, records=True)  # Redis allocates for each script and command, once
        without, with_records = (_crawled(redis, small, records) for records in (False, True))
        return {
            "url_length": len(url_of(0, 0)),
            "ours": [_queued(redis, *case) for case in cases]
            + [_queued(redis, small, 1, HOSTS, from_outside=True)],
            "stock": _stock(plan, redis, small),
            "crawled": {"urls": small, "seen": without, "record": with_records - without},
            "visit": _crawled(redis, small, records=True, revisit="1d") - with_records,
            "host": _host(redis, hosts),
        }


def _links(
    count: int, per_page: int, hosts: int = HOSTS, from_outside: bool = False
) -> Iterator[Task]:
    """Yield the new links of one page after another, as a breadth-first crawl finds them."""
    for page in range(count // per_page):
        host, depth = page % hosts, len(str(page))
        referrer = url_of(host + from_outside, count + page)
        for link in range(page * per_page, (page + 1) * per_page):
            yield Task(url_of(host, link), depth, referrer)


def _add(crawl: Crawl, tasks: Iterable[Task]) -> None:
    rest = iter(tasks)
    while batch := list(islice(rest, _BATCH)):
        if (added := crawl.add(batch)) != len(batch):
            raise BenchError(f"The frontier took {len(batch) - added} new URLs for seen ones.")


def _before_and_after_queue(redis: RedisServer, queue: str, empty: int, count: int) -> Result:
    queued = redis.used_memory() - empty
    # Working through millions of tasks would take too long; `_crawled` shows that it comes to this.
    if not redis.client.delete(queue):
        raise BenchError(f"The queue is not at {queue}.")
    return {"urls": count, "queued": queued / count, "seen": (redis.used_memory() - empty) / count}


def _queued(
    redis: RedisServer, count: int, per_page: int, hosts: int, from_outside: bool = False
) -> Result:
    say(f"memory: {count:,} URLs, {per_page} to a page, of {hosts:,} hosts")
    crawl = redis.new_crawl()
    empty = redis.used_memory()
    _add(crawl, _links(count, per_page, hosts, from_outside))
    figures = _before_and_after_queue(redis, crawl.home.key("queue"), empty, count)
    return figures | {"per_page": f"{per_page}{', to another host' * from_outside}", "hosts": hosts}


def _stock(plan: Plan, redis: RedisServer, count: int) -> Result:
    say(f"memory: {count:,} URLs in stock scrapy-redis")
    file = plan.scratch / "links"
    file.write_text("".join(f"{t.url} {t.depth} {t.referrer}\n" for t in _links(count, 10)))
    redis.client.flushall()
    empty = redis.used_memory()
    run("stock", [python_of("stock"), PROGRAMS / "stock_queue.py", redis.url, file], plan.scratch)
    return _before_and_after_queue(redis, "stock:requests", empty, count) | {
        "per_page": "any",
        "hosts": "any",
    }


def _crawled(redis: RedisServer, count: int, records: bool, revisit: str = "") -> float:
    """Return the bytes per URL that are left once every URL has been leased and committed."""
    # The trap guard's filter stops growing at 4 MB, so it is no cost of each URL.
    crawl = redis.new_crawl(records=records, revisit=revisit, trap_guard=False)
    empty = redis.used_memory()
    _add(crawl, _links(count, 10))
    simulate(crawl, count)
    return (redis.used_memory() - empty) / count


def _host(redis: RedisServer, count: int) -> Result:
    crawl = redis.new_crawl(records=False)
    empty = redis.used_memory()
    seeding.add_seeds(crawl, crawl.options(), [Seed(url_of(host, 0)) for host in range(count)])
    waiting = redis.used_memory() - empty
    simulate(crawl, count)
    visited = redis.used_memory() - empty
    return {"hosts": count, "waiting": waiting / count, "visited": visited / count}


def render(result: Result) -> str:
    named = [("this frontier", row) for row in result["ours"]]
    named.append(("stock scrapy-redis", result["stock"]))
    crawled, host = result["crawled"], result["host"]
    per_url = table(
        ["bytes per URL", "URLs", "hosts", "new links a page", "seen and queued", "seen only"],
        (
            [name, *map(row.get, ("urls", "hosts", "per_page", "queued", "seen"))]
            for name, row in named
        ),
    )
    others = table(
        ["what", "measured over", "bytes each"],
        [
            ["a URL that has been crawled, without its record", crawled["urls"], crawled["seen"]],
            ["its record", crawled["urls"], crawled["record"]],
            ["its next visit, with --revisit", crawled["urls"], result["visit"]],
            ["a seeded host with its one URL, waiting", host["hosts"], host["waiting"]],
            ["the same once crawled, with a short robots.txt", host["hosts"], host["visited"]],
        ],
    )
    setting = f"URLs of {result['url_length']} characters, each queued with its depth and referrer."
    setting += " Their hosts' entries are counted too."
    return "\n\n".join([setting, per_url, others])
