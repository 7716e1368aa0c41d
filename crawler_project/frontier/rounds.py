"""Starting a new round: each record of the last one becomes a task that remembers it."""

from crawler_project.errors import CrawlError
from crawler_project.frontier import records
from crawler_project.frontier.crawl import Crawl
from crawler_project.model.record import Record
from crawler_project.model.task import Task

FEED = "again"


def begin_round(crawl: Crawl) -> bool:
    """Begin the next round, or finish beginning it. Return False if one is still under way."""
    current, beginning, drained = crawl.fields("round", "beginning", "drained")
    options = crawl.options()
    if not beginning:
        if drained or not options.records:
            raise CrawlError(
                "--again needs the last round's records, and Redis does not have them."
            )
        if not crawl.finished(options.max_pages):
            return False
        beginning = str(int(current) + 1)
        crawl.home.run("set", "beginning", beginning)
    crawl.feed(FEED, None)
    boundaries = [shard.run("advance", beginning).decode() for shard in crawl.shards]
    crawl.touch_options("round", beginning)
    for shard, boundary in zip(crawl.shards, boundaries, strict=True):
        for position, page in records.current_pages(shard, boundary):
            crawl.add(_task(record, beginning) for record in page)
            records.drop_through(shard, position)
    crawl.feed(FEED, 0)
    crawl.home.run("set", "beginning", "")
    return True


def _task(record: Record, round_number: str) -> Task:
    task = Task(record.url, record.depth, record.referrer, sitemap=bool(record.sitemap))
    task.priority = 1  # ahead of what --max-pages left in the queue
    task.before, task.key = record, f"round {round_number} {record.url}"
    return task
