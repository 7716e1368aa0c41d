"""A whole crawl in one command."""

import contextlib
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from crawler_project.cli import export, progress
from crawler_project.cli.common import (
    INTERRUPTED,
    CommandWithOptions,
    Target,
    say,
    stop_signal,
    with_options,
    with_target,
)
from crawler_project.cli.seed import Seeding, seed_arguments, seed_files
from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import health, rounds, seeding
from crawler_project.frontier.crawl import Crawl
from crawler_project.options import OPTIONS, Options, clean_options
from crawler_project.outputs import formats
from crawler_project.outputs.files import check_files
from crawler_project.reports import text
from crawler_project.reports.status import read_status
from crawler_project.store import embedded
from crawler_project.store.outage import Outage
from crawler_project.store.server import Gone, Server, Unavailable
from crawler_project.supervisor.processes import Supervisor

_POLL = 0.05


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
@click.option(
    "--workers",
    metavar="N",
    default=1,
    show_default=True,
    type=click.IntRange(0, 256),
    help="Worker processes to start here; 0 only follows.",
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
    workers: int,
    concurrency: int | None,
    new_round: bool,
    spider: str | None,
    pairs: Sequence[str],
) -> int:
    """Seed a crawl, work on it until it is finished, and write its records.

    With no Redis named, a private one is started; --state keeps it on disk, and the
    same command then resumes the crawl. Without seeds, this joins or resumes a crawl.
    """
    settings = _settings(pairs, options, concurrency)
    target = replace(
        target,
        redis=settings.pop("REDIS_URL", target.redis),
        name=settings.pop("CRAWL_NAME", target.name),
    )
    if not (target.redis or target.state):
        if new_round:
            raise UsageError("--again needs a kept crawl: name it with --state or --redis.")
        if not (urls or files):
            raise UsageError("Give a URL to crawl, or name a crawl with --redis or --state.")
    if not (target.redis or workers):
        raise UsageError("--workers 0 follows other workers, so it needs their --redis.")
    formats.check_output(output)
    given_seeds = Seeding(urls, files)
    if given_seeds.given and given_seeds.is_empty:
        raise CrawlError("There is no seed to crawl.")
    if workers:
        check_files(Options(**options))

    words = ["--workers", str(workers)] if workers != 1 else []
    words += ["--spider", spider] if spider else []
    words += ["--concurrency", str(concurrency)] if concurrency else []
    words += [part for pair in pairs for part in ("-s", _without_secret(pair))]
    words += ["--dedupe", options["dedupe"]] if "dedupe" in options else []
    job = Run(options, given_seeds, output, workers, new_round, [*words, "-o", str(output)])
    with _redis_for(target, job) as (url, target):
        settings |= {"REDIS_URL": url, "CRAWL_NAME": target.name}
        settings |= {"CRAWL_STATE": str(target.state)} if target.state else {}
        config = {"settings": settings, "spider": spider, "dedupe": options.get("dedupe")}
        return job.carry_out(
            Crawl(Server(url), target.name), target, config | {"private": not target.redis}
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
    secret = any(word in name for word in ("PASS", "SECRET", "TOKEN", "KEY", "HEADER", "PARAMS"))
    return f"{name}=***" if secret else printable(pair, len(pair))


@contextlib.contextmanager
def _redis_for(target: Target, job: "Run") -> Iterator[tuple[str, Target]]:
    """Yield the URL of the Redis to use, and the place by which it can be found again."""
    if target.redis:
        yield target.redis, target
    elif target.state:
        with embedded.on_disk(target.state) as url:
            yield url, target
    else:
        state = Path(tempfile.mkdtemp(prefix="crawler-state-"))
        job.resumable = bool(embedded.server_program())
        try:
            with embedded.on_disk(state) if job.resumable else _in_memory() as url:
                yield url, replace(target, state=state)
        finally:
            if not job.worth_keeping:
                shutil.rmtree(state, ignore_errors=True)


def _in_memory() -> contextlib.AbstractContextManager[str]:
    from crawler_project.store.fake import in_memory

    say(
        "No redis-server is on PATH, so this crawl is slower and cannot be resumed. "
        + embedded.HOW_TO_INSTALL
    )
    return in_memory()


@dataclass
class Run:
    options: dict[str, Any]
    given_seeds: Seeding
    output: Path
    workers: int
    new_round: bool
    # The arguments, beyond the crawl's place, that resume this run.
    words: list[str]
    resumable: bool = True
    worth_keeping: bool = False

    def carry_out(self, crawl: Crawl, target: Target, config: dict[str, Any]) -> int:
        began = time.monotonic()
        self._prepare(crawl, target)
        self.worth_keeping = self.resumable
        try:
            finished = self._is_finished(crawl) or self._work(crawl, config)
            return self._conclude(crawl, finished, time.monotonic() - began)
        except Gone:
            self.worth_keeping = False
            raise
        finally:
            if self.worth_keeping:
                say(
                    "The crawl is kept. Resume it with: "
                    f"crawler run{target.flags()} {shlex.join(self.words)}"
                )

    def _prepare(self, crawl: Crawl, target: Target) -> None:
        try:
            found = crawl.find()
        except Unavailable as error:
            raise CrawlError(
                f"{error} Start it, or leave out --redis and REDIS_URL to use a private one."
            ) from None
        if not (found or target.redis or self.given_seeds.given):
            raise UsageError(
                f"{target.state} holds no crawl named {target.name!r}. Give a URL to start one."
            )
        crawl.open()
        crawl.seeds.check()
        if target.redis:
            for risk in health.risks(crawl):
                say(risk)
        else:
            crawl.reclaim_all()  # this process has the only door to that Redis
        crawl.configure(self.options)
        if self.new_round and not rounds.begin_round(crawl):
            say("The last round is not finished, so it goes on.")
        self.given_seeds.into(crawl)
        if self.given_seeds.refused or self.given_seeds.new > 1:
            say(str(self.given_seeds))
        if self.given_seeds.known and self._is_finished(crawl):
            say(seeding.all_known(target.flags()))

    @staticmethod
    def _is_finished(crawl: Crawl) -> bool:
        return crawl.finished(crawl.options().max_pages) is not None

    def _work(self, crawl: Crawl, config: dict[str, Any]) -> bool:
        """Return whether the crawl came to its end."""
        stop, outage = stop_signal(), Outage()
        with contextlib.closing(progress.display()) as display:
            supervisor = Supervisor(config, display.say)
            try:
                for _ in range(self.workers):
                    supervisor.start("worker")
                if self.workers and crawl.options().strategy == "master":
                    supervisor.start("producer")
                while not stop.wait(_POLL):
                    supervisor.check()
                    try:
                        if self._is_finished(crawl):
                            return True
                        display.tick(lambda: read_status(crawl))
                        outage.over("run")
                    except Unavailable as error:
                        stop.wait(_POLL if self.workers else outage.note("run", error))
                    if self.workers and not supervisor.has_workers:
                        break
                return False
            finally:
                supervisor.stop()

    def _conclude(self, crawl: Crawl, finished: bool, seconds: float) -> int:
        status = read_status(crawl)
        lines = [
            f"{'Finished' if finished else 'Stopped'} after {seconds:.1f} s.",
            *text.account(status),
        ]
        click.echo("\n".join(lines), err=formats.is_stdout(self.output))
        if finished or not self.resumable:
            click.echo(export.write(crawl, self.output), err=formats.is_stdout(self.output))
            self.worth_keeping = False
        if not finished:
            return INTERRUPTED
        if not status.fetched:
            raise CrawlError("Nothing could be crawled.")
        return 0
