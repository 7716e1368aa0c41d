"""What can be done to a crawl. The command line only parses flags, calls these, and prints.

`Target.crawl` opens or creates a crawl, and `runner.Run` works on one until it ends.
"""

import logging
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import registry, rounds
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.credentials import (
    HeaderGuard,
    check_has_one_site,
    drop_other_sites_cookies,
)
from crawler_project.frontier.items import read_items
from crawler_project.frontier.records import read_records
from crawler_project.frontier.streams import Stream
from crawler_project.model.job import Job
from crawler_project.model.status import Status
from crawler_project.model.task import Task
from crawler_project.options import Options, Selection
from crawler_project.outputs import drained, followed_file, formats
from crawler_project.outputs.follow_changes import ChangeFollower
from crawler_project.reports.status import read_status
from crawler_project.rules.jobs import page_key
from crawler_project.rules.revisits import changes_in
from crawler_project.rules.scope import Scope
from crawler_project.seed_input import Seeding, is_unseeded
from crawler_project.seeds.syntax import Seed
from crawler_project.wording import counted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outputs:
    """The files to write."""

    records: Path | None = None
    items: Path | None = None
    # Whether `records` gets only the pages that are new, changed or gone.
    changes: bool = False

    @property
    def paths(self) -> dict[Stream, Path]:
        both: dict[Stream, Path | None] = {"records": self.records, "items": self.items}
        return {stream: path for stream, path in both.items() if path}

    @property
    def uses_stdout(self) -> bool:
        return any(map(formats.is_stdout, self.paths.values()))

    def check(self, follow: bool = False) -> None:
        """Raise now what would otherwise stop the export after the whole crawl."""
        for stream, path in self.paths.items():
            formats.check_output(path)
            if follow:
                followed_file.check_suffix(path, stream)
        if self.changes and (not self.records or formats.is_sitemap(self.records)):
            raise UsageError("--changes needs a file of records, such as -o changes.jsonl.")
        if self.records and self.items and formats.is_same_output(self.records, self.items):
            raise UsageError(
                f"The records (-o) and the items cannot both go to {_shown(self.items)}. "
                "Name another file for one of them."
            )


@dataclass(frozen=True)
class Written:
    """What an export has written to one file. `note` says what is missing from it, and why."""

    # "records", "changes" or "items".
    stream: str
    path: Path
    count: int
    note: str = ""

    def __str__(self) -> str:
        return f"Wrote {counted(self.count, self.stream)} to {_shown(self.path)}.{self.note}"


def status(crawl: Crawl) -> Status:
    return read_status(crawl)


def scope_of(crawl: Crawl) -> Scope:
    return Scope(crawl.options().scope, crawl.scope_entries())


def name_other_crawls(crawl: Crawl) -> str:
    """For a crawl that has no seed yet, and so may be a mistyped name: the crawls that exist."""
    others = registry.choices(crawl.server, but=crawl.name)
    is_new = others and (not crawl.find() or is_unseeded(crawl))
    return f"The crawl {crawl.name!r} has no seeds yet.{others}" if is_new else ""


def is_finished(crawl: Crawl) -> bool:
    return crawl.finished(crawl.options().max_pages) is not None


def configure(crawl: Crawl, changes: Mapping[str, Any]) -> Options:
    """Store the changes, and return all the crawl's options."""
    check_has_one_site(crawl, changes.get("header", ()))
    crawl.configure(changes)
    return crawl.options()


def seed(crawl: Crawl, seeds: Seeding, options: Mapping[str, Any], new_round: bool = False) -> bool:
    """Store the options and add the seeds. Return False if the crawl knew them all, and so
    stays finished.
    """
    if seeds.given:
        headers = HeaderGuard(crawl, options.get("header"), seeds.first_urls())
        crawl.configure(options)
    else:
        headers = HeaderGuard(crawl)
        configure(crawl, options)
    if new_round and not rounds.begin_round(crawl):
        logger.warning("The last round is not finished, so it goes on.")
    seeds.into(crawl, headers)
    # A browser's file has the cookies of all the sites that its user has visited.
    has_seeded = seeds.new or seeds.known
    if options.get("cookies") and has_seeded and not drop_other_sites_cookies(crawl):
        logger.warning("%s has no cookie for these seeds.", printable(options["cookies"]))
    return not (seeds.known and not seeds.new and is_finished(crawl))


def start_job(
    crawl: Crawl, job: Job, options: Mapping[str, Any], seeds: Sequence[Seed], folder: str = ""
) -> None:
    """Create a job's crawl. `folder` takes the place of the seeds' URLs in its scope."""
    crawl.open()
    crawl.home.run("set", "job", job.to_json())  # before any worker can have a task
    crawl.configure(options)
    scope = Scope(options.get("scope", Options.scope))
    crawl.widen_scope(scope.entry("seed", folder or seed.url, seed.userinfo) for seed in seeds)
    crawl.add(Task(seed.url, key=page_key(job, seed.url)) for seed in seeds)


def pause(crawl: Crawl) -> None:
    """A crawl that does not exist yet is created, so that it starts paused."""
    crawl.open()
    crawl.pause()


def resume(crawl: Crawl) -> None:
    crawl.open()
    crawl.resume()


def retry_failed(crawl: Crawl) -> int:
    """Queue the failed URLs again, and return how many they were."""
    return crawl.retry_failed()


def reset(crawl: Crawl) -> None:
    """Delete the crawl and its seed key."""
    crawl.seeds.delete()
    crawl.reset()


def export(crawl: Crawl, outputs: Outputs) -> Iterator[Written]:
    """Write what the crawl has by now. Each file is written as its result is asked for."""
    check_not_drained_to(crawl, outputs)
    if outputs.records:
        names = dict.fromkeys(Selection.parse(text).name for text in crawl.options().select)
        has_changes = crawl.fields("round")[0] != "1" or crawl.options().revisit
        records = read_records(crawl, in_order=outputs.changes)
        left_out: Counter[str] = Counter()
        count = formats.write_records(
            outputs.records,
            changes_in(records) if outputs.changes else records,
            data_fields=list(names),
            changes=bool(has_changes or outputs.changes),
            rendered=crawl.options().render != "never",
            markdown=bool(crawl.options().markdown),
            text=crawl.options().text,
            scope=scope_of(crawl) if formats.is_sitemap(outputs.records) else None,
            left_out=left_out,
        )
        reasons = ", ".join(f"{n} {reason}" for reason, n in left_out.most_common())
        note = f" Pages left out: {reasons}." if reasons else ""
        what = "changes" if outputs.changes else "records"
        yield Written(what, outputs.records, count, note + missing_records(crawl))
    if outputs.items:
        count = formats.write_items(outputs.items, read_items(crawl))
        yield Written("items", outputs.items, count, _missing_items(crawl, count))


def follow(
    crawl: Crawl, outputs: Outputs, drain: bool, stop: threading.Event
) -> tuple[bool, list[Written]]:
    """Append to the files as results come. The first value is False if `stop` ended that."""
    from crawler_project.outputs import follow  # it needs sqlite3, which some builds lack

    followers: dict[str, follow.Follower] = {}
    if outputs.records and outputs.changes:
        followers["changes"] = ChangeFollower(crawl, outputs.records, drain)
    elif outputs.records:
        followers["records"] = follow.RecordFollower(crawl, outputs.records, drain)
    if outputs.items:
        followers["items"] = follow.ItemFollower(crawl, outputs.items, drain)
    finished = follow.follow(crawl, list(followers.values()), stop)
    has_no_items = finished and outputs.items and not status(crawl).items
    notes = {"items": _missing_items(crawl, 0)} if has_no_items else {}
    return finished, [
        Written(stream, each.file.path, each.written, notes.get(stream, ""))
        for stream, each in followers.items()
    ]


def check_not_drained_to(crawl: Crawl, outputs: Outputs) -> None:
    """Refuse to replace a file that has the only copy of what was drained."""
    files = {"Records": drained.records_file(crawl), "Items": drained.items_file(crawl)}
    for path in outputs.paths.values():
        for what, name in files.items():
            if path.exists() and drained.stored_name(path) == name:
                raise CrawlError(
                    f"{what} were drained to {_shown(path)}, and replacing it would lose them. "
                    "Add to it with `crawler export --follow`, or name another file."
                )


def why_incomplete(status: Status, records: int) -> str:
    """Return why `records` records do not show the whole site; or an empty text if they do."""
    left = max(0, status.left - status.revisits.get("due", 0))
    if status.state != "finished" and (left or not status.revisits):
        return "The crawl is not finished"
    if left:
        return f"--max-pages left {counted(status.left, 'URLs')} unfetched"
    for warning in status.warnings:
        if warning.code in ("blocked", "nofollow", "login-wall"):
            return f"The crawl has the warning {warning.code}"
    return "" if records and status.fetched else "The crawl has no record of a fetched page"


def missing_records(crawl: Crawl) -> str:
    """Return a sentence, after a space, on records that Redis no longer has; or an empty text."""
    path = drained.records_file(crawl)
    return f" Records that were drained to {path} are not among them." if path else ""


def _missing_items(crawl: Crawl, count: int) -> str:
    note = ""
    if path := drained.items_file(crawl):
        note += f" Items that were drained to {path} are not among them."
    if crawl.fields("migrated_from")[0]:
        note += " Pages fetched before the crawl was migrated from format 1 stored no items."
    if not crawl.options().keep_items:
        note += " The crawl does not keep items. Turn that on with --keep-items."
    if not (note or count):
        note = " The crawl has no items: they are what a spider of your own yields (--spider)."
    return note


def _shown(path: Path) -> str:
    return "standard output" if formats.is_stdout(path) else printable(str(path), 4096)
