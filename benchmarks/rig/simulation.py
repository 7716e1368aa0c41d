"""Workers that fetch nothing: the real frontier, with made-up pages."""

import hashlib
import sys
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import cycle, islice

from benchmarks.plan import BenchError
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.frontier import Frontier
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Done, HostChecked, HostHealth, Outcome, Release
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.traps import Observation
from crawler_project.rules import access
from crawler_project.rules.trap_cache import ONE_IN
from crawler_project.rules.traps import ENOUGH

Links = Callable[[str], Iterable[str]]

# How many pages of each host `ten_links` expects to be queued at the start.
SEEDED_PAGES = 8
_ROBOTS = "User-agent: *\nDisallow: /cart/\nDisallow: /search\nDisallow: /account/\n"
_LONGEST_STALL = 10
_LONGEST_RUN = 600
# The pieces of content that the trap guard takes from a page with much text.
_MARKS = 64


def url_of(host: int, page: int) -> str:
    """Return a URL of 69 characters. Pages are spread over folders, so few links are short."""
    noise = hashlib.blake2s(b"%d" % page, digest_size=7).hexdigest()
    return f"https://www.shop-{host:07}.example/catalog/{noise[:3]}/{noise[4:]}-{page:08}.html"


def numbers_of(url: str) -> tuple[int, int]:
    """Return the arguments from which `url_of` made this."""
    return int(url[17:24]), int(url[-13:-5])


def no_links(url: str) -> Iterable[str]:
    return ()


def ten_links(url: str) -> list[str]:
    """Return a menu of five, four earlier pages, and one page that is new."""
    host, page = numbers_of(url)
    earlier = [page * step // 7 for step in (1, 3, 4, 6)]
    return [url_of(host, n) for n in (*range(5), *earlier, page + SEEDED_PAGES)]


def simulate(
    crawl: Crawl,
    pages: int,
    links: Links = no_links,
    *,
    workers: int = 1,
    concurrency: int = 64,
    batch: int = sys.maxsize,
    cache: bool = True,
    observed_one_in: int = ONE_IN,
) -> int:
    """Let workers take turns until at least `pages` are committed, and return how many are.

    In each turn, a worker ends its `batch` oldest leases, or all of them.
    Without `cache` they send every link to Redis, even one that they have sent before.
    The trap guard observes a sample of the pages, as it does after a host's first few.
    """
    frontiers = [Frontier(crawl, f"machine-{n}-12345-9f3c", concurrency) for n in range(workers)]
    began = leased_at = time.monotonic()
    ended = 0
    for frontier in cycle(frontiers):
        if ended >= pages:
            break
        now = time.monotonic()
        if now - leased_at > _LONGEST_STALL or now - began > _LONGEST_RUN:
            raise BenchError(f"The simulated workers got only {ended:,} of {pages:,} pages.")
        list(frontier.exchange())
        leases = list(islice(frontier.active, batch))
        for lease in leases:
            frontier.end(lease, _outcome(frontier, lease, links, cache, observed_one_in))
            ended, leased_at = ended + (lease.purpose == "page"), now
        if not leases:
            time.sleep(0.001)
    for frontier in frontiers:
        for lease in list(frontier.active):
            frontier.end(lease, Outcome(Release()))
        list(frontier.exchange(leasing=False))
    return sum(frontier.pages for frontier in frontiers)


def _outcome(frontier: Frontier, lease: Lease, links: Links, cache: bool, one_in: int) -> Outcome:
    task, now = lease.task, time.monotonic()
    if lease.purpose != "page":
        return Outcome(HostChecked("answered", _ROBOTS), now, reached=True)
    found = frontier.rules.known.unknown(links(task.url)) if cache else links(task.url)
    record, counters = _record(task, frontier.worker), Counter({"fetched": 1, "status:200": 1})
    is_observed = frontier.rules.options.trap_guard and int(str(record.sha256), 16) % one_in == 0
    return Outcome(
        Done(record, counters, access=f"{frontier.rules.round} {access.mark_of(task, record)}"),
        now,
        HostHealth("working", good_url=task.url),
        [Task(url, task.depth + 1, task.url) for url in found],
        reached=True,
        observation=_observation(task) if is_observed else None,
    )


def _observation(task: Task) -> Observation:
    """Return that of a page whose text is all new."""
    hashes = [zlib.crc32(f"{n} {task.url}".encode()) for n in range(_MARKS + 2)]
    return Observation(
        "0badcafe",
        dict.fromkeys(hashes[:_MARKS], ENOUGH),
        credits=["0badcafe"],
        credit_mark=hashes[-2],
        sibling_mark=hashes[-1],
    )


def _record(task: Task, worker: str) -> Record:
    digest = hashlib.sha256(task.url.encode()).hexdigest()
    return Record(
        task.url,
        task.referrer,
        task.depth,
        status=200,
        content_type="text/html",
        size=48_213,
        sha256=digest,
        title=f"Garden chair {digest[:6]}, folding, in oak | Example Shop",
        fetched_at="2030-01-01T12:00:00.000+00:00",
        attempts=1,
        worker=worker,
        validators=[f'"{digest[:8]}-bc55"', "", "a1b2c3"],
        page_mark=digest[:11],
    )
