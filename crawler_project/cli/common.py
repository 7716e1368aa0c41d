"""What the commands share: naming a crawl, reaching it, and its options as flags."""

import contextlib
import functools
import os
import shlex
import signal
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from crawler_project.errors import CrawlError, printable
from crawler_project.frontier.crawl import Crawl
from crawler_project.options import OPTIONS, Option, clean_options
from crawler_project.store import embedded
from crawler_project.store.server import DEFAULT_URL, Server, Unavailable

INTERRUPTED = 130

Command = Callable[..., Any]


@dataclass(frozen=True)
class Target:
    """Where a crawl is, as the user named it."""

    redis: str | None
    name: str
    state: Path | None

    def flags(self) -> str:
        """Return the flags that name this place again, without any password."""
        words: list[str] = []
        if self.redis and self.redis != os.environ.get("REDIS_URL"):
            words += "--redis", printable(self.redis)
        if self.state:
            words += "--state", str(self.state)
        if self.name != "site":
            words += "--name", self.name
        return "".join(" " + shlex.quote(word) for word in words)

    @contextlib.contextmanager
    def url(self, create: bool) -> Iterator[str]:
        if self.redis or not self.state:
            yield self.redis or DEFAULT_URL
        elif running := embedded.running_in(self.state):
            yield running
        elif create or (self.state / "redis.lock").exists():
            with embedded.on_disk(self.state) as url:
                yield url
        else:
            raise CrawlError(f"{self.state} holds no crawl.")

    @contextlib.contextmanager
    def crawl(self, create: bool = False, missing_ok: bool = False) -> Iterator[Crawl]:
        with self.url(create) as url, contextlib.closing(Server(url)) as server:
            crawl = Crawl(server, self.name)
            try:
                found = crawl.find()
            except Unavailable as error:
                raise CrawlError(
                    f"{error} Start it, or name another with --redis or REDIS_URL."
                ) from None
            if create:
                crawl.open()
            elif not (found or missing_ok):
                raise CrawlError(f"There is no crawl named {self.name!r} at {server.name}.")
            yield crawl


def with_target(command: Command) -> Command:
    """Add --redis, --name and --state, and pass them on as `target`."""

    @click.option(
        "--redis",
        metavar="URL",
        envvar="REDIS_URL",
        show_envvar=True,
        help="redis://, rediss://, redis+sentinel:// or redis+cluster://.",
    )
    @click.option(
        "--name",
        default="site",
        show_default=True,
        help="The crawl; its seed key is NAME:start_urls.",
    )
    @click.option(
        "--state",
        metavar="DIR",
        type=click.Path(path_type=Path),
        help="Where a private Redis, or the local strategy's queues, are kept.",
    )
    @functools.wraps(command)
    def wrapper(redis: str | None, name: str, state: Path | None, **others: Any) -> Any:
        return command(target=Target(redis, name, state), **others)

    return wrapper


class CrawlFlag(click.Option):
    """An option that is stored with the crawl."""


class CommandWithOptions(click.Command):
    """Lists the crawl's options apart from the command's own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        titles = {
            False: "Options",
            True: "Options of the crawl (stored with it, obeyed by all workers)",
        }
        for stored, title in titles.items():
            flags = (p for p in self.get_params(ctx) if isinstance(p, click.Option))
            chosen = (p for p in flags if isinstance(p, CrawlFlag) == stored)
            with formatter.section(title):
                formatter.write_dl(
                    [row for p in chosen if (row := p.get_help_record(ctx))], col_max=26
                )


def _flag(option: Option) -> Callable[[Command], Command]:
    text = option.text
    if option.default or option.metavar in ("N", "S"):
        text += f"  [default: {option.show(option.default)}]"
    if isinstance(option.default, bool):
        return click.option(
            f"{option.flag}/--no-{option.flag[2:]}", default=None, help=text, cls=CrawlFlag
        )
    return click.option(
        option.flag, metavar=option.metavar, multiple=option.repeatable, help=text, cls=CrawlFlag
    )


def with_options(command: Command) -> Command:
    """Add a flag for each option of a crawl, and pass those that are given on as `options`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in OPTIONS}
        options = clean_options(
            {name: value for name, value in given.items() if value not in (None, ())}
        )
        return command(options=options, **arguments)

    for option in reversed(OPTIONS.values()):
        wrapper = _flag(option)(wrapper)  # type: ignore[assignment]
    return wrapper


def stop_signal() -> threading.Event:
    """Return an event that the first SIGTERM or Ctrl-C sets. A second one interrupts."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        # From a thread, because the interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


def say(text: str) -> None:
    """Print what is not the command's result."""
    click.echo(text, err=True)
