"""Reading a crawl's records, a page at a time so that Redis is never held up."""

from collections.abc import Iterator

from crawler_project.frontier import codec
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.model.record import Record

START = "0-0"
_PAGE = 500


def _order(position: str) -> tuple[int, ...]:
    return tuple(map(int, position.split("-")))


def read_page(shard: Shard, after: str, until: str = "+") -> list[tuple[str, Record]]:
    """Return the next few records of a shard, each with its position."""
    entries = shard.command("XRANGE", "records", "(" + after, until, "COUNT", _PAGE)
    return [(at.decode(), codec.unpack_record(data)) for at, (_, data) in entries]


def last_position(shard: Shard) -> str:
    last = shard.command("XREVRANGE", "records", "+", "-", "COUNT", 1)
    return str(last[0][0].decode()) if last else START


def is_there(shard: Shard, position: str) -> bool:
    return bool(shard.command("XRANGE", "records", position, position))


def drop_through(shard: Shard, position: str) -> None:
    """Delete a shard's records up to and including the one at `position`, if it is there."""
    time, sequence = _order(position)
    shard.run("drain", position, f"{time}-{sequence + 1}")


def current_pages(shard: Shard, until: str) -> Iterator[tuple[str, list[Record]]]:
    """Yield the records that no later one up to `until` replaces, with each page's end."""
    after, kept = START, set()
    while after != until and (page := read_page(shard, after, until)):
        latest = shard.command("HMGET", "replaced", *(record.url for _, record in page))
        records = []
        for (position, record), newest in zip(page, latest, strict=True):
            if newest:
                superseded = _order(position) < _order(newest.decode()) <= _order(until)
                if superseded or record.url in kept:
                    continue
                kept.add(record.url)
            records.append(record)
        after = page[-1][0]
        yield after, records


def read_records(crawl: Crawl) -> Iterator[Record]:
    """Yield one record for each URL that has one by now."""
    for shard, until in [(shard, last_position(shard)) for shard in crawl.shards]:
        for _, records in current_pages(shard, until):
            yield from records
