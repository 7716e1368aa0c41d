"""Looking at a crawl, and steering it."""

import dataclasses
import json
import sys
import time
from typing import Any

import click

from crawler_project.cli import text
from crawler_project.cli.common import CommandWithOptions, Place, say, with_options, with_place
from crawler_project.errors import CrawlError, UsageError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.outage import Outage
from crawler_project.frontier.server import Unavailable
from crawler_project.frontier.status import Status
from crawler_project.frontier.survey import survey
from crawler_project.options import OPTIONS


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON, on one line.")
@click.option("--watch", is_flag=True, help="Show it every second, until the crawl is finished.")
@with_place
def status(place: Place, as_json: bool, watch: bool) -> None:
    """Show state, counts, rate, workers, and what holds the crawl back."""
    with place.crawl(missing_ok=True) as crawl:
        outage = Outage()
        while True:
            try:
                now = survey(crawl)
            except Unavailable as error:
                if not watch:
                    raise
                time.sleep(outage.note("status", error))
                continue
            outage.over("status")
            if watch and not as_json:
                click.clear()
            click.echo(
                json.dumps(dataclasses.asdict(now)) if as_json else "\n".join(text.full(now))
            )
            if not watch or now.state == "finished":
                return
            time.sleep(1)


@click.command()
@with_place
def pause(place: Place) -> None:
    """Stop all workers from starting requests, within a second."""
    with place.crawl(create=not place.state) as crawl:
        crawl.pause()
    click.echo(f"Paused. Go on with: crawler resume{place.flags()}")


@click.command()
@with_place
def resume(place: Place) -> None:
    """Let a paused crawl go on."""
    with place.crawl() as crawl:
        crawl.resume()
    click.echo("Resumed.")


@click.command(cls=CommandWithOptions)
@with_place
@with_options
def configure(place: Place, options: dict[str, Any]) -> None:
    """Show the crawl's options, or change them, also while it runs.

    A repeatable option is replaced as a whole; give it an empty text to clear it.
    """
    with place.crawl(create=bool(options), missing_ok=True) as crawl:
        crawl.configure(options)
        current = crawl.options()
    for name in options or OPTIONS:
        click.echo(
            f"{OPTIONS[name].flag[2:]:16}{OPTIONS[name].show(getattr(current, name))}".rstrip()
        )


@click.command("retry-failed")
@with_place
def retry_failed(place: Place) -> None:
    """Queue the failed URLs again, and give hosts that were given up a new chance."""
    with place.crawl() as crawl:
        count = crawl.retry_failed()
        click.echo(f"Queued {count} failed URLs again.")
        if count and not survey(crawl).workers:
            say(f"No worker is running. Start one with: crawler run{place.flags()}")


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@with_place
def reset(place: Place, yes: bool) -> None:
    """Delete this crawl: its queue, seen set, records, options and seeds."""
    with place.crawl(missing_ok=True) as crawl:
        if not yes:
            question = f"Delete the crawl {crawl.name!r} and its {survey(crawl).done} records?"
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
        crawl.seeds.delete()
        crawl.reset()
    click.echo(f"Deleted the crawl {place.name!r}.")


@dataclasses.dataclass
class _Watched:
    crawl: Crawl

    def status(self) -> Status:
        return survey(self.crawl)

    def pause(self) -> None:
        self.crawl.open()
        self.crawl.pause()

    def resume(self) -> None:
        self.crawl.open()
        self.crawl.resume()


@click.command()
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any other address demands a token."
)
@click.option(
    "--port",
    default=8765,
    show_default=True,
    type=click.IntRange(0, 65535),
    help="0 picks a free one.",
)
@click.option(
    "--token", envvar="CRAWL_DASHBOARD_TOKEN", show_envvar=True, help="By default one is made up."
)
@with_place
def dashboard(place: Place, host: str, port: int, token: str | None) -> None:
    """Watch a running crawl in the browser. Prometheus can read /metrics."""
    from crawler_project.outputs.dashboard import Dashboard

    with place.crawl(missing_ok=True) as crawl:
        server = Dashboard(_Watched(crawl), host, port, token)
        click.echo(f"The dashboard is at {server.url.partition('?')[0] if token else server.url}")
        try:
            server.serve_forever()
        finally:
            server.close()
