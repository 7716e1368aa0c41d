"""Getting results out of a crawl."""

import json
from pathlib import Path

import click

from crawler_project.cli.common import INTERRUPTED, Target, say, stop_signal, with_target
from crawler_project.errors import UsageError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.records import read_records
from crawler_project.options import Selection
from crawler_project.outputs import atomic, formats
from crawler_project.reports.status import read_status

OUTPUT_HELP = (
    "The suffix picks the format: .jsonl, .jsonl.gz, .json, .csv, .parquet, .sqlite, .xml."
)


def write(crawl: Crawl, path: Path) -> str:
    """Write the records, and return a sentence that says so."""
    names = dict.fromkeys(Selection.parse(text).name for text in crawl.options().select)
    later_round = crawl.fields("round")[0] != "1"
    count = formats.write_records(
        path, read_records(crawl), data_fields=list(names), changes=later_round
    )
    where = "standard output" if formats.is_stdout(path) else path
    return f"Wrote {count} records to {where}.{_drained(crawl)}"


def _drained(crawl: Crawl) -> str:
    target = crawl.fields("drained")[0]
    return f" Records that were drained to {target} are not among them." if target else ""


@click.command()
@click.option(
    "--output", "-o", metavar="FILE", default="-", type=click.Path(path_type=Path), help=OUTPUT_HELP
)
@click.option(
    "--follow", is_flag=True, help="Append records as they come, until the crawl is finished."
)
@click.option(
    "--drain", is_flag=True, help="With --follow: delete from Redis what is safely in the file."
)
@with_target
def export(target: Target, output: Path, follow: bool, drain: bool) -> int:
    """Write the records, by default to standard output as JSON Lines.

    A --follow that is stopped or killed goes on from its place when it is repeated.
    """
    if drain and not follow:
        raise UsageError("--drain needs --follow.")
    formats.check_output(output)
    with target.crawl(create=follow and not target.state) as crawl:
        if not follow:
            say(write(crawl, output))
            return 0
        from crawler_project.outputs.follow import Follower

        follower = Follower(crawl, output, drain)
        finished = follower.run(stop_signal())
    say(f"Added {follower.written} records to {output}.")
    return 0 if finished else INTERRUPTED


@click.command()
@click.option(
    "--output", "-o", metavar="FILE", type=click.Path(path_type=Path), help="[default: report.html]"
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.option("--fail-on-broken", is_flag=True, help="Exit with 1 if any link is broken.")
@with_target
def report(target: Target, output: Path | None, as_json: bool, fail_on_broken: bool) -> int:
    """Audit a crawl: broken links, redirects, titles and duplicates, as one HTML page.

    Crawl with --audit to learn every page that has a broken link.
    """
    from crawler_project.reports.audit import audit
    from crawler_project.reports.report import render_report

    output = output or (None if as_json else Path("report.html"))
    if output:
        atomic.check_writable(output)
    with target.crawl() as crawl:
        status = read_status(crawl)
        if status.state != "finished":
            say("The crawl is not finished, so neither is this report.")
        findings = audit(lambda: read_records(crawl))
        say(f"{len(findings.broken)} broken links in {findings.records} records.{_drained(crawl)}")
    if output:
        with atomic.replacing(output) as temporary:
            temporary.write_text(render_report(findings, status), encoding="utf-8")
        say(f"Wrote {output}.")
    if as_json:
        click.echo(json.dumps(findings.as_dict(), indent=2))
    return int(fail_on_broken and bool(findings.broken))
