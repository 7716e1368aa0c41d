"""`crawler serve`."""

from pathlib import Path

import click

from crawler_project.cli.common import say


@click.command()
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any other address demands a token."
)
@click.option(
    "--port",
    default=3002,
    show_default=True,
    type=click.IntRange(0, 65535),
    help="0 picks a free one.",
)
@click.option(
    "--token",
    envvar="CRAWL_API_TOKEN",
    show_envvar=True,
    help="The callers' API key. The variable keeps it out of the process list.",
)
@click.option("--allow-private", is_flag=True, help="Let jobs connect to private addresses.")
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
    redis: str | None,
    state: Path | None,
) -> None:
    """Serve Firecrawl's v2 API, and the dashboard of all crawls."""
    from crawler_project.api import server

    server.serve(server.Settings(host, port, token, redis, state, allow_private), say)
