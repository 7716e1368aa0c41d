"""A crawl's latest pages and its hosts, for the dashboard. Every read here is of bounded size."""

from dataclasses import dataclass

from crawler_project.errors import printable
from crawler_project.frontier import codec, streams
from crawler_project.frontier.crawl import Crawl, pairs
from crawler_project.frontier.hosts import read_host
from crawler_project.model.status import HeldHost

_SHOWN = 10
_HOSTS_SAMPLED = 100


@dataclass(frozen=True)
class Page:
    url: str
    status: int | None
    error: str | None
    title: str | None
    size: int | None
    change: str | None
    # Its record's place in Redis: the time of the commit in ms, and a sequence number.
    position: tuple[int, ...]


@dataclass(frozen=True)
class Activity:
    crawl_id: str = ""
    # The newest first.
    pages: tuple[Page, ...] = ()
    # Those that hold the crawl back, then the busiest of a sample, which have no `why`.
    hosts: tuple[HeldHost, ...] = ()
    host_count: int = 0


def read_activity(crawl: Crawl, held: list[HeldHost], earlier: Activity) -> Activity:
    """Records can be large, so those that `earlier` has are not read again."""
    known = earlier.pages if earlier.crawl_id == crawl.id else ()
    return Activity(crawl.id, _latest_pages(crawl, known), *_hosts(crawl, held))


def _latest_pages(crawl: Crawl, known: tuple[Page, ...]) -> tuple[Page, ...]:
    after = "-".join(map(str, known[0].position)) if known else streams.START
    entries = [
        (streams.order(position), data)
        for shard in crawl.shards
        for position, data in streams.read_latest(shard, "records", after, _SHOWN)
    ]
    new = (_page(*entry) for entry in sorted(entries, reverse=True)[:_SHOWN])
    return (*new, *known)[:_SHOWN]


def _page(position: tuple[int, ...], data: bytes) -> Page:
    record = codec.unpack_record(data)
    error, title = (text and printable(text) for text in (record.error, record.title))
    url = printable(record.url)
    return Page(url, record.status, error, title, record.size, record.change, position)


def _hosts(crawl: Crawl, held: list[HeldHost]) -> tuple[tuple[HeldHost, ...], int]:
    count, queued = 0, dict[bytes, int]()
    for shard in crawl.shards:
        key = shard.key("hosts")
        size, (_, flat) = shard.commands(
            [("HLEN", key), ("HSCAN", key, 0, "COUNT", _HOSTS_SAMPLED)]
        )
        count += size
        queued |= {name: read_host(entry).queued for name, entry in pairs(flat)}
    hosts = {each.host: each for each in held}
    for name in sorted(queued, key=lambda name: (-queued[name], name))[:_SHOWN]:
        host = printable(name.decode())
        hosts.setdefault(host, HeldHost(host, "", 0, queued[name]))
    return tuple(hosts.values())[:_SHOWN], count
