"""`crawler serve`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from crawler_project.api.limits import Limits
from crawler_project.cli.common import say, with_address
from crawler_project.errors import require
from crawler_project.options import OPTIONS, Intervals


def _parsed_by(parse: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, str], Any]:
    def callback(context: click.Context, parameter: click.Parameter, text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _seconds(text: str) -> float:
    try:
        return Intervals.parse(f"{text}-{text}").least
    except ValueError:
        raise ValueError("must be from 1s to 3650d, such as 90m, 24h or 7d") from None


@click.command()
@with_address(default_port=3002)
@click.option(
    "--token",
    envvar="CRAWL_API_TOKEN",
    show_envvar=True,
    help="The callers' API key. The variable keeps it out of the process list.",
)
@click.option("--allow-private", is_flag=True, help="Let jobs connect to private addresses.")
@click.option(
    "--max-jobs",
    metavar="N",
    default=Limits.jobs,
    show_default=True,
    type=click.IntRange(1, 10**6),
    help="Jobs that run at once.",
)
@click.option(
    "--max-job-pages",
    metavar="N",
    default=Limits.pages,
    show_default=True,
    type=click.IntRange(1, 10**9),
    help="Pages of a crawl, and URLs of a batch.",
)
@click.option(
    "--max-stored",
    metavar="BYTES",
    default=f"{Limits.stored_bytes >> 30}G",
    show_default=True,
    callback=_parsed_by(OPTIONS["max_size"].parse),
    help="The results of all jobs. One job may have a quarter of it.",
)
@click.option(
    "--keep-results",
    metavar="TIME",
    default=f"{Limits.keep_seconds // 3600}h",
    show_default=True,
    callback=_parsed_by(_seconds),
    help="How long a job's results are kept once it has ended.",
)
@click.option(
    "--redis",
    metavar="URL",
    envvar="REDIS_URL",
    show_envvar=True,
    help="Without it, an embedded Redis and a worker are started.",
)
@click.option(
    "--state",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Where the embedded Redis is kept.",
)
def serve(
    host: str,
    port: int,
    token: str | None,
    allow_private: bool,
    max_jobs: int,
    max_job_pages: int,
    max_stored: int,
    keep_results: float,
    redis: str | None,
    state: Path | None,
) -> None:
    """Serve Firecrawl's v2 API, and the dashboard of all crawls."""
    for module in ("pydantic", "re2"):
        require(module, "api", "`crawler serve`")
    from crawler_project.api import server

    limits = Limits(allow_private, max_jobs, max_job_pages, max_stored, keep_results)
    server.serve(server.Settings(host, port, token, redis, state, limits), say)
