"""A whole crawl from start to end: its Redis, its seeds, its workers and its files."""

import contextlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from crawler_project import service
from crawler_project.errors import CrawlError, UsageError, printable
from crawler_project.frontier import health, registry, seeding
from crawler_project.frontier.crawl import Crawl, is_quiet, stays_open
from crawler_project.frontier.session import SharedSession
from crawler_project.frontier.workers import live_workers, offline_for
from crawler_project.model.status import Status
from crawler_project.options import Options
from crawler_project.outputs.folders import check_files
from crawler_project.reports.proxies import none_works
from crawler_project.rules import credentials, faults
from crawler_project.rules.faults import offline_message
from crawler_project.rules.proxies import Proxies
from crawler_project.seed_input import Seeding, is_unseeded
from crawler_project.store import embedded
from crawler_project.store.outage import Outage
from crawler_project.store.server import Gone, Server, Unavailable
from crawler_project.supervisor import plain
from crawler_project.supervisor.config import NoSeeds, WorkerConfig
from crawler_project.supervisor.processes import Supervisor, early_workers
from crawler_project.target import Target
from crawler_project.wording import counted

_POLL = 0.05
_REVISIT_POLL = 0.5
_CHECK_ITEMS_EVERY = 0.5
_CHECK_EVERY = 1.0


class Progress(Protocol):
    def tick(self, status: Callable[[], Status]) -> None:
        """Called many times a second. Call `status` only when it is to be shown."""

    def say(self, line: str) -> None:
        """Take a message, from any thread."""


@dataclass(frozen=True)
class Plan:
    """What a run is asked to do."""

    seeds: Seeding
    outputs: service.Outputs
    options: dict[str, Any] = field(default_factory=dict)
    # Scrapy settings for the workers.
    settings: dict[str, Any] = field(default_factory=dict)
    spider: str | None = None
    workers: int = 1
    new_round: bool = False
    # Whether to add workers while they are short of CPU.
    adds_workers: bool = False


class Run:
    """Inside `opened`: `work` unless `finished` is set, then `conclude`, then `write_results`.

    With neither a Redis nor a state folder named, the state is in a temporary folder. That
    is deleted afterwards, unless `can_resume` or `can_retry` is set.
    """

    crawl: Crawl

    def __init__(self, target: Target, plan: Plan, say: Callable[[str], None]) -> None:
        """Raise CrawlError for what can be found wrong without Redis."""
        # Once the run is opened, this names the temporary folder too.
        self.target = target
        self.finished = False
        # The run has ended before its files were written, and the crawl is kept.
        self.can_resume = False
        # The temporary state is kept, because the spider's code raised or many pages failed.
        self.can_retry = False
        self._plan = plan
        self._say = say
        self._temporary = not (target.redis or target.state)
        self._in_memory = self._temporary and not embedded.server_program()
        self._created = False
        self._has_written = False
        self._is_plain = plain.is_plain(plan.spider, plan.settings)
        self._check()

    @property
    def is_kept(self) -> bool:
        return not self._temporary or self.can_retry or (self.can_resume and not self.finished)

    @property
    def flags(self) -> str:
        """The flags with which a later command finds the crawl; empty if it will be deleted."""
        return self.target.flags() if self.is_kept else ""

    def _check(self) -> None:
        plan = self._plan
        if self._temporary and plan.new_round:
            raise UsageError("--again needs a kept crawl: name it with --state or --redis.")
        if plan.new_round and plan.options.get("revisit"):
            raise UsageError("--again is one more pass, and --revisit never ends. Give only one.")
        if self._temporary and not (plan.seeds.given or plan.spider):
            raise UsageError("Give a URL to crawl, or name a crawl with --redis or --state.")
        if not (self.target.redis or plan.workers):
            raise UsageError("--workers 0 follows other workers, so it needs their --redis.")
        if plan.outputs.items and plan.options.get("keep_items") is False:
            raise UsageError("--items needs the items to be kept. Leave out --no-keep-items.")
        plan.outputs.check()
        if plan.seeds.given and plan.seeds.is_empty:
            raise CrawlError("There is no seed to crawl.")
        if plan.workers:
            check_files(Options(**plan.options))
            credentials.login_values(Options(**plan.options), os.environ)

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Start Redis if need be, and open, configure and seed the crawl."""
        with (
            # First: they have the most to load, and must inherit no lock, thread or connection.
            early_workers(self._plan.workers, self._is_plain) as self._early_workers,
            self._redis() as self._url,
            contextlib.closing(Server(self._url)) as server,
        ):
            self.crawl = Crawl(server, self.target.name)
            self._open_crawl()
            self._prepare()
            self.can_resume = not self._in_memory
            try:
                self.finished = service.is_finished(self.crawl)
                yield
            except Gone:
                self.can_resume = False
                raise

    @contextlib.contextmanager
    def _redis(self) -> Iterator[str]:
        if self.target.redis:
            yield self.target.redis
        elif self.target.state:
            with embedded.on_disk(self.target.state, self._say, for_run=True) as url:
                yield url
        else:
            state = Path(tempfile.mkdtemp(prefix="crawler-state-"))
            self.target = replace(self.target, state=state)
            try:
                on_disk = embedded.on_disk(state, self._say, for_run=True)
                with self._fake_redis() if self._in_memory else on_disk as url:
                    yield url
            finally:
                if not (self.can_resume or self.can_retry):
                    shutil.rmtree(state, ignore_errors=True)

    def _fake_redis(self) -> contextlib.AbstractContextManager[str]:
        from crawler_project.store.fake import in_memory

        self._say(
            "No redis-server is on PATH, so this crawl is slower and cannot be resumed. "
            + embedded.HOW_TO_INSTALL
        )
        return in_memory()

    def _open_crawl(self) -> None:
        crawl, target = self.crawl, self.target
        try:
            self._created = not crawl.find()
        except Unavailable as error:
            raise CrawlError(
                f"{error} Start it, or leave out --redis and REDIS_URL to use an embedded one."
            ) from None
        if self._created and not (target.redis or self._plan.seeds.given or self._plan.spider):
            raise UsageError(
                f"{target.state} holds no crawl named {target.name!r}. "
                f"Give a URL to start one.{registry.choices(crawl.server)}"
            )
        crawl.open()
        crawl.seeds.check()
        if self._plan.spider:
            crawl.expect_spider()
        if target.redis:
            for risk in health.risks(crawl):
                self._say(risk)
        else:
            crawl.reclaim_all()  # a state folder has one run at a time, so no worker is alive
            if not self._temporary:
                crawl.configure({"track_changes": True}, overwrite=False)

    def _prepare(self) -> None:
        crawl, plan = self.crawl, self._plan
        if not plan.new_round:
            service.check_not_drained_to(crawl, plan.outputs)
            if plan.outputs.items and not crawl.options().keep_items and service.status(crawl).done:
                self._say("The crawl has not kept items so far, so its earlier pages have none.")
        earlier = sum(shard.discovered for shard in crawl.snapshot())
        options = self.target.options(crawl, plan.options)
        options |= {"keep_items": True} if plan.outputs.items else {}
        has_work = service.seed(crawl, plan.seeds, options, plan.new_round)
        if plan.workers and crawl.options().login:
            SharedSession(crawl.home).allow_another_try()
        if earlier and (plan.seeds.new or plan.seeds.pushed):
            self._say(
                f"This adds to the crawl {crawl.name!r}, whose {earlier} URLs and options stay. "
                "For a separate crawl, pass another --name. "
                f"To start over: crawler reset{self.flags}"
            )
        elif not plan.spider and (others := service.name_other_crawls(crawl)):
            self._say(others)
        if plan.seeds.refused or plan.seeds.new > 1:
            self._say(str(plan.seeds))
        if not has_work:
            self._say(seeding.all_known(self.target.flags()))

    def work(self, stop: threading.Event, progress: Progress) -> None:
        """Run the workers until the crawl is finished, they have ended, or `stop` is set."""
        supervisor = Supervisor(self._worker_config(), progress.say, self._is_plain)
        try:
            while self._early_workers:
                supervisor.adopt(self._early_workers.pop())
            if self._plan.workers and self.crawl.options().strategy == "master":
                supervisor.start("producer")
            self._watch(supervisor, stop, progress)
        except NoSeeds:
            self.can_resume = False
            if self._created:
                service.reset(self.crawl)
            raise UsageError(
                f"There is nothing to crawl: {printable(self._plan.spider or '')} has no "
                "`start_urls`, and no `start` that yields a request. Give a URL."
            ) from None
        finally:
            supervisor.stop()

    def _worker_config(self) -> WorkerConfig:
        plan, target = self._plan, self.target
        settings = plan.settings | {"REDIS_URL": self._url, "CRAWL_NAME": target.name}
        settings |= {"CRAWL_STATE": str(target.state)} if target.state else {}
        settings |= {"CRAWL_HEADER": plan.options["header"]} if "header" in plan.options else {}
        return WorkerConfig(
            settings,
            plan.spider,
            plan.options.get("dedupe"),
            embedded=not target.redis,
            # In a Redis that is named, workers may join first and be seeded from elsewhere.
            needs_start=bool(plan.spider and not target.redis and is_unseeded(self.crawl)),
        )

    def _watch(self, supervisor: Supervisor, stop: threading.Event, progress: Progress) -> None:
        workers, outage, check_at = self._plan.workers, Outage(), 0.0
        check_items_at = float("inf") if self._plan.outputs.items else 0.0
        scale = self._scaling_step(supervisor, progress)
        while not stop.is_set():
            supervisor.check()
            try:
                self.finished = service.is_finished(self.crawl)
                if self.finished:
                    return
                if time.monotonic() >= check_items_at:
                    check_items_at = time.monotonic() + _CHECK_ITEMS_EVERY
                    if any(shard.counters.get("items") for shard in self.crawl.snapshot()):
                        check_items_at = float("inf")
                        progress.say(f"The spider yields items. {self._how_to_get_items(False)}")
                if time.monotonic() >= check_at:
                    check_at = time.monotonic() + _CHECK_EVERY
                    if stays_open(snapshots := self.crawl.snapshot()):
                        self._write_first_pass(progress)
                    else:
                        self._give_up_if_offline(snapshots[0].now)
                scale()
                progress.tick(lambda: service.status(self.crawl))
                outage.over("run")
            except Unavailable as error:
                stop.wait(_POLL if workers else outage.note("run", error))
            if workers and not supervisor.has_workers:
                return
            if self._has_written:
                stop.wait(_REVISIT_POLL)
            else:
                supervisor.wait(_POLL)

    def _scaling_step(self, supervisor: Supervisor, progress: Progress) -> Callable[[], None]:
        if not self._plan.adds_workers:
            return lambda: None
        from crawler_project.supervisor.scaling import Scaler  # psutil is slow to import

        return Scaler(supervisor, self.crawl, progress.say).step

    def _write_first_pass(self, progress: Progress) -> None:
        """With `--revisit`, the crawl does not end, so write the files once nothing is queued."""
        if self._has_written:
            return
        max_pages = self.crawl.options().max_pages
        if self.crawl.settled(lambda snapshots: is_quiet(snapshots, max_pages)):
            self._has_written = True
            if not self._plan.outputs.uses_stdout:
                for written in service.export(self.crawl, self._plan.outputs):
                    progress.say(str(written))
            progress.say(
                "Every page has been visited, and the crawl stays open. To get what changes: "
                f"crawler export --changes --follow -o changes.jsonl{self.target.flags()}"
            )

    def _give_up_if_offline(self, now: int) -> None:
        seconds = offline_for(live_workers(self.crawl, now))
        if seconds > self.crawl.options().give_up_after:
            warnings = service.status(self.crawl).warnings
            causes = [w.examples[0] for w in warnings if w.code == "offline" and w.examples]
            raise CrawlError(offline_message(seconds, causes[0] if causes else ""))

    def conclude(self) -> Status:
        """Return the final status, and decide whether temporary state is kept for a retry."""
        status = service.status(self.crawl)
        if self.finished:  # its workers may have been stopped before they could note that
            self.crawl.has_been_finished(self.crawl.options().max_pages)
        has_folder = self._temporary and not self._in_memory
        is_worth_it = "callback" in status.failed_by or status.failed * 10 > status.done
        self.can_retry = self.finished and has_folder and is_worth_it
        return status

    def write_results(self, status: Status) -> Iterator[str]:
        """Write the files, unless the run is to be resumed. Yield sentences on what is where."""
        if self.finished or self._in_memory:
            yield from map(str, service.export(self.crawl, self._plan.outputs))
            self.can_resume = False
        elif status.revisits and status.done:  # it is only ever stopped
            yield from map(str, service.export(self.crawl, self._plan.outputs))
        if status.items and not self._plan.outputs.items:
            advice = self._how_to_get_items(self.can_resume or self.can_retry)
            yield f"The spider yielded {counted(status.items, 'items')}. {advice}"

    def _how_to_get_items(self, state_is_kept: bool) -> str:
        if state_is_kept or not self._temporary:
            export = f"crawler export --items FILE{self.target.flags()}"
            return f"They are kept with the crawl. To write them: {export}"
        return (
            "Unless a feed or pipeline of yours saves them, they are deleted with this run's "
            "temporary state. To write them, run with --items FILE."
        )


def crawled_nothing(status: Status) -> bool:
    """A page on which only the spider's code failed did come, so it counts as crawled."""
    return not (status.fetched or status.failed_by.get("callback"))


def likely_cause(status: Status) -> str:
    """For a crawl that got no page: a sentence, after a space, on what all requests shared."""
    if status.proxies:
        return "".join(f" {line}" for line in none_works(status.proxies))
    if status.failed_by.keys() == {"dns"}:
        return " No name had an address. If they are spelt right, check this machine's resolver."
    proxies = {faults.proxy_name(p.url) for p in Proxies(os.environ).by_scheme.values() if p.url}
    if proxies and status.failed:
        return f" Check the proxy {' and '.join(sorted(proxies))}, which the environment names."
    return ""


def is_flawless(status: Status) -> bool:
    return not (status.warnings or status.failed)
