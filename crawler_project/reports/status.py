"""Gathers a crawl's status. Every read here is of bounded size."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crawler_project.errors import printable
from crawler_project.frontier import codec, revisits, rounds, shared_pace
from crawler_project.frontier.crawl import Crawl, Snapshot, pairs
from crawler_project.frontier.hosts import StoredHost, read_host
from crawler_project.frontier.overview import Overview, read_overview
from crawler_project.frontier.proxies import read_proxies
from crawler_project.frontier.scripts import CHECKED
from crawler_project.frontier.seedkey import WrongType
from crawler_project.frontier.shard import Shard
from crawler_project.model.status import HeldHost, Problem, Status
from crawler_project.options import Options
from crawler_project.reports.proxies import none_works
from crawler_project.reports.summary import summarize
from crawler_project.store.server import Command

_SHOWN = 10
_LEASES_SAMPLED = 200
_CHECKS = {b"robots": "fetching robots.txt", b"probe": "probing whether it is back"}


def read_status(crawl: Crawl) -> Status:
    """Return the whole status. A crawl in an earlier format is migrated first."""
    crawl.find()
    return in_detail(read_overview(crawl))


def in_detail(overview: Overview) -> Status:
    """Return the whole status, with the notes and the latest errors."""
    crawl, status, notes = overview.crawl, with_gauges(overview), []
    try:
        crawl.seeds.check()
    except WrongType as error:
        notes.append(str(error))
    if not overview.snapshots:
        return replace(status, notes=notes)
    options, snapshots, workers = overview.options, overview.snapshots, overview.workers
    notes += none_works(status.proxies)
    return replace(
        status,
        latest_errors=[problem for shard in crawl.shards for problem in _errors(shard)][:_SHOWN],
        refused_seeds=[
            Problem(*entry.decode().split("\n"))
            for entry in crawl.home.command("LRANGE", "refused", 0, 10 * _SHOWN - 1)
        ],
        notes=[*notes, *_offline(workers), *_notes(crawl, options, snapshots, workers)],
    )


def with_gauges(overview: Overview) -> Status:
    """Return the summary, and what else the metrics need: held hosts, proxies and revisits."""
    crawl, options, snapshots = overview.crawl, overview.options, overview.snapshots
    status = summarize(overview)
    if not snapshots:
        return status
    hosts = [
        h
        for s, snapshot in zip(crawl.shards, snapshots, strict=True)
        for h in _held(s, snapshot, options)
    ]
    return replace(
        status,
        hosts=sorted(hosts, key=lambda host: (-host.seconds, -host.queued))[:_SHOWN],
        proxies=list(read_proxies(crawl, options.proxy, snapshots[0].now)),
        revisits=_revisits(crawl, snapshots) if options.revisit else {},
    )


def _revisits(crawl: Crawl, snapshots: list[Snapshot]) -> dict[str, int]:
    counts = [revisits.count(s, each.now) for s, each in zip(crawl.shards, snapshots, strict=True)]
    pages, due, failing = map(sum, zip(*counts, strict=True))
    visits = sum(each.counters.get("visits", 0) for each in snapshots)
    return {"pages": pages, "due": due, "failing": failing, "visits": visits}


def _errors(shard: Shard) -> Iterator[Problem]:
    for entry in reversed(shard.command("LRANGE", "failed", -_SHOWN, -1)):
        _, reason, *task = entry.decode().split("\n")
        yield Problem(printable(codec.unpack_task(*task).url), reason)
    for url, reason in revisits.some_problems(shard, _SHOWN):
        yield Problem(printable(url), reason)


def _held(shard: Shard, snapshot: Snapshot, options: Options) -> Iterator[HeldHost]:
    """Yield the hosts that wait longest, and a sample of those that are busy."""
    if not (snapshot.queued or snapshot.delayed):
        return

    def waiting(band: int) -> Command:
        times = band + snapshot.now * 2, band + snapshot.now
        return "ZREVRANGEBYSCORE", shard.key("ready"), *times, "LIMIT", 0, _SHOWN

    sample = "HSCAN", shard.key("leases"), 0, "COUNT", _LEASES_SAMPLED
    at_domain = "ZRANGE", shard.key("waiting_hosts"), 0, _SHOWN - 1
    idle, checked, (_, leases), entries = shard.commands(
        [waiting(0), waiting(CHECKED), sample, at_domain]
    )
    purposes = dict(lease.split(b"\n", 2)[:2] for lease in leases[1::2])
    names = list(
        dict.fromkeys([*idle, *checked, *purposes, *(each.split(b"\n")[2] for each in entries)])
    )
    if not names:
        return
    keys = shard.key("hosts"), shard.shared_key("pace") or shard.key("pace")
    stored, shared = shard.commands([("HMGET", key, *names) for key in keys])
    for name, entry, uses in zip(names, stored, shared, strict=True):
        host = read_host(entry or b"")
        seconds = max(0.0, (host.next_at - snapshot.now) / 1000)
        why = _CHECKS.get(purposes.get(name, b"")) or _why_slow(host, seconds, options)
        if host.queued and (others := shared_pace.other_crawls(uses, shard.crawl_id)):
            why = ", ".join(filter(None, (why, f"taking turns with {others} more crawls")))
        if why:
            yield HeldHost(printable(name.decode()), why, round(seconds, 1), host.queued)


def _why_slow(host: StoredHost, seconds: float, options: Options) -> str:
    gap, is_refusing = host.learnt.current_gap() / 1000, host.learnt.refusals > 0
    if seconds and host.why_held and (is_refusing or seconds > 2 * gap):
        return host.why_held
    if is_refusing:
        return "HTTP 429"
    if gap > max(options.delay, host.crawl_delay):
        rate = f"{1 / gap:.1f} requests a second" if gap <= 1 else f"a request every {gap:.1f} s"
        return f"paced at {rate} after HTTP 429"
    if not host.queued:
        return ""
    if host.waits_for_domain:
        return f"{options.domain_slots} requests at once on {printable(host.domain)} (--per-domain)"
    if host.crawl_delay > options.delay:
        return f"Crawl-delay of {host.crawl_delay:g} s in robots.txt"
    if options.delay:
        return f"--delay of {options.delay:g} s"
    flag = "--per-host" if host.busy >= options.per_host else "--per-domain"
    return f"{host.busy} requests at once ({flag})" if host.is_full else ""


def _offline(workers: dict[str, dict[str, Any]]) -> Iterator[str]:
    for name, about in sorted(workers.items()):
        if seconds := about.get("offline"):
            yield f"The worker {name} has reached no host for {seconds:.0f} s, and waits."


def _notes(
    crawl: Crawl, options: Options, snapshots: list[Snapshot], workers: dict[str, dict[str, Any]]
) -> Iterator[str]:
    now = snapshots[0].now
    if 0 < options.max_pages <= sum(snapshot.spent for snapshot in snapshots):
        if any(snapshot.queued or snapshot.deeper for snapshot in snapshots):
            yield f"--max-pages {options.max_pages} is spent. Raise it to go on."
        return
    if deferred := sum(snapshot.deferred for snapshot in snapshots):
        yield f"{deferred} requests have callbacks that threads cannot run. Start a Scrapy worker."
    producer_until, *warnings = crawl.fields("producer:ends", "warning", "login_refusal")
    yield from filter(None, warnings)
    if options.revisit and crawl.fields("drained_before_revisit")[0]:
        yield "Pages that had no record in Redis when --revisit was set are not visited again."
    feeds = [name.decode() for name in crawl.home.command("ZRANGEBYSCORE", "feeds", now, "+inf")]
    if rounds.FEED in feeds:
        yield "A new round is being started. If that was interrupted, repeat `crawler run --again`."
    found = sum(snapshot.found for snapshot in snapshots)
    if options.strategy == "master" and int(producer_until or 0) < now and (found or feeds):
        yield "Workers wait for a producer, and none is running. Start `crawler produce`."
    for source in feeds:
        if source.startswith("source "):
            arguments = printable(source.removeprefix("source "))
            yield f"More tasks are to come from `crawler produce {arguments}`."
    if options.strategy == "local":
        yield from _stranded(crawl, workers)
    if deeper := sum(snapshot.deeper for snapshot in snapshots):
        yield f"{deeper} links wait until all pages that are less deep are done (--max-depth)."


def _stranded(crawl: Crawl, workers: dict[str, dict[str, Any]]) -> Iterator[str]:
    held: Counter[str] = Counter()
    for shard in crawl.shards:
        held.update({k.decode(): int(n) for k, n in pairs(shard.command("HGETALL", "held"))})
    for disk in sorted(held.keys() - {"transit", *(w.get("disk") for w in workers.values())}):
        yield f"{held[disk]} URLs are stranded in {printable(disk)}. Start a worker there."
