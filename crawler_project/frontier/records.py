"""Reading a crawl's records, a page at a time so that Redis is never blocked for long."""

from collections.abc import Iterator

from crawler_project.frontier import codec, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.model.record import Record


def read_page(shard: Shard, after: str, until: str = "+") -> list[tuple[str, Record]]:
    """Return the next few records of a shard, each with its position."""
    entries = streams.read(shard, "records", after, until)
    return [(position, codec.unpack_record(data)) for position, data in entries]


def current_pages(shard: Shard, until: str) -> Iterator[tuple[str, list[Record]]]:
    """Yield each page's last position, and its records that are not replaced by `until`."""
    after, kept = streams.START, set()
    while after != until and (page := read_page(shard, after, until)):
        latest = shard.command("HMGET", "replaced", *(record.url for _, record in page))
        records = []
        for (position, record), newest in zip(page, latest, strict=True):
            if newest:
                superseded = (
                    streams.order(position) < streams.order(newest.decode()) <= streams.order(until)
                )
                if superseded or record.url in kept:
                    continue
                kept.add(record.url)
            records.append(record)
        after = page[-1][0]
        yield after, records


def read_records(crawl: Crawl) -> Iterator[Record]:
    """Yield one record for each URL that has one by now."""
    for shard, until in [
        (shard, streams.last_position(shard, "records")) for shard in crawl.shards
    ]:
        for _, records in current_pages(shard, until):
            yield from records
