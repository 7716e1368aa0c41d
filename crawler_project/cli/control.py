"""Looking at a crawl, and steering it."""

import dataclasses
import json
import sys
import time
from typing import Any

import click
from click.core import ParameterSource

from crawler_project import service
from crawler_project.cli.common import (
    CommandWithOptions,
    opened,
    say,
    with_address,
    with_options,
    with_target,
)
from crawler_project.errors import CrawlError, UsageError
from crawler_project.options import OPTIONS
from crawler_project.reports import listing, text
from crawler_project.store.outage import Outage
from crawler_project.store.server import Unavailable
from crawler_project.target import Target, no_redis
from crawler_project.wording import counted


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON, on one line.")
@click.option("--watch", is_flag=True, help="Show it every second, until the crawl is finished.")
@with_target
def status(target: Target, as_json: bool, watch: bool) -> None:
    """Show state, counts, rate, workers, and what holds the crawl back."""
    with opened(target) as crawl:
        outage = Outage()
        while True:
            try:
                now = service.status(crawl)
            except Unavailable as error:
                if not watch:
                    raise
                time.sleep(outage.note("status", error))
                continue
            outage.over("status")
            if watch and not as_json:
                click.clear()
            if as_json:
                click.echo(json.dumps(dataclasses.asdict(now)))
            else:
                click.echo("\n".join(text.full(now, target.flags())))
            if not watch or now.state == "finished":
                return
            time.sleep(1)


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, on one line.")
@with_target
def list_crawls(target: Target, as_json: bool) -> None:
    """List all crawls, with their states, counts and warnings."""
    with target.server() as server:
        try:
            crawls = listing.list_crawls(server, also=target.name)
        except Unavailable as error:
            raise no_redis(error) from None
    if as_json:
        click.echo(json.dumps([each.as_dict() for each in crawls]))
    elif crawls:
        click.echo("\n".join(listing.table(crawls)))
    else:
        say("There is no crawl yet. Start one with `crawler seed` or `crawler run`.")


@click.command()
@with_target
def pause(target: Target) -> None:
    """Stop all workers from starting requests, within a second."""
    with target.crawl() if target.state else opened(target, create=True) as crawl:
        service.pause(crawl)
    click.echo(f"Paused. Go on with: crawler resume{target.flags()}")


@click.command()
@with_target
def resume(target: Target) -> None:
    """Let a paused crawl go on."""
    with target.crawl() as crawl:
        service.resume(crawl)
    click.echo("Resumed.")


@click.command(cls=CommandWithOptions)
@with_target
@with_options
def configure(target: Target, options: dict[str, Any]) -> None:
    """Show the crawl's options, or change them, also while it runs.

    A repeatable option is replaced as a whole; give it an empty text to clear it.
    """
    with opened(target, create=bool(options)) as crawl:
        current = service.configure(crawl, options and target.options(crawl, options))
    for name in options or OPTIONS:
        click.echo(
            f"{OPTIONS[name].flag[2:]:16}{OPTIONS[name].show(getattr(current, name))}".rstrip()
        )


@click.command("retry-failed")
@with_target
def retry_failed(target: Target) -> None:
    """Queue the failed URLs again, and give hosts that were given up a new chance."""
    with target.crawl() as crawl:
        count = service.retry_failed(crawl)
        click.echo(f"Queued {counted(count, 'failed URLs')} again.")
        if count and not service.status(crawl).workers:
            say(f"No worker is running. Start one with: crawler run{target.flags()}")


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@with_target
def reset(target: Target, yes: bool) -> None:
    """Delete this crawl: its queue, seen set, records, items, options and seeds."""
    with opened(target) as crawl:
        if not yes:
            done = service.status(crawl).done
            question = f"Delete the crawl {crawl.name!r} and its {counted(done, 'records')}?"
            try:
                agreed = click.confirm(question, err=True)
            except click.Abort:
                if sys.stdin.isatty():
                    raise
                raise UsageError(
                    "\nNobody answered. Pass --yes to delete it without asking."
                ) from None
            if not agreed:
                raise CrawlError("Nothing was deleted.")
        service.reset(crawl)
    click.echo(f"Deleted the crawl {target.name!r}.")


@click.command()
@with_address(default_port=8765)
@click.option(
    "--token", envvar="CRAWL_DASHBOARD_TOKEN", show_envvar=True, help="By default one is made up."
)
@with_target
def dashboard(target: Target, host: str, port: int, token: str | None) -> None:
    """Watch the crawls in the browser. Prometheus can read /metrics.

    With --name, it shows and controls only that crawl.
    """
    from crawler_project.reports.crawls import Crawls
    from crawler_project.reports.dashboard import Dashboard
    from crawler_project.reports.monitor import Monitor

    only = click.get_current_context().get_parameter_source("name") != ParameterSource.DEFAULT
    with opened(target) if only else target.crawl(missing_ok=True) as crawl:
        server = Dashboard(Monitor(Crawls(crawl.server), crawl.name, only), host, port, token)
        click.echo(f"The dashboard is at {server.url.partition('?')[0] if token else server.url}")
        try:
            server.serve_forever()
        finally:
            server.close()
