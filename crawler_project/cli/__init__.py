"""The `crawler` command. It parses flags and prints, and loads no module that imports Scrapy."""

import logging
import os
import signal
import sys

import click

from crawler_project.cli.commands import Commands
from crawler_project.cli.common import INTERRUPTED
from crawler_project.errors import CrawlError, UsageError
from crawler_project.version import VERSION


@click.group(
    commands=Commands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="crawler")
def crawler() -> None:
    """A distributed web crawler.

    \b
    Crawl a site:        crawler run example.com -o pages.jsonl
    Join machines:       crawler run --redis redis://master:6379
    Watch the cluster:   crawler status --redis redis://master:6379 --watch
    """


def main() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("crawler_project").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = crawler.main(prog_name="crawler", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except CrawlError as error:
        click.echo(error, err=True)
        code = 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    sys.exit(code)
