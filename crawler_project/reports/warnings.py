"""Warnings: what went wrong in a crawl, and what to do next.

A warning is stored as a count and a few examples, under one of the codes below.
"""

from collections.abc import Mapping

from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.scripts import WARNING_EXAMPLES
from crawler_project.model.status import CrawlWarning

MESSAGES = {
    "callback-error": (
        "Your callback, middleware or pipeline raised an exception, or a request could not be "
        "queued. The workers' logs have the details. Mend the code, then run "
        "`crawler retry-failed` for the pages that failed."
    ),
    "heavy-markup": (
        "Some pages have markup that would cost far too much time or memory, and were read in a "
        "simpler form. Each example says how. Check what `--select` and `--markdown` gave for "
        "them; `--warc` keeps them whole."
    ),
    "unsafe-feed": (
        "A feed is compressed, or uploaded only when the worker closes, so a worker that is "
        "killed loses items. Get them with `crawler export --items FILE`, or write the feed "
        "to a plain local file."
    ),
}


def read_warnings(crawl: Crawl, counts: Mapping[str, int]) -> list[CrawlWarning]:
    """`counts` has the count for each code that has one."""
    warnings = []
    for code, count in counts.items():
        stored = (shard.command("HGET", "warnings", code) for shard in crawl.shards)
        examples = [line for lines in stored if lines for line in lines.decode().split("\n")]
        warnings.append(
            CrawlWarning(code, MESSAGES[code], count, examples[: min(count, WARNING_EXAMPLES)])
        )
    return warnings
