"""What a reply says about the proxy that it came through, and how long a failing proxy rests."""

from dataclasses import dataclass
from enum import Enum, auto

from crawler_project.model.http import Reply
from crawler_project.rules import faults, retry

LONGEST_REST = 120.0


class Sign(Enum):
    ANSWERED = auto()
    # The proxy failed, whatever state the host is in.
    BROKEN = auto()
    # The proxy or the host failed.
    UNCLEAR = auto()
    # The request did not get as far as the proxy, or the crawl itself ended it.
    NOTHING = auto()


@dataclass(frozen=True, slots=True)
class Health:
    """What all workers share about a proxy."""

    # How often it has been put to rest since its last answer.
    rests: int = 0
    rests_until: float = float("-inf")
    # Its last failure, if it has not answered since.
    why: str = ""

    def after_failure(self, began: float, now: float, why: str) -> "Health":
        """The rest is at least as long as the failed request took.

        Requests that were sent before the last rest ended do not make the next one longer.
        """
        if self.rests and began < self.rests_until:
            return self
        rest = max(retry.backoff(self.rests + 1, LONGEST_REST), min(now - began, LONGEST_REST))
        return Health(self.rests + 1, now + rest, why)


def sign_of(url: str, reply: Reply, has_served: bool) -> Sign:
    """`has_served` says that a page has come through the proxy, so its password was good."""
    error = reply.error
    if error and error.source:
        return Sign.BROKEN if error.source == "proxy" else Sign.NOTHING
    if is_refusal(url, reply):
        return Sign.UNCLEAR if has_served else Sign.BROKEN
    if faults.may_be_ours(reply, is_relayed=url.startswith("http:")):
        return Sign.UNCLEAR
    return Sign.ANSWERED if reply.status else Sign.NOTHING


def is_refusal(url: str, reply: Reply) -> bool:
    """Whether a proxy turned the request away. It may be one in front of the host, though."""
    if reply.error:
        return "HTTP 407" in reply.error.details
    if not url.startswith("http:") or reply.status not in (401, 403, 407):
        return False
    return bool(
        reply.status == 407
        or reply.header("x-squid-error")
        or "error=" in reply.header("proxy-status")  # RFC 9209
        or reply.header("server").startswith("tinyproxy")
    )


def describe(reply: Reply) -> str:
    """Return a failure in a few words, without the proxy's name."""
    details = reply.error.details if reply.error else f"HTTP {reply.status}"
    return details.partition(" cannot be used (")[2].removesuffix(")") or details
