"""One thread's requests: each with a slot of its host, and judged by whose fault a failure is."""

import asyncio
import threading
import time
from typing import TYPE_CHECKING

from crawler_project.model.http import Reply
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.hostcheck import (
    HostCheckContext,
    OtherHostContext,
    UplinkCheckContext,
)
from crawler_project.processing.uplink import POLL, Failure, Verdict
from crawler_project.strategies.downloads import ThreadDownloader
from crawler_project.strategies.memory import MemoryFrontier

if TYPE_CHECKING:
    from crawler_project.strategies.joined import JoinedFrontier


class HandedBack(Exception):
    """The download failed because this process can reach no host."""


class _NoSlot(asyncio.CancelledError):
    """The wait for a slot is over, or the crawl is stopping."""


class ThreadRequests:
    """Does for a thread what PaceMiddleware and UplinkMiddleware do in a Scrapy worker."""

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
            return self._download_now(context, url)
        if (lease := self._frontier.acquire(url, context.lease, context.slot_wait)) is None:
            raise _NoSlot
        other = OtherHostContext(context, lease, self._frontier.start)
        try:
            self._stopping.wait(lease.not_before - time.monotonic())
            return self._download_now(other, url)
        finally:
            self._frontier.end(lease, other.close())

    def _download_now(self, context: LeaseContext, url: str) -> tuple[Reply, Failure | None]:
        reply = self._downloader.get(context, url, self._frontier.jars)
        proxy = self._downloader.proxy_for(url)
        failure = self._frontier.uplink.note(context, url, reply, proxy, is_own_proxy=True)
        context.downloaded(url, reply)
        return reply, failure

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
