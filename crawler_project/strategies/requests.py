"""One thread's requests: each with a slot of its host, and judged by whose fault a failure is."""

import asyncio
import contextlib
import math
import threading
import time
from typing import TYPE_CHECKING

from crawler_project.model.http import Reply
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.failover import Failover, Pin, RepeatContext, Send
from crawler_project.processing.hostcheck import (
    HostCheckContext,
    OtherHostContext,
    UplinkCheckContext,
)
from crawler_project.processing.uplink import POLL, Failure, Verdict
from crawler_project.store.server import Unavailable
from crawler_project.strategies.downloads import ThreadDownloader
from crawler_project.strategies.memory import MemoryFrontier

if TYPE_CHECKING:
    from crawler_project.strategies.joined import JoinedFrontier

_ASK_REDIS_EVERY = 0.5


class HandedBack(Exception):
    """The download failed because this process can reach no host."""


class _NoSlot(asyncio.CancelledError):
    """The wait for a slot is over, or the crawl is stopping."""


class ThreadRequests:
    """Does for a thread what PaceMiddleware, UplinkMiddleware and PoolDownloads do for Scrapy."""

    def __init__(
        self,
        downloader: ThreadDownloader,
        frontier: "MemoryFrontier | JoinedFrontier",
        stopping: threading.Event,
    ) -> None:
        self._downloader = downloader
        self._frontier = frontier
        self._stopping = stopping

    def get(self, context: LeaseContext, url: str) -> Reply:
        """Raise HandedBack, or asyncio.CancelledError once the crawl is stopping."""
        reply, failure = self._download(context, url)
        if failure and self._verdict(context, failure) is Verdict.OURS:
            raise HandedBack
        return reply

    def _download(self, context: LeaseContext, url: str) -> tuple[Reply, Failure | None]:
        if not isinstance(context, HostCheckContext) or context.has_slot_for(url):
            return self._download_now(context, url, context)
        if (lease := self._frontier.acquire(url, context.lease, context.slot_wait)) is None:
            raise _NoSlot
        other = OtherHostContext(context, lease, self._frontier.start)
        try:
            self._stopping.wait(lease.not_before - time.monotonic())
            return self._download_now(other, url, context)
        finally:
            self._frontier.end(lease, other.close())

    def _download_now(
        self, context: LeaseContext, url: str, owner: LeaseContext
    ) -> tuple[Reply, Failure | None]:
        """`context` has the host's slot, and `owner` is the page or the check that wants it."""
        if context.rules.options.proxy:
            reply = self._through_pool(context, url, owner)
        else:
            reply = self._downloader.get(context, url, self._frontier.jars)
        proxy = self._downloader.proxy_for(url)
        failure = self._frontier.uplink.note(context, url, reply, proxy, is_own_proxy=True)
        context.downloaded(url, reply)
        return reply, failure

    def _through_pool(self, context: LeaseContext, url: str, owner: LeaseContext) -> Reply:
        pool, jars = self._frontier.proxies, self._frontier.jars
        pool.use(self._frontier.rules.options.proxy)
        session = self._downloader.session(context, url, jars)
        result, is_repeat = Reply(), False
        with contextlib.closing(Failover(pool, url, context.task.method, session)) as failover:
            for step in failover.steps():
                if isinstance(step, Pin):
                    self._pin(step)
                    continue
                if is_repeat or step.check:
                    with owner.paused():
                        reply = self._repeat(context, url, owner, step)
                else:
                    reply = self._downloader.get(context, url, jars, step)
                is_repeat = True
                if failover.note(step, reply):
                    result, context.pool_proxy = reply, failover.proxy
        return Reply(error=failover.error) if failover.error else result

    def _pin(self, step: Pin) -> None:
        while True:
            with contextlib.suppress(Unavailable):
                return step.run()
            if self._stopping.wait(_ASK_REDIS_EVERY):
                raise asyncio.CancelledError

    def _repeat(self, first: LeaseContext, url: str, owner: LeaseContext, step: Send) -> Reply:
        """Download at the host's pace, as any other request would be."""
        frontier = self._frontier
        if isinstance(first, HostCheckContext):  # it has the host to itself
            lease, wait = first.lease, first.lease.pace
        else:
            frontier.vacate(first.lease, first.outcome.sent_at)
            patience = owner.slot_wait if isinstance(owner, HostCheckContext) else math.inf
            if (granted := frontier.acquire(url, owner.lease, patience)) is None:
                raise _NoSlot
            lease, wait = granted, granted.not_before - time.monotonic()
        context = RepeatContext(first, lease, frontier.start, step)
        try:
            self._stopping.wait(wait)
            if step.check:
                reply = self._downloader.check(context, step)
            else:
                reply = self._downloader.get(first, url, frontier.jars, step, context)
            context.downloaded(url, reply)
            return reply
        finally:
            if lease is not first.lease:
                frontier.end(lease, context.close())

    def _verdict(self, context: LeaseContext, failure: Failure) -> Verdict:
        uplink, has_slot = self._frontier.uplink, not context.lease.is_host_check
        try:
            while (verdict := uplink.judge(failure)) not in (Verdict.THEIRS, Verdict.OURS):
                if failure.is_overdue and has_slot:
                    has_slot = False
                    self._frontier.vacate(context.lease, context.outcome.sent_at)
                if isinstance(verdict, str):
                    check = UplinkCheckContext(context.rules, verdict)
                    try:
                        uplink.asked(verdict, not self._download(check, check.url)[1])
                    except _NoSlot:
                        uplink.ask_later(verdict)
                if self._stopping.wait(POLL):
                    raise asyncio.CancelledError
        finally:
            uplink.forget(failure)
        return Verdict(verdict)
