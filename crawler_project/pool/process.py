"""A pool's process: its start, its event loop, and stopping in time."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from scrapy.utils.reactor import install_reactor

from crawler_project.errors import CrawlError
from crawler_project.frontier import health, scripts
from crawler_project.frontier.crawl import Crawl
from crawler_project.frontier.fair_share import FairShares
from crawler_project.model.text import Document
from crawler_project.options import Options
from crawler_project.pool import log
from crawler_project.pool.member import Shared
from crawler_project.pool.plan import Plan
from crawler_project.pool.spiders import Spiders, drop_options_from_environment
from crawler_project.pool.turn import Turn
from crawler_project.pool.turns import Turns
from crawler_project.pool.watcher import Watcher
from crawler_project.settings import CRAWL_SLOW_REQUESTS
from crawler_project.store.server import Server, Unavailable
from crawler_project.worker.resources import Resources
from crawler_project.worker.shutdown import GRACE

logger = logging.getLogger(__name__)

# After a signal: when the process stops waiting for its event loop, and when for Redis.
_HAND_BACK_AFTER, _HAND_BACK_WITHIN = GRACE + 1.0, 1.0
# The extractor ends its process after a minute without a document.
_KEEP_WARM_EVERY = 30.0
_WARM_UP_PAGE = b"<title>Start</title><main><h1>Start</h1><p>The first page is the slowest.</main>"


def run(plan: Plan) -> int:
    """Work until SIGTERM or Ctrl-C, and return the exit status. Raise CrawlError at the start."""
    log.configure(plan.is_quiet)
    drop_options_from_environment()
    plan.check(os.environ)
    spiders = Spiders(plan)
    scripts.load_all()
    with contextlib.closing(Server(plan.redis)) as server:
        try:
            risks = health.risks(Crawl(server))
        except Unavailable as error:
            raise CrawlError(
                f"{error} Start it, or name another with --redis or REDIS_URL."
            ) from None
        for risk in risks:
            logger.info(risk)
        settings = spiders.plain_settings
        install_reactor(settings["TWISTED_REACTOR"], settings["ASYNCIO_EVENT_LOOP"])
        reactor: Any = import_module("twisted.internet.reactor")
        working = asyncio.get_event_loop().create_task(_Pool(plan, server, spiders).work())
        working.add_done_callback(lambda _: reactor.stop())
        reactor.run(installSignalHandlers=False)
        return working.result()


class _Pool:
    def __init__(self, plan: Plan, server: Server, spiders: Spiders) -> None:
        self._server = server
        self._loop = asyncio.get_event_loop()
        shares = FairShares(plan.concurrency, CRAWL_SLOW_REQUESTS)
        shared = self._shared = Shared(plan, Resources(), shares, asyncio.Semaphore(plan.browsers))
        self._watcher = Watcher(server, spiders, self._note_look)
        self._turns = Turns(plan.crawls, lambda name: Turn(name, shared, spiders, self._watcher))
        self._stop = threading.Event()
        self._is_signalled = False

    def _note_look(self, name: str, work_in: float) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._turns.note_look, name, work_in)

    async def work(self) -> int:
        # Threads start as they are needed. In an outage, each turn may have one that waits.
        self._loop.set_default_executor(
            ThreadPoolExecutor(4 * self._shared.plan.crawls + 8, "pool")
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        gc.freeze()  # collections then skip all that was imported
        threading.Thread(target=self._watch, name="pool-watcher", daemon=True).start()
        warming = asyncio.create_task(self._keep_extractor_warm())
        logger.info("Working on every crawl at %s.", self._server.name)
        try:
            await self._turns.run()
        finally:
            self._stop.set()
            warming.cancel()
            self._shared.resources.close()
        return int(not self._is_signalled)

    def _watch(self) -> None:
        try:
            self._watcher.run(self._stop)
        except Exception:
            logger.exception("The pool cannot look for work")
            self._loop.call_soon_threadsafe(self._turns.stop)

    async def _keep_extractor_warm(self) -> None:
        """Its process takes a second to start, which a crawl of one page should not wait for."""
        while True:
            page = Document("html", "http://localhost/", _WARM_UP_PAGE, datetime.now(UTC))
            page.memory = Options.memory
            self._shared.resources.extractor.submit(page)
            await asyncio.sleep(_KEEP_WARM_EVERY)

    def _on_signal(self, *_: object) -> None:
        """A second signal does not wait for what is in flight."""
        timer = threading.Timer(0 if self._is_signalled else _HAND_BACK_AFTER, self._exit_now)
        timer.daemon, self._is_signalled = True, True
        timer.start()
        self._loop.call_soon_threadsafe(self._turns.stop)

    def _exit_now(self) -> None:
        """This runs in a thread, because a spider's callback may be blocking the event loop."""
        logger.error("The pool has not stopped by itself. Handing its tasks back.")
        workers = [turn.worker for turn in self._turns.turns.copy().values()]
        keepers = [worker.keeper for worker in workers if worker and worker.joined]
        closers = [threading.Thread(target=k.close, args=[_HAND_BACK_WITHIN]) for k in keepers]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()
        logging.shutdown()
        os._exit(1)
