"""`--revisit`: when a page is visited again, and what a visit adds to what is stored."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from crawler_project.model.outcome import Cut, Done, Outcome, Replaced
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.visits import History, NextVisit
from crawler_project.options import Intervals
from crawler_project.rules import link_checks, retry, rounds, tasks

# The interval grows with the time between changes, to this power. At 1, busy pages would take
# nearly all requests; at 0, all pages get the same. See benchmarks/parts/revisits.py.
_GROWTH = 2 / 3
# The weight of the latest time between two changes.
_LATEST = 0.3
_MOST_DOUBLINGS = 30
# These count visits. All other counters describe each page's latest visit.
_CUMULATIVE = ("change:", "items", "visits", "discovered")
_SITEMAPS = ("sitemaps", "sitemap_indexes")
_VERDICTS = ("failed:", "skipped:")
_NOT_COMPARED = ("referrer", "change", "anchors", "text", "description", "author", "published")


def after_visit(history: History, has_changed: bool, limits: Intervals, now: float) -> History:
    """Return the history after a visit that got an answer."""
    changed_at, period, false_alarms = history.changed_at or now, history.period, 0
    if has_changed and history.changed_at:
        gap = max(0.0, now - changed_at)
        changed_at, period = now, period + (gap - period) * (_LATEST if period else 1)
    elif not has_changed:
        is_early = now - history.visited_at < history.interval * 0.9
        false_alarms = history.false_alarms + (is_early and not history.failures)
    expected = max(period / 2, now - changed_at, limits.least)
    interval = min(limits.most, limits.least * (expected / limits.least) ** _GROWTH)
    return history._replace(
        visited_at=now,
        interval=round(interval, 2),
        changed_at=changed_at,
        period=round(period, 2),
        failures=0,
        false_alarms=false_alarms,
    )


def after_failure(history: History, limits: Intervals, now: float) -> History:
    interval = _doubled(limits.least, history.failures, limits.most)
    return history._replace(visited_at=now, interval=interval, failures=history.failures + 1)


def _doubled(seconds: float, times: int, most: float) -> float:
    return min(most, seconds * (1 << min(times, _MOST_DOUBLINGS)))


def settle(task: Task, outcome: Outcome, revisit: str, now: float) -> Outcome:
    """Return the outcome with the page's next visit, and without what is stored already.

    `revisit` is the option. If it has been turned off, a page keeps its interval.
    """
    step, now = outcome.step, round(now, 2)
    earlier = History(*task.history) if task.history else None
    if earlier and isinstance(step, Cut | Replaced):  # the limit may be lifted later
        again = replace(task, attempts=0, retries=0, reissues=0, walls=0)
        return replace(outcome, next_visit=_next_visit(again, earlier, earlier.interval))
    if not isinstance(step, Done) or task.remade or not (revisit or earlier):
        return outcome
    history = earlier or History(tasks.id_of(task), now, 0.0)
    limits = Intervals.parse(revisit) if revisit else Intervals(history.interval, history.interval)
    before = task.before if earlier else None
    record = replace(step.record, change=step.record.change or "new")
    if before and record.change == "same" and _changes_an_index(before, record):
        record.change = "changed"
    counts = _counts(step, history)

    if problem := _problem(step, before):
        history = after_failure(history, limits, now)
    else:
        history = after_visit(history, record.change != "same", limits, now)
        if counts.keys() & _SITEMAPS:  # it tells of other pages' changes
            history = history._replace(interval=limits.least)
        history = history._replace(items=zlib.crc32(b"\n".join(step.items)))
    history = history._replace(counts=counts)

    if earlier and before:
        step = _repeated(step, record, before, earlier, history)
        if not step.is_recorded:  # duplicates are those of the stored text, whatever its clock says
            record = replace(record, text_digest=before.text_digest)
    else:
        counters = step.counters.copy()
        counters[f"change:{record.change}"] = 1
        step = replace(step, record=record, counters=counters)
    again = _task_for(record, history.id, before if problem or record.status == 304 else None)
    least_wait = _doubled(limits.least, history.false_alarms, history.interval)
    next_visit = _next_visit(again, history, least_wait, problem)
    found = outcome.tasks
    if earlier and problem and record.redirect_to == task.url:
        # A gate that sets a cookie: the visit goes on with the hop, which takes these counts back.
        carried = tuple(earlier._replace(counts=counts))
        found = [replace(t, before=before, history=carried) if t.chain else t for t in found]
    return replace(outcome, step=step, tasks=found, next_visit=next_visit)


def _changes_an_index(before: Record, record: Record) -> bool:
    """Whether an index that follows the changes must add or remove a page that is the same."""
    if not (record.text and before.with_text):
        return False
    good = rounds.last_good(before)
    is_original_now = record.text_digest and not good.text_digest  # see `as_former_duplicate`
    has_more_text = good.text_error and good.text_error != record.text_error
    return bool(is_original_now or has_more_text or record.noindex != good.noindex)


def as_former_duplicate(before: Record) -> Record:
    """Return a `before` with which the page is fetched in full, and reported as changed."""
    return replace(before, text_digest=None, validators=None)


def _repeated(done: Done, record: Record, before: Record, earlier: History, now: History) -> Done:
    """Return what is stored of a later visit. A page that fails keeps its record and items."""
    counters = Counter(now.counts)
    counters.subtract({**(earlier.counts or {}), "discovered": 1})
    counters["visits"] = int(bool(now.changed_at))
    items = done.items if now.items != earlier.items else []
    counters["items"] = len(items)
    is_news = not now.failures and record.change != "same"
    is_outdated = record.status != 304 and _parts(record) != _parts(before)
    if not now.failures:
        counters[f"change:{record.change}"] = 1
    return replace(
        done,
        record=record,
        counters=Counter({name: count for name, count in counters.items() if count}),
        failed_task=None,
        items=items,
        access=done.access if is_news or now.failures == 1 else "",
        is_recorded=is_news or (is_outdated and not now.failures),
    )


def _parts(record: Record) -> tuple[object, ...]:
    """Return what can make a record outdated though its page is the same, such as a new option."""
    has_links, is_rendered = record.links is not None, record.rendered is not None
    options = record.with_text, record.markdown, record.selectors, has_links, is_rendered
    return *options, record.ok, record.noindex, record.text_error, record.error


def _counts(done: Done, history: History) -> dict[str, int]:
    counts = {k: n for k, n in done.counters.items() if n > 0 and not k.startswith(_CUMULATIVE)}
    # A chain of redirects that came back to its start has taken these back.
    if not any(name.startswith(_VERDICTS) for name in counts):
        counts["fetched"] = 1
    if done.record.status == 304:
        counts |= {name: 1 for name in _SITEMAPS if name in (history.counts or ())}
    return counts


def _problem(done: Done, before: Record | None) -> str:
    """Return why the visit counts as failed, or an empty text."""
    record = done.record
    was_good = before is not None and rounds.last_good(before).ok
    if done.failed_task or (was_good and not (record.ok or rounds.is_gone(record))):
        return record.error or f"HTTP {record.status}"
    had_text = before is not None and before.text_mark and record.change == "same"
    return record.text_error if had_text and record.text_error and not record.text_mark else ""


def first_visit(record: Record, limits: Intervals, now: float) -> NextVisit | None:
    """Schedule a page that was recorded without `--revisit`. `retry-failed` has the failed ones."""
    code = (record.error or "").partition(":")[0]
    has_failed = record.status in retry.TRANSIENT_STATUSES or code not in ("", *link_checks.SKIPS)
    if has_failed or record.remade:
        return None
    counts = {f"skipped:{code}" if code else "fetched": 1}
    counts |= {f"status:{record.status}": 1} if record.status else {}
    then = datetime.fromisoformat(record.fetched_at).timestamp() if record.fetched_at else now
    task_id = record.task_id or tasks.id_of(Task(record.url))
    if record.sitemap or (record.content_type or "").endswith(("/xml", "/rss+xml", "/atom+xml")):
        record = replace(record, validators=None)  # a 304 would not tell each page's `lastmod`
    history = History(task_id, then, limits.least, then, counts=counts)
    visit = _next_visit(_task_for(record, task_id), history, limits.least)
    visit.wait = visit.least_wait = min(limits.least, then + limits.least - now)
    return visit


def _task_for(record: Record, task_id: str, before: Record | None = None) -> Task:
    """Its `before` has only what a visit compares. The rest is in the stored record."""
    task = rounds.task_for(replace(record, task_id=task_id))
    task.replaces = True
    left_out: dict[str, Any] = dict.fromkeys(_NOT_COMPARED)
    left_out |= {"links": record.links and [], "worker": ""}
    task.before = before or replace(rounds.as_before(record), **left_out)
    return task


def _next_visit(task: Task, history: History, least_wait: float, problem: str = "") -> NextVisit:
    task.history = tuple(history)
    return NextVisit(history.id, task, history.interval, least_wait, problem)


def change_to_report(record: Record) -> str | None:
    """Return the `change` under which `export --changes` lists a record, if it does."""
    change = record.change or "new"
    if change == "same" or record.sitemap or record.role:
        return None
    return change if record.ok or (change != "new" and rounds.is_gone(record)) else None


def changes_in(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if change := change_to_report(record):
            yield replace(record, change=change)
