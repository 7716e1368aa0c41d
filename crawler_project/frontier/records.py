"""Reading a crawl's records, a page at a time so that Redis is never blocked for long."""

import heapq
from collections.abc import Iterator
from itertools import chain

from crawler_project.frontier import codec, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.readers import keeping_records
from crawler_project.frontier.shard import Shard
from crawler_project.model.record import Record
from crawler_project.rules import duplicates


def read_page(shard: Shard, after: str, until: str = "+") -> list[tuple[str, Record]]:
    """Return the next few records of a shard, each with its position."""
    entries = streams.read(shard, "records", after, until)
    page = [(position, codec.unpack_record(data)) for position, data in entries]
    if with_text := [record for _, record in page if record.with_text and record.text_digest]:
        claims = shard.command("HMGET", "originals", *(str(r.text_digest) for r in with_text))
        for record, claim in zip(with_text, claims, strict=True):
            record.duplicate_of = duplicates.duplicate_of(record, (claim or b"").decode())
    return page


def current_pages(shard: Shard, until: str) -> Iterator[list[tuple[str, Record]]]:
    """Yield the records that are not replaced by `until`, a few at a time, with their positions."""
    after, kept = streams.START, set()
    while after != until and (page := read_page(shard, after, until)):
        latest = shard.command("HMGET", "replaced", *(record.url for _, record in page))
        current = []
        for (position, record), newest in zip(page, latest, strict=True):
            if newest:
                superseded = (
                    streams.order(position) < streams.order(newest.decode()) <= streams.order(until)
                )
                if superseded or record.url in kept:
                    continue
                kept.add(record.url)
            current.append((position, record))
        after = page[-1][0]
        yield current


def read_records(crawl: Crawl, in_order: bool = False) -> Iterator[Record]:
    """Yield one record for each URL that has one by now; `in_order`, the oldest first."""

    def of_shard(shard: Shard, until: str) -> Iterator[tuple[str, Record]]:
        for page in current_pages(shard, until):
            yield from page
            renew()

    with keeping_records(crawl) as renew:
        shards = [of_shard(each, streams.last_position(each, "records")) for each in crawl.shards]
        by_time = heapq.merge(*shards, key=lambda entry: streams.order(entry[0]))
        yield from (record for _, record in (by_time if in_order else chain(*shards)))
