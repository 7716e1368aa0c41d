"""What Redis remembers of a drain, so that a later export can say where the results went."""

from pathlib import Path

from crawler_project.errors import printable
from crawler_project.frontier import streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard


def stored_name(path: Path) -> str:
    return printable(str(path.resolve()))


def note_records(crawl: Crawl, path: Path) -> None:
    crawl.home.run("set", "drained", stored_name(path))


def records_file(crawl: Crawl) -> str:
    """Return the file to which records were last drained, or an empty text."""
    return crawl.fields("drained")[0]


def note_items(shard: Shard, round_number: int, path: Path, position: str) -> None:
    """Note the drain in the shard itself, and wait until a replica, if any, has caught up."""
    file = f"items_drained_to:{round_number}", stored_name(path)
    shard.run("set", *file, "items_drained_through", position, durable=True)


def items_file(crawl: Crawl) -> str:
    """Return a file to which items of this round were drained, or an empty text."""
    field = f"items_drained_to:{crawl.fields('round')[0]}"
    paths = (shard.command("HGET", "meta", field) for shard in crawl.shards)
    return next((path.decode() for path in paths if path), "")


def items_position(shard: Shard) -> str:
    """Return the position through which the shard's items were drained."""
    position = shard.command("HGET", "meta", "items_drained_through")
    return position.decode() if position else streams.START
