"""What every use of a lease has in common, whichever HTTP client makes the request."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from crawler_project.model.http import Fetch, Reply
from crawler_project.model.lease import Lease
from crawler_project.model.outcome import Outcome, Release
from crawler_project.rules.addresses import ALL_NETWORKS, kind_of
from crawler_project.rules.cookies import Jar, parse_cookie
from crawler_project.rules.crawl import Rules


class LeaseContext(ABC):
    """Ask for `fetch()`, make that request, pass the reply to `receive`, hand in `outcome`."""

    def __init__(self, rules: Rules, lease: Lease, on_start: Callable[[Lease], None]) -> None:
        self.rules = rules
        self.lease = lease
        self.task = lease.task
        self.outcome = Outcome(Release())
        self._on_start = on_start

    @abstractmethod
    def fetch(self) -> Fetch:
        """Return the request to make."""

    @abstractmethod
    def receive(self, reply: Reply) -> bool:
        """Judge a reply. Return whether it is final."""

    def sent(self) -> None:
        """Note that the request went out just now: the host's delay runs from here."""
        self.outcome.sent_at = time.monotonic()
        if self.lease.pace and self.lease.purpose == "page":
            self._on_start(self.lease)

    def _request(self, url: str, headers: dict[str, str]) -> Fetch:
        if self.lease.cookies and (cookies := self.lease.cookies.header(url)):
            headers["Cookie"] = (
                f"{headers['Cookie']}; {cookies}" if "Cookie" in headers else cookies
            )
        fetch = self.rules.fetch(url, headers)
        if self._is_first_contact(url):
            fetch.allowed_networks = ALL_NETWORKS
        return fetch

    def _is_first_contact(self, url: str) -> bool:
        """A seed's name is judged once, by the first request to it."""
        task = self.task
        if self.lease.purpose == "page":
            first = task.is_seed and not task.chain and self.lease.robots is None
        else:
            first = self.lease.purpose == "robots" and not self.lease.answered
        return first and url == task.url and self.rules.scope.is_seeded(url)

    def _note(self, url: str, reply: Reply) -> None:
        """Keep what any reply may bring: cookies, and that a seed is on a private network."""
        if self.outcome.sent_at is None:
            self.outcome.sent_at = time.monotonic()
        kind = reply.address and kind_of(reply.address)
        if (
            kind
            and kind not in self.rules.scope.allowed_networks(url)
            and self._is_first_contact(url)
        ):
            self.outcome.scope_entries.append(self.rules.scope.private_entry(url, kind))
        for header in reply.values("set-cookie"):
            cookie = parse_cookie(header, url)
            if cookie and (self.lease.cookies or Jar()).is_news(cookie):
                self.outcome.cookies.append(cookie)
