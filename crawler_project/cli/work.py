"""`crawler work`."""

from pathlib import Path

import click

from crawler_project.cli.common import redis_flag, state_flag
from crawler_project.pool.plan import Plan
from crawler_project.startup import importing
from crawler_project.target import Target


@click.command()
@click.option(
    "--concurrency",
    metavar="N",
    default=Plan.concurrency,
    show_default=True,
    type=click.IntRange(1),
    help="Requests at once, over all crawls.",
)
@click.option(
    "--crawls",
    metavar="N",
    default=Plan.crawls,
    show_default=True,
    type=click.IntRange(1, 1000),
    help="Crawls at once. If more have work, they take turns.",
)
@click.option(
    "--browsers",
    metavar="N",
    default=Plan.browsers,
    show_default=True,
    type=click.IntRange(1),
    help="Browsers at once. Each crawl that renders has its own.",
)
@click.option(
    "--spider",
    "spiders",
    metavar="MODULE:CLASS",
    multiple=True,
    help="A subclass of SiteSpider, for the crawls that need it.",
)
@click.option(
    "--login-env",
    metavar="VARIABLE[=CRAWL]",
    multiple=True,
    help="Let that crawl's login, or every crawl's, read env:VARIABLE.",
)
@redis_flag
@state_flag
def work(
    concurrency: int,
    crawls: int,
    browsers: int,
    spiders: tuple[str, ...],
    login_env: tuple[str, ...],
    redis: str | None,
    state: Path | None,
) -> int:
    """Work on every crawl in the Redis, present and future, in fair shares.

    Each crawl has its own options. Stop it with Ctrl-C or SIGTERM.
    """
    with importing():
        from crawler_project.pool import process

    with Target(redis, "site", state).url(create=True) as url:
        folder = str(state) if state else None
        return process.run(Plan(url, concurrency, crawls, browsers, spiders, login_env, folder))
