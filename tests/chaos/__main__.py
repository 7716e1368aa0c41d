"""Crawl a large site while workers, Redis and the links between them fail at random."""

import shutil
import sys
import tempfile
from pathlib import Path

import click

from tests.chaos.trial import Trial


def _seeds(context, parameter, text):
    try:
        bounds = [[int(end) for end in part.split("-", 1)] for part in text.split(",")]
    except ValueError:
        bounds = []
    if not bounds or any(each[0] > each[-1] for each in bounds):
        raise click.BadParameter("give numbers and ranges, such as 1-20 or 3,7")
    return [seed for each in bounds for seed in range(each[0], each[-1] + 1)]


@click.command(help=__doc__)
@click.option("--seeds", default="1-20", show_default=True, callback=_seeds)
@click.option("--pages", default=20_000, show_default=True, type=click.IntRange(1000))
@click.option("--strategy", default="shared", type=click.Choice(["shared", "master", "local"]))
def main(seeds, pages, strategy):
    if not (shutil.which("redis-server") or shutil.which("valkey-server")):
        raise click.ClickException("This needs redis-server on PATH.")
    failed = 0
    for seed in seeds:
        folder = Path(tempfile.mkdtemp(prefix=f"crawler-chaos-{seed}-"))
        verdict = Trial(seed, pages, strategy, folder).run()
        click.echo(f"seed {seed}: {verdict}")
        if verdict.is_clean:
            shutil.rmtree(folder)
        else:
            failed += 1
            click.echo(f"  FAILED. The logs are in {folder}.")
    click.echo(f"{len(seeds) - failed} of {len(seeds)} seeds passed.")
    sys.exit(failed > 0)


main(prog_name="python -m tests.chaos")
