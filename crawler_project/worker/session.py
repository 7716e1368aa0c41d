"""A worker's part in the crawl's one session: logging in for all, and again when it has ended."""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import partial
from typing import Any, Literal, TypeVar

from scrapy.crawler import Crawler

from crawler_project.errors import CrawlError, printable, require
from crawler_project.frontier.cookies import SharedJars
from crawler_project.frontier.session import SessionState, SharedSession
from crawler_project.model.browser import Storage
from crawler_project.rules import credentials, retry, walls
from crawler_project.rules.cookies import Jars, jar_key
from crawler_project.rules.crawl import Rules
from crawler_project.seeds.cookie_file import SiteState
from crawler_project.worker import config
from crawler_project.worker.login import LoggedIn, LoginFailed, LoginRefused, NoForm, submit_form
from crawler_project.worker.witnesses import Finding, Witnesses
from crawler_project.worker.worker import Worker, worker_of

logger = logging.getLogger(__name__)

T = TypeVar("T")
# What became of a suspect response. After the first two there is a newer session: this response
# has led to its login, or another has.
Verdict = Literal["renewed", "overtaken", "alive", "ended", "unknown", "unreachable"]

_POLL = 0.1


def session_of(crawler: Crawler) -> "Session":
    if "crawl_session" not in vars(crawler):
        vars(crawler)["crawl_session"] = Session(worker_of(crawler))
    session: Session = vars(crawler)["crawl_session"]
    return session


class Session:
    """Its work runs in tasks of its own, one at a time, so no page's end can cancel a login."""

    witnesses: Witnesses

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._turn = asyncio.Lock()
        # The options under which the session was opened, and the jars that have their cookies.
        self._rules: Rules | None = None
        self._ready_jars: set[str] = set()
        self._is_logging_in = False
        self._storage: tuple[int, Storage] = -1, {}
        # When the latest check began, whether it was thorough, and what it found.
        self._checked: tuple[float, bool, Finding] = 0.0, False, Finding("unknown")

    @property
    def _jars(self) -> SharedJars:
        return self._worker.keeper.frontier.cache.jars

    @property
    def _shared(self) -> SharedSession:
        return SharedSession(self._worker.crawl.home)

    @property
    def number(self) -> int:
        """Names the session whose cookies this worker sends."""
        return self._jars.session

    def covers(self, url: str) -> bool:
        """Whether the session is for this URL. A spider that is no `SiteSpider` has no scope."""
        rules = self._worker.rules
        is_site_spider = config.is_site_spider(self._worker.crawler.settings)
        return not is_site_spider or credentials.is_in_session(url, rules.options, rules.scope)

    def is_ready(self, url: str) -> bool:
        rules = self._worker.rules
        has_cookies = not rules.options.cookies or jar_key(url) in self._ready_jars
        return self._rules is rules and has_cookies and not self._is_logging_in

    async def get_ready(self, url: str) -> None:
        """Wait until a request for the URL would carry the session."""
        await self._in_turn(partial(self._get_ready, url))

    async def judge(self, number: int, asks_for_login: bool) -> Verdict:
        """Judge a suspect response to a request of session `number`. Log in again if need be."""
        return await self._in_turn(partial(self._judge, number, asks_for_login, time.monotonic()))

    async def storage(self) -> Storage:
        if self._storage[0] != (number := self.number) and self._worker.rules.renders:
            self._storage = number, await self._worker.ask(self._shared.storage)
        return self._storage[1]

    async def _in_turn(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Raise CrawlError if the worker must stop."""

        async def run() -> T:
            async with self._turn:
                if self._worker.keeper.error or self._worker.has_left:
                    raise CrawlError("The worker is stopping.")
                try:
                    return await work()
                except CrawlError as error:
                    self._worker.keeper.fail(error)
                    raise

        # In an empty context, so that its requests are not taken for the page's.
        task = contextvars.Context().run(self._worker.spawn, run())
        await asyncio.wait([task])
        if task.cancelled():
            raise CrawlError("The worker is stopping.")
        return task.result()

    async def _get_ready(self, url: str) -> None:
        rules = self._worker.rules
        is_new = self._rules is not rules
        if is_new:
            self._ready_jars, self.witnesses = (
                set(),
                Witnesses(self._worker, self._shared, self.storage),
            )
        if rules.options.cookies:
            for key in {*map(jar_key, filter(None, (url, rules.options.login)))} - self._ready_jars:
                await self._worker.ask(partial(self._shared.take, key))
                await self._worker.ask(self._jars.sync)
                self._ready_jars.add(key)
        if is_new and rules.options.login:
            state = await self._state()
            if not state.logged_in_at:
                await self._log_in(state.number, Finding("ended"))
            elif walls.may_log_in_blindly(self._jars.now() - state.logged_in_at, 0):
                await self._judge(state.number, False, time.monotonic())  # the crawl is resumed
        self._rules = rules

    async def _state(self) -> SessionState:
        """Read the state, and get this worker's cookies up to date with it."""
        state = await self._worker.ask(self._shared.read)
        if state.refusal and self._worker.rules.options.login:
            raise CrawlError(state.refusal)
        if state.number != self.number:
            await self._worker.ask(self._jars.sync)
        return state

    async def _judge(self, number: int, asks_for_login: bool, since: float) -> Verdict:
        if self.number != number:
            return "overtaken"
        began, was_thorough, finding = self._checked
        # A check that began after the response came speaks for that response too.
        if began < since or (asks_for_login and not was_thorough and finding.state == "unknown"):
            began = time.monotonic()
            finding = await self.witnesses.check(is_thorough=asks_for_login)
            self._checked = began, asks_for_login, finding
        state = await self._state()
        if state.number != number:
            return "overtaken"
        age = self._jars.now() - state.logged_in_at
        is_due = asks_for_login and walls.may_log_in_blindly(age, state.blind_logins)
        has_ended = finding.state == "ended" or (finding.state == "unknown" and is_due)
        if not (has_ended and self._worker.rules.options.login):
            return finding.state
        await self._log_in(number, finding)
        return "renewed"

    async def _log_in(self, ended: int, finding: Finding) -> None:
        """Return once there is a session after `ended`, whichever worker has logged in."""
        worker, self._is_logging_in = self._worker, True
        lock = partial(self._shared.lock, worker.keeper.name, worker.rules.options.lease_time)
        try:
            while True:
                has_lock = await worker.ask(lock)
                async with self._holding(lock) if has_lock else contextlib.nullcontext():
                    state = await self._state()
                    if state.number != ended and state.logged_in_at:
                        return
                    if has_lock:
                        await self._log_in_for_all(state, finding)
                        continue
                await asyncio.sleep(_POLL)
        finally:
            self._is_logging_in = False

    @contextlib.asynccontextmanager
    async def _holding(self, lock: Callable[[], bool]) -> AsyncIterator[None]:
        """Renew the lock during the block. If this worker is killed, the lock soon expires."""
        keeper = self._worker.keeper

        async def renew() -> None:
            while True:
                await asyncio.sleep(self._worker.rules.options.lease_time / 4)
                keeper.submit(lock)

        renewing = asyncio.create_task(renew())
        try:
            yield
        finally:
            renewing.cancel()
            keeper.submit(partial(self._shared.lock, keeper.name, 0))

    async def _log_in_for_all(self, state: SessionState, finding: Finding) -> None:
        worker, login = self._worker, self._worker.rules.options.login
        try:
            jars, result = await self._submit_patiently(is_first=not state.logged_in_at)
        except LoginFailed as error:
            raise CrawlError(f"Cannot use the login at {printable(login)}: {error}.") from None
        except LoginRefused as error:
            why = (
                f"The login at {printable(login)} was refused: {error}. Check --login-field. "
                "No worker tries again until the next `crawler run` or `crawler retry-failed`."
            )
            await worker.ask(partial(self._shared.refuse, why))
            raise CrawlError(why) from None
        if result.landing and self.covers(result.landing[0]):
            self.witnesses.note(*result.landing)
        if finding.witness:
            await self.witnesses.confirm(*finding.witness, jars, result.storage)
        sites = {jar_key(login): SiteState()}
        sites |= {key: SiteState(jar.cookies) for key, jar in jars.by_key().items()}
        for origin, entries in result.storage.items():
            sites.setdefault(jar_key(origin + "/"), SiteState()).storage[origin] = entries
        blind_logins = state.blind_logins + 1 if finding.state == "unknown" else 0
        await worker.ask(partial(self._shared.begin, state.number, sites, blind_logins))
        worker.crawler.stats.inc_value("login/count")
        logger.info("Logged in at %s.", printable(login))

    async def _submit_patiently(self, is_first: bool) -> tuple[Jars, LoggedIn]:
        """A site that has let the crawl in before gets as long as any host in an outage."""
        options, began, failures = self._worker.rules.options, time.monotonic(), 0
        while True:
            try:
                return await self._submit()
            except LoginFailed as error:
                failures += 1
                has_time = not is_first and time.monotonic() - began < options.give_up_after
                if not (error.is_transient and (failures <= options.retries or has_time)):
                    raise
                logger.warning("The login failed, and will be tried again: %s.", error)
            await asyncio.sleep(retry.backoff(failures))

    async def _submit(self) -> tuple[Jars, LoggedIn]:
        """The login has jars of its own, so that no page in flight changes its cookies."""
        options, jars = self._worker.rules.options, Jars()
        values = credentials.login_values(options, self._worker.login_environment(options))
        submit = submit_form
        if self._worker.rules.renders:
            require("playwright", "render", "--render")
            from crawler_project.worker.browser_login import submit_form as submit
        if options.cookies:  # such as a consent, or a mark of a trusted device
            key = jar_key(options.login)
            jars.store(key, (await self._worker.ask(partial(self._jars.get, key))).cookies)
            with contextlib.suppress(NoForm):
                return jars, await submit(self._worker, options.login, values, jars)
            jars = Jars()
        return jars, await submit(self._worker, options.login, values, jars)
