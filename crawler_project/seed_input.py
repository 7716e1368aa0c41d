"""The seeds that a user gives, as URLs or files: reading them, and adding them to a crawl."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from crawler_project.errors import UsageError, printable
from crawler_project.frontier import seeding
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.credentials import HeaderGuard
from crawler_project.frontier.workers import worker_name
from crawler_project.seeds.files import BadLine, read_seeds
from crawler_project.seeds.syntax import BadSeed, Seed, parse_entry

_COMPLAINTS_SHOWN = 100
_HOLD_OPEN = 30.0


def is_unseeded(crawl: Crawl) -> bool:
    return not (crawl.seeds.count() or any(shard.discovered for shard in crawl.snapshot()))


class Seeding:
    """The seeds that a command was given, and what became of them."""

    new = 0
    known = 0
    refused = 0
    # Left in the seed key, for a spider that reads seeds its own way.
    pushed = 0

    def __init__(
        self, urls: Sequence[str], files: Sequence[str], say: Callable[[str], None]
    ) -> None:
        """Read as far as the first seed, so that bad input is found before anything is stored.

        The file `-` is standard input. `say` is told of each seed that is refused.
        """
        self.given = bool(urls or files)
        self._say = say
        for name in files:
            if name != "-":
                with _reading(name):
                    Path(name).stat()
        seeds = chain(self._typed(urls), *map(self._in_file, files))
        first = list(islice(seeds, 1))
        self.is_empty = not first
        self._seeds = chain(first, seeds)

    def _refuse(self, what: str, reason: str) -> None:
        self.refused += 1
        if self.refused <= _COMPLAINTS_SHOWN:
            self._say(f"Refused {what}: {printable(reason)}.")
        elif self.refused == _COMPLAINTS_SHOWN + 1:
            self._say("Further refusals are only counted.")

    def _typed(self, urls: Sequence[str]) -> Iterator[Seed]:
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

    def first_urls(self) -> list[str]:
        """Return the URLs of the first batch, which `into` will still add."""
        first = list(islice(self._seeds, seeding.BATCH))
        self._seeds = chain(first, self._seeds)
        return [seed.url for seed in first]

    def into(self, crawl: Crawl, headers: HeaderGuard) -> None:
        options, source, held = crawl.options(), "seeding " + worker_name(), False
        while batch := list(islice(self._seeds, seeding.BATCH)):
            if len(batch) == seeding.BATCH:  # or quick workers would take a gap for the end
                crawl.feed(source, _HOLD_OPEN)
                held = True
            headers.before_seeding(seed.url for seed in batch)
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
    url += seed.route
    return json.dumps({"url": url} | seed.extras) if seed.extras else url


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot read seeds from {printable(name)}: {error.strerror}.") from None
