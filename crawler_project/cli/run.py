"""A whole crawl in one command."""

import contextlib
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from crawler_project import runner
from crawler_project.cli import export, progress
from crawler_project.cli.common import (
    INTERRUPTED,
    NOT_FLAWLESS,
    CommandWithOptions,
    say,
    with_options,
    with_target,
)
from crawler_project.cli.seed import seed_arguments, seed_files, seeds_in
from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.model.status import Status
from crawler_project.options import OPTIONS, clean_options
from crawler_project.reports import text
from crawler_project.service import Outputs
from crawler_project.supervisor.signals import stop_signal
from crawler_project.target import Target

_AUTO, _MOST_WORKERS = "auto", 256


def _workers(value: object) -> int | str:
    text = str(value).strip().lower()
    if text == _AUTO:
        return _AUTO
    with contextlib.suppress(ValueError):
        if 0 <= int(text) <= _MOST_WORKERS:
            return int(text)
    raise click.BadParameter(
        f"{printable(text, 40)!r} is neither {_AUTO} nor a number from 0 to {_MOST_WORKERS}."
    )


@click.command(cls=CommandWithOptions)
@seed_arguments
@seed_files
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    default="pages.jsonl",
    show_default=True,
    type=click.Path(path_type=Path),
    help=export.OUTPUT_HELP,
)
@export.items_file
@click.option(
    "--strict", is_flag=True, help="Exit with 3 if the crawl ends with a warning or a failed page."
)
@click.option(
    "--workers",
    metavar="N|auto",
    default=1,
    show_default=True,
    type=_workers,
    help="Worker processes to start here; 0 only follows; auto adds them while CPU is short.",
)
@click.option(
    "--concurrency",
    metavar="N",
    type=click.IntRange(1),
    help="Requests at once for each worker, over all hosts.  [default: 64]",
)
@click.option(
    "--again", "new_round", is_flag=True, help="Crawl a finished crawl again, and say what changed."
)
@click.option(
    "--spider", metavar="MODULE:CLASS", help="A subclass of SiteSpider for the workers to run."
)
@click.option(
    "--set",
    "-s",
    "pairs",
    metavar="NAME=VALUE",
    multiple=True,
    help="A Scrapy setting for the workers.",
)
@with_target
@with_options
def run(
    target: Target,
    options: dict[str, Any],
    urls: Sequence[str],
    files: Sequence[str],
    output: Path,
    items: Path | None,
    strict: bool,
    workers: int | str,
    concurrency: int | None,
    new_round: bool,
    spider: str | None,
    pairs: Sequence[str],
) -> int:
    """Seed a crawl, work on it until it is finished, and write its records.

    With no Redis named, an embedded one is started; --state keeps it on disk, and the
    same command then resumes the crawl. Without seeds, this joins or resumes a crawl,
    or starts one from the start_urls or start method of the --spider.
    """
    settings = _settings(pairs, options, concurrency)
    target = replace(
        target,
        redis=settings.pop("REDIS_URL", target.redis),
        name=settings.pop("CRAWL_NAME", target.name),
    )
    outputs = Outputs(output, items)
    at_first, adds_workers = (1, True) if workers == _AUTO else (int(workers), False)
    plan = runner.Plan(
        seeds_in(urls, files), outputs, options, settings, spider, at_first, new_round, adds_workers
    )
    this_run = runner.Run(target, plan, say)

    words = ["--workers", str(workers)] if workers != 1 else []
    words += ["--spider", spider] if spider else []
    words += ["--concurrency", str(concurrency)] if concurrency else []
    words += [part for pair in pairs for part in ("-s", _without_secret(pair))]
    words += ["--dedupe", options["dedupe"]] if "dedupe" in options else []
    words += ["--items", str(items)] if items else []
    words += ["--strict"] if strict else []
    try:
        status = _run_and_print(this_run, outputs.uses_stdout)
    finally:
        _say_how_to_go_on(this_run, shlex.join([*words, "-o", str(output)]))
    if not this_run.finished:
        return INTERRUPTED
    if runner.crawled_nothing(status):
        raise CrawlError(f"Nothing could be crawled.{runner.likely_cause(status)}")
    return NOT_FLAWLESS if strict and not runner.is_flawless(status) else 0


def _run_and_print(run: runner.Run, to_stderr: bool) -> Status:
    began = time.monotonic()
    with run.opened():
        if not run.finished:
            with contextlib.closing(progress.display()) as display:
                run.work(stop_signal(), display)
        status = run.conclude()
        seconds = time.monotonic() - began
        heading = f"{'Finished' if run.finished else 'Stopped'} after {seconds:.1f} s."
        click.echo("\n".join([heading, *text.account(status, run.flags)]), err=to_stderr)
        for sentence in run.write_results(status):
            click.echo(sentence, err=to_stderr)
        if status.warnings and not run.is_kept:
            say("This crawl is not kept. To follow that advice, add the flags to your own command.")
    return status


def _say_how_to_go_on(run: runner.Run, arguments: str) -> None:
    flags = run.target.flags()
    if run.can_resume:
        say(f"The crawl is kept. Resume it with: crawler run{flags} {arguments}")
    elif run.can_retry:
        say(
            "The crawl is kept, so that the failed pages can be retried. Mend the cause, then:\n"
            f"  crawler retry-failed{flags}\n"
            f"  crawler run{flags} {arguments}"
        )


def _settings(
    pairs: Sequence[str], options: dict[str, Any], concurrency: int | None
) -> dict[str, Any]:
    """Return the workers' settings. Those that are options of the crawl go into `options`."""
    if not all("=" in pair for pair in pairs):
        raise UsageError("-s takes NAME=VALUE.")
    settings: dict[str, Any] = dict(pair.split("=", 1) for pair in pairs)
    for name, option in OPTIONS.items():
        if option.setting in settings:
            options.setdefault(name, clean_options({name: settings.pop(option.setting)})[name])
    return settings | ({"CONCURRENT_REQUESTS": concurrency} if concurrency else {})


def _without_secret(pair: str) -> str:
    name = pair.partition("=")[0]
    secret = any(
        word in name
        for word in ("PASS", "SECRET", "TOKEN", "KEY", "HEADER", "PARAMS", "PROXY", "LOGIN")
    )
    return f"{name}=***" if secret else printable(pair, len(pair))
