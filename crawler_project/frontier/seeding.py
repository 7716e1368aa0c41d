"""Seeds become tasks: from the command line, and from the seed key."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from urllib.parse import urlencode

from crawler_project.errors import printable
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.credentials import HeaderGuard
from crawler_project.frontier.seedkey import WrongType
from crawler_project.model.task import Task
from crawler_project.options import Options
from crawler_project.rules import urls
from crawler_project.rules.scope import Scope
from crawler_project.seeds.syntax import BadSeed, Seed, parse_entry

logger = logging.getLogger(__name__)

BATCH = 500
_LOCK_MS = 5000

# Makes tasks of an entry of the seed key, or raises BadSeed. Its second argument is
# a name for the entry, which stays the same if the entry is read again after a kill.
EntryReader = Callable[[bytes, str], list[Task]]


def task_for(seed: Seed, options: Options) -> Task:
    """Read the JSON form as scrapy-redis does: unknown fields are a form."""
    if not seed.extras:
        return Task(seed.url + (seed.route if options.render != "never" else ""))
    form = dict(seed.extras)
    method, meta = str(form.pop("method", "GET")).upper(), form.pop("meta", None)
    query = urlencode(form, doseq=True, errors="replace")
    request = {"json_meta": meta} if meta else {}
    if method == "GET":
        url = f"{seed.url.partition('?')[0]}?{query}" if form else seed.url
        return Task(url, request=request or None)
    headers = {"Content-Type": ["application/x-www-form-urlencoded"]}
    request |= {"method": method, "body": query, "headers": headers}
    key = f"{method} {urls.identity(seed.url)} {query}"
    return Task(seed.url, request=request, key=key, replaces=True)


def add_seeds(
    crawl: Crawl, options: Options, seeds: Sequence[Seed], tasks: list[Task] | None = None
) -> int:
    """Widen the scope to these seeds, then queue them. Return how many were new."""
    scope = Scope(options.scope)
    crawl.widen_scope(scope.entry("seed", seed.url, seed.userinfo) for seed in seeds)
    tasks = [task_for(seed, options) for seed in seeds] if tasks is None else tasks
    if options.strategy == "master" and options.dedupe != "exact":
        for task in tasks:
            task.replaces = True  # only the producer's filter knows if a link led there before
    return crawl.add(tasks)


def all_known(flags: str) -> str:
    """`flags` name the crawl on the command line."""
    return (
        f"The crawl already has these seeds. To start over: crawler reset{flags}. "
        f"To see what has changed: crawler run --again{flags}."
    )


class SeedReader:
    """Moves entries from the seed key into the crawl, one worker at a time."""

    def __init__(
        self, crawl: Crawl, worker: str, reader: EntryReader | None, encoding: str
    ) -> None:
        self._crawl = crawl
        self._worker = worker
        self._reader = reader
        self._encoding = encoding
        self._error_logged = False

    def step(self) -> bool:
        """Take one batch. Return whether there was one."""
        crawl = self._crawl
        if not self._has_entries():
            return False
        batch_number = crawl.home.run("lock", "seed_reader", self._worker, _LOCK_MS)
        if batch_number < 0:
            return False
        # Read under the lock: what was there before may have been taken since.
        if entries := crawl.seeds.peek(BATCH):
            self._take(entries, batch_number)
            crawl.seeds.remove(entries)
        crawl.home.run("lock", "seed_reader", self._worker, 0)
        return True

    def _has_entries(self) -> bool:
        try:
            entries = self._crawl.seeds.peek(1)
        except WrongType as error:
            if not self._error_logged:
                logger.error("%s", error)
            self._error_logged = True
            return False
        self._error_logged = False
        return bool(entries)

    def _take(self, entries: list[bytes], batch_number: int) -> None:
        seeds: list[Seed] = []
        tasks: list[Task] = []
        refused: list[str] = []
        copies: Counter[bytes] = Counter()
        options = self._crawl.options()
        for entry in entries:
            copies[entry] += 1
            try:
                if self._reader:
                    read = self._reader(entry, f"{batch_number} {copies[entry]} {entry.hex()}")
                    seeds += [Seed(task.url) for task in read]
                    tasks += read
                else:
                    seeds.append(parse_entry(entry, self._encoding))
                    tasks.append(task_for(seeds[-1], options))
            except BadSeed as error:
                shown = printable(entry[:3000].decode(errors="backslashreplace"))
                logger.warning("Seed set aside because %s: %s", printable(str(error)), shown)
                refused.append(f"{shown}\n{printable(str(error))}")
        HeaderGuard(self._crawl).before_seeding(seed.url for seed in seeds)
        if tasks and not add_seeds(self._crawl, options, seeds, tasks):
            logger.warning(all_known(f" --name {self._crawl.name}"))
        if refused:
            self._crawl.home.run("refuse", *refused)
