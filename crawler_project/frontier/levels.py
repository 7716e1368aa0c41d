"""One worker's part in crawling level by level. `rules/levels.py` has the rules."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from crawler_project.frontier import codec
from crawler_project.frontier.cache import CrawlCache
from crawler_project.frontier.codec import Group
from crawler_project.frontier.crawl import Crawl, Snapshot
from crawler_project.frontier.shard import Argument, Shard
from crawler_project.model.outcome import Done, Outcome
from crawler_project.model.task import Task
from crawler_project.rules import levels, tasks
from crawler_project.rules.crawl import CACHE_SIZE
from crawler_project.rules.urls import FINGERPRINT_SIZE

# How long an idle crawl waits for more requests from a spider's `start`, which may never end.
WAIT_FOR_START = 15.0
_LINKS_AT_ONCE = 1000
# Ends the stored priority of tasks that the limit does not apply to, such as a spider's own.
_BEYOND_LIMIT = "!"


class Levels:
    """Sets links aside, opens the next level, and queues its links.

    Any worker may do each step, and each is safe to repeat.
    """

    def __init__(self, crawl: Crawl, cache: CrawlCache, worker: str) -> None:
        self._crawl = crawl
        self._cache = cache
        self._worker = worker
        self._level = 0
        self._idle_since: float | None = None
        # The links that this worker has stored, by depth. Until their level comes they must
        # stay out of `Rules.known`, because a redirect or a sitemap may be a shorter way.
        self._stored: defaultdict[int, set[str | bytes]] = defaultdict(set)
        self._stored_under = cache.rules

    @property
    def due(self) -> int:
        """The depth whose links may be queued; -1 for any, since the limit has been lifted."""
        return self._level if levels.is_on(self._cache.rules.options) else -1

    def _stored_at(self, depth: int) -> set[str | bytes]:
        if self._stored_under is not self._cache.rules:  # Redis may have lost them
            self._stored, self._stored_under = defaultdict(set), self._cache.rules
        return self._stored[depth]

    def note_level(self, level: int) -> bool:
        """Take the level from the home shard's reply. Return whether it has changed."""
        if level == self._level:
            return False
        self._level, self._idle_since = level, None
        self._cache.rules.known.update(self._stored_at(level))
        del self._stored[level]
        return True

    def note_stored(self, deeper: list[Task]) -> None:
        for task in deeper:
            if len(keys := self._stored_at(task.depth)) >= CACHE_SIZE:
                keys.clear()
            keys.add(tasks.cache_key(task))

    def split(self, parent: Task, outcome: Outcome) -> tuple[Outcome, list[Task]]:
        """Return the outcome without the tasks that must wait, and those tasks."""
        rules, step, found = self._cache.rules, outcome.step, outcome.tasks
        if not levels.is_on(rules.options):
            return outcome, []
        if isinstance(step, Done) and step.raw:
            # Links that a limit cuts go to the producer at once, which counts them.
            found = found + [t for t in step.raw if not rules.cut_at(t.url, t.depth)]
            step = replace(step, raw=[t for t in step.raw if rules.cut_at(t.url, t.depth)])
        at_once, deeper = levels.split(found, parent, self._level)
        deeper = [t for t in deeper if tasks.cache_key(t) not in self._stored_at(t.depth)]
        return replace(outcome, step=step, tasks=at_once), deeper

    def groups(self, deeper: list[Task]) -> list[Group]:
        """Pack tasks that wait."""
        if not deeper:
            return []
        limit = self._cache.rules.options.max_depth
        beyond = codec.grouped((task for task in deeper if task.depth > limit), waits=True)
        for group in beyond:
            group.priority += _BEYOND_LIMIT
        return codec.grouped((task for task in deeper if task.depth <= limit), waits=True) + beyond

    def open_next(self) -> bool:
        """If only links that wait are left, make the least deep of them due, and return True."""
        snapshots = self._crawl.settled(self._is_level_done)
        if snapshots:
            self._crawl.home.run("set", "level", min(s.next_level for s in snapshots if s.deeper))
        return bool(snapshots)

    def _is_level_done(self, snapshots: list[Snapshot]) -> bool:
        is_spent = 0 < self._cache.rules.options.max_pages <= sum(s.spent for s in snapshots)
        if is_spent or any(
            s.queued or s.delayed or s.leased or s.found or s.feeds > s.starts for s in snapshots
        ):
            self._idle_since = None
            return False
        self._idle_since = self._idle_since or time.monotonic()
        if any(s.starts for s in snapshots) and (
            time.monotonic() - self._idle_since < WAIT_FOR_START
        ):
            return False
        return any(s.deeper for s in snapshots)

    def queue_some(self, shard: Shard, queue: Callable[[list[Group]], bytes]) -> bool:
        """Pass some links that are due to `queue`, which returns those for the producer."""
        members: list[bytes] = shard.run("level_read", self._worker, self.due, _LINKS_AT_ONCE)
        if not members:
            return False
        groups: list[Group] = []
        done: list[Argument] = []
        for member in members:
            group = _unpack_group(member)
            done += member, self._drop_too_deep(group)
            groups += [group] if group.lines else []
        shard.run("level_done", queue(groups), *done)
        return True

    def _drop_too_deep(self, group: Group) -> int:
        options, count = self._cache.rules.options, len(group.lines)
        if group.priority.endswith(_BEYOND_LIMIT):
            group.priority = group.priority.removesuffix(_BEYOND_LIMIT)
        elif self.due > options.max_depth:
            kept = [
                n
                for n, line in enumerate(group.lines)
                if not levels.is_too_deep(
                    codec.unpack_task(group.host, group.context, line), options
                )
            ]
            group.fingerprints = [group.fingerprints[n] for n in kept]
            group.lines = [group.lines[n] for n in kept]
        return count - len(group.lines)


def _unpack_group(member: bytes) -> Group:
    """Read what lua/includes/deeper.lua wrote."""
    _, count, host, priority, context, rest = member.split(b"\n", 5)
    size = int(count) * FINGERPRINT_SIZE
    fingerprints = [rest[at : at + FINGERPRINT_SIZE] for at in range(0, size, FINGERPRINT_SIZE)]
    lines = rest[size:].decode().split("\n")
    return Group(host.decode(), priority.decode(), context.decode(), fingerprints, lines)
