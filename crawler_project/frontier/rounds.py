"""Starting a new round: each record of the last one becomes a task that carries it."""

from crawler_project.errors import CrawlError
from crawler_project.frontier import codec, records, streams
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.shard import Shard
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.rules import rounds

FEED = "again"


def begin_round(crawl: Crawl) -> bool:
    """Begin the next round, or finish beginning it. Return False if one is still under way."""
    current, beginning, drained = crawl.fields("round", "beginning", "drained")
    options = crawl.options()
    if not beginning:
        if options.revisit:
            raise CrawlError(
                "This crawl visits its pages again by itself. "
                "For --again, turn that off with --revisit ''."
            )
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
        _queue_again(shard, boundary, beginning)
    crawl.feed(FEED, 0)
    crawl.home.run("set", "beginning", "")
    crawl.notify()
    return True


def _queue_again(shard: Shard, until: str, round_number: str) -> None:
    """Queue a task for each of the shard's records, and delete the records."""
    if shard.command("HLEN", "replaced"):
        # The latest record of a URL goes first, so that the new round is compared with it.
        # Older ones count too if they came from other requests, such as other POSTs.
        for latest in records.current_pages(shard, until):
            _queue(shard, [record for _, record in latest], round_number)
    while until != streams.START and (page := records.read_page(shard, streams.START, until)):
        _queue(shard, [record for _, record in page], round_number)
        streams.drop_through(shard, "records", page[-1][0])
    shard.run("again", round_number, 0)


def _queue(shard: Shard, some: list[Record], round_number: str) -> None:
    if remade := [record for record in some if record.remade]:
        pairs = [(record.url, codec.pack_record(rounds.as_before(record))) for record in remade]
        shard.command("HSET", "before", *(part for pair in pairs for part in pair))
    groups = codec.grouped(_task(record, round_number) for record in some if not record.remade)
    for batch in codec.batches(groups):
        shard.run("again", round_number, *codec.group_arguments(batch), durable=True)


def attach_earlier_records(shard: Shard, leased: list[Task]) -> None:
    """Give each task that its page has made anew the last round's record of its URL."""
    if remade := [task for task in leased if task.remade and not task.before]:
        stored = shard.command("HMGET", "before", *(task.url for task in remade))
        for task, data in zip(remade, stored, strict=True):
            task.before = codec.unpack_record(data) if data else None


def _task(record: Record, round_number: str) -> Task:
    task = rounds.task_for(record)
    task.priority = 1  # ahead of what --max-pages left in the queue
    task.key = f"round {round_number} {record.task_id or record.url}"
    return task
