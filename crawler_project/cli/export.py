"""Getting results out of a crawl."""

import json
import re
from pathlib import Path

import click

from crawler_project import service
from crawler_project.cli.common import INTERRUPTED, NOT_FLAWLESS, opened, say, with_target
from crawler_project.errors import UsageError, printable
from crawler_project.frontier.records import read_records
from crawler_project.outputs import atomic
from crawler_project.supervisor.signals import stop_signal
from crawler_project.target import Target
from crawler_project.wording import counted

OUTPUT_HELP = (
    "The suffix picks the format: .jsonl, .jsonl.gz, .json, .csv, .parquet, .sqlite, .xml."
)

items_file = click.option(
    "--items",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the spider's own items there, in any format of -o.",
)


@click.command()
@click.option("--output", "-o", metavar="FILE", type=click.Path(path_type=Path), help=OUTPUT_HELP)
@items_file
@click.option(
    "--changes", is_flag=True, help="Only the pages that are new, changed or gone, oldest first."
)
@click.option(
    "--follow", is_flag=True, help="Append results as they come, until the crawl is finished."
)
@click.option(
    "--drain", is_flag=True, help="With --follow: delete from Redis what is safely in the file."
)
@with_target
def export(
    target: Target,
    output: Path | None,
    items: Path | None,
    changes: bool,
    follow: bool,
    drain: bool,
) -> int:
    """Write the records, by default to standard output as JSON Lines.

    With --items and no -o, only the items are written. A --follow that is stopped or
    killed goes on where it left off when it is repeated.
    """
    if drain and not follow:
        raise UsageError("--drain needs --follow.")
    outputs = service.Outputs(output or (None if items else Path("-")), items, changes)
    outputs.check(follow)
    with opened(target, create=True) if follow and not target.state else target.crawl() as crawl:
        if not follow:
            for written in service.export(crawl, outputs):
                say(str(written))
            return 0
        finished, files = service.follow(crawl, outputs, drain, stop_signal())
    for written in files:
        say(f"Added {written.count} {written.stream} to {written.path}.{written.note}")
    return 0 if finished else INTERRUPTED


@click.command()
@click.option(
    "--output", "-o", metavar="FILE", type=click.Path(path_type=Path), help="[default: report.html]"
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.option(
    "--fail-on-broken",
    is_flag=True,
    help="Exit with 1 if any link is broken, or 3 if the crawl has not seen the whole site.",
)
@click.option(
    "--ignore",
    metavar="REGEX",
    multiple=True,
    help="Pass over broken links whose URL has a match. Repeatable.",
)
@with_target
def report(
    target: Target,
    output: Path | None,
    as_json: bool,
    fail_on_broken: bool,
    ignore: tuple[str, ...],
) -> int:
    """Audit a crawl: broken links, redirects, titles and duplicates, as one HTML page.

    Crawl with --audit to learn every page that has a broken link.
    """
    from crawler_project.reports.audit import audit
    from crawler_project.reports.report import render_report

    patterns = [_pattern(text) for text in ignore]
    output = output or (None if as_json else Path("report.html"))
    if output:
        atomic.check_writable(output)
    with target.crawl() as crawl:
        status = service.status(crawl)
        findings = audit(lambda: read_records(crawl), service.scope_of(crawl), patterns)
        if gap := service.why_incomplete(status, findings.records):
            say(f"{gap}, so this report is incomplete.")
        missing = service.missing_records(crawl)
        notes = f" Passed over by --ignore: {findings.ignored}." if ignore else ""
        if unchecked := sum(findings.not_checked.values()):
            notes += f" Not checked: {unchecked}."
        broken = counted(len(findings.broken), "broken links")
        say(f"{broken} in {counted(findings.records, 'records')}.{notes}{missing}")
    if output:
        with atomic.replacing(output) as temporary:
            temporary.write_text(render_report(findings, status), encoding="utf-8")
        say(f"Wrote {output}.")
    if as_json:
        click.echo(json.dumps(findings.as_dict(), indent=2))
    if not fail_on_broken:
        return 0
    return 1 if findings.broken else NOT_FLAWLESS if gap or missing else 0


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"--ignore {printable(text)} is no regular expression: {error}.") from None
