"""What the commands share: the flags that name a crawl, and its options as flags."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from crawler_project import service
from crawler_project.frontier.crawl import Crawl
from crawler_project.options import OPTIONS, Option, clean_options
from crawler_project.target import Target

NOT_FLAWLESS = 3
INTERRUPTED = 130

Command = Callable[..., Any]

redis_flag = click.option(
    "--redis",
    metavar="URL",
    envvar="REDIS_URL",
    show_envvar=True,
    help="redis://, rediss://, redis+sentinel:// or redis+cluster://.",
)
state_flag = click.option(
    "--state",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Where the embedded Redis, or the local strategy's queues, are kept.",
)


def with_target(command: Command) -> Command:
    """Add --redis, --name and --state, and pass them on as `target`."""

    @redis_flag
    @click.option(
        "--name",
        default="site",
        show_default=True,
        help="The crawl; its seed key is NAME:start_urls.",
    )
    @state_flag
    @functools.wraps(command)
    def wrapper(redis: str | None, name: str, state: Path | None, **others: Any) -> Any:
        return command(target=Target(redis, name, state), **others)

    return wrapper


def with_address(default_port: int) -> Callable[[Command], Command]:
    """Add --host and --port, for a command that serves HTTP."""
    host = click.option(
        "--host", default="127.0.0.1", show_default=True, help="Any other address demands a token."
    )
    port = click.option(
        "--port",
        default=default_port,
        show_default=True,
        type=click.IntRange(0, 65535),
        help="0 picks a free one.",
    )
    return lambda command: host(port(command))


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


def say(text: str) -> None:
    """Print what is not the command's result."""
    click.echo(text, err=True)


@contextlib.contextmanager
def opened(target: Target, create: bool = False) -> Iterator[Crawl]:
    """Open a crawl that need not exist yet. In case its name is mistyped, list those that do."""
    with target.crawl(create, missing_ok=True) as crawl:
        if others := service.name_other_crawls(crawl):
            say(others)
        yield crawl
