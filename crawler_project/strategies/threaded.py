"""A crawler of plain threads."""

import asyncio
import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.fetch.budget import Budget
from crawler_project.fetch.tls import tls_context
from crawler_project.model.http import Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release
from crawler_project.model.record import Record
from crawler_project.model.task import Task
from crawler_project.model.traps import HeldPattern
from crawler_project.options import Options, clean_options
from crawler_project.outputs.files import WorkerFiles
from crawler_project.outputs.folders import check_files
from crawler_project.processing.extractor import Extractor
from crawler_project.processing.hostcheck import HostCheckContext
from crawler_project.processing.page import PageContext
from crawler_project.reports import traps
from crawler_project.rules import faults, retry, robots, urls
from crawler_project.rules.crawl import Rules
from crawler_project.seeds.syntax import BadSeed, Seed, parse_seed
from crawler_project.strategies import STATE
from crawler_project.strategies.downloads import ThreadDownloader
from crawler_project.strategies.memory import MemoryFrontier
from crawler_project.strategies.requests import HandedBack, ThreadRequests

if TYPE_CHECKING:
    from crawler_project.strategies.joined import JoinedFrontier
from crawler_project.strategies.thread_options import refuse_for_threads

logger = logging.getLogger(__name__)

_JOIN_EVERY = 0.05


class WebCrawler:
    """Crawls with `num_workers` threads, by the same rules as the `site` spider.

        visited = WebCrawler(num_workers=8).crawl("https://example.com")

    `on_page(record, body)` is called from a worker thread for each URL. With
    `redis_url`, the threads join the crawl `name` there. Any other keyword is an
    option of the crawl, such as `max_pages`, `delay` or `robots`.
    """

    def __init__(
        self,
        num_workers: int = 8,
        same_domain_only: bool = True,
        *,
        on_page: Callable[[Record, bytes], object] | None = None,
        redis_url: str | None = None,
        name: str = "site",
        state: str | Path = STATE,
        **options: Any,
    ) -> None:
        if not isinstance(num_workers, int) or num_workers < 1:
            raise UsageError(f"num_workers must be 1 or more, not {num_workers!r}.")
        self._num_workers = num_workers
        self._options = clean_options(options if same_domain_only else {"scope": "any"} | options)
        if not redis_url and self._options.get("strategy", "shared") != "shared":
            raise UsageError(f"strategy={options['strategy']!r} needs a redis_url.")
        refuse_for_threads(Options(**self._options))
        self._on_page = on_page
        self._redis_url, self._name, self._state = redis_url, name, Path(state)
        self._lock = threading.Lock()
        self._reset()

    def _reset(self) -> None:
        # Why each URL failed, was skipped or made `on_page` raise, in the latest crawl.
        self.errors: dict[str, str] = {}
        self._visited: set[str] = set()
        self._fetched: set[str] = set()
        # For each digest of a text, the first page that had it.
        self._originals: dict[str, str] = {}
        self._failure: BaseException | None = None
        self._starting, self._stopping = threading.Lock(), threading.Event()
        # Gets an entry from each thread that has ended.
        self._exited: queue.SimpleQueue[None] = queue.SimpleQueue()
        rules = Rules(replace(Options(per_host=self._num_workers), **self._options))
        self._frontier: MemoryFrontier | JoinedFrontier = MemoryFrontier(rules, self._claim_key)

    def crawl(self, seed_url: str) -> set[str]:
        """Crawl until nothing is left. Return the URLs that these threads fetched successfully."""
        try:
            seed = parse_seed(seed_url)
        except BadSeed as error:
            raise UsageError(f"Cannot crawl {printable(seed_url)}: {error}.") from None
        self._reset()
        check_files(self._frontier.rules.options)
        self._seed(seed)
        self._files, tls = WorkerFiles(self._frontier.name), cache(tls_context)
        self._budget, is_observed = Budget(), self._on_page is not None
        self._extractor = Extractor()
        self._downloaders = [
            ThreadDownloader(self._files, self._budget, tls, self._num_workers, is_observed)
            for _ in range(self._num_workers)
        ]
        threads = [
            threading.Thread(target=self._worker, args=[downloader], name=f"crawler-{n}")
            for n, downloader in enumerate(self._downloaders)
        ]
        try:
            with self._starting:
                for thread in threads:
                    thread.start()
            self._wait_for_workers()
        finally:
            self._stop(threads)
        if self._failure:
            raise self._failure
        if isinstance(self._frontier, MemoryFrontier):
            _log_traps(self._frontier.traps.held_patterns())
        return self._fetched

    def _seed(self, seed: Seed) -> None:
        if self._redis_url:
            from crawler_project.frontier.crawl import Crawl
            from crawler_project.store.server import Server
            from crawler_project.strategies.joined import JoinedFrontier

            crawl = Crawl(Server(self._redis_url), self._name)
            self._frontier = JoinedFrontier(
                crawl, self._options, seed, self._num_workers, self._state
            )
        elif isinstance(self._frontier, MemoryFrontier) and self._claim(seed.url):
            rules = self._frontier.rules
            rules.widen([rules.scope.entry("seed", seed.url, seed.userinfo)])
            self._frontier.put(Task(seed.url))

    def _claim(self, url: str) -> bool:
        """Mark a URL as seen. Return False if it, or an equal spelling, already was."""
        if self._redis_url:
            from crawler_project.frontier.seen import SeenSet

            with contextlib.closing(SeenSet(self._redis_url, self._name)) as seen:
                return seen.claim(url)
        resolved = urls.resolve(url)
        return self._claim_key(urls.identity(resolved) if resolved else url)

    def _claim_key(self, key: str) -> bool:
        with self._lock:
            new = key not in self._visited
            self._visited.add(key)
        return new

    def _worker(self, downloader: ThreadDownloader) -> None:
        requests = ThreadRequests(downloader, self._frontier, self._stopping)
        try:
            # Wait until all threads have started: one that Ctrl-C catches starting is not joined.
            with self._starting:
                pass
            with contextlib.closing(downloader):
                while lease := self._frontier.get():
                    work = self._check_host if lease.is_host_check else self._crawl_page
                    try:
                        outcome = work(lease, requests)
                    except (asyncio.CancelledError, CancelledError, HandedBack):
                        outcome = Outcome(Release(), time.monotonic())
                    downloader.release()
                    self._frontier.end(lease, outcome)
                    self._rest_while_offline()
        except BaseException as error:  # such as a full disk: the crawl cannot go on
            self._failure = self._failure or error
            self._frontier.stop()
        finally:
            self._exited.put(None)

    def _rest_while_offline(self) -> None:
        uplink = self._frontier.uplink
        if (seconds := uplink.offline_for()) > self._frontier.rules.options.give_up_after:
            raise CrawlError(faults.offline_message(seconds, uplink.why))
        if rest := uplink.rest_left():
            self._stopping.wait(rest)

    def _check_host(self, lease: Lease, requests: ThreadRequests) -> Outcome:
        frontier = self._frontier
        context = HostCheckContext(frontier.rules, lease, frontier.start)
        try:
            while not context.receive(requests.get(context, context.url)):
                if self._stopping.wait(lease.pace):
                    break
        except (HandedBack, CrawlError):
            raise
        except Exception as error:
            context.crashed(error)
        return context.close()

    def _crawl_page(self, lease: Lease, requests: ThreadRequests) -> Outcome:
        frontier, url = self._frontier, lease.task.url
        refuse_for_threads(frontier.rules.options)  # a shared crawl may get them later
        context = PageContext(
            frontier.rules, lease, frontier.start, frontier.name, frontier.raw_links
        )
        if context.ends_without_request():
            return context.close()
        self._files.check_markdown(context)
        if refusal := context.refusal() or robots.refusal(lease.robots, url):
            reply = Reply(error=refusal)
        else:
            reply = requests.get(context, url)
            most_retries = 0 if context.is_turned_away(reply) else context.rules.options.retries
            if retry.is_transient(reply) and lease.task.retries < most_retries:
                context.retry(lease.task, most_retries)
                return context.close()
        context.redirect(url, reply)
        record = context.receive(url, reply)
        if document := context.document(url, reply):
            self._files.add_earlier_text(context, document)
            with context.paused():
                context.extracted = self._extractor.submit(document).result()
        context.read(url, reply)
        context.follow(context.found_links)
        self._files.mirror(context)
        self._report_page(record, reply.body)
        return context.close()

    def _report_page(self, record: Record, body: bytes) -> None:
        problem = record.error or (f"HTTP {record.status}" if (record.status or 0) >= 400 else None)
        if self._on_page and record.text_digest:
            original = self._originals.setdefault(record.text_digest, record.url)
            record.duplicate_of = None if original == record.url else original
        try:
            if self._on_page:
                self._on_page(record, body)
        except Exception as error:
            problem = f"on_page raised {error!r}"
        with self._lock:
            if record.ok:
                self._fetched.add(record.url)
            if problem:
                self.errors[record.url] = problem

    def _wait_for_workers(self) -> None:
        """Wait without `Thread.join`: after Ctrl-C in a join, Python 3.11 may treat the
        thread as ended while it still runs, and `_stop` would not wait for it.
        """
        running = self._num_workers
        while running:
            with contextlib.suppress(queue.Empty):
                self._exited.get(timeout=_JOIN_EVERY)
                running -= 1

    def _join(self, threads: list[threading.Thread]) -> None:
        for thread in threads:
            while thread.is_alive():
                thread.join(_JOIN_EVERY)  # a join without a limit may miss Ctrl-C

    def _stop(self, threads: list[threading.Thread]) -> None:
        self._stopping.set()
        self._frontier.stop()
        for downloader in self._downloaders:
            downloader.cancel()
        self._extractor.close()
        self._join(threads)
        self._budget.threads.shutdown()
        self._files.close()
        self._frontier.close()


def _log_traps(patterns: list[HeldPattern]) -> None:
    if patterns:
        logger.warning(
            "Warning trap (%d): Links that kept leading to nothing new were held back. "
            "trap_guard=False follows them.\n    %s",
            sum(each.links for each in patterns),
            "\n    ".join(map(traps.describe, patterns[: traps.PATTERNS_SHOWN])),
        )
