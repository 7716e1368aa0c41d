"""Finding out whether the session has ended, by fetching pages that it opened before."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from crawler_project.frontier.session import SharedSession
from crawler_project.model.browser import Storage
from crawler_project.processing.walls import look_of
from crawler_project.rules import retry, walls
from crawler_project.rules.cookies import Jars
from crawler_project.rules.walls import Look
from crawler_project.worker import own_requests
from crawler_project.worker.worker import Worker

# The key of the witness that is known to need the session.
_PROVEN = "proven"


@dataclass(frozen=True)
class Finding:
    state: Literal["alive", "ended", "unknown", "unreachable"]
    # The witness that showed the end, and how it looked before.
    witness: tuple[str, Look] | None = None
    # Whether the witness may just have been deleted or changed, so that others are asked too.
    is_doubtful: bool = False


class Witnesses:
    def __init__(
        self, worker: Worker, shared: SharedSession, storage: Callable[[], Awaitable[Storage]]
    ) -> None:
        self._storage = storage
        self._worker = worker
        self._shared = shared
        # A witness that looks different without the session: its URL, and both its looks.
        self._proof: tuple[str, Look, Look] | None = None
        self._latest: dict[str, Look] = {}
        self._offered: set[str] = set()
        # Those that look the same without the session.
        self._public: set[str] = set()
        self._has_members_pages = False

    def is_suspect(self, look: Look) -> bool:
        return walls.is_suspect(
            look, self._proof[2] if self._proof else None, self._has_members_pages
        )

    def note(self, url: str, look: Look, needed_login: bool = False) -> None:
        """Note a page that came while the session was alive, as far as is known."""
        self._has_members_pages |= look.kind == "member"
        if self._proof:
            return
        self._latest = {url: look}
        key = _PROVEN if needed_login else walls.witness_key(url) + "#" * look.is_rendered
        if key not in self._offered and (needed_login or len(self._offered) < walls.MOST_WITNESSES):
            self._offered.add(key)
            self._worker.keeper.submit(
                partial(self._shared.add_witness, key, url, look, needed_login)
            )

    async def check(self, is_thorough: bool) -> Finding:
        """A thorough check also tries the latest page, so it costs requests every time."""
        if self._proof:
            url, earlier, logged_out = self._proof
            now = await self._look(url, earlier)
            if now is None:
                return Finding("unreachable")
            if now == earlier:
                return Finding("alive")
            if now == logged_out:
                return Finding("ended", (url, earlier))
            self._proof = None  # the page itself has changed
        known = await self._worker.ask(self._shared.witnesses)
        self._has_members_pages |= any(look.kind == "member" for look in known.values())
        untried = {url: look for url, look in known.items() if url not in self._public}
        untried = dict(sorted(untried.items(), key=lambda each: each[1].kind != "member"))
        doubtful = None
        for url, earlier in (untried | (self._latest if is_thorough else {})).items():
            finding = await self._ask(url, earlier)
            if finding and finding.is_doubtful:
                doubtful = doubtful or finding
            elif finding:
                return finding
            elif url in known:
                self._public.add(url)
        self._latest = {} if is_thorough else self._latest
        return doubtful or Finding("unknown")

    async def _ask(self, url: str, earlier: Look) -> Finding | None:
        now = await self._look(url, earlier)
        if now and walls.has_lost_access(earlier, now):
            return Finding("ended", (url, earlier), is_doubtful=not now.asks_for_login)
        logged_out = now and await self._look(url, earlier, (Jars(), {}))
        if not (now and logged_out):
            return Finding("unreachable")
        if not (now.is_good and walls.has_lost_access(now, logged_out)):
            return None
        self._proof = url, now, logged_out
        return Finding("alive")

    async def confirm(self, url: str, earlier: Look, jars: Jars, storage: Storage) -> None:
        """After a login: drop the witness if the new session does not bring it back."""
        now = await self._look(url, earlier, (jars, storage))
        if now and walls.has_lost_access(earlier, now):
            self._proof, self._latest = None, {}
            await self._worker.ask(partial(self._shared.drop_witness, url))

    async def _look(
        self, url: str, earlier: Look, visitor: tuple[Jars, Storage] | None = None
    ) -> Look | None:
        """Look with the crawl's session, or as `visitor`. Return None if there is no answer."""
        worker = self._worker
        jars, storage = visitor or (worker.keeper.frontier.cache.jars, await self._storage())
        reply = await own_requests.download(worker, url.partition("#")[0], jars)
        if retry.is_transient(reply) and reply.status != 500:
            return None
        if earlier.is_rendered and reply.status == 200 and worker.rules.renders:
            from crawler_project.worker import browser_witness  # it needs Playwright

            return await browser_witness.look_at(worker, url, reply, jars, storage)
        return look_of(url, reply, worker.rules.options.login)
