"""Who may see the dashboard and press its buttons."""

import re
import secrets
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address

from crawler_project.errors import UsageError

# Another site's page cannot send a header of its own choice without a CORS preflight,
# and the dashboard never grants one.
BUTTON_HEADER = "X-Crawler-Dashboard"

_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::\d*)?")


@dataclass(frozen=True)
class Access:
    """The rules for a dashboard that listens on one address."""

    loopback: bool
    token: str | None

    @classmethod
    def for_address(cls, address: str, token: str | None) -> "Access":
        """Wherever other machines can reach it, there is a token: the given one or a new one."""
        if token and not re.fullmatch(r"[\x21-\x7e]+", token):
            raise UsageError("The dashboard's token must be ASCII, without spaces.")
        loopback = _is_loopback(address)
        return cls(loopback, token or (None if loopback else secrets.token_urlsafe(24)))

    def refusal(self, host: str, token: str) -> tuple[HTTPStatus, str] | None:
        """Say why a request with this Host header and this token is turned away, if it is."""
        if self.loopback and not _names_loopback(host):
            # DNS rebinding points another site's name at 127.0.0.1, but cannot hide that name.
            return HTTPStatus.FORBIDDEN, "Open the dashboard as localhost or 127.0.0.1."
        if self.token and not secrets.compare_digest(token.encode(), self.token.encode()):
            return HTTPStatus.UNAUTHORIZED, (
                "This dashboard needs its token. Open the address that it printed, "
                "or send the header 'Authorization: Bearer TOKEN'."
            )
        return None


def _names_loopback(host: str) -> bool:
    # Any port will do: an SSH tunnel changes it.
    match = _HOST.fullmatch(host.lower())
    if not match:
        return False
    return match["name"] == "localhost" or _is_loopback(match["ipv6"] or match["name"])


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return False
