"""The two streams of a shard that hold results. A position is an entry's ID in Redis."""

from typing import Literal

from crawler_project.frontier.shard import Shard

Stream = Literal["records", "items"]

START = "0-0"
# An entry of `items` has all the items of one page, so it can be large.
_AT_ONCE = {"records": 500, "items": 50}


def order(position: str) -> tuple[int, ...]:
    return tuple(map(int, position.split("-")))


def read(shard: Shard, stream: Stream, after: str, until: str = "+") -> list[tuple[str, bytes]]:
    """Return the next few entries, each with its position."""
    entries = shard.command("XRANGE", stream, "(" + after, until, "COUNT", _AT_ONCE[stream])
    return [(position.decode(), data) for position, (_, data) in entries]


def last_position(shard: Shard, stream: Stream) -> str:
    last = shard.command("XREVRANGE", stream, "+", "-", "COUNT", 1)
    return str(last[0][0].decode()) if last else START


def is_there(shard: Shard, stream: Stream, position: str) -> bool:
    return bool(shard.command("XRANGE", stream, position, position))


def drop(shard: Shard, stream: Stream, positions: list[str]) -> None:
    shard.command("XDEL", stream, *positions)


def drop_through(shard: Shard, stream: Stream, position: str) -> None:
    """Delete the entries up to and including the one at `position`, if it is there."""
    time, sequence = order(position)
    shard.run("drain", stream, position, f"{time}-{sequence + 1}")
