"""Adding seeds."""

from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from crawler_project import service
from crawler_project.cli.common import CommandWithOptions, say, with_options, with_target
from crawler_project.errors import CrawlError, UsageError
from crawler_project.frontier import seeding
from crawler_project.seed_input import Seeding
from crawler_project.target import Target

seed_arguments = click.argument("urls", metavar="[URL]...", nargs=-1)
seed_files = click.option(
    "--seeds",
    "files",
    metavar="FILE",
    multiple=True,
    help="A list, CSV or JSON Lines file of seeds; - is standard input.",
)


def seeds_in(urls: Sequence[str], files: Sequence[str]) -> Seeding:
    """A URL of `-` stands for `--seeds -`. Seeds on the command line replace those of --config."""
    source_of = click.get_current_context().get_parameter_source
    has_urls, has_files = (
        source_of(name) == ParameterSource.COMMANDLINE for name in ("urls", "files")
    )
    if has_urls or has_files:
        urls, files = urls if has_urls else (), files if has_files else ()
    stdin = ["-"] if "-" in urls else []
    return Seeding([url for url in urls if url != "-"], [*files, *stdin], say)


@click.command(cls=CommandWithOptions)
@seed_arguments
@seed_files
@with_target
@with_options
def seed(
    target: Target, options: dict[str, Any], urls: Sequence[str], files: Sequence[str]
) -> None:
    """Add seeds to a crawl, also while it runs.

    Says how many were new, known and refused. A URL of - reads standard input.
    """
    given_seeds = seeds_in(urls, files)
    if not given_seeds.given:
        raise UsageError("Give a URL, or a file with --seeds.")
    if given_seeds.is_empty:
        click.echo(given_seeds)
        raise CrawlError("There is no seed to add.")
    with target.crawl(create=True) as crawl:
        has_news = service.seed(crawl, given_seeds, target.options(crawl, options))
    click.echo(given_seeds)
    if not has_news:
        say(seeding.all_known(target.flags()))
