"""What goes with every lease, whichever HTTP client makes the request."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

from crawler_project.model.http import Fetch, FetchError, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release
from crawler_project.rules import retry
from crawler_project.rules.addresses import ALL_NETWORKS, kind_of
from crawler_project.rules.crawl import Rules


class LeaseContext:
    """Gathers the outcome of one lease.

    On its own it serves a download that leaves no record. `PageContext` and
    `HostCheckContext` add what a page and a robots fetch or probe need.
    """

    def __init__(self, rules: Rules, lease: Lease, on_start: Callable[[Lease], None]) -> None:
        self.rules = rules
        self.lease = lease
        self.task = lease.task
        self.outcome = Outcome(Release())
        self.began = time.monotonic()
        # The proxy of the crawl's pool through which the latest reply came.
        self.pool_proxy: str | None = None
        # Whether the request is a login's, or another that serves the session.
        self.is_for_session = False
        self._on_start = on_start

    def refusal(self) -> FetchError | None:
        """Return why no request is made, if none is."""
        lease = self.lease
        if lease.deaths >= retry.FATAL_DEATHS:
            return FetchError("crashed", f"{lease.deaths} workers died or hung on it")
        return FetchError(*lease.given_up.split(": ", 1)) if lease.given_up else None

    def headers(self, url: str) -> dict[str, str]:
        """Return the headers that the crawl adds to a request that lacks them."""
        return self.rules.headers(url)

    def fetch(self, url: str) -> Fetch:
        """Return a GET without headers, within the crawl's limits."""
        options = self.rules.options
        networks = ALL_NETWORKS if self._may_be_anywhere(url) else self.rules.allowed_networks(url)
        fetch = Fetch(url, [], options.timeout, options.max_size, options.insecure, networks)
        fetch.memory, fetch.is_archived = options.memory, bool(options.warc)
        if self.is_for_session:
            fetch.is_archived = False
        return fetch

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """A block whose time does not count towards `--hung-after`."""
        lease = self.lease
        earlier, began, lease.paused = lease.paused, time.monotonic(), math.inf
        try:
            yield
        finally:
            lease.paused = earlier + time.monotonic() - began

    def _may_be_anywhere(self, url: str) -> bool:
        return self.rules.trusts_seeds and self._is_first_contact(url)

    def _is_first_contact(self, url: str) -> bool:
        """Whether this is the first request to a seed's host, which may have any address."""
        return self.is_for_session and not self.lease.reached and self.rules.scope.is_seeded(url)

    def sent(self) -> None:
        """Note that the request went out just now: the host's delay runs from here."""
        self.outcome.sent_at = time.monotonic()
        if self.lease.pace and not self.lease.is_host_check:
            self._on_start(self.lease)

    def head_received(self) -> None:
        self.lease.has_response = True

    def downloaded(self, url: str, reply: Reply) -> None:
        """Note what a reply says about its host."""
        self._note_connection(url, reply)
        self.outcome.health = retry.host_health("", reply, 1, False, self.rules.options)

    def _note_connection(self, url: str, reply: Reply) -> None:
        if self.outcome.sent_at is None:  # the host may have seen a connection all the same
            self.outcome.sent_at = time.monotonic()
        self.lease.has_response = True
        self.outcome.reached |= bool(reply.address or reply.status)
        scope = self.rules.scope
        network = reply.address and kind_of(reply.address)
        if network and network not in scope.allowed_networks(url) and self._may_be_anywhere(url):
            self.outcome.scope_entries.append(scope.private_entry(url, network))

    def close(self) -> Outcome:
        """Return what the frontier is told."""
        return self.outcome
