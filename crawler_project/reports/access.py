"""The dashboard's access rules: the token, the Host header and the CSRF header."""

import re
import secrets
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address

from crawler_project.errors import UsageError

# Another site's page cannot send a custom header without a CORS preflight,
# and the dashboard never grants one.
CSRF_HEADER = "X-Crawler-Dashboard"

_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::\d*)?")


@dataclass(frozen=True)
class Access:
    """The rules for a dashboard that listens on one address."""

    loopback: bool
    token: str | None

    @classmethod
    def for_address(cls, address: str, token: str | None) -> "Access":
        """Use the given token. Without one, generate one unless the address is loopback."""
        if token and not re.fullmatch(r"[\x21-\x7e]+", token):
            raise UsageError("The dashboard's token must be ASCII, without spaces.")
        loopback = _is_loopback(address)
        return cls(loopback, token or (None if loopback else secrets.token_urlsafe(24)))

    def check(self, host: str, token: str) -> tuple[HTTPStatus, str] | None:
        """Return the status and message that refuse a request, or None if it is allowed."""
        if self.loopback and not _is_loopback_host(host):
            # DNS rebinding points another site's name at 127.0.0.1, but Host still has that name.
            return HTTPStatus.FORBIDDEN, "Open the dashboard as localhost or 127.0.0.1."
        if self.token and not (token.isascii() and secrets.compare_digest(token, self.token)):
            return HTTPStatus.UNAUTHORIZED, (
                "This dashboard needs its token. Open the address that it printed, "
                "or send the header 'Authorization: Bearer TOKEN'."
            )
        return None


def _is_loopback_host(host: str) -> bool:
    # The port is ignored, because an SSH tunnel changes it.
    match = _HOST.fullmatch(host.lower())
    if not match:
        return False
    return match["name"] == "localhost" or _is_loopback(match["ipv6"] or match["name"])


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return False
