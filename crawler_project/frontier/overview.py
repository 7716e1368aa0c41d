"""Reads the counts of many crawls at once. It writes nothing, and so migrates nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import redis

from crawler_project.errors import CrawlError
from crawler_project.frontier import crawl as crawls
from crawler_project.frontier.crawl import Crawl, Snapshot
from crawler_project.frontier.scripts import script
from crawler_project.frontier.shard import KEYS, Shard
from crawler_project.frontier.workers import alive
from crawler_project.options import Options
from crawler_project.store.batch import Reader, Request, run_readers
from crawler_project.store.server import Server

_CRAWLS_AT_ONCE = 100
_FIELDS = "format", "migrating", "paused", "refused", "crawl", "shards", "placement", "seed_key"
_TYPES = """
local types = {}
for i, key in ipairs(KEYS) do types[i] = redis.call('TYPE', key).ok end
return table.concat(types, ' ')
"""


@dataclass(frozen=True)
class Overview:
    """What a crawl's state and warnings follow from. One that does not exist has no snapshots."""

    crawl: Crawl
    # Entries of the seed key that no worker has read yet.
    seeds: int
    options: Options = field(default_factory=Options)
    snapshots: list[Snapshot] = field(default_factory=list)
    workers: dict[str, dict[str, Any]] = field(default_factory=dict)
    is_finished: bool = False
    is_paused: bool = False
    refused: int = 0
    # The shards in which the trap guard holds links back.
    trapped: list[Shard] = field(default_factory=list)


def read_overview(crawl: Crawl) -> Overview:
    result = run_readers(crawl.server, {crawl.name: _read(crawl)})[crawl.name]
    if isinstance(result, Exception):
        raise result
    return result


def read_overviews(
    server: Server, names: Sequence[str]
) -> Iterator[tuple[str, Overview | Exception]]:
    """Yield each name with its crawl's overview, or with the reason why there is none."""

    def read(name: str) -> Reader[Overview]:
        return (yield from _read(Crawl(server, name)))

    for at in range(0, len(names), _CRAWLS_AT_ONCE):
        some = names[at : at + _CRAWLS_AT_ONCE]
        results = run_readers(server, {name: read(name) for name in some})
        yield from ((name, results[name]) for name in some)


def _read(crawl: Crawl) -> Reader[Overview]:
    home, checked = crawl.home, crawl.server.checked
    types, fields, options, workers = yield [
        (home.key("meta"), ("EVAL", _TYPES, len(KEYS), *map(home.key, KEYS))),
        _request(home, "HMGET", "meta", *_FIELDS),
        _request(home, "HGETALL", "options"),
        _request(home, "HGETALL", "workers"),
    ]
    crawls.check_types(home, checked(types).split())
    stored_format, migrating, paused, refused, *identity = (
        (value or b"").decode() for value in checked(fields)
    )
    if crawl.needs_migration(stored_format, migrating):
        raise CrawlError(
            f"The crawl {crawl.name!r} is stored in format 1. "
            "Any command that names it, such as `crawler status`, migrates it."
        )
    shards = crawl.shards if crawl.attach(*identity) else []

    # As in `Crawl.settled`: seeds are counted first, and no task may move while shards are read.
    count, *before = yield [
        (crawl.seeds.key, crawl.seeds.count_command()),
        *(_request(shard, "HMGET", "meta", "moves", "trap_held") for shard in shards),
    ]
    seeds = crawl.seeds.read_count(count)
    if not shards:
        return Overview(crawl, seeds)
    moves, held = zip(*([int(n or 0) for n in checked(each)] for each in before), strict=True)
    snapshots = yield from _snapshots(shards)
    settings = crawls.options_from(checked(options))
    is_still = len(shards) == 1 or moves == tuple(each.moves for each in snapshots)
    return Overview(
        crawl,
        seeds,
        settings,
        snapshots,
        workers=alive(checked(workers), snapshots[0].now),
        is_finished=not seeds and is_still and crawls.is_over(snapshots, settings.max_pages),
        is_paused=paused == "1",
        refused=int(refused or 0),
        trapped=[shard for shard, links in zip(shards, held, strict=True) if links],
    )


def _snapshots(shards: list[Shard]) -> Reader[list[Snapshot]]:
    code = script("snapshot")

    def request(shard: Shard, *head: str) -> Request:
        keys = [shard.key(name) for name in code.keys]
        return keys[0], (*head, len(keys), *keys, shard.crawl_id)

    replies = yield [request(shard, "EVALSHA", code.sha) for shard in shards]
    if any(isinstance(reply, redis.exceptions.NoScriptError) for reply in replies):
        replies = yield [request(shard, "EVAL", code.text) for shard in shards]
    return [Snapshot.from_reply(shards[0].server.checked(reply)) for reply in replies]


def _request(shard: Shard, verb: str, key: str, *arguments: str) -> Request:
    return shard.key("meta"), (verb, shard.key(key), *arguments)
