"""Whether a crawl has work for one more worker, and when. A pool asks this before it joins."""

import math
from dataclasses import dataclass

from crawler_project.frontier import revisits
from crawler_project.frontier.crawl import Crawl, Snapshot, is_quiet
from crawler_project.frontier.scripts import CHECKED
from crawler_project.frontier.shard import Shard
from crawler_project.frontier.workers import is_in_this_process, live_workers
from crawler_project.options import Intervals, Options

_ASK_AGAIN, _ASK_AGAIN_IF_SERVED = 1.0, 3.0
# A crawl that has a worker gets another only if this many tasks are queued.
_BACKLOG = 64
# The bands of the ready index. See lua/includes/hosts.lua.
_BANDS = 0, CHECKED, 2 * CHECKED


@dataclass(frozen=True)
class Outlook:
    """Both are in seconds, and infinite for a crawl that is unseeded, paused or finished."""

    # Until a task can be leased, if no other process does anything.
    work_in: float = math.inf
    # Until it is worth asking again.
    ask_in: float = math.inf


def outlook(crawl: Crawl) -> Outlook:
    """This also does the upkeep that needs no worker, such as taking back a dead one's leases."""
    paused, spider, spider_due = crawl.fields("paused", "spider", "spider_due")
    if paused == "1":
        return Outlook()
    if not spider and int(spider_due or 0) and int(spider_due) > crawl.snapshot()[0].now:
        return Outlook(ask_in=_ASK_AGAIN)
    if crawl.seeds.count():
        return Outlook(0, 0)
    snapshots = crawl.snapshot()
    if not any(each.discovered or each.feeds for each in snapshots):
        return Outlook()
    options = crawl.options()
    shards = list(zip(crawl.shards, snapshots, strict=True))
    work_in = ask_in = math.inf
    if options.revisit:
        has_more = [revisits.adopt_some(shard, options.revisit) for shard in crawl.shards]
        ask_in = 0 if any(has_more) else math.inf
        work_in = min(_next_visit(shard, options) for shard in crawl.shards)
    if not is_quiet(snapshots, options.max_pages):
        if _has_enough_workers(crawl, snapshots):
            return Outlook(ask_in=_ASK_AGAIN_IF_SERVED)
        work_in = min(work_in, _next_task(shards, options))
        if math.isinf(work_in) or any(each.leased or each.feeds for each in snapshots):
            ask_in = min(ask_in, _ASK_AGAIN, options.lease_time / 5)
        for shard, each in shards:
            if each.leased:  # leases expire by a clock that only heartbeats move
                shard.run("heartbeat", int(options.lease_time * 1000), 0, "", "")
    return Outlook(work_in, min(work_in, ask_in))


def _has_enough_workers(crawl: Crawl, snapshots: list[Snapshot]) -> bool:
    """If every pool joined every small crawl, starting crawlers would take most of their time."""
    if sum(each.queued for each in snapshots) >= _BACKLOG or any(s.deferred for s in snapshots):
        return False
    workers = live_workers(crawl, snapshots[0].now)
    is_member = any(map(is_in_this_process, workers))
    return not is_member and any(not about.get("offline") for about in workers.values())


def _next_task(shards: list[tuple[Shard, Snapshot]], options: Options) -> float:
    snapshots = [each for _, each in shards]
    is_spent = 0 < options.max_pages <= sum(each.spent for each in snapshots)
    others_at_work = any(each.leased for each in snapshots)
    if is_spent and others_at_work and not any(each.owed or each.delayed for each in snapshots):
        return math.inf
    if options.strategy == "local" and any(each.queued for each in snapshots):
        return 0  # the hosts of tasks on a disk are in no index
    if any(each.found or each.deferred for each in snapshots):
        return 0
    soonest = min(_next_in_shard(shard, each) for shard, each in shards)
    if math.isinf(soonest) and not others_at_work:
        # Such as links that wait for their level: a worker's next step frees them.
        return 0 if any(each.queued or each.deeper for each in snapshots) else math.inf
    return soonest


def _next_in_shard(shard: Shard, snapshot: Snapshot) -> float:
    ranges = [("ready", band) for band in _BANDS] if snapshot.queued else []
    ranges += [("delayed", 0)] if snapshot.delayed else []
    first = "WITHSCORES", "LIMIT", 0, 1
    commands = [("ZRANGEBYSCORE", shard.key(k), at, at + CHECKED - 1, *first) for k, at in ranges]
    replies = shard.commands(commands) if commands else []
    times = (float(reply[1]) % CHECKED for reply in replies if reply)
    return max(0.0, (min(times, default=math.inf) - snapshot.now) / 1000)


def _next_visit(shard: Shard, options: Options) -> float:
    ends = [("ZRANGE", shard.key("due"), at, at, "WITHSCORES") for at in (0, -1)]
    first, last, (seconds, micros) = shard.commands([*ends, ("TIME",)])
    if not first:
        return math.inf
    now = int(seconds) + int(micros) / 1e6
    if float(last[1]) / 1000 - now > Intervals.parse(options.revisit).most:
        return 0  # the longest wait has been lowered
    return max(0.0, float(first[1]) / 1000 - now)
