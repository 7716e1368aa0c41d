"""The producer of the master strategy."""

from typing import Any

import click

from crawler_project import service
from crawler_project.cli.common import (
    INTERRUPTED,
    CommandWithOptions,
    say,
    with_options,
    with_target,
)
from crawler_project.errors import UsageError
from crawler_project.frontier.credentials import HeaderGuard
from crawler_project.seeds.sources import open_source
from crawler_project.strategies.producer import QUEUE_SIZE, Producer
from crawler_project.supervisor.signals import stop_signal
from crawler_project.target import Target


@click.command(cls=CommandWithOptions)
@click.option("--template", metavar="URL", help="A URL with {id} in it.")
@click.option(
    "--ids",
    metavar="RANGES|FILE",
    help="Such as 1-5000000 or 001-099,500; or a file with one ID a line.",
)
@click.option(
    "--generator",
    metavar="MODULE:FUNCTION",
    help="Yields IDs, or without --template URLs; the same ones each time.",
)
@click.option(
    "--queue-size",
    metavar="N",
    default=QUEUE_SIZE,
    show_default=True,
    type=click.IntRange(1),
    help="Generate only while fewer tasks wait.",
)
@click.option("--keep-alive", is_flag=True, help="Wait for more when the crawl is finished.")
@with_target
@with_options
def produce(
    target: Target,
    options: dict[str, Any],
    template: str | None,
    ids: str | None,
    generator: str | None,
    queue_size: int,
    keep_alive: bool,
) -> int:
    """Make the tasks of a crawl whose workers only fetch (--strategy master).

    Judges the links that workers hand back, and generates tasks that no link leads to.
    Repeat the command to go on after a kill, or to start a standby.
    """
    if options.setdefault("strategy", "master") != "master":
        raise UsageError("A producer is of use only with --strategy master.")
    source = open_source(template, ids, generator)
    with target.crawl(create=True) as crawl:
        headers = HeaderGuard(crawl, options.get("header") if source else None)
        if source:
            crawl.configure(options)
        else:
            service.configure(crawl, options)
        stop = stop_signal()
        Producer(crawl, source, options.get("dedupe"), queue_size, headers).run(stop, keep_alive)
    if stop.is_set():
        return INTERRUPTED
    say("The crawl is finished.")
    return 0
