"""The context of a page on its way through Scrapy, and how Scrapy's parts find it."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import TracebackType
from typing import Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler_project.model.http import Capture, Reply
from crawler_project.model.lease import Lease
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.hostcheck import HostCheckContext
from crawler_project.processing.page import PageContext
from crawler_project.rules import urls
from crawler_project.rules.crawl import Rules
from crawler_project.worker.replies import reply_of

# The queue sets this when it gives the engine a request. Every asyncio task and Deferred
# that Scrapy starts for the request inherits it: download, callback, pipelines.
current: ContextVar[LeaseContext | None] = ContextVar("lease_context", default=None)


class HandedBack(IgnoreRequest):
    """Ends a download whose lease goes back to the queue as if it had never been taken."""


class RequestContext(PageContext):
    """A `PageContext` with the Scrapy request that was made from its task."""

    request: Request

    def __init__(
        self,
        rules: Rules,
        lease: Lease,
        on_start: Callable[[Lease], None],
        worker: str,
        raw_links: bool,
    ) -> None:
        super().__init__(rules, lease, on_start, worker, raw_links)
        # What the handler or the cache gave; later, what the spider gets.
        self.response: Response | None = None
        # Where the handler archived the response.
        self.capture: Capture | None = None
        # What a downloader middleware returned in place of a response.
        self.reissue: Request | None = None
        # Whether the lease still has its host's slot.
        self.has_slot = True
        # How often each request has been staged for the commit, by its fingerprint.
        self.staged: Counter[bytes] = Counter()
        # The page's links, from when they are extracted until the spider has yielded them all.
        self.unfollowed: list[str] | None = None
        # Those that it has yielded.
        self.links: set[str] = set()
        # Those that log out or delete, once a request of the spider's has made that matter.
        self.unsafe_links: set[str] | None = None
        self.items_size = 0
        self.ended = False
        self.cancelled = False
        # Whether the page's downloads are now those of the browser.
        self.is_in_browser = False
        # Called to cancel what is under way: the download, the callback's output, pipelines.
        self.cancellers: list[Callable[[], object]] = []
        # Called when the page has ended, to give its body's memory back to the budget.
        self.releasers: list[Callable[[], None]] = []
        self._reply: tuple[Response, Reply] | None = None

    def url_of(self, message: Request | Response) -> str:
        """Return the URL of the request or its response, in the form that the rules take."""
        url = message.url
        return url if url == self.task.url and "#" not in url else urls.resolve(url) or url

    def reply_of(self, result: Response | BaseException) -> Reply:
        """Like `replies.reply_of`, but each response is converted only once."""
        if not isinstance(result, Response):
            return reply_of(result)
        if not self._reply or self._reply[0] is not result:
            self._reply = result, reply_of(result)
            self._reply[1].capture = self.capture
        return self._reply[1]

    def extract_links(self, extractor: Any, response: Response) -> None:
        """Fill in `unfollowed`, once. `extractor` has the interface of Scrapy's."""
        # Scrapy's own extractor raises on a body that is not text.
        can_read = self.page or (self.found_links and getattr(extractor, "reads_files", False))
        if can_read and self.unfollowed is None:
            self.unfollowed = []
            self.unfollowed += [link.url for link in extractor.extract_links(response)]

    @contextlib.contextmanager
    def in_browser(self) -> Iterator[None]:
        """The browser has a time limit of its own, so this block does not count as hung."""
        self.is_in_browser = True
        try:
            with self.paused():
                yield
        finally:
            self.is_in_browser = False

    def cancel(self) -> None:
        self.cancelled = True
        for cancel in list(self.cancellers):
            cancel()

    def forget_response(self) -> None:
        self.response = self._reply = None
        while self.releasers:
            self.releasers.pop()()


class Cancellable:
    """A block that `RequestContext.cancel` ends. The code after the block then goes on.

    Scrapy does not expect its tasks to be cancelled, so the cancellation must not reach it.
    """

    def __init__(self, context: RequestContext, after: float = 0.0) -> None:
        self._context = context
        self._after = after
        self._task: asyncio.Task[object] | None = None

    def __enter__(self) -> None:
        self._task = asyncio.current_task()
        self._context.cancellers.append(self._cancel_soon)

    def _cancel_soon(self) -> None:
        asyncio.get_running_loop().call_later(self._after, self._cancel)

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        task, self._task = self._task, None
        self._context.cancellers.remove(self._cancel_soon)
        if kind is asyncio.CancelledError and self._context.cancelled and task:
            task.uncancel()
            return True
        return False


def current_page() -> RequestContext | None:
    """Return the context of the page that this code runs for, unless it is committed."""
    context = current.get()
    if isinstance(context, RequestContext) and (context.cancelled or not context.ended):
        return context
    return None


def current_check() -> HostCheckContext | None:
    """Return the context of the robots fetch or the probe that this code runs for."""
    context = current.get()
    return context if isinstance(context, HostCheckContext) else None


def context_of(request: Request | None) -> RequestContext | None:
    """Return the context if this is the leased request itself, and not another download."""
    context = current_page()
    return context if context and context.request is request else None
