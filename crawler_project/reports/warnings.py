"""Warnings: what went wrong in a crawl, and what to do next.

A warning is stored as a count and a few examples, under one of the codes below.
"""

from collections.abc import Mapping

from crawler_project.frontier.overview import Overview
from crawler_project.frontier.scripts import WARNING_EXAMPLES
from crawler_project.model.status import CrawlWarning

# A command in backticks gets the flags that name the crawl. docs/warnings.md says more on each.
MESSAGES = {
    "callback-error": (
        "Your callback, middleware or pipeline raised an exception, or a request could not be "
        "queued. The workers' logs have the details. Mend the code, then run "
        "`crawler retry-failed` for the pages that failed."
    ),
    "unsafe-feed": (
        "A feed is compressed, or uploaded only when the worker closes, so a worker that is "
        "killed loses items. Get them with `crawler export --items FILE`, or write the feed "
        "to a plain local file."
    ),
    "sick-worker": (
        "A worker could not reach hosts that other workers reached. It handed its pages back, "
        "so none is lost. Check its proxy, resolver, network and limit on open files."
    ),
    "pool-error": (
        "A pool (crawler work) could not work on this crawl, and handed its pages back. Mend the "
        "cause on its machine. It tries again every minute, and at once after `crawler resume`."
    ),
    "offline": (
        "No worker could reach any host that had answered before. The crawl waited, and no page "
        "failed for it. If it has not gone on, check the proxy, the resolver and the network."
    ),
    "blocked": (
        "A host turned most requests away, so its records do not show the site. Ask its owner "
        "for access, or try credentials (--header), another --user-agent or a longer --delay, "
        "with `crawler run --again`."
    ),
    "login-wall": (
        "The site wants a login, so the records do not show what is behind it. Give the crawl "
        "--login and --login-field, or fresh --cookies. Then `crawler retry-failed` queues the "
        "pages that failed with `login`, and `crawler run --again` fetches all anew."
    ),
    "needs-javascript": (
        "A page needs JavaScript to show its content, so its record lacks text and links. "
        "Crawl with --render auto, as in `crawler run --again --render auto`. If the crawl "
        "already renders, the examples say what was in the way."
    ),
    "no-text": (
        "The text of a page or document is missing or incomplete. With --text, the record's "
        "text_error says why. A scanned PDF needs OCR, which the crawl does not do."
    ),
    "foreign-file": (
        "A page has no Markdown file, because a file that the crawl did not write has its name. "
        "Move that file away, and run `crawler run --again`."
    ),
    "nofollow": (
        "A robots rule or tag ended the crawl at a seed. If the site is yours, or you have its "
        "owner's permission, start a new crawl with --no-robots."
    ),
}


def read_warnings(overview: Overview, counts: Mapping[str, int]) -> list[CrawlWarning]:
    """`counts` has the count for each code that has one."""
    warnings = []
    shards = list(zip(overview.crawl.shards, overview.snapshots, strict=False))
    for code, count in counts.items():
        counted = (shard for shard, each in shards if f"warning:{code}" in each.counters)
        stored = (shard.command("HGET", "warnings", code) for shard in counted)
        examples = [line for lines in stored if lines for line in lines.decode().split("\n")]
        warnings.append(
            CrawlWarning(code, MESSAGES[code], count, examples[: min(count, WARNING_EXAMPLES)])
        )
    return warnings
