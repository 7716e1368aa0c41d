"""Adding seeds."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from crawler_project.cli.common import CommandWithOptions, Target, say, with_options, with_target
from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import seeding
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.workers import worker_name
from crawler_project.seeds.files import BadLine, read_seeds
from crawler_project.seeds.syntax import BadSeed, Seed, parse_entry

_COMPLAINTS_SHOWN = 100
_HOLD_OPEN = 30.0

seed_arguments = click.argument("urls", metavar="[URL]...", nargs=-1)
seed_files = click.option(
    "--seeds",
    "files",
    metavar="FILE",
    multiple=True,
    help="A list, CSV or JSON Lines file of seeds; - is standard input.",
)


class Seeding:
    """The seeds that a command was given, and what became of them."""

    new = 0
    known = 0
    refused = 0
    # Left in the seed key, for a spider that reads seeds its own way.
    pushed = 0

    def __init__(self, urls: Sequence[str], files: Sequence[str]) -> None:
        """Read as far as the first seed, so that bad input is found before anything is stored."""
        self.given = bool(urls or files)
        files = [*files, *(["-"] if "-" in urls else [])]
        for name in files:
            if name != "-":
                with _reading(name):
                    Path(name).stat()
        seeds = chain(self._typed([url for url in urls if url != "-"]), *map(self._in_file, files))
        first = list(islice(seeds, 1))
        self.is_empty = not first
        self._seeds = chain(first, seeds)

    def _refuse(self, what: str, reason: str) -> None:
        self.refused += 1
        if self.refused <= _COMPLAINTS_SHOWN:
            say(f"Refused {what}: {printable(reason)}.")
        elif self.refused == _COMPLAINTS_SHOWN + 1:
            say("Further refusals are only counted.")

    def _typed(self, urls: list[str]) -> Iterator[Seed]:
        for url in urls:
            try:
                yield parse_entry(url.encode(errors="surrogateescape"))
            except BadSeed as error:
                self._refuse(repr(printable(url)), str(error))

    def _in_file(self, name: str) -> Iterator[Seed]:
        shown = "standard input" if name == "-" else printable(name)
        with (
            _reading(name),
            contextlib.nullcontext(sys.stdin.buffer)
            if name == "-"
            else Path(name).open("rb") as stream,
        ):
            for entry in read_seeds(stream, shown):
                if isinstance(entry, BadLine):
                    self._refuse(f"line {entry.number} of {shown} ({entry.text})", entry.reason)
                else:
                    yield entry

    def into(self, crawl: Crawl) -> None:
        options, source, held = crawl.options(), "seeding " + worker_name(), False
        while batch := list(islice(self._seeds, seeding.BATCH)):
            if len(batch) == seeding.BATCH:  # or quick workers would take a gap for the end
                crawl.feed(source, _HOLD_OPEN)
                held = True
            if crawl.spider_reads_seeds:
                crawl.seeds.push([_entry(seed) for seed in batch])
                self.pushed += len(batch)
            else:
                new = seeding.add_seeds(crawl, options, batch)
                self.new, self.known = self.new + new, self.known + len(batch) - new
        if held:
            crawl.feed(source, 0)

    def __str__(self) -> str:
        if self.pushed:
            return f"Seeds: {self.pushed} pushed for the spider to read, {self.refused} refused."
        return f"Seeds: {self.new} new, {self.known} known, {self.refused} refused."


def _entry(seed: Seed) -> str:
    url = seed.url.replace("//", f"//{seed.userinfo}@", 1) if seed.userinfo else seed.url
    return json.dumps({"url": url} | seed.extras) if seed.extras else url


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot read seeds from {printable(name)}: {error.strerror}.") from None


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
    given_seeds = Seeding(urls, files)
    if not given_seeds.given:
        raise UsageError("Give a URL, or a file with --seeds.")
    if given_seeds.is_empty:
        click.echo(given_seeds)
        raise CrawlError("There is no seed to add.")
    with target.crawl(create=True) as crawl:
        crawl.configure(options)
        given_seeds.into(crawl)
        click.echo(given_seeds)
        if given_seeds.known and crawl.finished(crawl.options().max_pages) and not given_seeds.new:
            say(seeding.all_known(target.flags()))
