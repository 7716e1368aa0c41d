"""One named crawl in Redis: its options, its scope, its counts, and adding tasks to it."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import codec, migrations, notices, registry, shared_pace, traps
from crawler_project.frontier.codec import Group
from crawler_project.frontier.job_index import JobIndex
from crawler_project.frontier.placement import ByDomain, ByHost
from crawler_project.frontier.seedkey import SeedKey
from crawler_project.frontier.session import SharedSession
from crawler_project.frontier.shard import FORMAT, KEYS, Argument, Call, Shard
from crawler_project.model.job import CRAWL_PREFIX
from crawler_project.model.task import Task
from crawler_project.options import OPTIONS, Options, clean_options
from crawler_project.rules import credentials, urls
from crawler_project.seeds.cookie_file import read_cookie_file
from crawler_project.store.server import Server

# What is already stored depends on these, so they cannot change after the first seed.
SETTLED_OPTIONS = ("strategy", "dedupe", "bloom_capacity", "bloom_error")

_PAGE = 1000
_REVIVED_AT_ONCE = 50
_ADDS_AT_ONCE = 32
_SPIDER_DUE_WITHIN_MS = 300_000


@dataclass(frozen=True)
class Snapshot:
    """One shard's counts at one moment."""

    discovered: int
    queued: int
    delayed: int
    # Those of the delayed tasks that wait for a worker that has the spider.
    deferred: int
    leased: int
    # Queued tasks that have already been counted against max-pages.
    owed: int
    spent: int
    # Pages whose links wait for the producer.
    found: int
    # Sources that have more tasks to come.
    feeds: int
    # Those of them that are a worker's `start`.
    starts: int
    # Links that wait for their level, and the least depth among them. No other count has them.
    deeper: int
    next_level: int
    # Grows with every change.
    moves: int
    now: int
    # In the home shard: whether `--revisit` is on.
    revisits: int
    counters: dict[str, int]

    @classmethod
    def from_reply(cls, reply: list[Any]) -> "Snapshot":
        *numbers, flat = reply
        numbers.append({name.decode(): int(count) for name, count in pairs(flat)})
        return cls(*numbers)


class Crawl:
    """Call `open` or `find` before anything else."""

    def __init__(self, server: Server, name: str = "site", seeds: SeedKey | None = None) -> None:
        if not re.fullmatch(r"[^{}\x00-\x1f\x7f]{1,200}", name):
            raise UsageError(f"{name!r} cannot name a crawl: use up to 200 characters, no braces.")
        self.server = server
        self.name = name
        self.seeds = seeds or SeedKey(server, f"{name}:start_urls")
        # Whether only the workers' spider knows how to make a request of a seed.
        self.spider_reads_seeds = False
        self._own_seed_key = seeds is not None
        self.home = Shard(server, name, name)
        self._placement = ByDomain(self.home, name, 1)

    @property
    def id(self) -> str:
        return self.home.crawl_id

    @property
    def shards(self) -> list[Shard]:
        return self._placement.shards

    def find(self) -> bool:
        """Attach to the crawl if it exists. One in an earlier format is migrated."""
        self._check_types(self.home)
        stored_format, migrating, count = self.fields("format", "migrating", "shards")
        if self.needs_migration(stored_format, migrating):
            registry.add(self.server, self.name)
            migrations.from_format_1(self.name, ByHost(self.home, self.name, int(count)).shards)
        crawl_id, count, placement, whole, seed_key = self.fields(
            "crawl", "shards", "placement", "whole", "seed_key"
        )
        if not self.attach(crawl_id, count, placement, seed_key):
            return False
        if not whole:
            self._finish_creating(count)
        return True

    def needs_migration(self, stored_format: str, migrating: str) -> bool:
        """Judge these fields of the home shard. Raise CrawlError for a later format."""
        if stored_format == "1" or migrating:
            return True
        if stored_format and stored_format != str(FORMAT):
            raise CrawlError(
                f"The crawl {self.name!r} is stored in format {stored_format}, and this version "
                f"reads format {FORMAT}. Upgrade crawler-project; the crawl is untouched."
            )
        return False

    def attach(self, crawl_id: str, count: str, placement: str, seed_key: str) -> bool:
        """Take on these fields of the home shard, and return whether the crawl exists."""
        if not crawl_id:
            return False
        if seed_key and not self._own_seed_key:
            key, kind, self.spider_reads_seeds = json.loads(seed_key)
            self.seeds = SeedKey(self.server, key, kind)
        placed = (ByHost if placement == ByHost.name else ByDomain)(
            self.home, self.name, int(count)
        )
        for shard in placed.shards:
            shard.crawl_id = crawl_id
        self._placement = placed
        return True

    def _finish_creating(self, count: str) -> None:
        arguments = FORMAT, count, self._placement.name
        for shard in self.shards[1:]:
            self._check_types(shard)
            if (shard.run("open", *arguments) or b"").decode() != self.id:
                shard.delete()  # left by a crawl of this name whose home shard was lost
                shard.run("open", *arguments)
        registry.add(self.server, self.name)
        self.home.run("set", "whole", 1)

    def open(self) -> None:
        """Attach to the crawl, and create it first if need be."""
        while not self.find():
            self.home.crawl_id = secrets.token_hex(6)
            self.home.run("open", FORMAT, self.server.shards, ByDomain.name)

    def announce_spider(self, spider: str, reads_seeds: bool) -> None:
        """Store what others must know of a worker: its seed key, and any spider of the user's."""
        seed_key = json.dumps([self.seeds.key, self.seeds.kind, reads_seeds])
        own = ("spider", spider) if spider else ()
        self.home.run("set", "seed_key", seed_key, "spider_due", 0, *own)

    def expect_spider(self) -> None:
        """Keep pools from crawling without the spider that a worker is about to announce."""
        self.home.run("set", "spider_due", self.snapshot()[0].now + _SPIDER_DUE_WITHIN_MS)

    def notify(self) -> None:
        """Have pools look at this crawl now. Call it after a change that may give them work."""
        notices.send(self.server, self.name)

    def current_run(self) -> str:
        """Return a name that all workers share until the crawl is finished and started again."""
        if snapshots := self.finished(self.options().max_pages):
            self.home.run("set", "run", sum(each.moves for each in snapshots))
        return self.fields("run")[0]

    def has_been_finished(self, max_pages: int) -> bool:
        """Whether it is finished but for unread seeds, or was when this was called before."""
        if self.fields("was_finished")[0]:
            return True
        if is_finished := is_quiet(self.snapshot(), max_pages):
            self.home.run("set", "was_finished", 1)
        return is_finished

    def _check_types(self, shard: Shard) -> None:
        # A script that met the wrong type halfway would not be rolled back.
        check_types(shard, shard.commands([("TYPE", shard.key(name)) for name in KEYS]))

    def fields(self, *names: str) -> list[str]:
        """Return fields of the home shard; an empty text for one that is not set."""
        return [(value or b"").decode() for value in self.home.command("HMGET", "meta", *names)]

    def shard_of(self, host: str) -> Shard:
        return self._placement.shard_of(host)

    def by_shard(self, groups: Iterable[Group]) -> dict[Shard, list[Group]]:
        by_shard: dict[Shard, list[Group]] = {}
        for group in groups:
            by_shard.setdefault(self.shard_of(group.host), []).append(group)
        return by_shard

    def set_everywhere(self, name: str, value: Argument) -> None:
        for shard in self.shards:
            shard.run("set", name, value)

    def stored_options(self) -> dict[str, Any]:
        """Return the options that somebody has set."""
        return _stored_options(self.home.command("HGETALL", "options"))

    def options(self) -> Options:
        return options_from(self.home.command("HGETALL", "options"))

    def configure(self, changes: Mapping[str, Any], overwrite: bool = True) -> None:
        """Store options. Without `overwrite`, only those that are still open."""
        changes = clean_options(changes)
        if not changes:
            return
        for name in self._settled(changes):
            if overwrite:
                option = OPTIONS[name]
                raise UsageError(
                    f"The crawl {self.name!r} has begun with {option.flag} "
                    f"{option.show(getattr(self.options(), name))}, which cannot change now. "
                    "Start over with `crawler reset`, or use another --name."
                )
            del changes[name]
        stored, old = self.stored_options(), self.options()
        new = {name: value for name, value in changes.items() if overwrite or name not in stored}
        changed = {name for name, value in new.items() if value != getattr(old, name)}
        if changed & {"include", "exclude"} and any(s.discovered for s in self.snapshot()):
            self.home.run("set", "filters_changed", 1)
        changes |= self._prepare_session(changes, replace(old, **new), old)
        flat = [part for name, value in changes.items() for part in (name, json.dumps(value))]
        self._publish_version(self.home.run("configure", int(overwrite), *flat))
        if new.get("revisit") and not old.revisit and any(s.discovered for s in self.snapshot()):
            self._queue_failed()  # a failed page is scheduled by its next commit
            if self.fields("drained")[0] or not old.records:
                self.home.run("set", "drained_before_revisit", 1)
        if new.get("include") or new.get("trap_guard") is False:
            for shard in self.shards:
                traps.release_all(shard)
        if overwrite or changed:
            self.notify()

    def _prepare_session(
        self, given: Mapping[str, Any], new: Options, old: Options
    ) -> dict[str, Any]:
        """Store what `--cookies` and `--login` need. Return further options to store."""
        session, more = SharedSession(self.home), dict[str, Any]()
        if given.get("cookies") == new.cookies:
            session.give(read_cookie_file(new.cookies, time.time()) if new.cookies else {})
            more["cookies_given"] = time.time()  # so that running workers take them
        if old.login and (new.login, new.login_field) != (old.login, old.login_field):
            session.forget_login()
        if "login_field" in given and given.get("login", new.login) != new.login:
            raise UsageError("This worker's CRAWL_LOGIN is not the crawl's --login.")
        if old.login and new.login != old.login and "login_field" not in given:
            more["login_field"] = ()  # one site's password must not go to another
        elif "login_field" in given:
            credentials.check_login(new)
        return more

    def _settled(self, changes: Mapping[str, Any]) -> list[str]:
        old = self.options()
        names = [n for n in SETTLED_OPTIONS if n in changes and changes[n] != getattr(old, n)]
        if changes.get("scope") == "prefix" != old.scope:  # only then are folders kept
            names.append("scope")
        return names if names and any(snapshot.discovered for snapshot in self.snapshot()) else []

    def touch_options(self, name: str, value: str) -> None:
        """Make every worker read the options and the round again."""
        self._publish_version(self.home.run("configure", 1, name, json.dumps(value)))

    def _publish_version(self, version: int) -> None:
        for shard in self.shards[1:]:
            shard.run("set", "version", version)

    def scope_entries(self, start: int = 0) -> list[str]:
        entries: list[str] = []
        while page := self.home.command("LRANGE", "scope", start, start + _PAGE - 1):
            entries += [entry.decode() for entry in page]
            start += len(page)
        return entries

    def widen_scope(self, entries: Iterable[str], in_flight: bool = False) -> None:
        """Store scope entries. Tasks that need them must be added only afterwards."""
        entries, step = list(dict.fromkeys(entries)), codec.MAX_WEIGHT
        for at in range(0, len(entries), step):
            some = entries[at : at + step]
            fingerprints = b"".join(map(urls.fingerprint, some))
            self.home.run("scope", int(in_flight), fingerprints, "\n".join(some), durable=True)

    def warn(self, code: str, example: str) -> None:
        """Add to a warning. `reports/warnings.py` has the codes."""
        self.home.run("warn", code, printable(example))

    def add(self, tasks: Iterable[Task]) -> int:
        """Queue the tasks that are new, and return how many were."""
        if added := self.add_groups(codec.grouped(tasks)):
            self.notify()
        return added

    def add_groups(self, groups: Iterable[Group], in_flight: bool = False) -> int:
        added = 0
        for shard, some in self.by_shard(groups).items():
            calls: list[Call] = [
                ("add", [int(in_flight), 1, 0, "", *codec.group_arguments(batch)])
                for batch in codec.batches(some)
            ]
            for at in range(0, len(calls), _ADDS_AT_ONCE):
                # Durable, because the caller is about to delete its own copy of these tasks.
                added += sum(shard.run_all(calls[at : at + _ADDS_AT_ONCE], durable=True))
        return added

    def feed(self, source: str, seconds: float | None) -> None:
        """Keep the crawl unfinished for `seconds`, or with None until this is called with 0."""
        self.home.run("feed", source, -1 if seconds is None else int(seconds * 1000))

    def pause(self) -> None:
        self.set_everywhere("paused", 1)

    def _job_id(self) -> str:
        """Return the ID of the API's job that this crawl carries out, or an empty text."""
        is_job = self.name.startswith(CRAWL_PREFIX) and self.fields("job")[0]
        return self.name.removeprefix(CRAWL_PREFIX) if is_job else ""

    def resume(self) -> None:
        if (job_id := self._job_id()) and JobIndex(self.server).has_ended(job_id):
            raise UsageError("This job has ended, so no limit would hold it. Start a new one.")
        self.set_everywhere("paused", 0)
        self.notify()

    def retry_failed(self) -> int:
        if self._job_id():
            raise UsageError("A job's caller would get these URLs twice. Start a new job for them.")
        return self._queue_failed()

    def _queue_failed(self) -> int:
        self.has_been_finished(self.options().max_pages)
        self.set_everywhere("reset_time", "now")  # hosts that were given up are tried again
        SharedSession(self.home).allow_another_try()
        self.home.run("set", "level", 0)  # the failed pages may be of any level
        revived = 0
        for shard in self.shards:
            # Only those that have failed by now: with workers running, more will.
            left = shard.command("LLEN", "failed")
            while left > 0 and (count := shard.run("revive", min(left, _REVIVED_AT_ONCE))):
                left, revived = left - count, revived + count
            revived += _visit_failing_pages(shard)
        self.notify()
        return revived

    def reclaim_all(self) -> None:
        """Take back every lease now. For a caller who knows that no worker is alive."""
        for shard in self.shards:
            while shard.run("heartbeat", 0, 1, "", ""):
                pass
        self.home.command("DEL", "workers")
        self.home.run("set", "producer:ends", 0, "seed_reader:ends", 0, "login:ends", 0)

    def reset(self) -> None:
        if job_id := self._job_id():
            JobIndex(self.server).drop(job_id)
        for shard in reversed(self.shards):  # home last, so that a broken reset can be repeated
            shard.delete()
        registry.remove(self.server, self.name)
        keys = {each.shared_key(name) for each, name in product(self.shards, shared_pace.NAMES)}
        shared_pace.leave(self.server, filter(None, keys), self.id, registry.is_empty(self.server))
        self.notify()

    def snapshot(self) -> list[Snapshot]:
        return [Snapshot.from_reply(shard.run("snapshot")) for shard in self.shards]

    def finished(self, max_pages: int) -> list[Snapshot] | None:
        """Return the final counts if nothing is left to do anywhere, and else None."""
        return self.settled(lambda each: is_over(each, max_pages))

    def settled(self, is_idle: Callable[[list[Snapshot]], bool]) -> list[Snapshot] | None:
        """Return the counts if no seed is unread, and `is_idle` holds for all shards at once."""
        # A seed is added before it leaves its key, so the key must be read first.
        if self.seeds.count():
            return None
        snapshots = self.snapshot()
        if not is_idle(snapshots):
            return None
        # A task may have passed from a shard not yet read to one already read.
        if len(snapshots) > 1 and [each.moves for each in self.snapshot()] != [
            each.moves for each in snapshots
        ]:
            return None
        return snapshots


def check_types(shard: Shard, types: Sequence[bytes]) -> None:
    """Raise CrawlError unless these are the right types for the shard's `KEYS`."""
    for (name, wanted), found in zip(KEYS.items(), types, strict=True):
        if found.decode() not in (wanted, "none"):
            raise CrawlError(
                f"The Redis key {shard.key(name)} is a {found.decode()}, not a {wanted}. "
                "Delete it, or give the crawl another name."
            )


def options_from(flat: Sequence[bytes]) -> Options:
    """Return the options of a crawl from the contents of its key `options`."""
    stored = _stored_options(flat)
    return Options(**{"keep_items": stored.get("records", True), **stored})


def _stored_options(flat: Sequence[bytes]) -> dict[str, Any]:
    stored = {name.decode(): json.loads(value) for name, value in pairs(flat)}
    return clean_options({name: stored[name] for name in stored.keys() & OPTIONS.keys()})


def _visit_failing_pages(shard: Shard) -> int:
    """Queue the pages whose last visit of `--revisit` failed, and return how many."""
    cursor, count = b"0", 0
    while True:
        cursor, flat = shard.command("HSCAN", "failing", cursor, "COUNT", _REVIVED_AT_ONCE)
        count += shard.run("visit_now", *flat[::2]) if flat else 0
        if cursor == b"0":
            return count


def is_quiet(snapshots: list[Snapshot], max_pages: int) -> bool:
    """Whether the crawl has begun, and no task is left that max-pages allows."""
    if not any(each.discovered for each in snapshots):
        return False
    if any(each.leased or each.delayed or each.owed for each in snapshots):
        return False
    if 0 < max_pages <= sum(each.spent for each in snapshots):
        return True
    return not any(each.queued or each.deeper or each.found or each.feeds for each in snapshots)


def is_over(snapshots: list[Snapshot], max_pages: int) -> bool:
    """Whether these counts, if they are of one moment with no unread seed, are final."""
    return is_quiet(snapshots, max_pages) and not stays_open(snapshots)


def stays_open(snapshots: list[Snapshot]) -> bool:
    """Whether `--revisit` is on, and some page has come. A crawl that never got one ends."""
    has_pages = (each.counters.get("fetched") or each.counters.get("visits") for each in snapshots)
    return bool(snapshots[0].revisits) and any(has_pages)


def pairs(flat: Sequence[Any]) -> Iterable[tuple[Any, Any]]:
    """Read a flat Redis reply as names and values."""
    return zip(flat[::2], flat[1::2], strict=True)
