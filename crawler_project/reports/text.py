"""A crawl's status in words."""

import re
from collections.abc import Iterator, Mapping

from crawler_project.errors import printable
from crawler_project.model.status import Status
from crawler_project.reports import proxies
from crawler_project.wording import counted

_STATES = {
    "waiting": "waiting for seeds",
    "idle": "waiting for a worker",
    "running": "running",
    "paused": "paused",
    "finished": "finished",
}
_REASONS = {
    "scope": "out of scope",
    "include": "by --include",
    "exclude": "by --exclude",
    "depth": "by the depth limit (--max-depth)",
    "trap": "as a trap",
    "unsafe": "as unsafe (they log out or delete)",
    "url-length": "as overlong (--max-url-length)",
    "nofollow": "by nofollow",
    "sitemap-size": "beyond 50,000 in a sitemap",
    "unpackable": "that could not be queued",
}
_SKIPS = {"robots": "disallowed by robots.txt", "ignored": "ignored by a middleware"}
_ERRORS_SHOWN = 5
_FEW = 100
_COMMAND = re.compile(r"`crawler [^`]+(?=`)")


def _counts(counts: Mapping[str, int], words: Mapping[str, str]) -> str:
    return ", ".join(
        f"{count} {words.get(name, printable(name))}" for name, count in counts.items()
    )


def account(status: Status, flags: str = "") -> Iterator[str]:
    """Yield the lines that say what became of every URL, and then the warnings.

    `flags` name the crawl, and are added to each command that a warning advises.
    """
    yield (
        f"{status.discovered} discovered = {status.fetched} fetched + {status.failed} failed"
        f" + {status.skipped} skipped + {status.left} still queued"
    )
    if status.failed_by:
        yield f"  failed: {_counts(status.failed_by, {})}"
        yield from _errors(status)
    if status.skipped_by:
        yield f"  skipped: {_counts(status.skipped_by, _SKIPS)}"
    if status.cut:
        yield f"  links cut: {_counts(status.cut, _REASONS)}"
    if status.by_status:
        counts = ", ".join(f"{count} x {code}" for code, count in status.by_status.items())
        yield f"  by HTTP status: {counts}"
    if status.simplified:
        yield f"  heavy markup, read in a simpler form: {counted(status.simplified, 'pages')}"
    if status.browser:
        yield from _browser(status.browser)
    if revisits := status.revisits:
        yield f"  revisits: {revisits['visits']} made, {revisits['due']} due; {_freshness(status)}"
        yield from () if status.failed_by else _errors(status)
    elif status.changes:
        yield f"  since the last round: {_counts(status.changes, {})}"
    yield from status.notes
    for warning in status.warnings:
        yield f"Warning {warning.code} ({warning.count}): {with_flags(warning.message, flags)}"
        yield from (f"    {example}" for example in warning.examples)


def with_flags(message: str, flags: str) -> str:
    """Add the flags to each command that the message advises."""
    return _COMMAND.sub(lambda command: command[0] + flags, message)


def _errors(status: Status) -> Iterator[str]:
    for problem in status.latest_errors[:_ERRORS_SHOWN]:
        yield f"    {problem.subject}  {problem.reason}"


def _freshness(status: Status) -> str:
    counts = {name: status.changes.get(name, 0) for name in ("new", "changed", "gone")}
    return f"{_counts(counts, {})}, {status.revisits['failing']} failing"


def _browser(counts: Mapping[str, int]) -> Iterator[str]:
    early = f", {n} of them before they had settled" if (n := counts.get("unsettled")) else ""
    yield f"  rendered: {counted(counts.get('pages', 0), 'pages')}{early}"
    prefix = "missed:"
    if missed := {k.removeprefix(prefix): n for k, n in counts.items() if k.startswith(prefix)}:
        yield f"    their requests that were refused or failed: {_counts(missed, {})}"


def progress(status: Status) -> str:
    """Return one line on how the crawl is doing, and on what it waits for."""
    line = f"{status.done} of {status.discovered} done, {status.failed} failed"
    line += f", {status.rate:.0f} pages/s"
    if status.revisits.get("visits") and status.left < _FEW:
        # A log gets this line whenever it differs, so it has no figure that always does.
        return f"keeping {status.revisits['pages']} pages fresh: {_freshness(status)}" + (
            "" if status.state == "running" else f"; {_STATES[status.state]}"
        )
    if status.state != "running":
        return f"{line}; {_STATES[status.state]}"
    if status.hosts and status.rate < 10:
        return f"{line}; {status.hosts[0].host}: {status.hosts[0].why}"
    return f"{line}; {status.notes[0]}" if status.notes else line


def full(status: Status, flags: str = "") -> Iterator[str]:
    yield f"The crawl {status.name!r} is {_STATES[status.state]}."
    yield from account(status, flags)
    if status.items:
        yield f"Items: {status.items}"
    if status.left:
        yield (
            f"Still queued: {status.queued} waiting, {status.delayed} to be retried, "
            f"{status.leased} in flight"
        )
    if status.seeds:
        yield f"Unread entries in the seed key: {status.seeds}"
    if status.workers:
        yield f"\nWorkers ({status.rate:g} pages/s)"
        for worker in status.workers:
            yield f"  {worker.name}  {counted(worker.pages, 'pages')}, {worker.leased} in flight"
    yield from proxies.lines(status.proxies)
    if status.hosts:
        yield "\nHosts that hold the crawl back"
        for host in status.hosts:
            wait = f", next in {host.seconds:g} s" if host.seconds else ""
            yield f"  {host.host}  {host.why}{wait}, {host.queued} queued"
    if status.refused:
        yield f"\nSeeds set aside ({status.refused})"
        for problem in status.refused_seeds:
            yield f"  {problem.subject or '(nothing)'}  {problem.reason}"
