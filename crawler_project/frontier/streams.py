"""The two streams of a shard that hold results. A position is an entry's ID in Redis."""

from typing import Literal

from crawler_project.frontier.shard import Shard

Stream = Literal["records", "items"]

START = "0-0"
# An entry of `items` has all the items of one page, so it can be large.
_AT_ONCE = {"records": 500, "items": 50}
# A record with text can be large too. The first few entries show how many fit in a read.
_FIRST, _BYTES_AT_ONCE = 20, 2**21


def order(position: str) -> tuple[int, ...]:
    return tuple(map(int, position.split("-")))


def read(shard: Shard, stream: Stream, after: str, until: str = "+") -> list[tuple[str, bytes]]:
    """Return the next few entries, each with its position."""
    first = _read(shard, stream, after, until, _FIRST)
    if len(first) < _FIRST:
        return first
    count = min(_AT_ONCE[stream], _BYTES_AT_ONCE * _FIRST // sum(len(data) for _, data in first))
    # From the start again: a failover between two parts could leave a gap.
    return _read(shard, stream, after, until, count) if count > 2 * _FIRST else first


def _read(
    shard: Shard, stream: Stream, after: str, until: str, count: int
) -> list[tuple[str, bytes]]:
    entries = shard.command("XRANGE", stream, "(" + after, until, "COUNT", count)
    return [(position.decode(), data) for position, (_, data) in entries]


def read_latest(shard: Shard, stream: Stream, after: str, most: int) -> list[tuple[str, bytes]]:
    """Return the last few entries after `after`, the newest first; fewer if they are large."""
    entries = shard.command("XREVRANGE", stream, "+", "(" + after, "COUNT", 1)
    if entries and (count := min(most, _BYTES_AT_ONCE // len(entries[0][1][1]))) > 1:
        entries = shard.command("XREVRANGE", stream, "+", "(" + after, "COUNT", count)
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
