"""Robots fetches and probes. They go through the downloader middlewares like any request."""

import asyncio
import time
from typing import Any

from scrapy import Request, signals
from scrapy.http.request import NO_CALLBACK
from scrapy.robotstxt import ProtegoRobotParser

from crawler_project.model.http import Reply
from crawler_project.model.lease import Lease
from crawler_project.processing.hostcheck import HostCheckContext, UplinkCheckContext
from crawler_project.worker import compat
from crawler_project.worker.context import HandedBack, current
from crawler_project.worker.replies import reply_of
from crawler_project.worker.requests import request_for_url
from crawler_project.worker.worker import Worker

_META = dict.fromkeys(("dont_redirect", "dont_retry", "dont_obey_robotstxt", "allow_offsite"), True)


async def run(worker: Worker, lease: Lease) -> None:
    """Do the check, and end its lease. Call this in an asyncio task of its own."""
    context = HostCheckContext(worker.rules, lease, worker.keeper.start)
    current.set(context)
    try:
        if (wait := lease.not_before - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        while not context.receive(await _download(worker, context)):
            await asyncio.sleep(lease.pace)
    except HandedBack:
        pass
    except Exception as error:
        context.crashed(error)
    finally:
        worker.end(context)


async def check_uplink(worker: Worker, origin: str) -> None:
    """Ask a known host. Call this in an asyncio task of its own."""
    context, began = UplinkCheckContext(worker.rules, origin), time.monotonic()
    current.set(context)
    try:
        await _download(worker, context)
    except HandedBack:
        worker.keeper.uplink.ask_later(origin)
    else:
        worker.keeper.uplink.asked(origin, worker.keeper.uplink.answered_at > began)


async def _download(worker: Worker, context: HostCheckContext) -> Reply:
    lease, stats = context.lease, worker.crawler.stats
    meta: dict[str, Any] = {
        **_META,
        # A cache may hold robots.txt, but cannot say whether a host is back.
        "dont_cache": lease.purpose == "probe" or lease.tries > 0,
        "download_timeout": context.fetch(context.url).timeout,
    }
    request = request_for_url(context.url, callback=NO_CALLBACK, meta=meta, dont_filter=True)
    name = "robotstxt" if lease.purpose == "robots" else "probe"
    stats.inc_value(f"{name}/request_count")
    try:
        response = await worker.crawler.engine.download_async(request)
    except HandedBack:
        raise
    except Exception as error:
        stats.inc_value(f"{name}/exception_count/{type(error)}")
        return reply_of(error)
    stats.inc_value(f"{name}/response_count")
    stats.inc_value(f"{name}/response_status_count/{response.status}")
    if lease.purpose == "robots" and not 300 <= response.status < 400:
        await _send_robots_parsed(worker, request, response.body)
    return reply_of(response)


async def _send_robots_parsed(worker: Worker, request: Request, body: bytes) -> None:
    if compat.has_receivers(worker.crawler, signals.robots_parsed):
        parser = ProtegoRobotParser.from_crawler(worker.crawler, body)
        await worker.crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=parser, request=request
        )
