"""The spider's own items. Each is JSON, and was stored in its page's commit.

The items of a page that failed are kept apart from the stream, because the page's next
try replaces them.
"""

from collections.abc import Iterator

from crawler_project.frontier import codec, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.rules import urls


def add(crawl: Crawl, key: str, item: bytes) -> None:
    """Store an item that came from no page, unless one with this key is stored."""
    crawl.home.run("item", urls.fingerprint(f"item {key}"), codec.pack([item]))


def read_page(shard: Shard, after: str, until: str = "+") -> list[tuple[str, list[bytes]]]:
    """Return the items of the next few pages that did not fail, each with its position."""
    return [(at, codec.unpack(data)) for at, data in streams.read(shard, "items", after, until)]


def of_failed_pages(shard: Shard) -> Iterator[bytes]:
    cursor, seen = b"0", set()
    while True:
        cursor, flat = shard.command("HSCAN", "failed_items", cursor, "COUNT", 50)
        for task_id, data in zip(flat[::2], flat[1::2], strict=True):
            if task_id not in seen:  # HSCAN may return a field twice
                seen.add(task_id)
                yield from codec.unpack(data)
        if cursor == b"0":
            return


def read_items(crawl: Crawl) -> Iterator[bytes]:
    """Yield every item that is stored by now."""
    for shard, until in [(shard, streams.last_position(shard, "items")) for shard in crawl.shards]:
        after = streams.START
        while after != until and (page := read_page(shard, after, until)):
            after = page[-1][0]
            yield from (item for _, items in page for item in items)
        yield from of_failed_pages(shard)
