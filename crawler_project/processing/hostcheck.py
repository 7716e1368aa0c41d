"""A request on behalf of a host: the fetch of its robots.txt, or a probe of whether it is back."""

import logging
import math
import time
from collections.abc import Callable

from crawler_project.errors import printable
from crawler_project.extract import sitemaps
from crawler_project.fetch.decoding import start_of
from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import HostChecked, HostHealth
from crawler_project.model.task import Task
from crawler_project.options import Options
from crawler_project.processing import uplink
from crawler_project.processing.context import LeaseContext
from crawler_project.rules import jobs, link_checks, redirects, retry, robots, urls
from crawler_project.rules.addresses import ALL_NETWORKS
from crawler_project.rules.crawl import Rules

logger = logging.getLogger(__name__)


class HostCheckContext(LeaseContext):
    """While `receive` returns False, wait for the lease's pace and request `url` again."""

    # How long it waits for the slot of another host.
    slot_wait = math.inf

    def __init__(self, rules: Rules, lease: Lease, on_start: Callable[[Lease], None]) -> None:
        super().__init__(rules, lease, on_start)
        self.url = self.task.url
        self._hops = 0

    def fetch(self, url: str) -> Fetch:
        fetch = super().fetch(url)
        if self.outcome.scope_entries and urls.hostname_of(url) == urls.hostname_of(self.task.url):
            fetch.allowed_networks = ALL_NETWORKS  # allowed by the first hop, and not stored yet
        if self.lease.purpose == "robots":
            fetch.timeout = min(fetch.timeout, retry.ROBOTS_TIMEOUT)
            fetch.max_size = max(fetch.max_size, Options.max_size)
        return fetch

    def _is_first_contact(self, url: str) -> bool:
        first = self.lease.purpose == "robots" and not self.lease.reached
        return first and url == self.task.url and self.rules.scope.is_seeded(url)

    def has_slot_for(self, url: str) -> bool:
        return urls.host_of(url) == urls.host_of(self.task.url)

    def downloaded(self, url: str, reply: Reply) -> None:
        self._note_connection(url, reply)

    def receive(self, reply: Reply) -> bool:
        """Judge a reply. Return False if it is a redirect that must be followed."""
        if self.lease.purpose == "probe":
            if retry.is_transient(reply) or reply.status is None:
                self._fail(reply, "the host stopped answering")
            else:
                self.outcome.step = HostChecked("answered")
            return True

        target = redirects.location(self.url, reply)
        if target and urls.is_http(target) and self._hops < robots.MAX_REDIRECTS:
            self.url, self._hops = target, self._hops + 1
            return False
        if (
            reply.error
            and reply.error.code == "too-large"
            and (start := start_of(reply, robots.MAX_SIZE + 1))
        ):
            reply.body, reply.error = start, None
        status = reply.status or 500
        unreachable = retry.is_transient(reply) or status >= 500 or (reply.error and status < 300)
        if unreachable and self.lease.has_copy:
            # RFC 9309, 2.4
            hold = retry.retry_after(reply, self.rules.options.max_hold) or 0.0
            self.outcome.step = HostChecked("kept", "" if reply.status else "no answer")
            self.outcome.health = HostHealth(hold=hold, why=retry.describe(reply))
        elif unreachable and self.rules.options.robots:
            self._fail(reply, "robots.txt could not be fetched")
        else:
            self._read(reply)
        return True

    def crashed(self, error: Exception) -> None:
        """End the check as failed. Handing it back would only repeat the exception."""
        logger.error("Error while checking %s", printable(self.url), exc_info=error)
        self.outcome.tasks.clear()
        self.receive(Reply(error=FetchError("crashed", printable(repr(error)))))

    def _read(self, reply: Reply) -> None:
        options = self.rules.options
        found = 200 <= (reply.status or 0) < 300
        text = robots.robots_text(reply.body) if found else ""
        rules = robots.Robots(text, self.rules.robots_user_agent)
        self.outcome.step = HostChecked(
            "answered", text, rules.crawl_delay if options.robots else 0
        )
        if options.sitemaps and self.rules.scope.has_site(self.task.url):
            listed = [urls.resolve(href, self.url) for href in rules.sitemaps]
            usual = f"{urls.origin_of(self.task.url)}/{sitemaps.USUAL_NAME}"
            role = "" if any(listed) else "guess"
            priority = jobs.sitemap_priority(self.rules.job)
            self.outcome.tasks += [
                Task(url, referrer=self.task.url, priority=priority, sitemap=True, role=role)
                for url in list(filter(None, listed)) or [usual]
            ]

    def _fail(self, reply: Reply, what: str) -> None:
        took = time.monotonic() - self.began
        wait = retry.host_check_wait(self.lease, reply, took, self.rules.options)
        why = f"{what} ({retry.describe(reply)})"
        if wait is not None and not self._is_turned_away(reply, wait):
            self.outcome.step = HostChecked("silent")
            self.outcome.health = HostHealth(hold=wait, why=why)
        elif reply.error:
            self.outcome.step = HostChecked("given-up", f"{reply.error}; {what}")
        else:
            code = "robots" if self.lease.purpose == "robots" else "connection"
            self.outcome.step = HostChecked("given-up", f"{code}: {why}")

    def _is_turned_away(self, reply: Reply, wait: float) -> bool:
        """A host that is asked only for `--external`, and refuses, gets one more try at most."""
        options, lease = self.rules.options, self.lease
        is_outside = options.external and not (
            options.assets or self.rules.scope.has_site(self.task.url)
        )
        is_refused = lease.purpose == "robots" and reply.status in link_checks.REFUSALS
        return is_outside and is_refused and (lease.tries > 0 or wait > link_checks.LONGEST_WAIT)


class UplinkCheckContext(HostCheckContext):
    """A request to a known host, which shows whether the worker's uplink works.

    It has no lease of its own: like a redirected check, it waits for one of the host's slots.
    """

    slot_wait = uplink.SLOT_WAIT

    def __init__(self, rules: Rules, origin: str) -> None:
        lease = Lease("", Task(origin + "/robots.txt"), "probe")
        super().__init__(rules, lease, lambda lease: None)

    def has_slot_for(self, url: str) -> bool:
        return False

    def fetch(self, url: str) -> Fetch:
        fetch = super().fetch(url)
        fetch.timeout = min(fetch.timeout, uplink.CHECK_TIMEOUT)
        return fetch


class OtherHostContext(LeaseContext):
    """The slot of another host, which a host check was redirected or rewritten to."""

    def __init__(self, check: HostCheckContext, lease: Lease, on_start: Callable[[Lease], None]):
        super().__init__(check.rules, lease, on_start)
        self._check = check

    def refusal(self) -> None:
        """What is known of this host's own robots.txt says nothing of another's."""

    def fetch(self, url: str) -> Fetch:
        return self._check.fetch(url)

    def downloaded(self, url: str, reply: Reply) -> None:
        self._note_connection(url, reply)
