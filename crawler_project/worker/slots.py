"""Leases for downloads that are not in the queue, such as those of a media pipeline."""

import asyncio
import math
from functools import partial

from crawler_project.frontier.frontier import Waiter
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release
from crawler_project.model.task import Task
from crawler_project.processing.context import LeaseContext
from crawler_project.processing.hostcheck import HostCheckContext, OtherHostContext
from crawler_project.rules.browser_requests import is_same_site
from crawler_project.worker import differences, hostchecks
from crawler_project.worker.context import HandedBack, RequestContext, current_page
from crawler_project.worker.worker import Worker


async def acquire(worker: Worker, url: str, check: HostCheckContext | None = None) -> LeaseContext:
    """Wait for one of the host's slots. The caller must pass the result to `worker.end`.

    If the host's robots.txt or a probe is due, this worker may have to fetch that first,
    unless the download is part of another host's `check`.
    """
    if worker.has_left or worker.keeper.error:
        differences.log_once(
            worker.crawler,
            "late_download",
            "A download after the worker has left the crawl, as in a spider_closed handler, "
            "is not paced with the cluster, and goes by the robots.txt that this worker knows.",
        )
        return LeaseContext(worker.rules, Lease("", Task(url), "download"), worker.keeper.start)
    if check:
        try:
            async with asyncio.timeout(check.slot_wait if math.isfinite(check.slot_wait) else None):
                lease = await _next_lease(worker, url, check.lease, for_host_check=True)
        except TimeoutError:
            raise HandedBack("The host has no free slot") from None
        return OtherHostContext(check, lease, worker.keeper.start)
    page = current_page()
    if page:
        vacate(worker, page)
    parent, browser = page.lease if page else None, ""
    if page and page.is_in_browser:
        browser = "own" if is_same_site(url, page.task.url) else "other"
    while (lease := await _next_lease(worker, url, parent, browser=browser)).is_host_check:
        worker.spawn(hostchecks.run(worker, lease))
    return LeaseContext(worker.rules, lease, worker.keeper.start)


def vacate(worker: Worker, page: RequestContext) -> None:
    """Give back the slot of a page that waits, or pages could hold all that downloads need."""
    if page.has_slot:
        page.has_slot = False
        worker.keeper.vacate(page.lease, page.outcome.sent_at)


async def _next_lease(
    worker: Worker, url: str, parent: Lease | None, for_host_check: bool = False, browser: str = ""
) -> Lease:
    granted: asyncio.Future[Lease] = asyncio.get_running_loop().create_future()

    def deliver(lease: Lease) -> None:
        if granted.done():  # nobody waits any more
            worker.keeper.end(lease, Outcome(Release()))
        else:
            granted.set_result(lease)

    on_loop = partial(worker.call_soon, deliver)
    worker.keeper.acquire(Waiter(url, parent, on_loop, for_host_check, browser))
    worker.waiting.add(granted)
    try:
        return await granted
    except asyncio.CancelledError:
        if not (granted.cancelled() or granted.exception()):  # it came in the same loop turn
            worker.keeper.end(granted.result(), Outcome(Release()))
        raise
    finally:
        worker.waiting.discard(granted)
